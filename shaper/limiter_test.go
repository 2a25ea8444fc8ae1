package shaper_test

import (
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirq/weir/shaper"
)

func TestBadLimitsNameTheirCause(t *testing.T) {
	one := []shaper.Spec{concurrency(1)}
	for cause, limits := range map[string]shaper.Limits{
		"at least one limit":               {},
		"MaxKeys -1":                       {PerKey: one, MaxKeys: -1},
		"Shared[0]: algorithm is required": {Shared: []shaper.Spec{{}}},
		`algorithm "bucket" is unknown`:    {Shared: []shaper.Spec{{Algorithm: "bucket"}}},
		"PerKey[1]: rate is required":      {PerKey: append(one, tokenBucket(shaper.Rate{}, 1))},
		"not a whole count":                {Shared: []shaper.Spec{slidingWindow(shaper.PerSecond(2.5))}},
		"fixed_window does not use burst":  {Shared: []shaper.Spec{{Algorithm: shaper.FixedWindow, Rate: tenASecond, Burst: 2}}},
		"burst -1":                         {Shared: []shaper.Spec{leakyBucket(tenASecond, -1)}},
		"over a century's worth":           {Shared: []shaper.Spec{tokenBucket(shaper.PerHour(1), 1e6)}},
		"max_wait -1s":                     {Shared: []shaper.Spec{{Algorithm: shaper.TokenBucket, Rate: tenASecond, MaxWait: -time.Second}}},
		"limit 0":                          {Shared: []shaper.Spec{concurrency(0)}},
		"percent NaN":                      {Shared: []shaper.Spec{sample(math.NaN())}},
	} {
		if _, err := shaper.New(limits); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %q", err, cause)
		}
	}
}

func TestRefusalNamesTheLimitWithTheLongestWait(t *testing.T) {
	hourly := slidingWindow(shaper.PerHour(1))
	l := shared(t, concurrency(1), hourly, slidingWindow(shaper.PerSecond(1)))
	want(t, "a cost below 1", l.TakeAt(noon, "", -5).Allowed, true)
	want(t, "next", l.TakeAt(noon, "", 1), shaper.Decision{Wait: time.Hour, Limit: hourly})
	want(t, "a cost that never fits", l.TakeAt(noon, "", math.MaxInt64).Wait, shaper.Forever)
}

func TestAllowNeverBooksAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		patient := shaper.Spec{Algorithm: shaper.TokenBucket, Rate: tenASecond, Burst: 1, MaxWait: time.Hour}
		for _, specs := range [][]shaper.Spec{{patient}, {leakyBucket(tenASecond, 5), concurrency(1)}} {
			l := shared(t, specs...)
			want(t, "at once", [3]bool{l.Allow("", 1), l.Allow("", 1), l.Allow("", 1)}, [3]bool{true, false, false})
			time.Sleep(100 * ms)
			want(t, "an interval later", l.Allow("", 1), true)
		}
	})
}

func TestAcquireWaitsOnlyIfThatWillDo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := tokenBucket(tenASecond, 5)
		l, began := shared(t, s), time.Now()
		acquire := func(ctx context.Context, cost int64, timeout time.Duration, wanted shaper.Decision, at time.Duration) {
			t.Helper()
			d, err := l.Acquire(ctx, "", cost, timeout)
			if d != wanted || err != nil || time.Since(began) != at {
				t.Errorf("got %+v, %v at %v; want %+v at %v", d, err, time.Since(began), wanted, at)
			}
		}
		acquire(t.Context(), 5, 0, shaper.Decision{Allowed: true}, 0)
		acquire(t.Context(), 3, 250*ms, shaper.Decision{Wait: 50 * ms, Limit: s}, 0)
		acquire(t.Context(), 3, 300*ms, shaper.Decision{Allowed: true}, 300*ms)
		acquire(t.Context(), 6, shaper.Forever, shaper.Decision{Wait: shaper.Forever, Limit: s}, 300*ms)

		hurried, cancel := context.WithTimeout(t.Context(), 30*ms)
		defer cancel()
		acquire(hurried, 1, time.Hour, shaper.Decision{Wait: 70 * ms, Limit: s}, 300*ms)
		acquire(t.Context(), 1, shaper.Forever, shaper.Decision{Allowed: true}, 400*ms)
	})
}

func TestCancelledAcquireGivesBackItsTurn(t *testing.T) {
	once := shaper.PerSecond(1)
	for _, s := range []shaper.Spec{tokenBucket(once, 1), leakyBucket(once, 1), fixedWindow(once), slidingWindow(once)} {
		synctest.Test(t, func(t *testing.T) {
			l := newLimiter(t, shaper.Limits{Shared: []shaper.Spec{s}, PerKey: []shaper.Spec{s, concurrency(1)}})
			l.Allow("a", 1)
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(400*ms, cancel)
			if _, err := l.Acquire(ctx, "a", 1, time.Hour); !errors.Is(err, context.Canceled) {
				t.Fatalf("%v: got %v", s, err)
			}
			want(t, s.String()+" early", l.Allow("a", 1), false)
			time.Sleep(600 * ms)
			want(t, s.String()+" on time", l.Allow("a", 1), true)
		})
	}
}

func TestAcquirersLeaveWithinEveryLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		specs := []shaper.Spec{fixedWindow(shaper.PerSecond(4)), slidingWindow(shaper.Rate{Count: 7, Per: 2500 * ms}), tokenBucket(shaper.PerSecond(5), 3)}
		l, left := newLimiter(t, shaper.Limits{Shared: specs[:2], PerKey: specs[2:]}), make(chan shaper.Time, 60)
		var callers sync.WaitGroup
		for range cap(left) {
			callers.Go(func() {
				if d, _ := l.Acquire(t.Context(), "", 1, time.Minute); d.Allowed {
					left <- shaper.At(time.Now())
				}
			})
		}
		callers.Wait()
		close(left)
		var uses []shaper.Use
		for at := range left {
			for _, s := range specs {
				want(t, s.String(), (&model{s, uses}).earliest(at, 1), at)
			}
			uses = append(uses, shaper.Use{At: at, Cost: 1})
		}
		want(t, "callers that left", len(uses), cap(left))
	})
}

func TestSetHandsOutNoFreshAllowance(t *testing.T) {
	perHour := shaper.PerHour
	for name, c := range map[string]struct {
		from, to []shaper.Spec
		after    time.Duration
		passed   int
	}{
		"unchanged":      {[]shaper.Spec{tokenBucket(perHour(10), 10)}, []shaper.Spec{tokenBucket(perHour(10), 10)}, 0, 0},
		"raised quota":   {[]shaper.Spec{slidingWindow(perHour(10))}, []shaper.Spec{slidingWindow(perHour(15))}, 0, 5},
		"lowered quota":  {[]shaper.Spec{fixedWindow(perHour(10))}, []shaper.Spec{fixedWindow(perHour(5))}, time.Minute, 0},
		"longer window":  {[]shaper.Spec{slidingWindow(tenASecond)}, []shaper.Spec{slidingWindow(perHour(12))}, time.Minute, 2},
		"raised rate":    {[]shaper.Spec{tokenBucket(perHour(1), 10)}, []shaper.Spec{tokenBucket(tenASecond, 10)}, 300 * ms, 3},
		"lowered rate":   {[]shaper.Spec{tokenBucket(tenASecond, 10)}, []shaper.Spec{tokenBucket(perHour(60), 10)}, time.Minute, 1},
		"shrunk burst":   {[]shaper.Spec{tokenBucket(tenASecond, 5000)}, []shaper.Spec{tokenBucket(tenASecond, 10)}, 200 * ms, 2},
		"more in flight": {[]shaper.Spec{concurrency(10)}, []shaper.Spec{concurrency(13)}, 0, 3},
		"listed twice":   {[]shaper.Spec{slidingWindow(tenASecond)}, []shaper.Spec{slidingWindow(tenASecond), slidingWindow(tenASecond)}, time.Second, 10},
		"reordered, raised": {
			[]shaper.Spec{slidingWindow(tenASecond), slidingWindow(perHour(10))},
			[]shaper.Spec{slidingWindow(perHour(14)), slidingWindow(shaper.PerSecond(20))}, time.Minute, 4,
		},
	} {
		for _, limits := range []func([]shaper.Spec) shaper.Limits{
			func(s []shaper.Spec) shaper.Limits { return shaper.Limits{Shared: s} },
			func(s []shaper.Spec) shaper.Limits { return shaper.Limits{PerKey: s} },
		} {
			l := newLimiter(t, limits(c.from))
			passes(l, "a", 0, 5000)
			want(t, "an invalid change fails", l.Set(shaper.Limits{}) != nil, true)
			want(t, name, l.Set(limits(c.to)), nil)
			want(t, name, passes(l, "a", c.after, 100), c.passed)
		}
	}
}

func TestRacingCallersGetExactlyTheAllowance(t *testing.T) {
	limits := shaper.Limits{
		Shared: []shaper.Spec{slidingWindow(shaper.PerHour(1000)), concurrency(8)},
		PerKey: []shaper.Spec{tokenBucket(shaper.Rate{Count: 1, Per: 24 * time.Hour}, 300), concurrency(8)},
	}
	l := newLimiter(t, limits)
	var passed atomic.Int64
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			for range 500 {
				d, _ := l.Take(t.Context(), strconv.Itoa(caller%4), 1)
				if d.Release(); d.Allowed {
					passed.Add(1)
				}
				want(t, "Set", l.Set(limits), nil)
			}
		})
	}
	callers.Wait()
	want(t, "passed", passed.Load(), 1000)
}

func TestDecisionsAllocateNothing(t *testing.T) {
	s := []shaper.Spec{tokenBucket(shaper.PerHour(1), 100)}
	for _, limits := range []shaper.Limits{{Shared: s}, {Shared: s, PerKey: s}} {
		l, ctx := newLimiter(t, limits), t.Context()
		// The runs cover both passing and being refused.
		want(t, "allocations", testing.AllocsPerRun(100, func() {
			l.Allow("a", 1)
			_, _ = l.Take(ctx, "a", 1)
		}), 0)
	}
}
