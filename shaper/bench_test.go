package shaper_test

import (
	"context"
	"runtime"
	"strconv"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/weirq/weir/shaper"
)

// BenchmarkTokenBucket pairs each way of asking with its like in x/time/rate. Every call is allowed.
func BenchmarkTokenBucket(b *testing.B) {
	const perSecond, burst = 1e9, 1000
	ours := func(b *testing.B) *shaper.Limiter { return shared(b, tokenBucket(shaper.PerSecond(perSecond), burst)) }
	b.Run("reads_clock/shaper_Allow", func(b *testing.B) {
		l := ours(b)
		b.ReportAllocs()
		for range b.N {
			if !l.Allow("", 1) {
				b.Fatal("refused")
			}
		}
	})
	b.Run("reads_clock/shaper_Take", func(b *testing.B) {
		l, ctx := ours(b), context.Background()
		b.ReportAllocs()
		for range b.N {
			if d, _ := l.Take(ctx, "", 1); !d.Allowed {
				b.Fatal("refused")
			}
		}
	})
	b.Run("reads_clock/rate_Allow", func(b *testing.B) {
		l := rate.NewLimiter(perSecond, burst)
		for range b.N {
			if !l.Allow() {
				b.Fatal("refused")
			}
		}
	})
	b.Run("given_time/shaper_TakeAt", func(b *testing.B) {
		l, now := ours(b), shaper.At(time.Now())
		b.ReportAllocs()
		for range b.N {
			if now = now.Add(time.Microsecond); !l.TakeAt(now, "", 1).Allowed {
				b.Fatal("refused")
			}
		}
	})
	b.Run("given_time/rate_AllowN", func(b *testing.B) {
		l, now := rate.NewLimiter(perSecond, burst), time.Now()
		for range b.N {
			if now = now.Add(time.Microsecond); !l.AllowN(now, 1) {
				b.Fatal("refused")
			}
		}
	})
}

// BenchmarkMillionKeys reports the live heap of a limiter with a million keys, each used once and none idle.
func BenchmarkMillionKeys(b *testing.B) {
	hourly := shaper.PerHour(10)
	for _, s := range []shaper.Spec{tokenBucket(hourly, 10), leakyBucket(hourly, 10), fixedWindow(hourly), slidingWindow(hourly), concurrency(10)} {
		b.Run(string(s.Algorithm), func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(float64(heapOfKeys(b, s, 1_000_000))/1e6, "MB")
			}
		})
	}
}

func heapOfKeys(t testing.TB, s shaper.Spec, keys int) int64 {
	before := liveHeap()
	l := newLimiter(t, shaper.Limits{PerKey: []shaper.Spec{s}})
	for i := range keys {
		if !l.TakeAt(noon, "customer-"+strconv.Itoa(i), 1).Allowed {
			t.Fatalf("key %d was refused", i)
		}
	}
	defer runtime.KeepAlive(l)
	return liveHeap() - before
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
