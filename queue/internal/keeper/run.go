package keeper

import (
	"cmp"
	"fmt"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/shaper"
)

// maxLapses is how often a job may take its worker down with it.
const maxLapses = 5

// run is one start of a job, from its permit to its outcome.
type run struct {
	job   *job
	token uint64
	// session is nil for a pulled job, which has a lease of its own.
	session *session
	link    link[run]
	expiry  timer[alarm]
	slot    shaper.Time
	window  time.Duration
	// inherited is a run from the last keeper, of which slot is only a guess.
	inherited bool
}

func (m *Machine) beginRun(r *run, s *session) {
	j, q := r.job, r.job.lane.queue
	m.setState(j, running)
	q.runs[j.seq] = r
	q.budget.countRunning(j.lane.key, +1)
	if s != nil {
		s.load++
	}
	if s == nil || s.isPull() {
		m.renew(r)
		return
	}
	r.session = s
	s.runs.moveToBack(&r.link, r)
}

func (m *Machine) resumeRun(j *job, start startRecord) {
	var s *session
	if start.Session != 0 {
		s = m.sessionOf(j.lane.queue, start.Session)
	}
	m.beginRun(&run{job: j, token: start.Token, slot: m.now, inherited: true}, s)
}

func (m *Machine) logStart(r *run) {
	record := startRecord{jobRef: r.job.ref(), Token: r.token}
	if r.session != nil {
		record.Session = r.session.id
	}
	record.code(m.record(recordStart))
}

// release frees what a run holds, and leaves its job unplaced.
func (m *Machine) release(r *run) {
	l, q := r.job.lane, r.job.lane.queue
	m.setState(r.job, unplaced)
	delete(q.runs, r.job.seq)
	m.alarms.stop(&r.expiry)
	if r.session != nil {
		r.session.load--
		r.link.leave()
	}
	for h := range l.holds {
		if h.hold().probe == r {
			h.hold().probe = nil
		}
	}
	l.seat()
	if b := q.budget; b != nil {
		b.countRunning(l.key, -1)
		if b.rule(l.key).concurrency > 0 {
			b.seatKey(l.key)
		}
	}
	if q.next != nil {
		m.stir(q.next)
	}
}

func (b *budget) seatKey(key string) {
	for _, q := range b.members {
		if l := q.lanes[key]; l != nil {
			l.seat()
		}
	}
}

// conclude acts on an outcome. Outcomes are repeated, so one for no known run is no error.
func (m *Machine) conclude(q *queue, o *wire.Outcome, hold jobs.Scope) {
	r := q.runs[o.Seq]
	if r == nil || r.token != o.Token {
		m.concludeLapsed(q, o)
		return
	}
	if o.Result == wire.Unused || o.Result == wire.Interrupted {
		m.handBack(r, o.Result == wire.Unused)
		return
	}
	j, probed := r.job, r.isProbe()
	m.release(r)
	q.lastEnd, q.runTime = m.now, (15*cmp.Or(q.runTime, o.Took)+o.Took)/16
	if o.Result != wire.Done {
		q.lastError = o.Error
		j.edit().LastError = o.Error
	}
	if o.Result != wire.Unreachable {
		m.noteReply(r, o.Result == wire.Throttled)
	}
	switch o.Result {
	case wire.Done:
		m.observe(q, r, o.Took, false)
		m.end(j, endDone)
	case wire.Throttled:
		m.throttled(r, o, j.lane.scopeFor(hold))
	case wire.Unreachable:
		m.unreachable(r, o, j.lane.scopeFor(hold), probed)
	default:
		m.fail(r, o)
	}
}

// concludeLapsed saves a second delivery when a success comes after its lease has lapsed.
func (m *Machine) concludeLapsed(q *queue, o *wire.Outcome) {
	j := q.jobs.find(o.Seq)
	if o.Result == wire.Done && j != nil && j.state != running && j.view().lapsedToken == o.Token {
		m.end(j, endDone)
	}
}

// handBack returns a job at no cost. An unused permit also gives back its use of limits.
func (m *Machine) handBack(r *run, unused bool) {
	q := r.job.lane.queue
	if unused && !r.inherited {
		m.charge(r, -1)
		m.uncountStart(q, r)
	}
	m.release(r)
	m.requeue(r.job)
}

func (m *Machine) lapse(r *run) {
	j, e := r.job, r.job.edit()
	m.release(r)
	m.counts(j.lane.queue).Lapsed++
	e.lapsedToken = r.token
	if e.Lapses++; e.Lapses < maxLapses {
		m.requeue(j)
	} else {
		m.kill(j, fmt.Sprintf("its lease lapsed %d times: its worker died or stopped reporting each time", maxLapses))
	}
}

// fail uses up an attempt.
func (m *Machine) fail(r *run, o *wire.Outcome) {
	j, q, e := r.job, r.job.lane.queue, r.job.edit()
	m.counts(q).Failed++
	m.observe(q, r, o.Took, o.Result != wire.Permanent)
	e.Attempts++
	e.ThrottledSince, e.aside = 0, false
	retry := q.settings.Retry
	switch {
	case o.Result == wire.Permanent || int(e.Attempts) >= retry.Attempts:
		m.kill(j, o.Error)
	case o.RetryAfter > 0:
		m.retryIn(j, min(o.RetryAfter, jobs.MaxDelay))
	default:
		m.retryIn(j, m.backoff(time.Duration(retry.Backoff), int(e.Attempts), time.Duration(retry.MaxBackoff)))
	}
}

// backoff doubles first for each failure after the first, and varies the result by up to a fifth.
func (m *Machine) backoff(first time.Duration, failures int, most time.Duration) time.Duration {
	wait := first
	for ; failures > 1 && wait < most; failures-- {
		wait *= 2
	}
	jitter := 0.8 + 0.4*m.random.Float64()
	return min(time.Duration(float64(min(wait, most))*jitter), most)
}
