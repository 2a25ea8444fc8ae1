package shaper

// bucket is a token bucket in the form of the generic cell rate algorithm: in
// place of a count of tokens it keeps the time at which it is full again.
type bucket struct {
	interval fine
	burst    int64
	full     fine
	// latest is no earlier than any use that stands.
	latest Time
}

func (b *bucket) Earliest(now Time, cost int64) Time {
	if cost > b.burst {
		return Never
	}
	return max(now, b.full.minus(b.interval.times(b.burst-max(cost, 0))).ceil())
}

func (b *bucket) Take(at Time, cost int64) {
	if cost < 1 {
		return
	}
	// A use in the very nanosecond that it fell due keeps the fraction.
	if at > b.full.ceil() {
		b.full = fine{whole: at}
	}
	b.full = b.full.plus(b.interval.times(cost))
	b.latest = max(b.latest, at)
}

func (b *bucket) Refund(at Time, cost int64) {
	// Later uses were placed around this one: its tokens could let a caller crowd them.
	if cost < 1 || at < b.latest {
		return
	}
	if b.full = b.full.minus(b.interval.times(cost)); b.full.whole < 0 {
		b.full = fine{}
	}
	b.latest = min(b.latest, b.full.minus(b.interval).ceil())
}

func (b *bucket) IdleAt() Time { return b.full.ceil() }

// Uses gives one unit at the latest time, from which a new rate counts its
// interval, after as many whole units as make up the rest of the debt.
func (b *bucket) Uses() []Use {
	if b.full == (fine{}) {
		return nil
	}
	rest := b.full.minus(b.interval)
	if rest.ceil() <= b.latest {
		return []Use{{b.latest, 1}}
	}
	units := max(1, int64(min((rest.minus(fine{whole: max(b.latest, 0)})).float()/b.interval.float(), 1<<62)))
	if rest.minus(b.interval.times(units)).ceil() > b.latest {
		units++
	}
	from := rest.minus(b.interval.times(units)).ceil()
	if from < 0 {
		// A fresh meter starts at time zero, so the odd fraction goes last.
		return []Use{{rest.ceil(), 1}}
	}
	return []Use{{from, units}, {max(from, b.latest), 1}}
}

// forgive drops up to units of debt, but leaves the bucket no better than empty.
func (b *bucket) forgive(units int64) {
	empty := fine{whole: b.latest}.plus(b.interval.times(b.burst))
	if b.full.ceil() <= empty.ceil() {
		return
	}
	if b.full = b.full.minus(b.interval.times(units)); b.full.ceil() <= empty.ceil() {
		b.full = empty
	}
}

// pace is a bucket that may be overdrawn.
type pace struct{ bucket }

func (p *pace) Earliest(now Time, _ int64) Time { return p.bucket.Earliest(now, 1) }
