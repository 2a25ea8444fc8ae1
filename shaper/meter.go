package shaper

// Meter is the arithmetic of one limit over time. It reads no clock, takes no
// lock and is not safe for concurrent use. Costs are at least 1.
type Meter interface {
	// Earliest returns the first time from now on at which cost fits, or
	// [Never]. A clock that steps back gains nothing by it.
	Earliest(now Time, cost int64) Time
	// Take records a use without checking it. The time may be in the future,
	// and may be earlier than that of a previous Take.
	Take(at Time, cost int64)
	// Refund undoes Take(at, cost), as far as that is safe for the limit.
	// Refund the latest use first to get the most back.
	Refund(at Time, cost int64)
	// IdleAt is the time from which a fresh meter would behave the same.
	IdleAt() Time
	// Uses sums up recent use, oldest first. Taking these into a fresh meter of
	// the same Spec gives one that is equal or a hair stricter. For another
	// Spec, see [Spec.Inherit].
	Uses() []Use
}

// Use is a cost that was taken at a time. In [Meter.Uses], a cost of zero
// stands for a refunded use that had made a window forget older ones.
type Use struct {
	At   Time
	Cost int64
}

// NewMeter returns an unused meter for s. It returns nil for Concurrency and
// Sample, which do not depend on time. With a rate of zero, nothing ever fits.
func (s Spec) NewMeter() Meter {
	switch {
	case s.Algorithm == Concurrency, s.Algorithm == Sample:
		return nil
	case s.Rate.IsUnlimited():
		return openMeter{}
	case s.Rate.isClosed():
		return closedMeter{}
	case s.Algorithm == FixedWindow:
		return &fixedWindow{limit: s.atOnce(), length: s.Rate.Per}
	case s.Algorithm == SlidingWindow:
		return &slidingWindow{limit: s.atOnce(), length: s.Rate.Per}
	case s.Algorithm == TokenBucket:
		return &bucket{interval: s.Rate.interval(), burst: s.atOnce()}
	}
	return &pace{bucket{interval: s.Rate.interval(), burst: s.atOnce()}}
}

// Inherit returns a meter for s that honours the Uses of a meter for was: a
// live change. A used quota stays used, and a pace goes on one new interval
// after its last start. It differs from taking the uses one by one in that a
// bucket whose burst shrinks is left empty, not in debt for the old burst.
func (s Spec) Inherit(was Spec, uses []Use) Meter {
	m := s.NewMeter()
	if m == nil || len(uses) == 0 {
		return m
	}
	for _, u := range uses {
		m.Take(u.At, u.Cost)
	}
	if b, ok := m.(interface{ forgive(units int64) }); ok && was.atOnce() > s.atOnce() {
		b.forgive(was.atOnce() - s.atOnce())
	}
	return m
}

type openMeter struct{}

func (openMeter) Earliest(now Time, _ int64) Time { return now }
func (openMeter) Take(Time, int64)                {}
func (openMeter) Refund(Time, int64)              {}
func (openMeter) IdleAt() Time                    { return 0 }
func (openMeter) Uses() []Use                     { return nil }

type closedMeter struct{ openMeter }

func (closedMeter) Earliest(Time, int64) Time { return Never }
