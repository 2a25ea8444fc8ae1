package system

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/loadtest/peers/internal/rig"
	"github.com/weirq/weir/loadtest/peers/internal/stamp"
	"github.com/weirq/weir/queue"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

// Weir is one ingress and its broker. The ingress is the keeper, so every call
// of Client crosses to another process.
type Weir struct {
	Client *queue.Client
	Fleet  *proctest.Fleet
	// Queues are those that Work, Depth and Drained cover.
	Queues []string

	rig    *rig.Rig
	broker string
}

// Roomy returns settings under which no run fills its queue or waits for a rate.
func Roomy() spec.Settings {
	return spec.Settings{Rate: shaper.Unlimited, Capacity: 100_000_000, MaxBytes: 32 << 30}
}

func weirConfig(target string) string {
	s := Roomy()
	return fmt.Sprintf("queues:\n  %s: {rate: %s, capacity: %d, max_bytes: %d%s}\n", QueueName, s.Rate, s.Capacity, s.MaxBytes, target)
}

func weirOptions(role queue.Role) queue.Options {
	return queue.Options{Role: role, Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))}
}

// OpenEmbedded starts an ingress with the broker inside it.
func OpenEmbedded(ctx context.Context, r *rig.Rig) (*Weir, error) { return OpenWeir(0)(ctx, r) }

// OpenWeir starts an ingress and so many nats-server processes, with sync_interval: always.
func OpenWeir(nodes int) Open[*Weir] {
	return func(ctx context.Context, r *rig.Rig) (*Weir, error) {
		fleet, err := r.StartFleet(ctx, proctest.Shape{Nodes: nodes, Ingresses: 1, Config: weirConfig("")})
		if err != nil {
			return nil, err
		}
		w := &Weir{Fleet: fleet, Queues: []string{QueueName}, rig: r, broker: brokerURLs(fleet)}
		if w.Client, err = queue.Connect(ctx, w.broker, weirOptions(queue.Producer)); err != nil {
			return nil, err
		}
		r.Cleanup(func() { w.Client.Close() })
		err = proctest.Eventually(ctx, func() error {
			_, err := w.Stats(ctx, QueueName)
			return err
		})
		if err != nil {
			return nil, err
		}
		return w, r.Profile(ctx, "submit")
	}
}

func brokerURLs(fleet *proctest.Fleet) string {
	args := fleet.Ingresses[0].Args
	if i := slices.Index(args, "--nats-listen"); i >= 0 {
		return "nats://" + args[i+1]
	}
	return args[slices.Index(args, "--nats")+1]
}

// Stats returns a queue's stats. It fails if the keeper is any process but the ingress.
func (w *Weir) Stats(ctx context.Context, name string) (spec.Stats, error) {
	q, err := w.Client.Queue(ctx, name)
	if err == nil && !strings.HasSuffix(q.Stats.Keeper, fmt.Sprint(":", w.Fleet.Ingresses[0].PID())) {
		err = fmt.Errorf("the keeper is %s, and not the ingress", q.Stats.Keeper)
	}
	return q.Stats, err
}

// Set applies a merge patch to each of w.Queues.
func (w *Weir) Set(ctx context.Context, format string, args ...any) error {
	return w.eachQueue(func(name string) error {
		_, err := w.Client.Patch(ctx, name, fmt.Appendf(nil, format, args...))
		return err
	})
}

func (w *Weir) eachQueue(do func(name string) error) error {
	var group errgroup.Group
	group.SetLimit(64)
	for _, name := range w.Queues {
		group.Go(func() error { return do(name) })
	}
	return group.Wait()
}

// URL returns the address of a route below one queue, such as /jobs.
func (w *Weir) URL(name, route string) string {
	return w.Fleet.Ingresses[0].URL + "/v1/queues/" + name + route
}

// SubmitURL implements [Front].
func (w *Weir) SubmitURL() string { return w.URL(QueueName, "/jobs") }

// Servers lists the processes that hold the jobs.
func (w *Weir) Servers() []*proctest.Process {
	return slices.Concat(w.Fleet.Brokers(), w.Fleet.Ingresses)
}

// Submit implements [Submitter].
func (w *Weir) Submit(ctx context.Context, payload []byte) error {
	_, err := w.Client.Submit(ctx, QueueName, jobs.Request{Payload: payload})
	return err
}

// SubmitBatch implements [Batcher].
func (w *Weir) SubmitBatch(ctx context.Context, payloads [][]byte) error {
	return w.BatchesWith(func(*jobs.Request) {})(ctx, payloads)
}

