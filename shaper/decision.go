package shaper

import (
	"context"
	"time"
)

// Taker decides on calls. [Limiter] does so within one process, and
// queue.Limiter for a whole cluster.
type Taker interface {
	// Take uses up cost if every limit allows it, and nothing otherwise. It does
	// not sit out the decision's Wait. An error means that there is no decision.
	Take(ctx context.Context, key string, cost int64) (Decision, error)
}

// Decision is the answer of a limit.
type Decision struct {
	Allowed bool
	// Wait is how long an allowed caller must wait before it goes ahead. For a
	// refused one it is when to try again: [Forever] if the cost can never fit,
	// and zero if the limit cannot tell, as with Concurrency and Sample.
	Wait time.Duration
	// Limit is the one that refused. Of several, it is the one with the longest wait.
	Limit Spec

	held *slots
}

// Release ends an allowed call, as far as Concurrency limits are concerned.
// It is safe to call on any decision, and more than once.
func (d Decision) Release() {
	if d.held != nil {
		d.held.release()
	}
}

// Sleep sits out the Wait of an allowed decision, unless ctx ends first.
func (d Decision) Sleep(ctx context.Context) error {
	if !d.Allowed || d.Wait <= 0 {
		return nil
	}
	select {
	case <-time.After(d.Wait):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// refuse turns d into a refusal, unless it is one with as long a wait already.
func (d *Decision) refuse(by *Spec, wait time.Duration) {
	if d.Allowed || wait > d.Wait {
		*d = Decision{Wait: wait, Limit: *by}
	}
}
