package host

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/weirq/weir/queue/internal/broker"
	"github.com/weirq/weir/queue/internal/keeper"
	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

// loop is the goroutine that owns the machine. One write is in progress at a
// time, and whatever comes meanwhile shares the next.
type loop struct {
	*Host
	now shaper.Time
	// writing is the commit on its way to the disk, since writingFrom.
	writing     *keeper.Commit
	writingFrom shaper.Time
	stalled     *spec.Error
	lastTick    shaper.Time
	buffer      []byte
}

func (l *loop) run(working context.Context, stop <-chan struct{}) error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	l.now = l.clock.now()
	for {
		submits, calls, deliverable := l.submits, l.calls, len(l.deliveries) < cap(l.deliveries)
		if stop == nil {
			submits, calls = nil, nil
		} else if l.machine.Backlog() >= maxBacklog && l.stalled == nil {
			submits = nil
		}
		select {
		case r := <-submits:
			l.handle(r)
		case r := <-calls:
			l.handle(r)
		case err := <-l.written:
			if err != nil {
				return err
			}
			l.stored()
		case frames := <-l.reread:
			for _, f := range frames {
				if err := l.machine.Relocate(f.Seq, f.Data); err != nil {
					return err
				}
			}
		case result := <-l.upkeep.results:
			l.keptUp(result)
		case <-timer.C:
		case <-stop:
			stop, submits, calls = nil, nil, nil
			l.machine.EndPulls()
		case <-working.Done():
			return context.Cause(working)
		}
		l.takeWaiting(submits, calls)
		l.readClock()
		// While the courier is late, more permits would only wait for their bodies, and miss their slots.
		late := l.courierDelay() > courierSlack
		if l.writing == nil && deliverable {
			if stop != nil && !late {
				l.machine.Advance(l.now)
			}
			if idle := l.commit(); idle && stop == nil {
				return nil
			}
		}
		l.askForUpkeep()
		l.showTrouble()
		timer.Reset(l.sleep(!deliverable || late || stop == nil))
	}
}

// takeWaiting handles what has already arrived, so that it shares a write.
func (l *loop) takeWaiting(submits, calls chan request) {
	for n := len(calls); n > 0; n-- {
		l.handle(<-calls)
	}
	for n := len(submits); n > 0 && l.machine.Backlog() < maxBacklog; n-- {
		l.handle(<-submits)
	}
}

// courierDelay is how long the grant in the courier's hands has waited since its write.
func (l *loop) courierDelay() time.Duration {
	if released := shaper.Time(l.carrying.Load()); released != 0 {
		return l.now.Sub(released)
	}
	return 0
}

func (l *loop) sleep(polling bool) time.Duration {
	switch {
	case l.writing != nil:
		return tick
	case polling:
		return time.Millisecond
	}
	return min(l.machine.NextWake().Sub(l.now), tick)
}

func (l *loop) readClock() {
	before := l.now
	if l.now = l.clock.now(); l.now.Sub(l.lastTick) >= tick {
		l.clock.catchUp()
		l.now = l.clock.now()
		l.lastTick = l.now
	}
	// Workers are not to blame for a time in which this process was frozen, cut off or unable to read.
	if l.now.Sub(before) > 2*tick || !l.Connected() || len(l.deliveries) == cap(l.deliveries) || l.courierDelay() > tick {
		l.machine.Excuse(l.now)
	}
}

func (l *loop) handle(r request) {
	if c, isCommand := r.message.(*wire.Command); l.stalled != nil && (!isCommand || !c.Op.IsStats()) {
		refuse(r.from, l.stalled)
		return
	}
	if reply := l.machine.Handle(l.clock.now(), r.from, r.message); reply != nil {
		l.send(r.from, reply)
	}
}

func (l *loop) send(to keeper.Caller, message wire.Message) {
	l.buffer = wire.Append(l.buffer[:0], message)
	to.Send(l.buffer)
}

// commit starts the next write. It reports whether nothing is left to write or release.
func (l *loop) commit() (idle bool) {
	for len(l.deliveries) < cap(l.deliveries) {
		c, ok := l.machine.Seal()
		if !ok {
			return true
		}
		if len(c.Frame) == 0 {
			l.release(c)
			continue
		}
		l.writing, l.writingFrom = &c, l.now
		l.begun.Store(c.Seq)
		l.writes <- c
		break
	}
	return false
}

func (l *loop) stored() {
	c := *l.writing
	l.writing, l.upkeep.checked, l.upkeep.problem = nil, l.now, nil
	if l.stalled != nil {
		l.Logger.Info("the log takes writes again", "group", l.Group)
		l.stalled = nil
	}
	if now := l.clock.now(); now.Sub(l.writingFrom) > tick/5 {
		l.machine.Excuse(now)
	}
	l.release(c)
}

// release sends the answers of a durable commit, and passes on what may need the log.
func (l *loop) release(c keeper.Commit) {
	l.machine.Stored(l.now, c)
	replies := c.Replies
	c.Replies = nil
	for _, r := range replies {
		if grant, ok := r.Message.(*wire.Grant); ok {
			grant.Sent = l.clock.now() // The courier counts its delay from this, and then moves it on.
		}
		if needsCourier(r) {
			c.Replies = append(c.Replies, r)
		}
	}
	if len(c.Frame) > 0 || len(c.Replies) > 0 || c.Trim > 0 || c.Reread != (keeper.Span{}) {
		l.deliveries <- c
	}
	for _, r := range replies {
		if !needsCourier(r) {
			l.send(r.To, r.Message)
		}
	}
}

// needsCourier is true of every grant, with or without bodies, since grants must stay in order.
func needsCourier(r keeper.Reply) bool {
	_, isGrant := r.Message.(*wire.Grant)
	reply, isReply := r.Message.(*wire.Reply)
	return isGrant || isReply && len(reply.Bodies) > 0
}

var errNoAnswer = errors.New("the broker has not answered")

func (l *loop) showTrouble() {
	if l.writing != nil && l.now.Sub(l.writingFrom) >= stallAfter {
		var cause error
		if err := l.writeError.Load(); err != nil {
			cause = *err
		}
		if l.stalled == nil {
			l.Logger.Error("the log takes no writes; refusing new jobs", "group", l.Group, "error", cmp.Or(cause, errNoAnswer))
		}
		l.stalled = cannotStore(cause)
	}
	switch {
	case l.stalled != nil:
		l.trouble.Store(l.stalled)
	case l.upkeep.problem != nil:
		l.trouble.Store(l.upkeep.problem)
	case l.machine.Full():
		l.trouble.Store(keeper.ErrStorageFull)
	default:
		l.trouble.Store(nil)
	}
}

func cannotStore(cause error) *spec.Error {
	if errors.Is(cause, broker.ErrNoRoom) {
		return spec.Errorf(spec.StorageFull, "%v: free or add disk, and restart the broker if it does not recover", cause).After(5 * time.Second)
	}
	return spec.Errorf(spec.Unavailable, "the broker is not storing writes: check that it runs, that most of its nodes are up, and that its disk is not full").After(2 * time.Second)
}
