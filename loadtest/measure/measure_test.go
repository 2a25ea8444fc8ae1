package measure

import (
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

const ms = time.Millisecond

func TestWindowsAgreeWithCountingEveryOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		timeline := make(Timeline, 1+random.IntN(30))
		for i := range timeline {
			timeline[i] = time.Duration(random.IntN(100)) * ms
		}
		slices.Sort(timeline)
		window := time.Duration(1+random.IntN(40)) * ms
		bound := Bound{Rate: 250, Burst: 1 + random.IntN(3), Tolerance: time.Duration(random.IntN(10)) * ms}

		busiest, quietest, excess := 0, len(timeline), 0
		for from := timeline[0]; from <= 100*ms; from += ms {
			busiest = max(busiest, len(timeline.Between(from, from+window)))
			if from+window <= timeline[len(timeline)-1] {
				quietest = min(quietest, len(timeline.Between(from+1, from+window+1)))
			}
			for to := from; to <= 100*ms; to += ms {
				allowed := bound.Burst + int((to-from+bound.Tolerance)/(4*ms))
				excess = max(excess, len(timeline.Between(from, to+1))-allowed)
			}
		}
		got := [3]int{timeline.Busiest(window), timeline.Quietest(window), timeline.Excess(bound)}
		if want := [3]int{busiest, quietest, excess}; got != want {
			t.Fatalf("%v, window %v, %+v: busiest, quietest and excess are %v, want %v", timeline, window, bound, got, want)
		}
	}
}

func TestRateAndGaps(t *testing.T) {
	timeline := Timeline{100 * ms, 200 * ms, 600 * ms}
	if got := timeline.Rate(); got != 4 {
		t.Errorf("rate is %v, want 4", got)
	}
	for _, c := range []struct{ from, to, want time.Duration }{
		{0, 700 * ms, 400 * ms},
		{0, 250 * ms, 100 * ms},
		{500 * ms, 2000 * ms, 1400 * ms},
		{300 * ms, 350 * ms, 50 * ms},
	} {
		if got := timeline.LongestGap(c.from, c.to); got != c.want {
			t.Errorf("longest gap from %v to %v is %v, want %v", c.from, c.to, got, c.want)
		}
	}
}

func TestPercentile(t *testing.T) {
	values := []time.Duration{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}
	for p, want := range map[float64]time.Duration{0: 1, 50: 5, 51: 6, 99: 10, 100: 10} {
		if got := Percentile(values, p); got != want {
			t.Errorf("percentile %v is %d, want %d", p, got, want)
		}
	}
}

func TestRecorderTellsRepeatsFromFirstArrivals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRecorder()
		for _, job := range []int{2, 0, 2} {
			time.Sleep(ms)
			r.Record(job)
		}
		if jobs, repeats := r.Counts(); jobs != 2 || repeats != 1 {
			t.Errorf("counted %d jobs and %d repeats, want 2 and 1", jobs, repeats)
		}
		for job, want := range []time.Duration{2 * ms, 0, ms, 0} {
			if at, arrived := r.First(job); at != want || arrived != (want != 0) {
				t.Errorf("job %d first arrived at %v (%v), want %v", job, at, arrived, want)
			}
		}
		if got := r.Timeline(); !slices.Equal(got, Timeline{ms, 2 * ms, 3 * ms}) {
			t.Errorf("the timeline is %v", got)
		}
	})
}
