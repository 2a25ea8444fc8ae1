package shaper

import (
	"slices"
	"sort"
	"time"
)

// cellsPerWindow is the largest limit that is kept exactly. Above it, the uses
// in each of this many parts of a window count as made at the latest of them.
const cellsPerWindow = 1024

// slidingWindow is a log of uses. It remembers two windows, so that a use
// booked in the future does not erase what still counts now.
type slidingWindow struct {
	limit  int64
	length time.Duration
	log    []mark
	// total is the cost ever taken. It may wrap, since only differences matter.
	total  uint64
	latest Time
}

// mark is a use. Its cost is the difference between its total and the next.
type mark struct {
	at          Time
	totalBefore uint64
}

// costFrom sums the log from index i on.
func (w *slidingWindow) costFrom(i int) int64 {
	if i == len(w.log) {
		return 0
	}
	return int64(w.total - w.log[i].totalBefore)
}

func (w *slidingWindow) costOf(i int) int64 { return w.costFrom(i) - w.costFrom(i+1) }

// horizon is the earliest time for which the log is sure to be complete.
func (w *slidingWindow) horizon() Time { return w.latest.Add(-w.length) }

// stale counts the marks that had left the window by the horizon.
func (w *slidingWindow) stale() int {
	edge := w.horizon().Add(-w.length)
	return sort.Search(len(w.log), func(i int) bool { return w.log[i].at > edge })
}

func (w *slidingWindow) Earliest(now Time, cost int64) Time {
	if cost > w.limit {
		return Never
	}
	now = max(now, w.horizon())
	mustLeave := sort.Search(len(w.log), func(i int) bool { return w.costFrom(i) <= w.limit-cost })
	if mustLeave == 0 {
		return now
	}
	return max(now, w.log[mustLeave-1].at.Add(w.length))
}

// find returns the index of the mark that a use at t belongs to, or else where it would go.
func (w *slidingWindow) find(t Time) (int, bool) {
	from, width := t, time.Duration(1)
	if w.limit > cellsPerWindow {
		width = (w.length-1)/cellsPerWindow + 1
		from -= t % Time(width)
	}
	i := len(w.log)
	for i > 0 && w.log[i-1].at >= from {
		i--
	}
	return i, i < len(w.log) && w.log[i].at.Sub(from) < width
}

func (w *slidingWindow) add(i int, cost int64) {
	for later := i + 1; later < len(w.log); later++ {
		w.log[later].totalBefore += uint64(cost)
	}
	w.total += uint64(cost)
}

func (w *slidingWindow) Take(at Time, cost int64) {
	if w.latest = max(w.latest, at); cost < 1 {
		return
	}
	if len(w.log) == cap(w.log) {
		// Moving the log down is worth it only if that frees a good part.
		if n := w.stale(); n > len(w.log)/8 {
			w.log = slices.Delete(w.log, 0, n)
		}
	}
	i, found := w.find(at)
	if !found {
		w.log = slices.Insert(w.log, i, mark{at, w.total - uint64(w.costFrom(i))})
	}
	w.log[i].at = max(w.log[i].at, at)
	w.add(i, min(cost, maxCount))
}

func (w *slidingWindow) Refund(at Time, cost int64) {
	i, found := w.find(at)
	if !found || cost < 1 {
		return
	}
	if w.add(i, -min(cost, w.costOf(i))); w.costOf(i) == 0 {
		w.log = slices.Delete(w.log, i, i+1)
	}
}

func (w *slidingWindow) IdleAt() Time {
	if len(w.log) == 0 {
		return max(w.horizon(), 0)
	}
	return max(w.horizon(), w.log[len(w.log)-1].at.Add(w.length))
}

func (w *slidingWindow) Uses() []Use {
	first := w.stale()
	uses := slices.Grow([]Use(nil), len(w.log)-first)
	for i := first; i < len(w.log); i++ {
		uses = append(uses, Use{w.log[i].at, w.costOf(i)})
	}
	if n := len(uses); w.latest > 0 && (n == 0 || uses[n-1].At < w.latest) {
		uses = append(uses, Use{At: w.latest})
	}
	return uses
}
