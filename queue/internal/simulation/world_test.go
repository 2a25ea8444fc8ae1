package simulation

import (
	"container/heap"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/shaper"
)

const ms = time.Millisecond

var genesis = shaper.At(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))

// world is a clock, a log, a network, and the processes that use them.
type world struct {
	t      testing.TB
	random *rand.Rand
	// now counts from genesis.
	now    time.Duration
	events events
	posted uint64

	weather weather
	log     log
	// keeper is the one to which messages go. Those that it replaced may still run.
	keeper  *keeperProcess
	workers []*workerProcess
	audit
}

// weather is the chance of each fault, for each message or write.
type weather struct{ lost, late, repeated, slowWrite float64 }

func newWorld(t testing.TB, seed uint64) *world {
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), log: log{first: 1}, audit: newAudit()}
	w.elect()
	return w
}

type event struct {
	at    time.Duration
	order uint64
	do    func()
}

type events []event

func (e events) Len() int      { return len(e) }
func (e events) Swap(i, j int) { e[i], e[j] = e[j], e[i] }
func (e events) Less(i, j int) bool {
	return e[i].at < e[j].at || e[i].at == e[j].at && e[i].order < e[j].order
}
func (e *events) Push(item any) { *e = append(*e, item.(event)) }
func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

func (w *world) after(d time.Duration, do func()) {
	w.posted++
	heap.Push(&w.events, event{at: w.now + max(d, 0), order: w.posted, do: do})
}

// alarm calls do at the earliest time that it has been set to.
type alarm struct {
	at  time.Duration
	set bool
	do  func()
}

func (w *world) wake(a *alarm, in time.Duration) {
	at := w.now + min(max(in, time.Microsecond), 1000*time.Hour)
	if a.set && a.at <= at {
		return
	}
	a.at, a.set = at, true
	w.after(at-w.now, func() {
		if a.set && a.at == at {
			a.set = false
			a.do()
		}
	})
}

func (w *world) run(d time.Duration) { w.runUntil(d, func() bool { return false }) }

// runUntil reports whether done became true in time.
func (w *world) runUntil(limit time.Duration, done func() bool) bool {
	for end := w.now + limit; !done(); {
		if len(w.events) == 0 || w.events[0].at > end {
			w.now = end
			return false
		}
		e := heap.Pop(&w.events).(event)
		w.now = e.at
		e.do()
	}
	return true
}

func (w *world) chance(p float64) bool { return p > 0 && w.random.Float64() < p }

func (w *world) between(least, most time.Duration) time.Duration {
	return least + time.Duration(w.random.Int64N(int64(most-least)+1))
}

// link is one direction between two processes. It keeps messages in order, except those that are late.
type link struct{ busyUntil time.Duration }

func (w *world) transmit(l *link, data []byte, receive func(wire.Message)) {
	deliver := func() {
		message, err := wire.Decode(data)
		if err != nil {
			w.t.Fatal(err)
		}
		receive(message)
	}
	switch {
	case w.chance(w.weather.lost):
	case w.chance(w.weather.late):
		w.after(w.between(5*ms, 1500*ms), deliver)
	default:
		l.busyUntil = max(l.busyUntil, w.now+w.between(50*time.Microsecond, 300*time.Microsecond))
		w.after(l.busyUntil-w.now, deliver)
	}
}

// endpoint is a process as the keeper sees it.
type endpoint struct {
	world    *world
	up, down link
	receive  func(wire.Message)
}

func (e *endpoint) Send(data []byte) { e.world.transmit(&e.down, data, e.receive) }

func (e *endpoint) say(message wire.Message) {
	k := e.world.keeper
	e.world.transmit(&e.up, wire.Append(nil, message), func(m wire.Message) { k.handle(e, m) })
}
