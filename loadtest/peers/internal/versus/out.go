package versus

import (
	"context"
	"math"
	"net/http"
	"time"

	"github.com/weirq/weir/loadtest/peers/internal/load"
	"github.com/weirq/weir/loadtest/peers/internal/rig"
	"github.com/weirq/weir/loadtest/peers/internal/stamp"
	"github.com/weirq/weir/loadtest/peers/internal/system"
	"github.com/weirq/weir/loadtest/peers/internal/trial"
)

func paceSpan(r *rig.Rig) trial.Span {
	return trial.Span{WarmUp: r.Time(500 * time.Millisecond), Length: r.Time(5 * time.Second)}
}

func notePacing(r *rig.Rig, p trial.Pacing) {
	r.Note(ofRate, p.Achieved)
	r.Note(worst100ms, p.Worst100ms)
}

func pace[Q system.Backlogged](open system.Open[Q], crew system.Crew) rig.Run {
	return open.Then(func(ctx context.Context, r *rig.Rig, q Q) error {
		pacing, err := trial.Pace(ctx, q, crew, paceSpan(r))
		notePacing(r, pacing)
		return err
	})
}

// paceNginx keeps a tenth of a second's requests waiting in nginx, as its backlog.
func paceNginx(perSecond int) rig.Run {
	return func(ctx context.Context, r *rig.Rig) error {
		sink, err := load.NewSink()
		if err != nil {
			return err
		}
		defer sink.Close()
		url, err := system.StartNginx(ctx, r, perSecond, sink.URL)
		if err != nil {
			return err
		}
		span := paceSpan(r)
		post := trial.Singles(load.Loop{Callers: perSecond / 10, Calls: span.Jobs(perSecond)}, stamp.Size, url)
		post.Accept = []int{http.StatusOK}
		if _, err := post.Run(ctx); err != nil {
			return err
		}
		starts := sink.Starts()
		if err := starts.Once(post.Calls); err != nil {
			return err
		}
		pacing, err := span.Judge(starts, perSecond)
		notePacing(r, pacing)
		return err
	}
}

func fillAndDrain(ctx context.Context, q system.Backlogged, crew system.Crew, jobs int) (perSecond float64, err error) {
	if err := q.Fill(ctx, jobs); err != nil {
		return 0, err
	}
	drained, err := trial.Drain(ctx, q, crew, jobs)
	return drained.PerSecond, err
}

func drain[Q system.Backlogged](open system.Open[Q], crew system.Crew, jobs int) rig.Run {
	return open.Then(func(ctx context.Context, r *rig.Rig, q Q) error {
		perSecond, err := fillAndDrain(ctx, q, crew, r.Count(jobs))
		r.Note(jobRate, perSecond)
		return err
	})
}

// topRate drains with no limit, and then searches below that rate. Every try has a fresh system.
func topRate[Q system.Backlogged](open system.Open[Q], crew system.Crew, jobs int) rig.Run {
	return func(ctx context.Context, r *rig.Rig) error {
		var unlimited float64
		err := r.Apart(ctx, open.Then(func(ctx context.Context, r *rig.Rig, q Q) (err error) {
			unlimited, err = fillAndDrain(ctx, q, crew, r.Count(jobs))
			return err
		}))
		if err != nil {
			return err
		}
		// The span is whole windows of BullMQ's limiter, so that its bursts do not count against it,
		// and it gets one more window in which to warm up.
		paced := crew
		paced.Interval = r.Time(crew.Interval).Truncate(10 * time.Millisecond)
		second := r.Time(time.Second).Truncate(10 * time.Millisecond)
		span := trial.Span{WarmUp: second + paced.Interval, Length: 2 * second}
		// The first drain includes a cold start, so a warm system may hold more.
		const headroom = 1.5
		highest, err := trial.Highest(headroom*unlimited, func(perSecond int) (held bool, err error) {
			paced.Rate = perSecond
			err = r.Apart(ctx, open.Then(func(ctx context.Context, _ *rig.Rig, q Q) error {
				pacing, err := trial.Pace(ctx, q, paced, span)
				held = math.Abs(pacing.Achieved-100) <= 1
				return err
			}))
			return held, err
		})
		r.Note(jobRate, float64(highest))
		r.Note(noLimitRate, unlimited)
		return err
	}
}

func latency[Q system.Queue](open system.Open[Q]) rig.Run {
	return open.Then(func(ctx context.Context, r *rig.Rig, q Q) error {
		median, tail, err := trial.Latency(ctx, q, eager, r.Count(500))
		r.Note(p50, rig.Millis(median))
		r.Note(p99, rig.Millis(tail))
		return err
	})
}
