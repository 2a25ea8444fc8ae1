package shaper

// lone is the short cut for a limiter that is one shared token bucket and no more.
type lone struct {
	bucket *bucket
	// spare is the time in which all but one unit of the burst refill.
	spare fine
}

// loneOf returns the zero value unless m is a token bucket.
func loneOf(m Meter) lone {
	if b, ok := m.(*bucket); ok {
		return lone{b, b.interval.times(b.burst - 1)}
	}
	return lone{}
}

// take is Earliest and Take in one pass, for a cost that fits with no wait.
func (l *lone) take(now Time, cost int64) bool {
	b := l.bucket
	full, step, spare := b.full, b.interval, l.spare
	if cost > 1 {
		if cost > b.burst {
			return false
		}
		step, spare = b.interval.times(cost), b.interval.times(b.burst-cost)
	}
	if now > full.ceil() {
		full = fine{whole: now}
	} else if now == Never || full.minus(spare).ceil() > now {
		return false
	}
	b.full, b.latest = full.plus(step), max(b.latest, now)
	return true
}
