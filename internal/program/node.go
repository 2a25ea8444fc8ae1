package program

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/weirq/weir/internal/config"
	"github.com/weirq/weir/internal/telemetry"
	"github.com/weirq/weir/internal/version"
	"github.com/weirq/weir/queue"
)

// node is one running process: an ingress, a worker, or both. Its flags have been checked.
type node struct {
	kind       string
	role       queue.Role
	file       *config.File
	open       opener
	listener   *listener // nil if it serves no HTTP
	deliveries []delivery
	slots      int
	grace      time.Duration
	log        *slog.Logger
}

// run starts the node, and stops it in stages once ctx ends: readiness fails,
// running jobs finish or are handed back, HTTP stops, and the broker is let go.
// HTTP outlasts the jobs because a pipeline's handler may submit through it.
func (n *node) run(ctx context.Context) error {
	n.log.Info("starting", "program", n.kind, "version", version.String())
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go tendMemory(ctx)
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	web := n.startFront(ctx, registry)
	defer web.close()
	stopSpans, err := telemetry.Start(ctx, "weir-"+n.kind, n.log)
	if err != nil {
		return err
	}
	defer stopSpans()

	client, err := n.open(ctx, queue.Options{Role: n.role, Kind: n.kind, Logger: n.log})
	if err != nil {
		return unlessStopped(ctx, err)
	}
	if err = unlessStopped(ctx, n.declare(ctx, client)); err == nil && ctx.Err() == nil {
		err = n.serve(ctx, stop, client, web)
	}
	if err = errors.Join(err, client.Close()); err == nil {
		n.log.Info("stopped")
	}
	return err
}

// unlessStopped drops an error that came from being told to stop while starting.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// serve works and answers until ctx ends. If a part fails, it calls stop.
func (n *node) serve(ctx context.Context, stop func(), client *queue.Client, web *front) error {
	var workers errgroup.Group
	metrics := newWorkerMetrics(web.registry)
	for _, d := range n.deliveries {
		handler := telemetry.Deliveries(metrics.observe(d.queue, logFailures(n.log, d.handler)))
		options := []queue.WorkOption{queue.Grace(n.grace), queue.Hold(d.target.Hold)}
		if n.slots > 0 {
			options = append(options, queue.Slots(n.slots))
		}
		n.log.Info("delivering", "queue", d.queue, "target", d.target.String())
		workers.Go(func() error {
			defer stop()
			return client.Work(ctx, d.queue, handler, options...)
		})
	}
	afterJobs, jobsEnded := context.WithCancel(context.WithoutCancel(ctx))
	var server errgroup.Group
	web.open(client)
	if n.role != queue.Worker {
		server.Go(func() error {
			defer stop()
			return web.serveAPI(afterJobs)
		})
	}
	n.log.Info("ready")

	<-ctx.Done()
	n.log.Info("stopping; a second signal exits at once", "grace", n.grace.String())
	err := workers.Wait()
	jobsEnded()
	return errors.Join(err, server.Wait())
}

// declare applies the file: budgets first, since queues name them.
func (n *node) declare(ctx context.Context, client *queue.Client) error {
	for _, name := range slices.Sorted(maps.Keys(n.file.Budgets)) {
		if err := n.persist(ctx, func() error { return client.DeclareBudget(ctx, name, n.file.Budgets[name]) }); err != nil {
			return fmt.Errorf("cannot apply budget %q: %w", name, err)
		}
	}
	for _, name := range n.file.Names() {
		settings := n.file.Queues[name].Settings
		if settings.Rate.IsZero() {
			continue
		}
		if err := n.persist(ctx, func() error { return client.Declare(ctx, name, settings) }); err != nil {
			return fmt.Errorf("cannot apply queue %q: %w", name, err)
		}
	}
	return nil
}

// persist repeats call while the broker is away, as it is while a cluster forms.
func (n *node) persist(ctx context.Context, call func() error) error {
	sometimes := rate.Sometimes{Interval: 30 * time.Second}
	for {
		err := call()
		if !errors.Is(err, queue.ErrUnavailable) {
			return err
		}
		sometimes.Do(func() { n.log.Warn("waiting to apply the settings", "error", err) })
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		}
	}
}
