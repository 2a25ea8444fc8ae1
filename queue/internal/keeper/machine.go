// Package keeper decides whether a job is accepted and when it starts. It is a
// pure state machine: messages and the time go in, and frames for the log come
// out, each with the replies that may leave once that frame is stored. One
// goroutine owns a Machine.
package keeper

import (
	"math/rand/v2"
	"time"

	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

// alarmsPerStep keeps a mass of timers from holding up everything else.
const alarmsPerStep = 5000

// Caller is where a reply goes. The machine only stores it. Send must not block, or keep the message.
type Caller interface{ Send(message []byte) }

// Config describes one keeper.
type Config struct {
	Group string
	// Process names the keeper in stats.
	Process string
	// Seed drives jitter, sampling and the incarnations of queues.
	Seed uint64
}

// Machine is the whole state of one group. Feed it the log with [Machine.Replay],
// call [Machine.Start], and then alternate Handle, Advance and Seal.
type Machine struct {
	Config
	now    shaper.Time
	random *rand.Rand
	epoch  uint64
	// token is the number of the latest start in this group.
	token uint64
	// startsFrom keeps new permits clear of those that the last keeper gave.
	startsFrom shaper.Time
	// leasesFrom is the last time that workers could not have been heard.
	leasesFrom shaper.Time

	queues       map[string]*queue
	incarnations map[uint32]*queue
	budgets      map[string]*budget
	meters       meters
	inFlight     map[meterName]int64
	alarms       timers[alarm]
	// stirred are the queues in which a job may now be able to start.
	stirred, spare []*queue
	// pulled are the pulls that came since the last Advance.
	pulled []*session
	// granting are the sessions that have a grant in the making.
	granting []*session

	log    journal
	sweep  sweep
	replay *replay
}

// alarm is something that has asked to be woken.
type alarm interface{ ring(m *Machine) }

// deferred is an alarm that runs once.
type deferred func()

func (d deferred) ring(*Machine) { d() }

// New returns a machine that has read nothing of the log.
func New(c Config) *Machine {
	return &Machine{
		Config:       c,
		random:       rand.New(rand.NewPCG(c.Seed, 0)),
		queues:       map[string]*queue{},
		incarnations: map[uint32]*queue{},
		budgets:      map[string]*budget{},
		meters:       meters{families: map[string]map[string]*meter{}},
		inFlight:     map[meterName]int64{},
		replay:       newReplay(),
	}
}

// Now is the machine's clock, which never goes back. After a replay it is the last time in the log.
func (m *Machine) Now() shaper.Time { return m.now }

func (m *Machine) setClock(now shaper.Time) { m.now = max(m.now, now) }

// Handle takes one request. Its reply comes with a later [Commit], except that
// stats, which wait for no write, are returned here.
func (m *Machine) Handle(now shaper.Time, from Caller, request wire.Message) (immediate wire.Message) {
	m.setClock(now)
	switch r := request.(type) {
	case *wire.Submit:
		m.reply(from, m.submit(r))
	case *wire.Report:
		m.report(from, r)
	case *wire.Pull:
		m.pull(from, r)
	case *wire.Settle:
		m.reply(from, m.settle(r))
	case *wire.Ask:
		m.reply(from, m.ask(r))
	case *wire.Command:
		return m.command(from, r)
	default:
		return refusal(spec.Errorf(spec.Invalid, "a keeper takes no %T", request))
	}
	return nil
}

// Advance does what is due by now, and starts every job that can start.
func (m *Machine) Advance(now shaper.Time) {
	m.setClock(now)
	for rung := 0; rung < alarmsPerStep && m.alarms.next() <= m.now; rung++ {
		m.alarms.pop().ring(m)
	}
	m.endStalePulls()
	m.dispatchStirred()
	for _, s := range m.granting {
		m.sendGrant(s)
	}
	clear(m.granting)
	m.granting = m.granting[:0]
	m.watchPulls()
	m.sweepStep()
}

// NextWake is when Advance next has something to do.
func (m *Machine) NextWake() shaper.Time {
	if len(m.stirred) > 0 || len(m.granting) > 0 || m.sweep.hasWork() {
		return m.now
	}
	return m.alarms.next()
}

// Excuse gives every worker a whole lease from now. Call it after any time in
// which their reports could not have arrived or been answered.
func (m *Machine) Excuse(now shaper.Time) {
	m.setClock(now)
	m.leasesFrom = m.now
}

func (m *Machine) after(wait time.Duration, do func()) {
	m.alarms.set(new(timer[alarm]), deferred(do), m.now.Add(wait))
}

func refusal(err *spec.Error) *wire.Refusal { return &wire.Refusal{Error: *err} }
