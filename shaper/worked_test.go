package shaper_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weirq/weir/shaper"
)

var tenASecond = shaper.PerSecond(10)

func TestWindowsAcrossAnEdge(t *testing.T) {
	for s, wanted := range map[shaper.Spec][3]int{fixedWindow(tenASecond): {1, 9, 10}, slidingWindow(tenASecond): {1, 9, 0}} {
		l := shared(t, s)
		want(t, s.String(), [3]int{passes(l, "", 500*ms, 1), passes(l, "", 800*ms, 9), passes(l, "", 1200*ms, 10)}, wanted)
	}
}

func TestTwoSlidingWindowsTogether(t *testing.T) {
	l := shared(t, slidingWindow(tenASecond), slidingWindow(shaper.Rate{Count: 5, Per: 500 * ms}))
	want(t, "passed", [3]int{passes(l, "", 0, 10), passes(l, "", 500*ms, 10), passes(l, "", 900*ms, 10)}, [3]int{5, 5, 0})
}

func TestTokenBucketPassesItsBurstAndThenItsRate(t *testing.T) {
	want(t, "of 101 at once", passes(shared(t, tokenBucket(tenASecond, 100)), "", 0, 101), 100)

	l, passed := shared(t, tokenBucket(tenASecond, 100)), 0
	for i := range time.Duration(200) {
		passed += passes(l, "", i*10*ms, 1)
	}
	want(t, "of 200 in 1.99 s", passed, 119)
}

func TestLeakyBucketSpacesABurst(t *testing.T) {
	s := leakyBucket(tenASecond, 100)
	l := shared(t, s)
	// One goes at once, and a hundred wait.
	for i := range time.Duration(101) {
		want(t, "decision", l.TakeAt(noon, "", 1), shaper.Decision{Allowed: true, Wait: i * 100 * ms})
	}
	want(t, "one more", l.TakeAt(noon, "", 1), shaper.Decision{Wait: 100 * ms, Limit: s})
}

func TestConcurrencyLeaksNoSlot(t *testing.T) {
	l := shared(t, concurrency(500))
	first := l.TakeAt(noon, "", 1)
	want(t, "of 500 more", passes(l, "", 0, 500), 499)
	refused := l.TakeAt(noon, "", 1)
	want(t, "refusal", refused, shaper.Decision{Limit: concurrency(500)})

	refused.Release()
	want(t, "after releasing a refusal", passes(l, "", time.Hour, 5), 0)
	first.Release()
	first.Release()
	want(t, "after releasing one call twice", passes(l, "", time.Hour, 5), 1)
}

func TestSampleIsFairEarlyAndLate(t *testing.T) {
	const tenth = 100_000
	l := newLimiter(t, shaper.Limits{Shared: []shaper.Spec{sample(10)}, Random: rand.NewPCG(1, 2)})
	for i := range time.Duration(10) {
		if got, deviation := passes(l, "", i*i*i*ms, tenth), math.Sqrt(tenth*0.1*0.9); math.Abs(float64(got)-tenth*0.1) > 4*deviation {
			t.Errorf("bunch %d: %d of %d passed", i, got, tenth)
		}
	}
	want(t, "0%", passes(shared(t, sample(0)), "", 0, tenth), 0)
	want(t, "100%", passes(shared(t, sample(100)), "", 0, tenth), tenth)
	want(t, "0% of the lowest draw", shaper.Sampled(0, 0), false)
	want(t, "100% of the highest draw", shaper.Sampled(100, math.MaxUint64), true)
}

func TestOddIntervalsDoNotDrift(t *testing.T) {
	meter, at := shaper.Spec{Algorithm: shaper.Pace, Rate: shaper.PerSecond(3)}.NewMeter(), noon
	for range 3*3600 + 1 {
		at = meter.Earliest(at, 1)
		meter.Take(at, 1)
	}
	want(t, "10,800 intervals", at.Sub(noon), time.Hour)
}

func TestDailyQuotaHoldsInBoundedMemory(t *testing.T) {
	const quota, day = 50_000, 24 * time.Hour
	pace := shaper.Spec{Algorithm: shaper.Pace, Rate: shaper.PerSecond(14)}.NewMeter()
	daily := slidingWindow(shaper.Rate{Count: quota, Per: day}).NewMeter()
	starts, at := make([]shaper.Time, 3*quota), noon
	for i := range starts {
		at = daily.Earliest(pace.Earliest(at, 1), 1)
		pace.Take(at, 1)
		daily.Take(at, 1)
		if starts[i] = at; i >= quota && at.Sub(starts[i-quota]) < day {
			t.Fatalf("start %d is one too many for a day", i)
		}
	}
	if took := starts[quota-1].Sub(noon); took > time.Hour {
		t.Errorf("the first 50,000 took %v", took)
	}
	if kept := len(daily.Uses()); kept > 2*1024+1 {
		t.Errorf("%d uses are kept", kept)
	}
}
