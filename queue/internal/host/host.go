// Package host runs a keeper: it feeds the machine requests and the time,
// stores what it writes, and sends its replies once that is durable.
package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/weirq/weir/queue/internal/broker"
	"github.com/weirq/weir/queue/internal/keeper"
	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

const (
	// stallAfter is how long a write may take before new requests are turned away.
	stallAfter = time.Second
	// maxBacklog is how far submits may run ahead of the disk.
	maxBacklog = 512 << 10
	// courierSlack is how long permits may wait for their bodies before no more are given.
	courierSlack = 20 * time.Millisecond
	tick         = 500 * time.Millisecond
)

// Log is what a keeper needs of a [broker.Log].
type Log interface {
	State(ctx context.Context) (broker.LogState, error)
	Append(ctx context.Context, seq uint64, frame []byte) error
	Read(ctx context.Context, seq uint64, count, size int) ([]broker.Frame, error)
	Trim(ctx context.Context, seq uint64) error
	Resize(ctx context.Context, bound int64) (int64, error)
}

// Config describes the keeper to run.
type Config struct {
	Group   string
	Process string
	Log     Log
	// Connected reports whether workers can be heard.
	Connected func() bool
	Logger    *slog.Logger
}

// Host is the running keeper of one group.
type Host struct {
	Config
	machine *keeper.Machine
	clock   clock
	// Submits have a channel of their own, so that a flood of them cannot hold up workers.
	submits, calls chan request
	stopping       chan struct{}
	// intake is held to read while a request is handed over, so that none is left behind at the end.
	intake  sync.RWMutex
	trouble atomic.Pointer[spec.Error]
	// begun is the last frame whose write has begun, and writeError is how its last try ended.
	begun      atomic.Uint64
	writeError atomic.Pointer[error]
	// carrying is when the grant in the courier's hands was released to it, or zero.
	carrying atomic.Int64

	writes     chan keeper.Commit
	written    chan error
	deliveries chan keeper.Commit
	sweeps     chan keeper.Commit
	reread     chan []broker.Frame
	upkeep     upkeep
	gapLog     rate.Sometimes
}

type request struct {
	from    keeper.Caller
	message wire.Message
}

// Load reads the log up to epoch, the marker with which this process claimed it.
func Load(ctx context.Context, c Config, epoch uint64) (*Host, error) {
	h := &Host{
		Config: c, gapLog: rate.Sometimes{Interval: time.Minute},
		submits: make(chan request, 16), calls: make(chan request, 256), stopping: make(chan struct{}),
		writes: make(chan keeper.Commit, 1), written: make(chan error, 1),
		deliveries: make(chan keeper.Commit, 64), sweeps: make(chan keeper.Commit, 16), reread: make(chan []broker.Frame, 1),
		machine: keeper.New(keeper.Config{Group: c.Group, Process: c.Process, Seed: rand.Uint64()}),
	}
	asking, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	state, err := c.Log.State(asking)
	if err != nil {
		return nil, err
	}
	err = h.readSpan(ctx, keeper.Span{First: state.First, End: epoch + 1}, func(f broker.Frame) error { return h.machine.Replay(f.Seq, f.Data) })
	if err != nil {
		return nil, fmt.Errorf("reading the log: %w", err)
	}
	h.clock.start(h.machine.Now())
	if err := h.machine.Start(h.clock.now()); err != nil {
		return nil, err
	}
	h.upkeep = newUpkeep(state.Bound)
	h.begun.Store(epoch)
	h.machine.SetRoom(h.upkeep.room)
	return h, nil
}

// Deliver hands over a request. It blocks while the keeper is behind.
func (h *Host) Deliver(from keeper.Caller, data []byte) {
	message, err := wire.Decode(data)
	if err != nil {
		refuse(from, spec.Errorf(spec.Invalid, "the keeper cannot read the request: %v", err))
		return
	}
	inbox := h.calls
	if _, isSubmit := message.(*wire.Submit); isSubmit {
		inbox = h.submits
	}
	h.intake.RLock()
	defer h.intake.RUnlock()
	select {
	case <-h.stopping:
	default:
		select {
		case inbox <- request{from: from, message: message}:
			return
		case <-h.stopping:
		}
	}
	refuse(from, errHandingOver)
}

var errHandingOver = spec.Errorf(spec.Unavailable, "the keeper is handing over to another process: try again").After(time.Second)

func refuse(to keeper.Caller, err *spec.Error) { to.Send(wire.Append(nil, &wire.Refusal{Error: *err})) }

// Trouble says why jobs cannot be stored now, or is nil.
func (h *Host) Trouble() *spec.Error { return h.trouble.Load() }

// Run serves until ctx ends, and then finishes what it has begun, unless the
// cause is [broker.ErrOvertaken]. It returns early if it loses the log.
func (h *Host) Run(ctx context.Context) error {
	working, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	var helpers, courier sync.WaitGroup
	helpers.Go(func() { h.write(working) })
	helpers.Go(func() { abort(h.keepUp(working)) })
	helpers.Go(func() { abort(h.sweep(working)) })
	courier.Go(func() {
		if err := h.deliver(working); err != nil {
			abort(err)
		}
	})
	stopWaiting := context.AfterFunc(ctx, func() {
		if errors.Is(context.Cause(ctx), broker.ErrOvertaken) {
			abort(broker.ErrOvertaken)
		}
		select {
		case <-time.After(2 * stallAfter):
			abort(errors.New("the last writes did not finish in time"))
		case <-working.Done():
		}
	})
	defer stopWaiting()

	err := (&loop{Host: h}).run(working, ctx.Done())
	h.turnAway()
	if err != nil {
		abort(err)
	}
	close(h.deliveries)
	courier.Wait()
	abort(nil)
	helpers.Wait()
	// The host lingers to refuse late requests, and must not keep a million jobs in memory meanwhile.
	h.machine = nil
	return err
}

// turnAway refuses every request that the machine has not seen, now and from now on.
func (h *Host) turnAway() {
	close(h.stopping)
	h.intake.Lock()
	defer h.intake.Unlock()
	for _, inbox := range []chan request{h.submits, h.calls} {
		for len(inbox) > 0 {
			refuse((<-inbox).from, errHandingOver)
		}
	}
}

// clock is the wall clock, except that it never goes back, nor behind the log.
type clock struct {
	origin time.Time
	base   atomic.Int64
}

func (c *clock) start(notBefore shaper.Time) {
	c.origin = time.Now()
	c.base.Store(int64(max(shaper.At(c.origin), notBefore)))
}

func (c *clock) now() shaper.Time { return shaper.Time(c.base.Load()).Add(time.Since(c.origin)) }

// catchUp follows a wall clock that has jumped ahead, as it does after a suspend.
func (c *clock) catchUp() {
	if behind := shaper.At(time.Now()).Sub(c.now()); behind > time.Second {
		c.base.Add(int64(behind))
	}
}
