package keeper

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

const (
	// outageStreak is how many failures to reach the receiver, in a row, are an outage.
	outageStreak  = 10
	firstProbeGap = time.Second
	maxProbeGap   = 20 * time.Second
	// adaptiveBackoff is short because a lower rate, and not the pause, is the cure.
	adaptiveBackoff = 100 * time.Millisecond
)

// hold stops a key, a queue or a budget while its receiver throttles or is down.
type hold struct {
	holdState
	// since is the latest token when the hold began. Runs up to it knew nothing of the hold.
	since uint64
	probe *run
	// streak holds a job for each failure that may turn out to be the start of an outage.
	streak []*job
	// asideIn are the lanes in which failed probes wait.
	asideIn []*lane
	expiry  timer[alarm]
}

// holdState is the part of a hold that outlives its keeper.
type holdState struct {
	// until is when the hold ends or, in an outage, when the next probe may start.
	until  shaper.Time
	outage bool
	// strikes counts the holds or probes in a row, for the backoff.
	strikes int
}

func (h *hold) opening(throttled, outage spec.Limit) (shaper.Time, spec.Limit) {
	switch {
	case !h.outage:
		return h.until, throttled
	case h.probe != nil:
		return shaper.Never, outage
	default:
		return h.until, outage
	}
}

func (h *hold) isOn(now shaper.Time) bool { return h != nil && (h.outage || h.until > now) }

func (l *lane) ownHold() *hold {
	if l.hold == nil {
		l.hold = &hold{}
	}
	return l.hold
}

// scope is the owner of a hold. One field is set.
type scope struct {
	lane   *lane
	queue  *queue
	budget *budget
}

func (s scope) hold() *hold {
	switch {
	case s.lane != nil:
		return s.lane.ownHold()
	case s.queue != nil:
		return &s.queue.hold
	default:
		return &s.budget.hold
	}
}

func (s scope) queues() []*queue {
	switch {
	case s.lane != nil:
		return []*queue{s.lane.queue}
	case s.queue != nil:
		return []*queue{s.queue}
	default:
		return s.budget.members
	}
}

// scopeFor falls back to the queue for a job with no key, or a queue with no budget.
func (l *lane) scopeFor(asked jobs.Scope) scope {
	q := l.queue
	perKey := q.settings.PerKey != nil || q.budget != nil && q.budget.settings.PerKey != nil
	switch {
	case asked == jobs.ScopeBudget && q.budget != nil:
		return scope{budget: q.budget}
	case l.key != "" && (asked == jobs.ScopeKey || asked == "" && perKey):
		return scope{lane: l}
	default:
		return scope{queue: q}
	}
}

// holds yields the scopes whose holds can stop the lane.
func (l *lane) holds(yield func(scope) bool) {
	q := l.queue
	if (l.hold == nil || yield(scope{lane: l})) && yield(scope{queue: q}) && q.budget != nil {
		yield(scope{budget: q.budget})
	}
}

func (m *Machine) logHold(s scope) {
	r := holdRecord{holdState: s.hold().holdState}
	switch {
	case s.lane != nil:
		r.Queue, r.Key = s.lane.queue.Incarnation, s.lane.key
	case s.queue != nil:
		r.Queue = s.queue.Incarnation
	default:
		r.Budget = s.budget.Name
	}
	r.code(m.record(recordHold))
}

// impose stores a hold that has begun or grown, and takes back the permits that it overtakes.
func (m *Machine) impose(s scope) {
	m.logHold(s)
	for _, q := range s.queues() {
		if s.lane != nil {
			m.recall(q, s.lane.key)
		} else {
			m.recall(q, "")
			q.easing.warm = false
		}
	}
}

// setHold ends any outage, and leaves the hold in the given state.
func (m *Machine) setHold(s scope, state holdState) {
	h := s.hold()
	h.streak, h.probe = nil, nil
	if h.holdState == state {
		return
	}
	h.holdState = state
	m.logHold(s)
	for _, l := range h.asideIn {
		for aside := &l.lines[asideLevel]; aside.length > 0; {
			j := aside.pop()
			j.extra.aside = false
			l.lines[j.level()].addInOrder(j)
		}
		l.seat()
	}
	h.asideIn = nil
	if s.lane != nil {
		s.lane.seat()
	}
	for _, q := range s.queues() {
		m.stir(q)
	}
}

func (m *Machine) clearHold(s scope) { m.setHold(s, holdState{}) }

