// Package worker is a worker's side of the conversation with a keeper. Like the
// keeper it is a pure state machine: it does no I/O, and is given the time,
// which is any duration that only grows.
package worker

import (
	"math"
	"slices"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/internal/wire"
)

// Never is a time that does not come.
const Never = time.Duration(math.MaxInt64)

// MaxSlots keeps a report within the broker's largest message.
const MaxSlots = 20_000

// Task is a permit in a worker's hands.
type Task struct {
	wire.Permit
	// Incarnation is that of the job's queue.
	Incarnation uint32
	// The job may start from From to Until, on the worker's clock.
	From, Until time.Duration
	// Cancel, which whoever starts the task may set, is called if the job must be given up.
	Cancel func()
}

// Session is one worker's dealings with one queue.
type Session struct {
	id    uint64
	queue string
	slots int
	hold  jobs.Scope

	clock Clock
	seen  uint64
	lease time.Duration
	// pending wait for their slots, in order.
	pending []*Task
	running map[uint64]*Task
	// fenced means that the running tasks have been cancelled for lack of a keeper.
	fenced bool

	outbox
}

// New returns a session. The id must be random and not zero.
func New(queue string, id uint64, slots int, hold jobs.Scope) *Session {
	return &Session{id: id, queue: queue, slots: min(slots, MaxSlots), hold: hold, running: map[uint64]*Task{}}
}

// Grant takes a message from the keeper.
func (s *Session) Grant(now time.Duration, g *wire.Grant) {
	if g.Echo < s.echoed {
		return
	}
	if g.Echo > s.echoed {
		// Tokens go back only if the log has been restored from a backup.
		s.seen = min(s.seen, g.Through)
		s.acknowledge(g.Echo)
		s.fenced = false
	}
	s.clock.Observe(now, g)
	s.lease = g.Lease
	for _, token := range g.Lost {
		s.running[token].cancel()
	}
	s.receive(now, g)
	if g.Recall || len(g.RecallKeys) > 0 || len(g.Lost) > 0 || s.slots == 0 {
		s.giveBack(now, func(t *Task) bool {
			return g.Recall || s.slots == 0 || slices.Contains(g.RecallKeys, t.Key) || slices.Contains(g.Lost, t.Token)
		})
	}
}

func (t *Task) cancel() {
	if t != nil && t.Cancel != nil {
		t.Cancel()
	}
}

func (s *Session) receive(now time.Duration, g *wire.Grant) {
	for _, p := range g.Permits {
		if p.Token <= s.seen {
			continue
		}
		t := &Task{Permit: p, Incarnation: g.Queue}
		t.From, t.Until = s.clock.Window(p.Slot, g.Window)
		at := len(s.pending)
		for at > 0 && s.pending[at-1].From > t.From {
			at--
		}
		s.pending = slices.Insert(s.pending, at, t)
		s.noteArrival(now, len(p.Body.Data))
	}
	s.seen = max(s.seen, g.Through)
}

func (s *Session) giveBack(now time.Duration, unwanted func(*Task) bool) {
	s.pending = slices.DeleteFunc(s.pending, func(t *Task) bool {
		if !unwanted(t) {
			return false
		}
		s.post(now, wire.Outcome{Run: t.Run, Result: wire.Unused})
		return true
	})
}

// Due returns the next task whose slot has come, or nil. The caller starts it,
// if that is still before Until, and calls [Session.Finish] in any case.
func (s *Session) Due(now time.Duration) *Task {
	if s.fence(now); s.NextStart() > now {
		return nil
	}
	t := s.pending[0]
	s.pending[0], s.pending = nil, s.pending[1:]
	s.running[t.Token] = t
	return t
}

// fence gives up every job once the keeper may have given them to another worker.
func (s *Session) fence(now time.Duration) {
	if now >= s.fenceAt() {
		s.giveBack(now, func(*Task) bool { return true })
		s.CancelAll()
		s.fenced = true
	}
}

func (s *Session) fenceAt() time.Duration {
	if len(s.pending) == 0 && (s.fenced || len(s.running) == 0) {
		return Never
	}
	return s.echoed + s.lease
}

// Finish takes the outcome of a task that Due returned.
func (s *Session) Finish(now time.Duration, o wire.Outcome) {
	if s.running[o.Token] != nil {
		delete(s.running, o.Token)
		s.post(now, o)
	}
}

// Running is the number of tasks that have not finished.
func (s *Session) Running() int { return len(s.running) }

// HasOutcomes reports whether some are not yet known to be stored.
func (s *Session) HasOutcomes() bool { return len(s.outcomes) > 0 }

// Stop takes no more jobs. The session leaves once those that run have finished.
func (s *Session) Stop(now time.Duration) {
	s.slots, s.reportAt = 0, now
	s.giveBack(now, func(*Task) bool { return true })
}

// CancelAll cancels every running task.
func (s *Session) CancelAll() {
	for _, t := range s.running {
		t.cancel()
	}
}

// Abandon hands back the tasks that are still running.
func (s *Session) Abandon(now time.Duration) {
	for _, t := range s.running {
		s.Finish(now, wire.Outcome{Run: t.Run, Result: wire.Interrupted})
	}
}

// Left reports whether the keeper has stored every outcome and ended the session.
func (s *Session) Left() bool { return s.leftIn > 0 && s.echoed >= s.leftIn }

// NextStart is when Due next has a task to give.
func (s *Session) NextStart() time.Duration {
	if len(s.pending) == 0 {
		return Never
	}
	return s.pending[0].From
}

// NextReport is when Report should next be called.
func (s *Session) NextReport() time.Duration { return min(s.reportDue(), s.fenceAt()) }
