package fleet

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/weirq/weir/queue/internal/broker"
	"github.com/weirq/weir/queue/internal/host"
	"github.com/weirq/weir/queue/internal/wire"
)

const (
	// lateRequests is how long a keeper that has stopped goes on refusing, which unlike silence is safe to retry.
	lateRequests = 100 * time.Millisecond
	// makeWayFor is how long a keeper that has yielded does not stand again.
	makeWayFor = time.Second
)

var errYielded = errors.New("a better placed process asked to take over")

// loadError means that the log was claimed but could not be read.
type loadError struct{ error }

// term is this process's time as a group's keeper. The group's lock guards it.
type term struct {
	group *Group
	ctx   context.Context
	end   context.CancelCauseFunc
	// epoch is zero until the claim is stored.
	epoch   uint64
	phase   wire.Phase
	host    *host.Host
	uncount func()
}

func newTerm(ctx context.Context, g *Group) *term {
	t := &term{group: g, phase: wire.Loading, uncount: sync.OnceFunc(func() { g.fleet.kept.Add(-1) })}
	t.ctx, t.end = context.WithCancelCause(ctx)
	return t
}

func (t *term) hear(b *wire.Beacon) {
	switch {
	case b.Phase == wire.Yield && b.Epoch == t.epoch && b.Score < t.group.fleet.score(0):
		t.uncount()
		t.end(errYielded)
	case b.Epoch > t.epoch && (b.Phase == wire.Loading || b.Phase == wire.Serving):
		t.end(broker.ErrOvertaken)
	}
}

func (t *term) beacon() *wire.Beacon {
	g := t.group
	g.mu.Lock()
	defer g.mu.Unlock()
	b := &wire.Beacon{Group: g.Name, Phase: t.phase, Epoch: t.epoch, Score: g.fleet.score(0)}
	if t.host != nil {
		if err := t.host.Trouble(); err != nil {
			b.Trouble = err.Message
		}
	}
	if g.term == t && g.fleet.conn.Connected() {
		g.noteTrouble(b.Trouble)
	}
	return b
}

func (t *term) enter(epoch uint64, phase wire.Phase, h *host.Host) {
	g := t.group
	g.mu.Lock()
	t.epoch, t.phase, t.host, g.term = epoch, phase, h, t
	if phase == wire.Gone {
		g.term, g.heard = nil, time.Time{}
	}
	g.show(epoch, phase, h)
	g.mu.Unlock()
	g.announce(t.beacon())
}

// serve keeps the group whose log this process has claimed, until it is told to stop or loses the log.
func (t *term) serve(log *broker.Log, epoch uint64, stopAnswering func()) error {
	g, f := t.group, t.group.fleet
	f.kept.Add(1)
	t.enter(epoch, wire.Loading, nil)
	beaconing, stopBeacons := context.WithCancel(context.Background())
	var beacons sync.WaitGroup
	beacons.Go(func() {
		for Sleep(beaconing, beaconEvery) {
			g.announce(t.beacon())
		}
	})

	subscriptions, err := t.run(log, epoch)

	t.uncount()
	stopBeacons()
	beacons.Wait()
	stopAnswering()
	t.enter(epoch, wire.Gone, nil)
	if !f.conn.IsPrivate() {
		time.Sleep(lateRequests)
	}
	for _, stop := range subscriptions {
		stop()
	}
	flushing, cancel := context.WithTimeout(context.Background(), beaconEvery)
	defer cancel()
	f.conn.Flush(flushing)

	switch cause := context.Cause(t.ctx); {
	case errors.Is(cause, errYielded):
		f.Logger.Info("handed the group to a better placed process", "group", g.Name)
		Sleep(f.ctx, makeWayFor)
	case errors.Is(cause, broker.ErrOvertaken), errors.Is(err, broker.ErrOvertaken):
		f.Logger.Warn("another process has taken over the group", "group", g.Name)
	default:
		return err
	}
	g.doubt()
	return nil
}

func (t *term) run(log *broker.Log, epoch uint64) (subscriptions []func(), err error) {
	g, f := t.group, t.group.fleet
	h, err := host.Load(t.ctx, host.Config{Group: g.Name, Process: f.Process, Log: log, Connected: f.conn.Connected, Logger: f.Logger}, epoch)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, err
	} else if err != nil {
		return nil, &loadError{err}
	}
	for _, lane := range []lane{jobsLane, callsLane} {
		stop, err := f.conn.Subscribe(g.subject(epoch, lane), func(from broker.Address, data []byte) { h.Deliver(from, data) })
		if err != nil {
			return subscriptions, err
		}
		subscriptions = append(subscriptions, stop)
	}
	t.enter(epoch, wire.Serving, h)
	f.Logger.Debug("keeping the group", "group", g.Name, "epoch", epoch)
	return subscriptions, h.Run(t.ctx)
}
