package host

import (
	"bytes"
	"context"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirq/weir/queue/internal/broker"
	"github.com/weirq/weir/queue/internal/keeper"
	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/internal/worker"
)

// slowLog takes fake time over each call, which a real broker cannot. It reads one frame at a time.
type slowLog struct {
	mu                  sync.Mutex
	frames              [][]byte
	writeTime, readTime time.Duration
}

func (l *slowLog) slow(writeTime, readTime time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writeTime, l.readTime = writeTime, readTime
}

func (l *slowLog) State(context.Context) (broker.LogState, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return broker.LogState{First: 1, Last: uint64(len(l.frames)), Bound: 1 << 30}, nil
}

func (l *slowLog) Append(_ context.Context, _ uint64, frame []byte) error {
	l.mu.Lock()
	l.frames = append(l.frames, frame)
	took := l.writeTime
	l.mu.Unlock()
	time.Sleep(took)
	return nil
}

func (l *slowLog) Read(_ context.Context, seq uint64, _, _ int) ([]broker.Frame, error) {
	l.mu.Lock()
	frame, took := l.frames[seq-1], l.readTime
	l.mu.Unlock()
	time.Sleep(took)
	return []broker.Frame{{Seq: seq, Data: frame}}, nil
}

func (*slowLog) Trim(context.Context, uint64) error                   { return nil }
func (*slowLog) Resize(_ context.Context, bound int64) (int64, error) { return bound, nil }

type inbox chan wire.Message

func (in inbox) Send(data []byte) {
	message, _ := wire.Decode(bytes.Clone(data))
	in <- message
}

// bench is a host with one queue, whose jobs each have a frame of their own and have left the cache.
type bench struct {
	*Host
	log *slowLog
}

func newBench(t *testing.T, settings string, jobs int) bench {
	log := &slowLog{frames: [][]byte{keeper.Marker(1)}}
	h, err := Load(t.Context(), Config{Group: "default", Log: log, Connected: func() bool { return true }, Logger: slog.New(slog.DiscardHandler)}, 1)
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() { _ = h.Run(t.Context()) })
	t.Cleanup(running.Wait)
	b := bench{h, log}
	<-b.ask(&wire.Command{Op: wire.OpPut, Name: "q", Document: []byte(settings)})
	for range jobs {
		<-b.submit()
	}
	time.Sleep(3 * cacheIdle)
	return b
}

func (b bench) ask(request wire.Message) inbox {
	reply := make(inbox, 1)
	b.Deliver(reply, wire.Append(nil, request))
	return reply
}

func (b bench) submit() inbox {
	return b.ask(&wire.Submit{Offers: []wire.Offer{{Queue: "q", Cost: 1, Body: []byte("body")}}})
}

// work runs a worker for five seconds while jobs keep coming, and returns the starts a second over the last three.
func (b bench) work() (perSecond int) {
	session, grants, starts := worker.New("q", 1, worker.MaxSlots, ""), make(inbox, 1000), 0
	for now := time.Millisecond; now < 5*time.Second; now += time.Millisecond {
		for len(grants) > 0 {
			session.Grant(now, (<-grants).(*wire.Grant))
		}
		for task := session.Due(now); task != nil; task = session.Due(now) {
			outcome := wire.Outcome{Run: task.Run, Result: wire.Done}
			if now > task.Until {
				outcome.Result = wire.Unused
			} else if now >= 2*time.Second {
				starts++
			}
			session.Finish(now, outcome)
		}
		if report := session.Report(now); report != nil {
			b.Deliver(grants, wire.Append(nil, report))
		}
		b.submit()
		time.Sleep(time.Millisecond)
		synctest.Wait()
	}
	return starts / 3
}

func TestSlowWritesKeepThePace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, `{"rate": "1000/s", "concurrency": 2000}`, 6000)
		b.log.slow(35*time.Millisecond, 100*time.Microsecond)
		if got := b.work(); got < 990 {
			t.Errorf("%d starts a second", got)
		}
	})
}

func TestSlowReadsSetThePaceAndWasteFewSlots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, `{"rate": "5000/s", "concurrency": 10000}`, 10_000)
		b.log.slow(time.Millisecond, time.Millisecond)
		if got := b.work(); got < 400 {
			t.Errorf("%d starts a second, from 1,000 reads", got)
		}
	})
}

func TestAStuckReadLapsesNoLeaseAndServesNoStalePull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, `{"rate": "unlimited", "lease": "2s"}`, 2)
		b.log.slow(0, time.Minute)
		first := b.ask(&wire.Pull{Queue: "q", Max: 1})
		time.Sleep(time.Second)
		b.log.slow(0, 0)
		stale := b.ask(&wire.Pull{Queue: "q", Max: 2})
		held := (<-first).(*wire.Grant).Permits[0]
		if permits := (<-stale).(*wire.Grant).Permits; len(permits) > 0 {
			t.Errorf("a pull that waited a minute for the keeper got %d jobs", len(permits))
		}
		if next := (<-b.ask(&wire.Pull{Queue: "q", Max: 2})).(*wire.Grant).Permits; len(next) != 1 || next[0].Seq == held.Seq {
			t.Errorf("got %+v, while job %d is leased", next, held.Seq)
		}
	})
}
