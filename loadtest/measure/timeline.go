// Package measure records when jobs arrive, and works out rates, windows and
// percentiles afterwards. It shares no arithmetic with the limiters that it judges.
package measure

import (
	"math"
	"slices"
	"time"
)

// Timeline is the times of events, in order, as offsets from one origin.
type Timeline []time.Duration

// Between returns the events from one time up to, but not at, another.
func (t Timeline) Between(from, to time.Duration) Timeline {
	first, _ := slices.BinarySearch(t, from)
	end, _ := slices.BinarySearch(t, max(from, to))
	return t[first:end]
}

// Rate is the events per second from the first to the last, or 0 if no time passed.
func (t Timeline) Rate() float64 {
	if len(t) == 0 || t[0] == t[len(t)-1] {
		return 0
	}
	return float64(len(t)-1) / (t[len(t)-1] - t[0]).Seconds()
}

// Busiest is the most events in any window of the given positive length,
// wherever it lies. A window holds its start and not its end.
func (t Timeline) Busiest(window time.Duration) int {
	most, first := 0, 0
	for last, at := range t {
		for at-t[first] >= window {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}

// Quietest is the fewest events in any window of the given length that lies
// between the first event and the last. If none fits, it is the number of events.
func (t Timeline) Quietest(window time.Duration) int {
	fewest, end := len(t), 0
	for before, at := range t {
		// The count is lowest in a window that opens just after an event.
		for end < len(t) && t[end] <= at+window {
			end++
		}
		if at+window > t[len(t)-1] {
			break
		}
		fewest = min(fewest, end-before-1)
	}
	return fewest
}

// LongestGap is the longest stretch with no event between two times.
func (t Timeline) LongestGap(from, to time.Duration) time.Duration {
	var longest time.Duration
	for _, at := range t.Between(from, to) {
		longest, from = max(longest, at-from), at
	}
	return max(longest, to-from)
}

// Bound allows Burst + Rate × (W + Tolerance) events in any window of length W.
type Bound struct {
	Rate      float64 // per second
	Burst     int
	Tolerance time.Duration
}

// Excess is the number of events by which the worst window, of any length,
// breaks the bound. It is 0 if none does.
func (t Timeline) Excess(b Bound) int {
	// Events i to j are ahead of the rate by lead(j) - lead(i) + 1.
	worst, lowest := 0.0, math.Inf(1)
	for i, at := range t {
		lead := float64(i) - b.Rate*at.Seconds()
		lowest = min(lowest, lead)
		worst = max(worst, lead-lowest+1)
	}
	const roundingError = 1e-6
	return max(0, int(math.Ceil(worst-float64(b.Burst)-b.Rate*b.Tolerance.Seconds()-roundingError)))
}

// Percentile returns the least of the sorted values that is not below p percent of them, or 0 if there are none.
func Percentile(sorted []time.Duration, p float64) time.Duration {
	if len(sorted) == 0 {
		return 0
	}
	rank := int(math.Ceil(p * float64(len(sorted)) / 100))
	return sorted[min(max(rank, 1), len(sorted))-1]
}
