package shaper

import "time"

// fixedWindow counts the latest window in use and the one before it, since a
// use may be booked just past an edge. Windows older than those are closed.
type fixedWindow struct {
	limit  int64
	length time.Duration
	// Each holds a window's total, at the time of its latest use.
	previous, current Use
}

func (w *fixedWindow) startOf(t Time) Time { return t - t%Time(w.length) }

// tally returns the total of the window that holds t, or nil if it is not counted.
func (w *fixedWindow) tally(t Time) *Use {
	switch w.startOf(w.current.At).Sub(w.startOf(t)) {
	case 0:
		return &w.current
	case w.length:
		return &w.previous
	}
	return nil
}

func (w *fixedWindow) Earliest(now Time, cost int64) Time {
	if cost > w.limit {
		return Never
	}
	start := w.startOf(w.current.At)
	if now < start && cost <= w.limit-w.previous.Cost {
		return max(now, start.Add(-w.length))
	}
	if cost <= w.limit-w.current.Cost {
		return max(now, start)
	}
	return max(now, start.Add(w.length))
}

func (w *fixedWindow) Take(at Time, cost int64) {
	if ahead := w.startOf(at).Sub(w.startOf(w.current.At)); ahead == w.length {
		w.previous, w.current = w.current, Use{At: at}
	} else if ahead > 0 {
		w.previous, w.current = Use{}, Use{At: at}
	}
	if u := w.tally(at); u != nil {
		u.At, u.Cost = max(u.At, at), min(u.Cost+min(max(cost, 0), maxCount), 2*maxCount)
	}
}

func (w *fixedWindow) Refund(at Time, cost int64) {
	if u := w.tally(at); u != nil && cost > 0 {
		u.Cost = max(u.Cost-cost, 0)
	}
}

func (w *fixedWindow) IdleAt() Time {
	if w.current.Cost == 0 {
		return w.startOf(w.current.At)
	}
	return w.startOf(w.current.At).Add(w.length)
}

func (w *fixedWindow) Uses() []Use {
	var uses []Use
	for _, u := range [...]Use{w.previous, w.current} {
		if u != (Use{}) {
			uses = append(uses, u)
		}
	}
	return uses
}
