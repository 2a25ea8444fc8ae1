package keeper

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

type queue struct {
	definition
	definitionSize int
	// settings have their defaults filled in.
	settings spec.Settings
	gate
	door   []limit
	budget *budget
	// next is the queue that this one feeds, and feeders are those that feed it.
	next    *queue
	feeders []*queue

	jobs        table
	forgetting  timer[alarm]
	census      census
	bytes       int64
	waitingCost [priorities]int64
	lanes       map[string]*lane
	turns       [levels]list[lane]
	parked      timers[*lane]

	runs     map[uint64]*run
	sessions map[uint64]*session
	// workers are the sessions, and the pulls that wait.
	workers  list[session]
	lastPull shaper.Time

	stirred           bool
	wake              timer[alarm]
	lastSlot, lastEnd shaper.Time
	// lastToken is that of the queue's latest start, which orders turns on a budget.
	lastToken uint64
	easing    easing

	tally     tally
	lastError string
	// runTime is a moving average.
	runTime time.Duration
	survey  survey
	full    fullness
}

type budget struct {
	definition
	settings spec.Budget
	gate
	members      []*queue
	running      int64
	runningByKey map[string]int64
}

// gate is the limits that a queue or a budget puts on starts.
type gate struct {
	pace        limit
	quotas      []limit
	concurrency int64
	anyKey      keyRule
	overrides   map[string]*keyRule
	// timed means that some limit depends on when jobs start.
	timed bool
	hold  hold
}

// keyRule is the limits of one key. The zero value has none.
type keyRule struct {
	pace                  limit
	concurrency, capacity int64
}

var noRule keyRule

func newQueue(incarnation uint32) *queue {
	return &queue{
		Incarnation: incarnation,
		jobs:        newTable(),
		lanes:       map[string]*lane{},
		runs:        map[uint64]*run{},
		sessions:    map[uint64]*session{},
	}
}

func (q *queue) define(d definition) error {
	var s spec.Settings
	if err := json.Unmarshal(d.Settings, &s); err != nil {
		return err
	}
	d.LastSeq = max(d.LastSeq, q.LastSeq)
	s = s.WithDefaults()
	q.definition, q.settings, q.full = d, s, fullness{}
	owner := fmt.Sprintf("queue/%x", d.Incarnation)
	q.configure(owner, spec.Budget{Rate: s.Rate, Burst: s.Burst, Quotas: s.Quotas, Concurrency: s.Concurrency, PerKey: s.PerKey})
	q.door = nil
	for _, a := range s.Admit {
		q.door = appendLimit(q.door, owner+"/door", a.Spec(), a.Per == "key")
	}
	return nil
}

func (m *Machine) budgetNamed(name string) *budget {
	if m.budgets[name] == nil {
		m.budgets[name] = &budget{Name: name, runningByKey: map[string]int64{}}
	}
	return m.budgets[name]
}

func (b *budget) define(d definition) error {
	var s spec.Budget
	if err := json.Unmarshal(d.Settings, &s); err != nil {
		return err
	}
	b.definition, b.settings = d, s
	b.configure("budget/"+d.Name, s)
	return nil
}

func (g *gate) configure(owner string, s spec.Budget) {
	g.pace, g.concurrency, g.quotas = paceLimit(owner+"/pace", s.Rate, s.Burst), s.Concurrency, nil
	for _, quota := range s.Quotas {
		g.quotas = appendLimit(g.quotas, owner+"/quota", shaper.Spec{Algorithm: shaper.SlidingWindow, Rate: quota}, false)
	}
	g.timed = g.pace.isSet() || len(g.quotas) > 0
	g.anyKey, g.overrides = noRule, nil
	if s.PerKey == nil {
		return
	}
	rule := func(l spec.KeyLimits) *keyRule {
		r := &keyRule{pace: paceLimit(owner+"/key", l.Rate, l.Burst), concurrency: l.Concurrency, capacity: l.Capacity}
		g.timed = g.timed || r.pace.isSet()
		return r
	}
	g.anyKey, g.overrides = *rule(s.PerKey.KeyLimits), map[string]*keyRule{}
	for key := range s.PerKey.Overrides {
		g.overrides[key] = rule(s.PerKey.For(key))
	}
}

