package program

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"github.com/weirq/weir/internal/config"
	"github.com/weirq/weir/jobs"
)

// delivery is a queue that this process works.
type delivery struct {
	queue   string
	target  *config.Target
	handler jobs.Handler
}

func deliveriesOf(file *config.File) ([]delivery, error) {
	var all []delivery
	for _, name := range file.Names() {
		target := file.Queues[name].Target
		if target == nil {
			continue
		}
		handler, err := file.Handler(name)
		if err != nil {
			return nil, fmt.Errorf("the target of queue %q: %w", name, err)
		}
		all = append(all, delivery{name, target, handler})
	}
	return all, nil
}

// outcome is what became of one delivery, as a metric label.
type outcome string

const (
	done        outcome = "done"
	failed      outcome = "failed"
	permanent   outcome = "permanent"
	throttled   outcome = "throttled"
	unreachable outcome = "unreachable"
	interrupted outcome = "interrupted"
)

var outcomes = []outcome{done, failed, permanent, throttled, unreachable, interrupted}

func outcomeOf(ctx context.Context, err error) outcome {
	switch {
	case err == nil:
		return done
	case ctx.Err() != nil:
		return interrupted
	case errors.Is(err, jobs.ErrPermanent):
		return permanent
	case errors.Is(err, jobs.ErrThrottled):
		return throttled
	case errors.Is(err, jobs.ErrUnreachable):
		return unreachable
	default:
		return failed
	}
}

// loggable is an error with a shorter form for logs, which leaves out what the receiver said.
type loggable interface {
	error
	slog.LogValuer
}

// logFailures logs a sample of next's errors. The metrics count them all.
func logFailures(log *slog.Logger, next jobs.Handler) jobs.Handler {
	sometimes := rate.Sometimes{First: 3, Interval: 10 * time.Second}
	return func(ctx context.Context, job jobs.Job) error {
		err := next(ctx, job)
		if err == nil || ctx.Err() != nil {
			return err
		}
		shown := slog.StringValue(err.Error())
		if short, ok := errors.AsType[loggable](err); ok {
			shown = short.LogValue()
		}
		sometimes.Do(func() {
			log.Warn("delivery failed", "queue", job.Queue, "job", job.ID, "attempt", job.Attempt, "outcome", outcomeOf(ctx, err), "error", shown)
		})
		return err
	}
}

type workerMetrics struct {
	started, finished *prometheus.CounterVec
	wait, run         *prometheus.HistogramVec
}

func newWorkerMetrics(registry *prometheus.Registry) workerMetrics {
	byQueue, with := []string{"queue"}, promauto.With(registry)
	return workerMetrics{
		started: with.NewCounterVec(prometheus.CounterOpts{
			Name: "weir_jobs_started_total", Help: "Deliveries that this process started, retries included.",
		}, byQueue),
		finished: with.NewCounterVec(prometheus.CounterOpts{
			Name: "weir_jobs_finished_total", Help: "Deliveries that this process finished, by outcome.",
		}, []string{"queue", "outcome"}),
		wait: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "weir_job_wait_seconds", Help: "Time from a job's acceptance to the start of its first attempt.",
			Buckets: []float64{.001, .005, .025, .1, .5, 1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600},
		}, byQueue),
		run: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "weir_job_run_seconds", Help: "Time that a delivery took.",
			Buckets: []float64{.001, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300},
		}, byQueue),
	}
}

// observe measures next. Its series exist from the start, so that a first failure shows as a rise.
func (m workerMetrics) observe(queue string, next jobs.Handler) jobs.Handler {
	started, wait, run := m.started.WithLabelValues(queue), m.wait.WithLabelValues(queue), m.run.WithLabelValues(queue)
	finished := map[outcome]prometheus.Counter{}
	for _, o := range outcomes {
		finished[o] = m.finished.WithLabelValues(queue, string(o))
	}
	return func(ctx context.Context, job jobs.Job) error {
		start := time.Now()
		started.Inc()
		if job.Attempt == 1 {
			wait.Observe(max(start.Sub(job.AcceptedAt), 0).Seconds())
		}
		err := next(ctx, job)
		run.Observe(time.Since(start).Seconds())
		finished[outcomeOf(ctx, err)].Inc()
		return err
	}
}
