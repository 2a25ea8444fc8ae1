package keeper

import (
	"math"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/shaper"
)

type state uint8

const (
	// unplaced is a job between two states, or one that has ended.
	unplaced state = iota
	waiting
	scheduled
	running
	dead
	states
)

var stateNames = [states]jobs.State{waiting: jobs.Waiting, scheduled: jobs.Scheduled, running: jobs.Running, dead: jobs.Dead}

// census counts jobs by state.
type census [states]int64

func (c *census) depth() int64 { return c[waiting] + c[scheduled] + c[running] }

// job takes 48 bytes, since a queue may hold millions. Its body stays in the log.
type job struct {
	seq      uint64
	accepted shaper.Time
	lane     *lane
	// extra is nil for a plain job that nothing has happened to.
	extra *extra
	body  location
	// framing is the part of the body that does not count against max_bytes.
	framing  uint16
	state    state
	priority jobs.Priority
}

type extra struct {
	progress
	cost int64
	// lapsedToken names the run whose lease lapsed last. Its success still counts.
	lapsedToken uint64
	// aside puts a failed probe behind every other job until the outage ends.
	aside bool
	timer timer[alarm]
}

var plain = extra{cost: 1}

func validJob(p jobs.Priority, cost int64, weight uint32, bodySize int) bool {
	framing := int64(bodySize) - int64(weight)
	return p >= jobs.High && p <= jobs.Low && cost >= 1 && cost <= jobs.MaxCost && framing >= 0 && framing <= math.MaxUint16
}

// view is for reading, and edit for writing.
func (j *job) view() *extra {
	if j.extra == nil {
		return &plain
	}
	return j.extra
}

func (j *job) edit() *extra {
	if j.extra == nil {
		j.extra = new(plain)
	}
	return j.extra
}

func (j *job) setProgress(p progress) {
	if p != j.view().progress {
		j.edit().progress = p
	}
}

func (j *job) cost() int64   { return j.view().cost }
func (j *job) weight() int64 { return int64(j.body.length) - int64(j.framing) }
func (j *job) ref() jobRef   { return jobRef{Queue: j.lane.queue.Incarnation, Seq: j.seq} }
func (j *job) id() wire.ID   { return wire.ID(j.ref()) }

func (j *job) expiredBy(t shaper.Time) bool { return j.view().Expires != 0 && j.view().Expires <= t }

// waitingSince leaves out the time that the job was meant to wait.
func (j *job) waitingSince() shaper.Time { return max(j.accepted, j.view().Due) }

// setState keeps the counts. A waiting job that is not taken from its line is left there, and skipped later.
func (m *Machine) setState(j *job, s state) {
	l, q := j.lane, j.lane.queue
	if j.state == waiting {
		l.waitingCost -= j.cost()
		q.waitingCost[j.priority-jobs.High] -= j.cost()
	}
	if s == waiting {
		l.waitingCost += j.cost()
		q.waitingCost[j.priority-jobs.High] += j.cost()
	}
	if j.state == dead || s == dead {
		q.jobs.markDead(j.seq, s == dead)
	}
	l.census[j.state]--
	q.census[j.state]--
	j.state = s
	l.census[s]++
	q.census[s]++
	if j.extra != nil {
		m.alarms.stop(&j.extra.timer)
	}
	m.stir(q)
}

// insert adds a job that is in the log. It is unplaced.
func (m *Machine) insert(q *queue, r *jobRecord, body location) *job {
	j := &job{
		seq: r.Seq, accepted: r.Accepted, lane: q.lane(r.Key), priority: r.Priority,
		body: body, framing: uint16(body.length - r.Weight),
	}
	if r.Cost != 1 {
		j.edit().cost = r.Cost
	}
	j.setProgress(r.Progress)
	j.lane.census[unplaced]++
	q.census[unplaced]++
	q.bytes += j.weight()
	q.LastSeq = max(q.LastSeq, j.seq)
	q.jobs.add(j, r.Idempotency)
	m.log.pin(body, +1)
	return j
}