func (g *gate) rule(key string) *keyRule {
	if key == "" {
		return &noRule
	}
	if r := g.overrides[key]; r != nil {
		return r
	}
	return &g.anyKey
}

// gates yields the queue's own gate, and its budget's.
func (q *queue) gates(yield func(*gate) bool) {
	if yield(&q.gate) && q.budget != nil {
		yield(&q.budget.gate)
	}
}

func (q *queue) isTimed() bool { return q.timed || q.budget != nil && q.budget.timed }

func (q *queue) lease() time.Duration     { return time.Duration(q.settings.Lease) }
func (q *queue) tolerance() time.Duration { return time.Duration(q.settings.Tolerance) }

// room is how many more jobs the queue's capacity allows.
func (q *queue) room() int64 {
	return q.settings.Capacity - q.census.depth() - max(q.census[dead]-*q.settings.Dead.Max, 0)
}

func (q *queue) ring(m *Machine) { m.stir(q) }

// linkQueues works out who shares a budget and who feeds whom.
func (m *Machine) linkQueues() {
	clear(m.incarnations)
	for _, b := range m.budgets {
		b.members = nil
	}
	for _, q := range m.queues {
		q.feeders = nil
	}
	for _, q := range sortedValues(m.queues) {
		m.incarnations[q.Incarnation] = q
		m.joinBudget(q, m.budgets[q.settings.Budget])
		if q.next = m.queues[q.settings.Feeds]; q.next != nil {
			q.next.feeders = append(q.next.feeders, q)
		}
		if q.settings.Feeds != "" {
			m.stir(q)
		}
	}
}

// joinBudget takes the queue's running jobs along. b may be nil.
func (m *Machine) joinBudget(q *queue, b *budget) {
	if old := q.budget; old != b {
		for _, r := range q.runs {
			old.countRunning(r.job.lane.key, -1)
			b.countRunning(r.job.lane.key, +1)
			if old != nil && old.hold.probe == r {
				old.hold.probe = nil
			}
		}
		if old != nil {
			defer m.reconsiderBudget(old)
		}
	}
	if q.budget = b; b != nil {
		b.members = append(b.members, q)
	}
}

func (b *budget) countRunning(key string, change int64) {
	if b == nil {
		return
	}
	b.running += change
	if key != "" {
		if b.runningByKey[key] += change; b.runningByKey[key] == 0 {
			delete(b.runningByKey, key)
		}
	}
}

// reconsider lets every lane try again, after a change of limits.
func (m *Machine) reconsider(q *queue) {
	for _, l := range sortedValues(q.lanes) {
		l.seat()
	}
	q.survey = survey{}
	m.stir(q)
}

func (m *Machine) reconsiderBudget(b *budget) {
	for _, q := range sortedValues(m.queues) {
		if q.budget == b {
			m.reconsider(q)
		}
	}
}

// dropQueue forgets a queue and all its jobs. It writes nothing.
func (m *Machine) dropQueue(q *queue) {
	for s := range q.workers.all {
		if s.caller != nil {
			m.reply(s.caller, refusal(noQueue(q.Name)))
		}
		m.closeSession(s)
	}
	for _, r := range sortedValues(q.runs) {
		m.release(r)
	}
	for j := range q.jobs.after(0) {
		m.remove(j)
	}
	for _, l := range q.lanes {
		if l.hold != nil {
			m.alarms.stop(&l.hold.expiry)
		}
	}
	m.alarms.stop(&q.wake)
	m.alarms.stop(&q.forgetting)
	if m.queues[q.Name] == q {
		delete(m.queues, q.Name)
	}
}

func noQueue(name string) *spec.Error {
	return spec.Errorf(spec.NoQueue, "there is no queue %q: create it in the config file or with PUT /v1/queues/%s", name, name)
}

func (m *Machine) logDefinition(kind recordKind, d *definition) (size int) {
	// Every part of a definition has been parsed as JSON before.
	data, _ := json.Marshal(d)
	wire.Bytes(m.record(kind), &data)
	return len(data)
}

func (m *Machine) logQueue(q *queue) { q.definitionSize = m.logDefinition(recordQueue, &q.definition) }

func (m *Machine) logKeyPause(l *lane) {
	r := keyPauseRecord{Queue: l.queue.Incarnation, Key: l.key, Paused: l.paused}
	r.code(m.record(recordKeyPause))
}
