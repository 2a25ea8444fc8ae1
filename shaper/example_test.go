package shaper_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/weirq/weir/shaper"
)

func Example() {
	limiter, err := shaper.New(shaper.Limits{
		Shared: []shaper.Spec{{Algorithm: shaper.TokenBucket, Rate: shaper.PerSecond(1000)}},
		PerKey: []shaper.Spec{{Algorithm: shaper.SlidingWindow, Rate: shaper.PerHour(2)}},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, key := range []string{"a", "a", "a", "b"} {
		fmt.Println(key, limiter.Allow(key, 1))
	}
	// Output:
	// a true
	// a true
	// a false
	// b true
}

// A leaky bucket answers with a wait, and refuses once too many are waiting.
func ExampleLimiter_TakeAt() {
	limiter, err := shaper.New(shaper.Limits{Shared: []shaper.Spec{{Algorithm: shaper.LeakyBucket, Rate: shaper.PerSecond(10), Burst: 2}}})
	if err != nil {
		log.Fatal(err)
	}
	now := shaper.At(time.Now())
	for range 4 {
		if d := limiter.TakeAt(now, "", 1); d.Allowed {
			fmt.Println("go ahead in", d.Wait)
		} else {
			fmt.Printf("refused by %v: retry in %v\n", d.Limit, d.Wait)
		}
	}
	// Output:
	// go ahead in 0s
	// go ahead in 100ms
	// go ahead in 200ms
	// refused by leaky_bucket 10/s, burst 2: retry in 100ms
}

func ExampleLimiter_Acquire() {
	limiter, err := shaper.New(shaper.Limits{Shared: []shaper.Spec{
		{Algorithm: shaper.TokenBucket, Rate: shaper.PerSecond(100), Burst: 1},
		{Algorithm: shaper.Concurrency, Limit: 4},
	}})
	if err != nil {
		log.Fatal(err)
	}
	for i := range 3 {
		d, err := limiter.Acquire(context.Background(), "", 1, time.Second)
		if err != nil || !d.Allowed {
			log.Fatal("no turn within a second")
		}
		fmt.Println("call", i)
		d.Release()
	}
	// Output:
	// call 0
	// call 1
	// call 2
}

// Raising a quota gives only the difference.
func ExampleLimiter_Set() {
	hourly := func(n float64) shaper.Limits {
		return shaper.Limits{Shared: []shaper.Spec{{Algorithm: shaper.SlidingWindow, Rate: shaper.PerHour(n)}}}
	}
	limiter, err := shaper.New(hourly(100))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(limiter.Allow("", 100))
	if err := limiter.Set(hourly(120)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(limiter.Allow("", 21), limiter.Allow("", 20))
	// Output:
	// true
	// false true
}
