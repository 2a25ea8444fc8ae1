package shaper

import (
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// sharedRow is the only row of the limits that are not per key.
	sharedRow int32 = 0
	// noRow stands for a key that is not remembered.
	noRow int32 = -1
)

// call is one request on its way through a limiter.
type call struct {
	key  string
	id   keyID
	cost int64
	// asked is the caller's time, and now is the limiter's, which may be later.
	asked, now Time
	// from is the earliest time at which the call is booked.
	from Time
	// timed means that timeout stands in for each limit's patience.
	timed   bool
	timeout time.Duration
}

// retryAfter reports whether a call that fits at the given time is refused,
// and if so, how soon it would not be.
func (c *call) retryAfter(at Time, patience time.Duration) (wait time.Duration, refused bool) {
	if c.timed {
		patience = c.timeout
	}
	return at.Add(-patience).Sub(c.asked), at == Never || at.Sub(c.now) > patience
}

// stack is a list of limits, and what each key, by its row, has used of them.
type stack struct {
	limits []limit
	// height is the number of rows.
	height        int32
	countsFlights bool
	inFlight      map[int32]int64
}

type limit struct {
	Spec
	patience time.Duration
	// unused answers for rows with no meter. It is nil for Concurrency and Sample.
	unused Meter
	meters []Meter
}

func (l *limit) earliest(row int32, c *call) Time {
	if row == noRow || l.meters[row] == nil {
		return l.unused.Earliest(c.from, c.cost)
	}
	return l.meters[row].Earliest(c.from, c.cost)
}

// meter returns a row's own meter, and makes it if need be.
func (l *limit) meter(row int32) Meter {
	if l.meters[row] == nil {
		l.meters[row] = l.NewMeter()
	}
	return l.meters[row]
}

// timed yields the limits that have meters.
func (s *stack) timed(yield func(*limit) bool) {
	for i := range s.limits {
		if s.limits[i].unused != nil && !yield(&s.limits[i]) {
			return
		}
	}
}

// judge makes d a refusal if any limit refuses. It uses nothing up.
func (s *stack) judge(d *Decision, row int32, c *call, random rand.Source) {
	for i := range s.limits {
		switch l := &s.limits[i]; l.Algorithm {
		case Sample:
			if !Sampled(l.Percent, random.Uint64()) {
				d.refuse(&l.Spec, 0)
			}
		case Concurrency:
			if c.cost > l.Limit {
				d.refuse(&l.Spec, Forever)
			} else if c.cost > l.Limit-s.inFlight[row] {
				d.refuse(&l.Spec, 0)
			}
		default:
			if wait, refused := c.retryAfter(l.earliest(row, c), l.patience); refused {
				d.refuse(&l.Spec, wait)
			}
		}
	}
}

// slowest returns the limit that lets the call through last, and when.
func (s *stack) slowest(row int32, c *call) (last Time, by *Spec) {
	last = c.from
	for l := range s.timed {
		if at := l.earliest(row, c); at > last {
			last, by = at, &l.Spec
		}
	}
	return last, by
}

// book takes the call from every limit, and returns when it may go ahead.
func (s *stack) book(row int32, c *call) Time {
	last := c.from
	for l := range s.timed {
		m := l.meter(row)
		at := m.Earliest(c.from, c.cost)
		m.Take(at, c.cost)
		last = max(last, at)
	}
	return last
}

func (s *stack) refund(row int32, c *call) {
	for l := range s.timed {
		l.meter(row).Refund(c.from, c.cost)
	}
}

// grow adds a row.
func (s *stack) grow() int32 {
	for l := range s.timed {
		l.meters = append(l.meters, nil)
	}
	s.height++
	return s.height - 1
}

// idleAt is the time from which a row's meters are as good as unused.
func (s *stack) idleAt(row int32) (at Time) {
	for l := range s.timed {
		if m := l.meters[row]; m != nil {
			at = max(at, m.IdleAt())
		}
	}
	return at
}

func (s *stack) clear(row int32) {
	for l := range s.timed {
		l.meters[row] = nil
	}
}

// set replaces the limits, and carries each row's use over.
func (s *stack) set(specs []Spec) {
	var limits []limit
	for i, spec := range specs {
		// A limit that is listed twice would count each call twice in the meters that it takes over.
		if !slices.Contains(specs[:i], spec) {
			limits = append(limits, s.succeed(spec))
		}
	}
	s.limits = limits
	s.countsFlights = slices.ContainsFunc(specs, func(spec Spec) bool { return spec.Algorithm == Concurrency })
}

// succeed returns a limit that carries on from the present one that is most like it.
func (s *stack) succeed(spec Spec) limit {
	next := limit{Spec: spec, patience: spec.Patience(), unused: spec.NewMeter()}
	if next.unused == nil {
		return next
	}
	var old *limit
	for l := range s.timed {
		if l.Spec == spec {
			return *l
		}
		if l.Algorithm == spec.Algorithm && (old == nil || spec.closerTo(l.Spec, old.Spec)) {
			old = l
		}
	}
	next.meters = make([]Meter, s.height)
	if old != nil {
		for row, m := range old.meters {
			if m != nil {
				next.meters[row] = spec.Inherit(old.Spec, m.Uses())
			}
		}
	}
	return next
}

// closerTo prefers a limit with the same period and, failing that, the one that remembers longest.
func (s Spec) closerTo(a, b Spec) bool {
	return b.Rate.Per != s.Rate.Per && (a.Rate.Per == s.Rate.Per || a.Rate.Per > b.Rate.Per)
}