// noteReply ends outages, since the receiver has answered, and the backoff of a throttle that is over.
func (m *Machine) noteReply(r *run, throttled bool) {
	if r.job.view().aside {
		r.job.extra.aside = false
	}
	for s := range r.job.lane.holds {
		h := s.hold()
		if h.outage || !throttled && r.token > h.since && h.until <= m.now {
			m.clearHold(s)
		}
		h.streak = nil
	}
}

func (m *Machine) throttled(r *run, o *wire.Outcome, s scope) {
	j, q, h := r.job, r.job.lane.queue, s.hold()
	retry := q.settings.Retry
	m.counts(q).Throttled++
	wait := min(o.RetryAfter, time.Duration(retry.MaxHold))
	if r.token > h.since {
		h.since = m.token
		h.strikes++
		if wait <= 0 {
			first := time.Duration(retry.Backoff)
			if q.settings.Adaptive != nil && s.lane == nil {
				first = min(first, adaptiveBackoff)
			}
			wait = m.backoff(first, h.strikes, time.Duration(min(retry.MaxBackoff, retry.MaxHold)))
		}
	}
	if until := m.now.Add(wait); wait > 0 && until > h.until {
		h.until = until
		m.impose(s)
	}
	if s.lane != nil {
		// One tenant's limit says little about the receiver as a whole.
		m.observe(q, r, o.Took, true)
	} else {
		m.slowDown(q, r, h.until)
	}

	e := j.edit()
	e.ThrottledSince = cmp.Or(e.ThrottledSince, m.now)
	switch {
	case m.now.Sub(e.ThrottledSince) >= time.Duration(retry.ThrottledFor):
		m.kill(j, fmt.Sprintf("throttled for longer than retry.throttled_for (%s): %s", retry.ThrottledFor, o.Error))
	case j.lane.isOrdered() || j.expiredBy(m.now):
		m.requeue(j)
	default:
		// A job that is always throttled must not block the rest.
		m.logProgress(j)
		m.enqueue(j, (*line).addLast)
	}
}

// isOrdered reports whether the lane runs one job at a time, which users rely on for order.
func (l *lane) isOrdered() bool {
	for g := range l.queue.gates {
		if g.concurrency == 1 || g.rule(l.key).concurrency == 1 {
			return true
		}
	}
	return false
}

func (m *Machine) markProbe(r *run) {
	for s := range r.job.lane.holds {
		if h := s.hold(); h.outage {
			h.probe = r
			h.strikes++
			// Set now, so that neither a slow failure nor a failover stretches the gap.
			h.until = r.slot.Add(m.backoff(firstProbeGap, h.strikes+1, maxProbeGap))
			m.logHold(s)
		}
	}
}

func (r *run) isProbe() bool {
	for s := range r.job.lane.holds {
		if s.hold().probe == r {
			return true
		}
	}
	return false
}

func (m *Machine) unreachable(r *run, o *wire.Outcome, s scope, probed bool) {
	j := r.job
	for held := range j.lane.holds {
		if h := held.hold(); h.outage {
			if j.edit().aside = probed; probed && !slices.Contains(h.asideIn, j.lane) {
				h.asideIn = append(h.asideIn, j.lane)
			}
			m.requeue(j)
			return
		}
	}
	h := s.hold()
	if len(h.streak) < outageStreak-1 || !slices.ContainsFunc(h.streak, func(other *job) bool { return other != j }) {
		h.streak = append(h.streak[max(len(h.streak)-outageStreak+2, 0):], j)
		m.fail(r, o)
		return
	}
	for _, failed := range h.streak {
		m.forgive(failed)
	}
	h.holdState, h.streak = holdState{outage: true, until: max(h.until, m.now.Add(firstProbeGap))}, nil
	m.impose(s)
	m.requeue(j)
}

// forgive gives back an attempt that was lost to an outage before it was recognised.
func (m *Machine) forgive(j *job) {
	if j.lane.queue.jobs.find(j.seq) != j || m.queues[j.lane.queue.Name] != j.lane.queue || j.extra.Attempts == 0 {
		return
	}
	if j.state == dead && !j.lane.hasRoomForDead() {
		return
	}
	j.extra.Attempts--
	switch j.state {
	case dead, scheduled:
		j.extra.DiedAt, j.extra.Due = 0, min(j.extra.Due, m.now)
		m.requeue(j)
	case waiting:
		m.logProgress(j)
	}
}