// remove is the reverse of insert, except for the job's entry in the table.
func (m *Machine) remove(j *job) {
	l, q, wasWaiting := j.lane, j.lane.queue, j.state == waiting
	m.setState(j, unplaced)
	l.census[unplaced]--
	q.census[unplaced]--
	q.bytes -= j.weight()
	m.log.pin(j.body, -1)
	if wasWaiting {
		l.lines[j.level()].skipOne()
	}
	m.tidyLane(l)
}

// place puts a job that is not running where its progress says that it belongs.
func (m *Machine) place(j *job) {
	p := j.view()
	switch {
	case p.DiedAt != 0:
		m.setState(j, dead)
	case j.expiredBy(m.now):
		m.end(j, endExpired)
	case p.Due > m.now:
		m.setState(j, scheduled)
		m.watch(j, p.Due)
	case p.aside:
		m.enqueue(j, (*line).addLast)
	default:
		m.enqueue(j, (*line).addInOrder)
	}
}

func (m *Machine) enqueue(j *job, add func(*line, *job)) {
	m.setState(j, waiting)
	m.watch(j, shaper.Never)
	add(&j.lane.lines[j.level()], j)
	j.lane.seat()
}

// watch wakes the job at due, or when it expires if that is sooner.
func (m *Machine) watch(j *job, due shaper.Time) {
	if expires := j.view().Expires; expires != 0 {
		due = min(due, expires)
	}
	if due != shaper.Never {
		m.alarms.set(&j.extra.timer, j, due)
	}
}

func (j *job) ring(m *Machine) { m.place(j) }

// end finishes a job for good. It must not be running.
func (m *Machine) end(j *job, how ending) {
	q := j.lane.queue
	r := endRecord{jobRef: j.ref(), Ending: how}
	r.code(m.record(recordEnd))
	m.remove(j)
	q.jobs.end(j.seq, how, m.now)
	m.watchHistory(q)
	switch counts := m.counts(q); how {
	case endDone:
		counts.Done++
	case endExpired:
		counts.Expired++
	case endCancelled:
		counts.Cancelled++
	}
}

func (m *Machine) logProgress(j *job) {
	c, ref, p := m.record(recordProgress), j.ref(), j.view().progress
	ref.code(c)
	p.code(c)
}

// requeue stores the job's progress, and places it.
func (m *Machine) requeue(j *job) {
	m.logProgress(j)
	m.place(j)
}

func (m *Machine) retryIn(j *job, wait time.Duration) {
	j.edit().Due = m.now.Add(wait)
	m.requeue(j)
}

// kill makes a job dead. It must not be in a line.
func (m *Machine) kill(j *job, why string) {
	e := j.edit()
	e.DiedAt, e.LastError, e.aside = m.now, why, false
	m.requeue(j)
	m.counts(j.lane.queue).Dead++
}

// logJob writes r, and returns where its body lies.
func (m *Machine) logJob(r *jobRecord) location {
	c := m.record(recordJob)
	r.code(c)
	m.log.open.HasJobs = true
	return location{frame: uint32(m.log.seq), offset: uint32(len(c.Buf) - len(r.Body)), length: uint32(len(r.Body))}
}

// rewrite states a job afresh at the end of the log, given its last record.
func (m *Machine) rewrite(j *job, r jobRecord) {
	// The job's page has been restated, and holds its idempotency key.
	r.Progress, r.Idempotency = j.view().progress, wire.Idempotency{}
	m.moveBody(j, m.logJob(&r))
	if j.state == running {
		m.logStart(j.lane.queue.runs[j.seq])
	}
}

func (m *Machine) moveBody(j *job, to location) {
	m.log.pin(j.body, -1)
	j.body = to
	m.log.pin(to, +1)
}
