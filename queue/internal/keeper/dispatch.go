package keeper

import (
	"time"

	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

const (
	// lookahead is how far ahead of its slot a permit is given, so that a slow
	// write or a busy keeper leaves no gap in the pace.
	lookahead = 50 * time.Millisecond
	// keyLookahead is shorter, since a slot given to a key that must wait keeps others waiting too.
	keyLookahead = 10 * time.Millisecond
	// startsPerStep keeps one deep queue from holding up everything else.
	startsPerStep = 2048
)

// opening is when something lets a job through, and what keeps it until then.
// It is never, if only some other event can change that.
type opening struct {
	at shaper.Time
	by spec.Limit
}

func closed(by spec.Limit) opening { return opening{at: shaper.Never, by: by} }

func (o *opening) notBefore(at shaper.Time, by spec.Limit) {
	if at > o.at {
		o.at, o.by = at, by
	}
}

// plan is a queue's next start, by its own limits.
type plan struct {
	opening
	queue *queue
	// job and worker are nil if the opening is out of reach.
	job    *job
	worker *session
	// reach is how long before its slot the permit may be given.
	reach time.Duration
}

func (m *Machine) stir(q *queue) {
	if !q.stirred {
		q.stirred = true
		m.stirred = append(m.stirred, q)
	}
}

func (m *Machine) dispatchStirred() {
	queues := m.stirred
	m.stirred = m.spare[:0]
	for i := 0; i < len(queues); i++ {
		// A queue that has made room may let those that feed it start.
		for _, feeder := range queues[i].feeders {
			if !feeder.stirred {
				feeder.stirred = true
				queues = append(queues, feeder)
			}
		}
	}
	for _, q := range queues {
		switch {
		case !q.stirred:
		case q.budget != nil:
			m.dispatch(q.budget.members...)
		default:
			m.dispatch(q)
		}
		m.noteDepth(q)
	}
	clear(queues)
	m.spare = queues
}

// dispatch starts what it can in one queue, or in the queues of one budget.
func (m *Machine) dispatch(queues ...*queue) {
	for _, q := range queues {
		// Marked as stirred, the queue is not put on the list by its own starts.
		q.stirred = true
	}
	started := 0
	for started < startsPerStep && m.startNext(queues) {
		started++
	}
	for _, q := range queues {
		q.stirred = false
	}
	if started == startsPerStep {
		m.stir(queues[0])
	}
}

func (m *Machine) startNext(queues []*queue) bool {
	var best plan
	var shared shaper.Time
	for _, q := range queues {
		if q.census[waiting] == 0 {
			m.alarms.stop(&q.wake)
			continue
		}
		if shared == 0 && q.budget != nil {
			shared = m.earliest(q.budget.pace, "", m.now.Add(-maxBackdating), 1)
		}
		if p := m.plan(q, shared); p.job == nil {
			m.wakeFor(p, p.at)
		} else if best.job == nil || p.goesBefore(best, max(shared, m.now)) {
			best = p
		}
	}
	if best.job == nil {
		return false
	}
	slot := m.slotFor(best).at
	if slot > m.now.Add(best.reach) {
		// The others wait too: a big job would starve if small ones could pass it.
		m.wakeFor(best, slot)
		return false
	}
	m.start(best, slot)
	return true
}

func (m *Machine) wakeFor(p plan, slot shaper.Time) {
	if slot != shaper.Never {
		slot = max(slot.Add(-p.reach+min(p.reach, lookahead)/2), m.now+1)
	}
	m.alarms.set(&p.queue.wake, p.queue, slot)
}

// goesBefore orders the queues of a budget: those that are ready by the
// budget's next slot go by priority, and equals take turns.
func (p plan) goesBefore(other plan, shared shaper.Time) bool {
	if a, b := max(p.at, shared), max(other.at, shared); a != b {
		return a < b
	}
	if a, b := p.job.level(), other.job.level(); a != b {
		return a < b
	}
	return p.queue.lastToken < other.queue.lastToken
}

// plan picks the job that would start next. shared is the budget's next slot.
func (m *Machine) plan(q *queue, shared shaper.Time) plan {
	p := plan{queue: q, opening: m.queueOpening(q)}
	if p.at == shaper.Never {
		return p
	}
	worker, lead := m.chooseWorker(q)
	if worker == nil {
		p.opening = closed(spec.ByWorkerSlots)
		return p
	}
	p.reach = lead + lookahead
	from := max(p.at, shared)
	if from > m.now.Add(p.reach) {
		p.notBefore(shared, spec.ByBudgetRate)
		return p
	}
	from = max(from, m.now.Add(worker.lead()))
	l := m.nextLane(q, from)
	for l == nil {
		from, p.reach = q.parked.next(), lead+keyLookahead
		if p.notBefore(from, spec.ByKeyRate); from > m.now.Add(p.reach) {
			return p
		}
		l = m.nextLane(q, from)
	}
	j := l.next()
	if p.at < from {
		p.notBefore(m.laneOpening(l, p.at).at, spec.ByKeyRate)
	}
	p.notBefore(m.quotasAllow(&q.gate, p.at, j.cost()), spec.ByQuota)
	if q.next != nil && !q.next.hasBytesFor(j) {
		p.opening = closed(spec.ByFeeds)
	}
	if p.at <= m.now.Add(p.reach) || q.overQuota(j.cost()) != nil {
		p.job, p.worker = j, worker
	}
	return p
}

// queueOpening covers the limits that are the same for all of a queue's jobs, except its budget's rate.
func (m *Machine) queueOpening(q *queue) opening {
	o := opening{at: max(m.now.Add(-maxBackdating), m.startsFrom)}
	switch b := q.budget; {
	case q.Paused:
		return closed(spec.ByPause)
	case q.census[running] >= q.concurrency:
		o = closed(spec.ByConcurrency)
	case b != nil && b.concurrency > 0 && b.running >= b.concurrency:
		o = closed(spec.ByBudgetConcurrency)
	case q.settings.Feeds != "" && (q.next == nil || q.next.room() <= q.next.runningFeeders()):
		o = closed(spec.ByFeeds)
	}
	for g := range q.gates {
		o.notBefore(g.hold.opening(spec.ByThrottle, spec.ByOutage))
	}
	if o.at != shaper.Never {
		o.notBefore(m.earliest(q.pace, "", o.at, 1), spec.ByRate)
		o.notBefore(q.easing.next, q.easing.by)
	}
	return o
}

func (q *queue) runningFeeders() (n int64) {
	for _, feeder := range q.feeders {
		n += feeder.census[running]
	}
	return n
}

// hasBytesFor guesses that each job that runs upstream will submit one of its own size.
func (q *queue) hasBytesFor(j *job) bool {
	need := (q.runningFeeders() + 1) * j.weight()
	return q.bytes+need <= int64(q.settings.MaxBytes) || q.census.depth()+q.runningFeeders() == 0
}

func (m *Machine) quotasAllow(g *gate, from shaper.Time, cost int64) shaper.Time {
	for _, quota := range g.quotas {
		if from != shaper.Never {
			from = m.earliest(quota, "", from, cost)
		}
	}
	return from
}

// nextLane returns the lane whose turn it is among those that are open at the given time.
func (m *Machine) nextLane(q *queue, at shaper.Time) *lane {
	for q.parked.next() <= at {
		q.parked.pop().seat()
	}
	for level := range q.turns {
		for l := q.turns[level].first(); l != nil; l = q.turns[level].first() {
			o := m.laneOpening(l, at)
			if o.at <= at {
				return l
			}
			l.turn.leave()
			q.parked.set(&l.parking, l, o.at)
		}
	}
	return nil
}

func (m *Machine) laneOpening(l *lane, from shaper.Time) opening {
	q, o := l.queue, opening{at: from}
	if l.key == "" {
		return o
	}
	if l.paused {
		return closed(spec.ByKeyPause)
	}
	if l.hold != nil {
		o.notBefore(l.hold.opening(spec.ByKeyThrottle, spec.ByKeyOutage))
	}
	for g := range q.gates {
		rule, busy := g.rule(l.key), l.census[running]
		if g != &q.gate {
			busy = q.budget.runningByKey[l.key]
		}
		if rule.concurrency > 0 && busy >= rule.concurrency {
			o.notBefore(shaper.Never, spec.ByKeyConcurrency)
		}
		o.notBefore(m.earliest(rule.pace, l.key, from, 1), spec.ByKeyRate)
	}
	return o
}

// slotFor adds to a plan the limits of its budget, and the time that the permit needs to arrive.
func (m *Machine) slotFor(p plan) opening {
	q, o := p.queue, p.opening
	if q.overQuota(p.job.cost()) != nil {
		return opening{at: m.now}
	}
	o.at = max(o.at, m.now.Add(p.worker.lead()))
	if q.isTimed() {
		o.at = max(o.at, q.lastSlot.Add(q.spacing()))
	}
	if b := q.budget; b != nil {
		o.notBefore(m.earliest(b.pace, "", o.at, 1), spec.ByBudgetRate)
		o.notBefore(m.quotasAllow(&b.gate, o.at, p.job.cost()), spec.ByBudgetQuota)
	}
	return o
}

// spacing spreads a burst a little, since no worker can start it all within the tolerance.
func (q *queue) spacing() time.Duration {
	if !q.pace.isSet() {
		return 5 * time.Microsecond
	}
	return min(100*time.Microsecond, q.pace.spec.Rate.Interval()/2)
}

// start gives the planned job its slot, unless it turns out to have no future.
func (m *Machine) start(p plan, slot shaper.Time) {
	q, j, s := p.queue, p.job, p.worker
	if err := q.overQuota(j.cost()); err != nil {
		j.lane.takeNext()
		m.kill(j, err.Message)
		return
	}
	if j.expiredBy(slot) {
		m.end(j, endExpired)
		return
	}
	if !s.canTake(slot) {
		m.sendGrant(s)
		return
	}
	m.ease(q, slot, j.cost())
	j.lane.takeNext()
	m.token++
	r := &run{job: j, token: m.token, slot: slot, window: m.grantFor(s).Window}
	q.lastSlot, q.lastToken = max(q.lastSlot, slot), r.token
	m.charge(r, +1)
	m.beginRun(r, s)
	m.logStart(r)
	m.markProbe(r)
	m.permit(s, r)
	m.counts(q).Started++
}

// charge counts a run against every rate and quota or, with -1, refunds it.
func (m *Machine) charge(r *run, sign int64) {
	l, cost := r.job.lane, sign*r.job.cost()
	for g := range l.queue.gates {
		m.use(g.pace, "", shaper.Use{At: r.slot, Cost: cost})
		m.use(g.rule(l.key).pace, l.key, shaper.Use{At: r.slot, Cost: cost})
		for _, quota := range g.quotas {
			// A quota has no tolerance, so it counts from the latest time at which the job may start.
			m.use(quota, "", shaper.Use{At: r.slot.Add(r.window), Cost: cost})
		}
	}
}
