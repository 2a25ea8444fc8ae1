package trial

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weirq/weir/loadtest/measure"
	"github.com/weirq/weir/loadtest/peers/internal/rig"
	"github.com/weirq/weir/loadtest/peers/internal/stamp"
	"github.com/weirq/weir/loadtest/peers/internal/system"
)

// Drained is the result of working off a backlog.
type Drained struct {
	// PerSecond counts from the first start until the broker has recorded the last finish.
	PerSecond float64
	Starts    stamp.Starts
	// WorkerCPU is what the worker processes used.
	WorkerCPU time.Duration
}

// Drain works off a backlog of so many jobs, each with a number of its own.
func Drain(ctx context.Context, q system.Queue, crew system.Crew, jobs int) (Drained, error) {
	before, err := q.Depth(ctx)
	if err != nil {
		return Drained{}, err
	}
	workers, err := q.Work(ctx, crew)
	if err != nil {
		return Drained{}, err
	}
	if err := AwaitDrained(ctx, q); err != nil {
		return Drained{}, err
	}
	ended := time.Now()
	usage, err := rig.UsageOf(workers.Processes...)
	if err != nil {
		return Drained{}, err
	}
	starts, err := workers.Stop(ctx)
	if err != nil {
		return Drained{}, err
	}
	_, first := starts.Timeline()
	drained := Drained{float64(jobs) / ended.Sub(first).Seconds(), starts, usage.CPU}
	return drained, errors.Join(starts.Once(jobs), system.ExpectDepth(ctx, q, before-jobs))
}

// AwaitDrained waits until no job is waiting or running.
func AwaitDrained(ctx context.Context, q system.Queue) error {
	for {
		if drained, err := q.Drained(ctx); drained || err != nil {
			return err
		}
		if err := rig.Sleep(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
}

// Span is the part of a paced run that counts: Length, after WarmUp from the first start.
type Span struct {
	WarmUp, Length time.Duration
	// SlowStart is how much later than usual the first start may come.
	SlowStart time.Duration
}

// Total is long enough for a run to cover the span.
func (s Span) Total() time.Duration {
	return s.SlowStart + s.WarmUp + s.Length + 300*time.Millisecond
}

// Jobs is a backlog that outlasts the span at the given rate.
func (s Span) Jobs(perSecond int) int { return int(float64(perSecond) * s.Total().Seconds()) }

// Pacing says how closely starts kept to a rate, in percent of the ideal.
type Pacing struct{ Achieved, Worst100ms float64 }

// Judge measures from the first start in the span to the first that is Length
// later, so that neither a part of an interval nor a stall at the end goes astray.
func (s Span) Judge(starts stamp.Starts, perSecond int) (Pacing, error) {
	t, _ := starts.Timeline()
	first, _ := slices.BinarySearch(t, s.WarmUp)
	if first == len(t) {
		return Pacing{}, errors.New("the starts ended during the warm-up")
	}
	last, _ := slices.BinarySearch(t, t[first]+s.Length)
	t = t[first:min(last+1, len(t))]
	achieved := float64(len(t)-1) / max(t[len(t)-1]-t[0], s.Length).Seconds()
	const window = 100 * time.Millisecond
	return Pacing{
		Achieved:   100 * achieved / float64(perSecond),
		Worst100ms: 100 * float64(t.Busiest(window)) / (float64(perSecond) * window.Seconds()),
	}, nil
}

// Pace has a crew work a backlog at its rate.
func Pace(ctx context.Context, q system.Backlogged, crew system.Crew, span Span) (Pacing, error) {
	jobs := span.Jobs(crew.Rate)
	if err := q.Fill(ctx, jobs); err != nil {
		return Pacing{}, err
	}
	return PaceFilled(ctx, q, crew, span, jobs)
}

// PaceFilled is [Pace] for a queue that already holds so many jobs.
func PaceFilled(ctx context.Context, q system.Queue, crew system.Crew, span Span, jobs int) (Pacing, error) {
	workers, err := q.Work(ctx, crew)
	if err != nil {
		return Pacing{}, err
	}
	if err := rig.Sleep(ctx, span.Total()); err != nil {
		return Pacing{}, err
	}
	starts, err := StopMidway(ctx, q, workers, jobs)
	if err != nil {
		return Pacing{}, err
	}
	return span.Judge(starts, crew.Rate)
}

// StopMidway stops the workers, and checks that each of the accepted jobs has either started once or is still stored.
func StopMidway(ctx context.Context, c system.Counter, workers *system.Workers, accepted int) (stamp.Starts, error) {
	starts, err := workers.Stop(ctx)
	if err != nil {
		return nil, err
	}
	return starts, errors.Join(starts.Once(len(starts)), system.ExpectDepth(ctx, c, accepted-len(starts)))
}

// Latency times jobs from the call that submits them to their handler, on a
// queue that is otherwise idle. The first fifth warms the system up.
func Latency(ctx context.Context, q system.Queue, crew system.Crew, jobs int) (p50, p99 time.Duration, err error) {
	workers, err := q.Work(ctx, crew)
	if err != nil {
		return 0, 0, err
	}
	if err := q.Trickle(ctx, jobs, 5*time.Millisecond); err != nil {
		return 0, 0, err
	}
	if err := AwaitDrained(ctx, q); err != nil {
		return 0, 0, err
	}
	starts, err := workers.Stop(ctx)
	if err != nil {
		return 0, 0, err
	}
	var waits []time.Duration
	for _, start := range starts[len(starts)/5:] {
		waits = append(waits, time.Duration(start.Micros-start.Number)*time.Microsecond)
	}
	slices.Sort(waits)
	return measure.Percentile(waits, 50), measure.Percentile(waits, 99), starts.Once(jobs)
}