// BatchesWith returns a SubmitBatch that passes each request through edit.
func (w *Weir) BatchesWith(edit func(*jobs.Request)) func(context.Context, [][]byte) error {
	return func(ctx context.Context, payloads [][]byte) error {
		requests := make([]jobs.Request, len(payloads))
		for i, payload := range payloads {
			requests[i].Payload = payload
			edit(&requests[i])
		}
		for _, result := range w.Client.SubmitBatch(ctx, QueueName, requests) {
			if result.Err != nil {
				return result.Err
			}
		}
		return nil
	}
}

// Fill implements [Backlogged].
func (w *Weir) Fill(ctx context.Context, jobs int) error {
	_, err := Fill(ctx, w.SubmitBatch, stamp.Size, jobs)
	return err
}

// Trickle implements [Queue].
func (w *Weir) Trickle(ctx context.Context, jobs int, meanGap time.Duration) error {
	return trickle(ctx, w, jobs, meanGap)
}

// Depth implements [Counter].
func (w *Weir) Depth(ctx context.Context) (depth int, err error) {
	for _, name := range w.Queues {
		stats, err := w.Stats(ctx, name)
		if err != nil {
			return 0, err
		}
		depth += int(stats.Depth)
	}
	return depth, nil
}

// Drained implements [Queue]. Delayed jobs do not count.
func (w *Weir) Drained(ctx context.Context) (bool, error) {
	for _, name := range w.Queues {
		if stats, err := w.Stats(ctx, name); err != nil || stats.Depth > stats.Scheduled {
			return false, err
		}
	}
	return true, nil
}

// Work implements [Queue]. The queues are paused until every worker has joined.
func (w *Weir) Work(ctx context.Context, crew Crew) (*Workers, error) {
	rate := shaper.Unlimited
	if crew.Rate > 0 {
		rate = shaper.PerSecond(float64(crew.Rate))
	}
	if err := w.Set(ctx, `{"rate": %q, "concurrency": %d}`, rate, crew.Concurrency); err != nil {
		return nil, err
	}
	if err := w.eachQueue(func(name string) error { return w.Client.Pause(ctx, name, "") }); err != nil {
		return nil, err
	}
	workers, err := w.hire(ctx, crew)
	if err != nil {
		return nil, err
	}
	if err := w.eachQueue(func(name string) error { return w.awaitWorkers(ctx, name, crew.Processes) }); err != nil {
		return nil, err
	}
	if err := w.rig.Profile(ctx, "work"); err != nil {
		return nil, err
	}
	return workers, w.eachQueue(func(name string) error { return w.Client.Resume(ctx, name, "") })
}

func (w *Weir) awaitWorkers(ctx context.Context, name string, want int) error {
	return proctest.Eventually(ctx, func() error {
		stats, err := w.Stats(ctx, name)
		if err == nil && stats.Workers < want {
			return fmt.Errorf("queue %s has %d workers, want %d", name, stats.Workers, want)
		}
		return err
	})
}

// hire starts Weir's own worker program for an HTTP target, and a Go handler otherwise.
func (w *Weir) hire(ctx context.Context, crew Crew) (*Workers, error) {
	if !crew.Post {
		return hireSelf(ctx, w.rig, crew, "weir", w.broker, w.Queues...)
	}
	workers, err := newWorkers(w.rig, crew)
	if err != nil {
		return nil, err
	}
	config := weirConfig(fmt.Sprintf(", target: {url: %q}", workers.sink.URL))
	if err := os.WriteFile(w.Fleet.ConfigPath, []byte(config), 0o600); err != nil {
		return nil, err
	}
	for range crew.Processes {
		p, err := w.Fleet.AddWorker()
		if err != nil {
			return nil, err
		}
		workers.Processes = append(workers.Processes, p)
	}
	return workers, proctest.Start(ctx, workers.Processes...)
}

func (c *WorkCommand) workWeir(ctx context.Context, handle handler) error {
	client, err := queue.Connect(ctx, c.Broker, weirOptions(queue.Worker))
	if err != nil {
		return err
	}
	defer client.Close()
	group, ctx := errgroup.WithContext(ctx)
	for _, name := range c.Queues {
		group.Go(func() error {
			return client.Work(ctx, name, func(ctx context.Context, job jobs.Job) error { return handle(ctx, job.Payload) })
		})
	}
	sayReady()
	return group.Wait()
}

// OpenWeirLimiter returns Weir's cluster-wide limiter.
func OpenWeirLimiter(perSecond, burst int) Open[Limiter] {
	return func(ctx context.Context, r *rig.Rig) (Limiter, error) {
		w, err := OpenEmbedded(ctx, r)
		if err != nil {
			return nil, err
		}
		limiter, err := w.Client.Limiter(QueueName, shaper.Spec{Algorithm: shaper.TokenBucket, Rate: shaper.PerSecond(float64(perSecond)), Burst: int64(burst)})
		return func(ctx context.Context) (bool, error) {
			decision, err := limiter.Take(ctx, QueueName, 1)
			return decision.Allowed, err
		}, err
	}
}
