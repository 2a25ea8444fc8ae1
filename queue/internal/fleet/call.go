package fleet

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/weirq/weir/queue/internal/broker"
	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/spec"
)

// lane keeps a flood of jobs from queueing in front of everything else.
type lane string

// The lanes to a keeper.
const (
	jobsLane  lane = "jobs"
	callsLane lane = "calls"
)

const (
	// defaultPatience outlasts the election of a new leader by a NATS cluster.
	defaultPatience = 10 * time.Second
	retryPause      = 25 * time.Millisecond
)

var (
	// ErrClosed refuses a call to a client that has been closed.
	ErrClosed = spec.Errorf(spec.Unavailable, "the client is closed")

	errBrokerAway = unavailable("the broker cannot be reached: check that it runs; Weir reconnects by itself")
	errNoReply    = unavailable("no answer came from the broker, so the call may or may not have been carried out: try again, and give a job an idempotency key to make that safe")
)

func unavailable(message string) *spec.Error {
	return spec.Errorf(spec.Unavailable, "%s", message).After(2 * time.Second)
}

// Request is a message for the keeper, and how hard to try.
type Request struct {
	Message wire.Message
	// Size is a guess at that of the encoded message.
	Size int
	// Repeatable lets the message be sent again when its outcome is unknown.
	Repeatable bool
	// Wait is how long the keeper may rightly hold back its reply.
	Wait time.Duration
	// Patience is how long to wait for a keeper that can answer. Zero means 10 s.
	Patience time.Duration
}

// Call sends a request, and returns its reply, a [*spec.Error], or ctx's error.
// It rides out a change of keeper, but fails at once during a longer outage.
func Call[Reply wire.Message](ctx context.Context, g *Group, r Request) (reply Reply, err error) {
	message, err := g.call(ctx, r)
	if err != nil {
		return reply, err
	}
	reply, expected := message.(Reply)
	if !expected {
		return reply, unavailable("the keeper's reply makes no sense: run the same release of Weir everywhere")
	}
	return reply, nil
}

func (g *Group) call(ctx context.Context, r Request) (wire.Message, error) {
	data, began := wire.Append(make([]byte, 0, r.Size+64), r.Message), time.Now()
	patience := cmp.Or(r.Patience, defaultPatience)
	lane, timeout := callsLane, patience+r.Wait
	if _, isSubmit := r.Message.(*wire.Submit); isSubmit {
		lane = jobsLane
	}
	if r.Repeatable {
		timeout = min(timeout, 2*callTimeout)
	}
	var failure *spec.Error
	for ctx.Err() == nil {
		v := g.view.Load()
		if v.phase == wire.Serving {
			reply, err := g.exchange(ctx, v, lane, data, timeout)
			refusal, refused := reply.(*wire.Refusal)
			switch {
			case refused && refusal.Error.Reason != spec.Unavailable:
				return nil, &refusal.Error
			case refused:
				failure = cmp.Or(failure, &refusal.Error)
			case err == nil:
				return reply, nil
			case errors.Is(err, broker.ErrNoResponders), errors.Is(err, broker.ErrNotSent):
				g.doubt()
			case !r.Repeatable && ctx.Err() == nil:
				return nil, errNoReply
			default:
				failure = errNoReply
			}
		}
		if err := g.pause(ctx, v, began, patience); err != nil && ctx.Err() == nil {
			return nil, cmp.Or(failure, err)
		}
	}
	return nil, ctx.Err()
}

// pause waits before another try, or says why there should be none.
func (g *Group) pause(ctx context.Context, v *view, began time.Time, patience time.Duration) *spec.Error {
	if max(time.Since(began), g.outage()) >= patience && g.fleet.ctx.Err() == nil {
		return cmp.Or(g.problem(), unavailable("no process is coordinating group "+g.Name+" yet: try again, and check that most of the broker's nodes are up"))
	}
	select {
	case <-g.fleet.ctx.Done():
		return ErrClosed
	case <-ctx.Done():
	case <-v.replaced:
	case <-time.After(retryPause):
	}
	return nil
}

// problem is why jobs cannot be stored, if a reason is known.
func (g *Group) problem() *spec.Error {
	if !g.fleet.conn.Connected() {
		return errBrokerAway
	}
	if local := g.view.Load().local; local != nil {
		return local.Trouble()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.trouble != "" {
		return unavailable(g.trouble)
	}
	return nil
}

// Ready says why jobs cannot be stored now, if they cannot. It waits out a change of keeper.
func (g *Group) Ready(ctx context.Context) error {
	for began := time.Now(); ctx.Err() == nil; {
		v := g.view.Load()
		err := g.problem()
		if err == nil && v.phase == wire.Serving {
			return nil
		}
		if err == nil {
			err = g.pause(ctx, v, began, defaultPatience)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// mailbox takes one reply from a keeper in this process.
type mailbox chan []byte

func (m mailbox) Send(message []byte) {
	select {
	case m <- bytes.Clone(message):
	default:
	}
}

func (g *Group) exchange(ctx context.Context, v *view, lane lane, data []byte, timeout time.Duration) (wire.Message, error) {
	asking, cancel := context.WithTimeout(v.answering, timeout)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	if v.local == nil {
		reply, err := g.fleet.conn.Request(asking, g.subject(v.epoch, lane), data)
		if err != nil {
			return nil, err
		}
		return decode(reply)
	}
	box := make(mailbox, 1)
	v.local.Deliver(box, data)
	select {
	case reply := <-box:
		return decode(reply)
	case <-asking.Done():
		return nil, asking.Err()
	}
}

func decode(data []byte) (wire.Message, error) {
	message, err := wire.Decode(data)
	if err != nil {
		return nil, err
	}
	return message, nil
}
