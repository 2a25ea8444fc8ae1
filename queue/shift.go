package queue

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/internal/worker"
)

const (
	// After the grace time, cancelled handlers have this long to return.
	cancelTimeout = time.Second
	// leaveTimeout outlasts a change of keeper. Outcomes that are not stored by then mean second deliveries.
	leaveTimeout = 5 * time.Second
)

// shift drives one worker session with real time, messages and goroutines.
type shift struct {
	workOptions
	ctx     context.Context
	client  *Client
	queue   string
	handler jobs.Handler

	// nudged and timer wake the loop.
	nudged chan struct{}
	timer  *time.Timer
	// called wakes an idle runner, and over ends them all.
	called, over chan struct{}

	mu      sync.Mutex
	session *worker.Session
	wakeAt  time.Duration
	// calling means that a runner is on its way to the tasks that are due.
	calling bool
	// refusal is set once the keeper does not know the queue.
	refusal error

	stage stage
	// stageEnds is when a stop moves on by itself.
	stageEnds time.Duration
}

// stage is how far a stop has come.
type stage int

const (
	working stage = iota
	draining
	cancelling
	leaving
	stopped
)

func newShift(ctx context.Context, c *Client, queue string, handler jobs.Handler, o workOptions) *shift {
	return &shift{
		workOptions: o, ctx: ctx, client: c, queue: queue, handler: handler,
		nudged: make(chan struct{}, 1), timer: time.NewTimer(0), called: make(chan struct{}), over: make(chan struct{}),
		session: worker.New(queue, rand.Uint64()|1, o.slots, o.hold), stageEnds: worker.Never,
	}
}

// run returns nil once it has stopped, or the refusal of a keeper that does not know the queue.
func (s *shift) run(g *group) error {
	line, err := g.Open(s.receive)
	if err != nil {
		return err
	}
	defer line.Close()
	defer close(s.over)
	defer s.timer.Stop()
	for stop, closing, changed := s.ctx.Done(), s.client.closing.Done(), g.Changed(); ; {
		rejoin := false
		select {
		case <-s.nudged:
		case <-s.timer.C:
		case <-stop:
			stop = nil
		case <-closing:
			closing = nil
		case <-changed:
			changed, rejoin = g.Changed(), true
		}
		report, over, err := s.step(rejoin)
		if over {
			return err
		}
		if report != nil {
			line.Say(report)
		}
	}
}

func (s *shift) step(rejoin bool) (report []byte, over bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.client.now()
	if rejoin {
		s.session.Rejoin(now)
	}
	if s.advanceStop(now); s.stage == stopped || s.refusal != nil {
		s.session.Stop(now)
		s.session.CancelAll()
		return nil, true, s.refusal
	}
	if r := s.session.Report(now); r != nil {
		report = wire.Append(make([]byte, 0, 128+16*(len(r.Outcomes)+len(r.Holding))), r)
	}
	s.wakeAt = worker.Never
	s.arrange(now)
	return report, false, nil
}

func (s *shift) advanceStop(now time.Duration) {
	if s.stage == working && s.ctx.Err() != nil {
		s.session.Stop(now)
		s.stage, s.stageEnds = draining, now+min(s.grace, worker.Never-now)
	}
	idle := s.session.Running() == 0
	if s.stage == draining && (idle || now >= s.stageEnds || s.client.closing.Err() != nil) {
		s.session.CancelAll()
		s.stage, s.stageEnds = cancelling, now+cancelTimeout
	}
	if s.stage == cancelling && (idle || now >= s.stageEnds) {
		s.session.Abandon(now)
		s.stage, s.stageEnds = leaving, now+leaveTimeout
	}
	// With the broker away and no outcome to save, there is nothing to wait for.
	if s.stage == leaving && (s.session.Left() || now >= s.stageEnds || !s.session.HasOutcomes() && !s.client.conn.Connected()) {
		s.stage = stopped
	}
}

func (s *shift) receive(message wire.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.client.now()
	switch m := message.(type) {
	case *wire.Grant:
		s.session.Grant(now, m)
	case *wire.Refusal:
		if isElsewhere(&m.Error) {
			s.refusal = &m.Error
			s.nudge()
		}
	}
	s.changed(now)
}

// changed follows any change to the session from outside the loop.
func (s *shift) changed(now time.Duration) {
	if s.stage != working {
		s.nudge()
	}
	s.arrange(now)
}

// arrange sees to it that whatever is due next is done on time.
func (s *shift) arrange(now time.Duration) {
	next := min(s.session.NextReport(), s.stageEnds)
	if start := s.session.NextStart(); start > now {
		next = min(next, start)
	} else {
		s.callRunner()
	}
	if next >= s.wakeAt {
		return
	}
	if s.wakeAt = next; next <= now {
		s.nudge()
	} else {
		s.timer.Reset(next - now)
	}
}

func (s *shift) nudge() {
	select {
	case s.nudged <- struct{}{}:
	default:
	}
}
