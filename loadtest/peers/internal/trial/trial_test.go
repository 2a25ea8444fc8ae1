package trial

import (
	"math"
	"testing"
	"time"

	"github.com/weirq/weir/loadtest/peers/internal/load"
	"github.com/weirq/weir/loadtest/peers/internal/stamp"
)

func TestJudgeTellsAnEvenPaceFromBurstsAndStalls(t *testing.T) {
	for name, c := range map[string]struct {
		jobs   int64
		millis func(job int64) int64
		want   Pacing
	}{
		"even":             {400, func(n int64) int64 { return n * 10 }, Pacing{100, 100}},
		"a burst a second": {400, func(n int64) int64 { return n/100*1000 + n%100 }, Pacing{100, 1000}},
		"half the rate":    {400, func(n int64) int64 { return n * 20 }, Pacing{50, 50}},
		"a stall":          {400, func(n int64) int64 { return n*10 + n/200*500 }, Pacing{75, 100}},
		"an early end":     {201, func(n int64) int64 { return n * 10 }, Pacing{50, 100}},
	} {
		var starts stamp.Starts
		for n := range c.jobs {
			starts = append(starts, stamp.Start{Micros: 7e9 + c.millis(n)*1000, Number: n})
		}
		got, err := Span{WarmUp: time.Second, Length: 2 * time.Second}.Judge(starts, 100)
		if err != nil || math.Abs(got.Achieved-c.want.Achieved)+math.Abs(got.Worst100ms-c.want.Worst100ms) > 1e-9 {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, c.want)
		}
	}
}

func TestFullestWindowBlamesTheLimiterAndNotALateReply(t *testing.T) {
	var even, late, bunched []load.Timing
	for n := range 100 {
		at := time.Duration(n) * 10 * time.Millisecond
		even = append(even, load.Timing{Sent: at, Answered: at})
		late = append(late, load.Timing{Sent: at, Answered: time.Second})
		bunched = append(bunched, load.Timing{Sent: at / 2, Answered: at / 2})
	}
	if got := FullestWindow(even, 100, 1); got < 99 || got > 100 {
		t.Errorf("an even pace used %v%%, want just under 100", got)
	}
	if got := FullestWindow(late, 100, 1); got > 100 {
		t.Errorf("late replies used %v%%, want at most 100", got)
	}
	if got := FullestWindow(bunched, 100, 1); got < 190 {
		t.Errorf("twice the rate used %v%%, want nearly 200", got)
	}
}

func TestHighestReportsOnlyARateThatHeld(t *testing.T) {
	for limit, want := range map[int]int{99_000: 15_500, 9_700: 9_500, 300: 200, 0: 0} {
		got, err := Highest(16_000, func(rate int) (bool, error) { return rate <= limit, nil })
		if got != want || err != nil {
			t.Errorf("with a true limit of %d: got %d, %v; want %d", limit, got, err, want)
		}
	}
}
