package shaper

// slots is what one allowed call holds of a limiter's Concurrency limits.
type slots struct {
	limiter *Limiter
	// cost is zero once the slots are released.
	cost          int64
	shared, keyed bool
	id            keyID
}

// hold counts a call as in flight. The caller holds the lock.
func (l *Limiter) hold(row int32, c *call) *slots {
	s := &slots{limiter: l, cost: c.cost, shared: l.shared.countsFlights, keyed: l.keys.countsFlights, id: c.id}
	if s.shared {
		l.shared.fly(sharedRow, s.cost)
	}
	if s.keyed {
		l.keys.fly(row, s.cost)
	}
	return s
}

func (s *slots) release() {
	l := s.limiter
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.cost == 0 {
		return
	}
	if s.shared {
		l.shared.fly(sharedRow, -s.cost)
	}
	if s.keyed {
		l.keys.land(s.id, s.cost)
	}
	s.cost = 0
}

// fly changes the units that a row has in flight.
func (s *stack) fly(row int32, units int64) {
	if s.inFlight == nil {
		s.inFlight = map[int32]int64{}
	}
	if s.inFlight[row] += units; s.inFlight[row] == 0 {
		delete(s.inFlight, row)
	}
}
