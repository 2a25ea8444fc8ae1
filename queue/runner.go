package queue

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"golang.org/x/time/rate"

	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/internal/worker"
)

// runnerIdle is how long a runner is kept for the sake of its grown stack.
const runnerIdle = 5 * time.Second

var panicLog = rate.Sometimes{First: 3, Interval: 10 * time.Second}

// callRunner gets one more runner going. Each calls the next before it starts a
// job, so slow jobs fan out at once, and quick ones need no hand-off at all.
func (s *shift) callRunner() {
	if s.calling {
		return
	}
	s.calling = true
	select {
	case s.called <- struct{}{}:
	default:
		go s.runner()
	}
}

func (s *shift) runner() {
	base, idle := context.WithoutCancel(s.ctx), time.NewTimer(runnerIdle)
	defer idle.Stop()
	for {
		for called := true; s.runNext(base, called); {
			called = false
		}
		idle.Reset(runnerIdle)
		select {
		case <-s.called:
		case <-idle.C:
			return
		case <-s.over:
			return
		}
	}
}

// runNext reports whether a task was due.
func (s *shift) runNext(base context.Context, called bool) bool {
	s.mu.Lock()
	if called {
		s.calling = false
	}
	now := s.client.now()
	t := s.session.Due(now)
	var ctx context.Context
	if t != nil {
		ctx, t.Cancel = context.WithCancel(base)
	}
	s.arrange(now)
	s.mu.Unlock()
	if t != nil {
		s.runTask(ctx, t)
	}
	return t != nil
}

func (s *shift) runTask(ctx context.Context, t *worker.Task) {
	defer t.Cancel()
	job := jobOf(s.queue, t.Incarnation, &t.Permit)
	began := s.client.now()
	if began > t.Until {
		// A late start could crowd the jobs that follow it, so this one gets a new slot.
		s.finish(began, wire.Outcome{Run: t.Run, Result: wire.Unused})
		return
	}
	outcome := wire.Outcome{Run: t.Run, Result: wire.Failed, Error: "the handler ended its goroutine"}
	defer func() {
		if value := recover(); value != nil {
			outcome = outcomeOf(t.Run, fmt.Errorf("the handler panicked: %v", value))
			// The value may quote the payload, so only the job's own error holds it.
			panicLog.Do(func() {
				s.client.logger.Error("a handler panicked", "queue", s.queue, "job", job.ID, "stack", string(debug.Stack()))
			})
		}
		if outcome.Result != wire.Done && ctx.Err() != nil {
			outcome = wire.Outcome{Run: t.Run, Result: wire.Interrupted}
		}
		s.finish(began, outcome)
	}()
	// The error's own methods can panic too, as those of a nil pointer do.
	outcome = outcomeOf(t.Run, s.handler(ctx, job))
}

func (s *shift) finish(began time.Duration, o wire.Outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.client.now()
	o.Took = now - began
	s.session.Finish(now, o)
	s.changed(now)
}
