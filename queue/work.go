package queue

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/internal/fleet"
	"github.com/weirq/weir/queue/internal/worker"
	"github.com/weirq/weir/queue/spec"
)

const retrySoon = 250 * time.Millisecond

// WorkOption changes how [Client.Work] runs.
type WorkOption func(*workOptions)

type workOptions struct {
	slots int
	grace time.Duration
	hold  jobs.Scope
}

// Slots bounds the jobs that this call runs at once. By default only the queue's fleet-wide concurrency does.
func Slots(n int) WorkOption { return func(o *workOptions) { o.slots = n } }

// Grace is how long running jobs have to finish once Work's context ends. The default is 25 s.
func Grace(d time.Duration) WorkOption { return func(o *workOptions) { o.grace = d } }

// Hold sets what a throttling reply or an outage holds.
func Hold(scope jobs.Scope) WorkOption { return func(o *workOptions) { o.hold = scope } }

// Work runs handler on the queue's jobs, within the queue's fleet-wide limits,
// until ctx ends. Then it lets running jobs finish within the grace time, hands
// back the rest at no cost in attempts, and returns nil. It waits for a queue
// that does not exist yet, and for a broker that is away.
func (c *Client) Work(ctx context.Context, queue string, handler jobs.Handler, options ...WorkOption) error {
	o := workOptions{slots: worker.MaxSlots, grace: 25 * time.Second}
	for _, set := range options {
		set(&o)
	}
	if err := errors.Join(spec.ValidateName("queue", queue), o.validate(handler)); err != nil {
		return spec.Errorf(spec.Invalid, "%v", err)
	}
	if !c.beginWork() {
		return fleet.ErrClosed
	}
	defer c.work.Done()
	active, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(c.closing, stop)()

	missing, entry := rate.Sometimes{Interval: time.Minute}, queueEntry(queue)
	for g := c.guess(entry); active.Err() == nil; {
		err := newShift(active, c, queue, handler, o).run(g)
		if !isElsewhere(err) {
			break
		}
		if found, _ := c.locate(active, entry); found != nil && found != g {
			g = found
			continue
		}
		missing.Do(func() { c.logger.Warn("waiting for the queue to be created", "queue", queue) })
		fleet.Sleep(active, retrySoon)
	}
	if ctx.Err() == nil {
		return fleet.ErrClosed
	}
	return nil
}

func (o workOptions) validate(handler jobs.Handler) error {
	switch {
	case handler == nil:
		return errors.New("the handler is nil")
	case o.slots < 1:
		return errors.New("slots must be at least 1")
	}
	return o.hold.Validate()
}

func (c *Client) beginWork() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closing.Err() != nil {
		return false
	}
	c.work.Add(1)
	return true
}
