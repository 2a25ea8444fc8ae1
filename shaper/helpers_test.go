package shaper_test

import (
	"testing"
	"time"

	"github.com/weirq/weir/shaper"
)

const ms = time.Millisecond

var noon = shaper.At(time.Date(2027, 1, 5, 12, 0, 0, 0, time.UTC))

func tokenBucket(r shaper.Rate, burst int64) shaper.Spec {
	return shaper.Spec{Algorithm: shaper.TokenBucket, Rate: r, Burst: burst}
}

func leakyBucket(r shaper.Rate, burst int64) shaper.Spec {
	return shaper.Spec{Algorithm: shaper.LeakyBucket, Rate: r, Burst: burst}
}

func fixedWindow(r shaper.Rate) shaper.Spec {
	return shaper.Spec{Algorithm: shaper.FixedWindow, Rate: r}
}

func slidingWindow(r shaper.Rate) shaper.Spec {
	return shaper.Spec{Algorithm: shaper.SlidingWindow, Rate: r}
}

func concurrency(limit int64) shaper.Spec {
	return shaper.Spec{Algorithm: shaper.Concurrency, Limit: limit}
}

func sample(percent float64) shaper.Spec {
	return shaper.Spec{Algorithm: shaper.Sample, Percent: percent}
}

// fataler is what testing and rapid have in common.
type fataler interface {
	Helper()
	Fatal(args ...any)
}

func newLimiter(t fataler, limits shaper.Limits) *shaper.Limiter {
	t.Helper()
	l, err := shaper.New(limits)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func shared(t fataler, specs ...shaper.Spec) *shaper.Limiter {
	t.Helper()
	return newLimiter(t, shaper.Limits{Shared: specs})
}

// passes offers n calls at a time after noon, and counts those that are allowed.
func passes(l *shaper.Limiter, key string, after time.Duration, n int) (allowed int) {
	for range n {
		if l.TakeAt(noon.Add(after), key, 1).Allowed {
			allowed++
		}
	}
	return allowed
}

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s: got %v, want %v", what, got, wanted)
	}
}
