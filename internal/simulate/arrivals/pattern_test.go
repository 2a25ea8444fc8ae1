package arrivals

import (
	"slices"
	"testing"
	"time"

	"github.com/weirq/weir/shaper"
)

func TestPatternsBySecond(t *testing.T) {
	for pattern, want := range map[Pattern][10]int{
		"steady": {3, 3, 3, 3, 3, 3, 3, 3, 3, 3},
		"spike":  {3, 30, 3, 3, 3, 3, 3, 3, 3, 3},
		"burst":  {12, 0, 0, 0, 12, 0, 0, 0, 12, 0},
	} {
		times, err := pattern.Generate(shaper.Rate{Count: 12, Per: 4 * time.Second}, 10*time.Second)
		var got [10]int
		for _, at := range times {
			got[at.Sub(0)/time.Second]++
		}
		if err != nil || got != want || !slices.IsSorted(times) {
			t.Errorf("%s: got %v, %v; want %v, in order", pattern, got, err, want)
		}
	}
}

func TestRandomKeepsItsRateAndRepeats(t *testing.T) {
	generate := func() []shaper.Time {
		times, err := Pattern("random").Generate(shaper.PerSecond(100), 100*time.Second)
		if err != nil {
			t.Fatal(err)
		}
		return times
	}
	times := generate()
	// The standard deviation of the count is 100.
	if n := len(times); n < 9600 || n > 10_400 || !slices.IsSorted(times) {
		t.Errorf("got %d arrivals, want about 10,000, in order", n)
	}
	if !slices.Equal(times, generate()) {
		t.Error("a second run differs")
	}
}
