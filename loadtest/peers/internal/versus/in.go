package versus

import (
	"context"
	"math"
	"net/http"
	"time"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/loadtest/measure"
	"github.com/weirq/weir/loadtest/peers/internal/load"
	"github.com/weirq/weir/loadtest/peers/internal/rig"
	"github.com/weirq/weir/loadtest/peers/internal/stamp"
	"github.com/weirq/weir/loadtest/peers/internal/system"
	"github.com/weirq/weir/loadtest/peers/internal/trial"
)

const (
	connections = 256
	callers     = 64
)

// warmed runs a short loop that opens connections and fills caches, and then the one that counts.
func warmed(r *rig.Rig, callers int, run func(load.Loop) (load.Result, error)) (load.Result, error) {
	if _, err := run(load.Loop{Callers: callers, For: r.Time(300 * time.Millisecond)}); err != nil {
		return load.Result{}, err
	}
	return run(load.Loop{Callers: callers, For: r.Time(1500 * time.Millisecond)})
}

func flood(ctx context.Context, r *rig.Rig, front system.Front) (load.Result, error) {
	return warmed(r, connections, func(loop load.Loop) (load.Result, error) {
		return trial.Post(ctx, front, trial.Singles(loop, stamp.Size, front.SubmitURL()), 1)
	})
}

func submitHTTP[F system.Front](open system.Open[F]) rig.Run {
	return open.Then(func(ctx context.Context, r *rig.Rig, front F) error {
		result, err := flood(ctx, r, front)
		r.Note(jobRate, result.PerSecond())
		r.Note(p99, rig.Millis(measure.Percentile(result.Latencies(), 99)))
		return err
	})
}

func submitGo[S system.Submitter](open system.Open[S]) rig.Run {
	return open.Then(func(ctx context.Context, r *rig.Rig, s S) error {
		result, err := warmed(r, callers, func(loop load.Loop) (load.Result, error) {
			return trial.Submit(ctx, s, loop, 1, system.Singles(s, stamp.Size))
		})
		r.Note(jobRate, result.PerSecond())
		return err
	})
}

func batchGo[B system.Batcher](open system.Open[B]) rig.Run {
	return open.Then(func(ctx context.Context, r *rig.Rig, b B) error {
		length := system.BatchLength(stamp.Size)
		result, err := warmed(r, system.BatchCallers, func(loop load.Loop) (load.Result, error) {
			return trial.Submit(ctx, b, loop, length, system.Batches(b.SubmitBatch, stamp.Size, length, math.MaxInt))
		})
		r.Note(jobRate, result.PerSecond()*float64(length))
		return err
	})
}

func batchHTTP(open system.Open[*system.Weir]) rig.Run {
	return open.Then(func(ctx context.Context, r *rig.Rig, w *system.Weir) error {
		length := system.BatchLength(stamp.Size)
		result, err := warmed(r, system.BatchCallers, func(loop load.Loop) (load.Result, error) {
			return trial.Post(ctx, w, trial.Batches(loop, stamp.Size, w.URL(system.QueueName, "/batch")), length)
		})
		r.Note(jobRate, result.PerSecond()*float64(length))
		return err
	})
}

// refusals floods a full queue that a worker drains to an HTTP target, so that room keeps opening.
func refusals(open system.Open[*system.Weir]) rig.Run {
	const capacity = 2000
	crew := weirPosts
	crew.Rate = 1000
	return open.Then(func(ctx context.Context, r *rig.Rig, w *system.Weir) error {
		if err := w.Set(ctx, `{"capacity": %d}`, capacity); err != nil {
			return err
		}
		if err := w.Fill(ctx, capacity); err != nil {
			return err
		}
		workers, err := w.Work(ctx, crew)
		if err != nil {
			return err
		}
		span := trial.Span{WarmUp: r.Time(300 * time.Millisecond), Length: r.Time(2 * time.Second)}
		post := trial.Singles(load.Loop{Callers: connections, For: span.Total()}, stamp.Size, w.SubmitURL())
		post.First, post.Accept = capacity, []int{http.StatusAccepted, http.StatusTooManyRequests}
		replies, err := post.Run(ctx)
		if err != nil {
			return err
		}
		starts, err := trial.StopMidway(ctx, w, workers, capacity+replies.Count(http.StatusAccepted))
		if err != nil {
			return err
		}
		pacing, err := span.Judge(starts, crew.Rate)
		r.Note(answerRate, float64(replies.Count(http.StatusTooManyRequests))/replies.Elapsed.Seconds())
		r.Note(ofRate, pacing.Achieved)
		return err
	})
}

// bareAnswers is the most that any net/http server could refuse.
func bareAnswers(ctx context.Context, r *rig.Rig) error {
	bare, err := system.OpenBare(ctx, r)
	if err != nil {
		return err
	}
	result, err := flood(ctx, r, bare)
	r.Note(answerRate, result.PerSecond())
	return err
}

type store interface {
	system.Backlogged
	Servers() []*proctest.Process
}

func memory[S store](open system.Open[S], rest time.Duration) rig.Run {
	return open.Then(func(ctx context.Context, r *rig.Rig, s S) error {
		jobs := r.Count(1_000_000)
		if err := s.Fill(ctx, jobs); err != nil {
			return err
		}
		if err := rig.Sleep(ctx, r.Time(rest)); err != nil {
			return err
		}
		usage, err := rig.UsageOf(s.Servers()...)
		if err != nil {
			return err
		}
		r.Note(memoryMiB, usage.ResidentMiB)
		r.Note("peak MiB", usage.PeakMiB)
		return system.ExpectDepth(ctx, s, jobs)
	})
}

func limiter(open func(perSecond, burst int) system.Open[system.Limiter], perSecond, burst int) rig.Run {
	return open(perSecond, burst).Then(func(ctx context.Context, r *rig.Rig, l system.Limiter) error {
		if _, _, err := trial.Decide(ctx, l, load.Loop{Callers: callers, Calls: 10 * callers}); err != nil {
			return err
		}
		loop := load.Loop{Callers: callers, For: r.Time(1500 * time.Millisecond)}
		rate, allowed, err := trial.Decide(ctx, l, loop)
		r.Note(decisions, rate)
		r.Note("allowed/s", float64(len(allowed))/loop.For.Seconds())
		r.Note(ofLimit, trial.FullestWindow(allowed, perSecond, burst))
		return err
	})
}
