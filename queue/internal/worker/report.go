package worker

import (
	"slices"
	"time"

	"github.com/weirq/weir/queue/internal/wire"
)

const (
	// linger is how long outcomes wait for company while permits are in hand.
	linger = 8 * time.Millisecond
	// A grant is acknowledged this soon, or at once after so many bytes.
	acknowledgeAfter, acknowledgeBytes = 100 * time.Millisecond, 2 << 20
	repeatAfter                        = 250 * time.Millisecond
	busyHeartbeat, idleHeartbeat       = 500 * time.Millisecond, 4 * time.Second
	// While this many reports are unanswered, outcomes gather for the next.
	maxUnanswered = 2
	maxOutcomes   = 1500
)

// outbox decides what to tell the keeper, and when.
type outbox struct {
	// outcomes are kept until they are known to be stored.
	outcomes []wire.Outcome
	// unanswered are the reports since the last that was echoed.
	unanswered []sentReport
	echoed     time.Duration
	lastSent   time.Duration
	// A full report lets the keeper find permits that never arrived.
	lastFull         time.Duration
	permitsSinceFull bool
	rejoining        bool
	// reportAt is when there is news that should not wait for a heartbeat.
	reportAt     time.Duration
	arrivedBytes int
	// leftIn is the first report that ended the session.
	leftIn time.Duration
}

type sentReport struct {
	at time.Duration
	// outcomes is how many of the oldest outcomes it held.
	outcomes int
}

func (s *Session) post(now time.Duration, o wire.Outcome) {
	s.outcomes = append(s.outcomes, o)
	at := now
	if n := len(s.pending); o.Result == wire.Done && n > 0 && s.pending[n-1].From > now+2*linger {
		at += linger
	}
	s.reportAt = min(s.reportAt, at)
}

func (s *Session) noteArrival(now time.Duration, bytes int) {
	s.permitsSinceFull = true
	if s.arrivedBytes += bytes; s.arrivedBytes < acknowledgeBytes {
		now += acknowledgeAfter
	}
	s.reportAt = min(s.reportAt, now)
}

// acknowledge forgets the outcomes of the report that a grant echoes.
func (o *outbox) acknowledge(echo time.Duration) {
	o.echoed = echo
	stored := 0
	for len(o.unanswered) > 0 && o.unanswered[0].at <= echo {
		stored, o.unanswered = o.unanswered[0].outcomes, o.unanswered[1:]
	}
	o.outcomes = slices.Delete(o.outcomes, 0, stored)
	for i := range o.unanswered {
		o.unanswered[i].outcomes -= stored
	}
}

// Rejoin makes the next report a full one, and due now. Call it when there is a new keeper.
func (s *Session) Rejoin(now time.Duration) { s.reportAt, s.rejoining = now, true }

func (s *Session) heartbeat() time.Duration {
	switch {
	case s.lease == 0:
		return repeatAfter
	case len(s.running)+len(s.pending) > 0 || s.permitsSinceFull:
		return min(s.lease/4, busyHeartbeat)
	default:
		return min(s.lease/4, idleHeartbeat)
	}
}

func (s *Session) isLeaving() bool {
	return s.slots == 0 && len(s.running) == 0 && len(s.outcomes) <= maxOutcomes
}

func (s *Session) reportDue() time.Duration {
	at := s.lastFull + s.heartbeat()
	if len(s.unanswered) > 0 {
		at = min(at, s.lastSent+repeatAfter+2*s.clock.RoundTrip())
	} else if len(s.outcomes) > maxOutcomes/2 || s.isLeaving() && s.leftIn == 0 {
		at = s.lastSent
	}
	if len(s.unanswered) < maxUnanswered || s.rejoining {
		at = min(at, s.reportAt)
	}
	return max(at, s.lastSent+1)
}

// Report returns the report to send now, or nil. It must be encoded before the next call to the session.
func (s *Session) Report(now time.Duration) *wire.Report {
	if s.fence(now); now < s.reportDue() {
		return nil
	}
	count := min(len(s.outcomes), maxOutcomes)
	r := &wire.Report{
		Queue: s.queue, Session: s.id, Sent: now, Slots: s.slots, Hold: s.hold,
		RoundTrip: s.clock.RoundTrip(), Transit: s.clock.Transit(),
		Seen: s.seen, Outcomes: s.outcomes[:count], Leaving: s.isLeaving(),
	}
	if r.Full = r.Leaving || s.rejoining || now >= s.lastFull+s.heartbeat(); r.Full {
		r.Holding, s.lastFull, s.permitsSinceFull = s.holding(count), now, false
	}
	if r.Leaving && s.leftIn == 0 {
		s.leftIn = now
	}
	s.unanswered = append(s.unanswered, sentReport{at: now, outcomes: count})
	s.lastSent, s.reportAt, s.arrivedBytes, s.rejoining = now, Never, 0, false
	if count < len(s.outcomes) {
		s.reportAt = now + time.Millisecond
	}
	return r
}

// holding lists every job that the worker has, but for the first outcomes, which it reports.
func (s *Session) holding(reported int) []wire.Run {
	runs := make([]wire.Run, 0, len(s.pending)+len(s.running))
	for _, t := range s.pending {
		runs = append(runs, t.Run)
	}
	for _, t := range s.running {
		runs = append(runs, t.Run)
	}
	for _, o := range s.outcomes[reported:] {
		runs = append(runs, o.Run)
	}
	return runs
}
