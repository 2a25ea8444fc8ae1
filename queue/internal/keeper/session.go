package keeper

import (
	"slices"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/shaper"
)

const (
	// grantSize is where a grant is closed. Its last permit may run past it.
	grantSize = 256 << 10
	// maxUnseen bounds the bytes on their way to one worker.
	maxUnseen = 8 << 20
	// A worker that has not seen a grant after this long gets no more until it has.
	suspectAfter = 400 * time.Millisecond
	maxLead      = 2 * time.Second
)

// session is one worker's connection to one queue or, with no id, one pull.
type session struct {
	id    uint64
	queue *queue
	// caller is nil until a session from the log has reported to this keeper.
	caller Caller
	slots  int
	scope  jobs.Scope
	// sent is the worker's time of its latest report, and heard is when that came.
	sent               time.Duration
	heard              shaper.Time
	roundTrip, transit time.Duration

	runs list[run]
	load int
	// grant is the one in the making, and grantBytes its size.
	grant       *wire.Grant
	grantBytes  int
	unseen      []unseenGrant
	unseenBytes int

	// waitUntil is when a pull gives up.
	waitUntil shaper.Time
	expiry    timer[alarm]
	link      link[session]
}

type unseenGrant struct {
	through uint64
	bytes   int
	at      shaper.Time
}

func (s *session) isPull() bool { return s.id == 0 }

// lead is how long after a decision the slot must be, for the permit to arrive in time.
func (s *session) lead() time.Duration {
	if !s.queue.isTimed() {
		return 0
	}
	lead := min(s.transit-s.queue.tolerance()/2, maxLead)
	if s.isPull() {
		return max(lead, -maxBackdating)
	}
	return max(lead, 0)
}

func (s *session) isSuspect(now shaper.Time) bool {
	return len(s.unseen) > 0 && now.Sub(s.unseen[0].at) > suspectAfter+4*s.transit
}

// chooseWorker picks the least loaded, so that one that has died unnoticed
// takes few jobs with it. It also returns the longest lead of any.
func (m *Machine) chooseWorker(q *queue) (best *session, lead time.Duration) {
	for s := range q.workers.all {
		if s.slots == 0 || s.isSuspect(m.now) {
			continue
		}
		lead = max(lead, s.lead())
		if s.load < s.slots && s.unseenBytes < maxUnseen && (best == nil || s.load < best.load) {
			best = s
		}
	}
	return best, lead
}

func (m *Machine) sessionOf(q *queue, id uint64) *session {
	s := q.sessions[id]
	if s == nil {
		s = &session{id: id, queue: q, heard: m.now}
		q.sessions[id] = s
		q.workers.moveToBack(&s.link, s)
		m.alarms.set(&s.expiry, s, m.now.Add(q.lease()))
	}
	return s
}

func (m *Machine) closeSession(s *session) {
	delete(s.queue.sessions, s.id)
	s.link.leave()
	m.alarms.stop(&s.expiry)
}

// ring ends a pull's wait, or a session whose lease has lapsed.
func (s *session) ring(m *Machine) {
	if s.isPull() {
		m.grantFor(s)
		m.sendGrant(s)
		return
	}
	if expires := max(s.heard, m.leasesFrom).Add(s.queue.lease()); expires > m.now {
		m.alarms.set(&s.expiry, s, expires)
		return
	}
	m.closeSession(s)
	for r := range s.runs.all {
		m.lapse(r)
	}
}

func (m *Machine) report(from Caller, r *wire.Report) {
	q := m.queues[r.Queue]
	if q == nil || r.Session == 0 {
		m.reply(from, refusal(noQueue(r.Queue)))
		return
	}
	s := m.sessionOf(q, r.Session)
	if s.caller != nil && r.Sent <= s.sent {
		return
	}
	s.caller, s.sent, s.heard = from, r.Sent, m.now
	s.slots, s.scope, s.roundTrip, s.transit = r.Slots, r.Hold, r.RoundTrip, r.Transit
	for len(s.unseen) > 0 && s.unseen[0].through <= r.Seen {
		s.unseenBytes -= s.unseen[0].bytes
		s.unseen = s.unseen[1:]
	}
	for i := range r.Outcomes {
		m.conclude(q, &r.Outcomes[i], s.scope)
	}
	m.grantFor(s)
	if r.Full {
		m.reconcile(s, r)
	}
	if r.Leaving {
		m.closeSession(s)
	}
	m.stir(q)
}

// reconcile takes back the permits that never arrived, and names the runs that the worker must give up.
func (m *Machine) reconcile(s *session, report *wire.Report) {
	held := make(map[uint64]bool, len(report.Holding))
	for _, h := range report.Holding {
		held[h.Token] = true
		if r := s.queue.runs[h.Seq]; r == nil || r.token != h.Token {
			s.grant.Lost = append(s.grant.Lost, h.Token)
		}
	}
	for r := range s.runs.all {
		if !held[r.token] && (r.token <= report.Seen || report.Leaving) {
			m.handBack(r, true)
		}
	}
}

// grantFor returns the grant that Advance will send to s.
func (m *Machine) grantFor(s *session) *wire.Grant {
	if s.grant == nil {
		q := s.queue
		s.grant = &wire.Grant{Epoch: m.epoch, Queue: q.Incarnation, Lease: q.lease()}
		m.granting = append(m.granting, s)
	}
	if q := s.queue; len(s.grant.Permits) == 0 && q.isTimed() {
		s.grant.Window = q.tolerance() + s.roundTrip
	}
	return s.grant
}

func (m *Machine) permit(s *session, r *run) {
	j, g := r.job, m.grantFor(s)
	g.Permits = append(g.Permits, wire.Permit{
		Seq: j.seq, Token: r.token,
		Slot: r.slot, Accepted: j.accepted, Key: j.lane.key, Priority: j.priority,
		Cost: j.cost(), Attempt: int(j.view().Attempts) + 1, Body: m.log.stored(j.body),
	})
	s.queue.workers.moveToBack(&s.link, s)
	const permitOverhead = 48
	if s.grantBytes += int(j.body.length) + len(j.lane.key) + permitOverhead; s.grantBytes >= grantSize {
		m.sendGrant(s)
	}
}

func (m *Machine) sendGrant(s *session) {
	g := s.grant
	if g == nil {
		return
	}
	g.Echo, g.Heard, g.Decided, g.Through = s.sent, s.heard, m.now, m.token
	m.reply(s.caller, g)
	if len(g.Permits) > 0 {
		s.unseen = append(s.unseen, unseenGrant{through: g.Permits[len(g.Permits)-1].Token, bytes: s.grantBytes, at: m.now})
		s.unseenBytes += s.grantBytes
	}
	s.grant, s.grantBytes = nil, 0
	if s.isPull() {
		s.queue.lastPull = m.now
		m.closeSession(s)
	}
}

// recall asks workers for the permits that they have not used: all, or those of one key.
func (m *Machine) recall(q *queue, key string) {
	if q.lastSlot <= m.now {
		return
	}
	for s := range q.workers.all {
		if s.isPull() || s.caller == nil || s.load == 0 {
			continue
		}
		if g := m.grantFor(s); key == "" {
			g.Recall = true
		} else if !slices.Contains(g.RecallKeys, key) {
			g.RecallKeys = append(g.RecallKeys, key)
		}
	}
}
