package simulation

import (
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/internal/worker"
)

// handler says how a run ends, and how long it takes.
type handler func(start) wire.Outcome

func succeed(start) wire.Outcome { return wire.Outcome{Took: ms} }

func taking(d time.Duration) handler {
	return func(start) wire.Outcome { return wire.Outcome{Took: d} }
}

// workerProcess does for a session what queue.Client.Work does.
type workerProcess struct {
	endpoint
	queue   string
	session *worker.Session
	handle  handler
	// offset makes its clock unlike anyone else's.
	offset time.Duration
	// roundTrip is the longest that it has reported, which is added to the tolerance.
	roundTrip   time.Duration
	dead        bool
	frozenUntil time.Duration
	alarm       alarm
	// halts take each running job off the receiver.
	halts map[uint64]func()
}

func (w *world) addWorker(queue string, h handler) *workerProcess {
	return w.addWorkerWith(queue, worker.MaxSlots, "", h)
}

func (w *world) addWorkerWith(queue string, slots int, hold jobs.Scope, h handler) *workerProcess {
	p := &workerProcess{
		queue: queue, session: worker.New(queue, w.random.Uint64()|1, slots, hold), handle: h,
		offset: w.between(time.Hour, 100*time.Hour), halts: map[uint64]func(){},
	}
	p.endpoint, p.alarm.do = endpoint{world: w, receive: p.take}, p.step
	w.workers = append(w.workers, p)
	p.step()
	return p
}

func (p *workerProcess) clock() time.Duration { return p.world.now + p.offset }

// whenAwake puts off what a frozen process would do, and drops what a dead one would.
func (p *workerProcess) whenAwake(do func()) {
	switch {
	case p.dead:
	case p.frozenUntil > p.world.now:
		p.world.after(p.frozenUntil-p.world.now, func() { p.whenAwake(do) })
	default:
		do()
		p.act()
	}
}

func (p *workerProcess) step()   { p.whenAwake(func() {}) }
func (p *workerProcess) rejoin() { p.whenAwake(func() { p.session.Rejoin(p.clock()) }) }
func (p *workerProcess) stop()   { p.whenAwake(func() { p.session.Stop(p.clock()) }) }

func (p *workerProcess) take(message wire.Message) {
	if grant, ok := message.(*wire.Grant); ok {
		p.whenAwake(func() { p.session.Grant(p.clock(), grant) })
	}
}

func (p *workerProcess) act() {
	now := p.clock()
	for t := p.session.Due(now); t != nil; t = p.session.Due(now) {
		p.start(t)
	}
	if report := p.session.Report(now); report != nil {
		p.roundTrip = max(p.roundTrip, report.RoundTrip)
		p.say(report)
		if p.world.chance(p.world.weather.repeated) {
			p.say(report)
		}
	}
	if p.dead = p.session.Left(); !p.dead {
		// Timers are a little late.
		p.world.wake(&p.alarm, min(p.session.NextStart(), p.session.NextReport(), now+time.Hour)-now+p.world.between(0, 200*time.Microsecond))
	}
}

func (p *workerProcess) start(t *worker.Task) {
	w := p.world
	if p.clock() > t.Until {
		p.session.Finish(p.clock(), wire.Outcome{Run: t.Run, Result: wire.Unused})
		return
	}
	s, halt := w.auditStart(p.queue, &t.Permit, p.roundTrip)
	p.halts[t.Token] = halt
	finish := func(o wire.Outcome) {
		p.whenAwake(func() {
			o.Run = t.Run
			p.session.Finish(p.clock(), o)
			delete(p.halts, t.Token)
		})
	}
	outcome, over := p.handle(s), false
	w.auditOutcome(s, outcome)
	end := func(o wire.Outcome) {
		if !over {
			over = true
			halt()
			w.after(0, func() { finish(o) })
		}
	}
	t.Cancel = func() { end(wire.Outcome{Result: wire.Interrupted}) }
	w.after(outcome.Took, func() { end(outcome) })
}

func (p *workerProcess) kill() {
	p.dead = true
	p.haltAll()
}

func (p *workerProcess) freeze(d time.Duration) {
	p.frozenUntil = max(p.frozenUntil, p.world.now+d)
	p.haltAll()
}

func (p *workerProcess) haltAll() {
	for _, halt := range p.halts {
		halt()
	}
}
