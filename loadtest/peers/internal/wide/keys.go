package wide

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/loadtest/measure"
	"github.com/weirq/weir/loadtest/peers/internal/rig"
	"github.com/weirq/weir/loadtest/peers/internal/stamp"
	"github.com/weirq/weir/loadtest/peers/internal/system"
	"github.com/weirq/weir/loadtest/peers/internal/trial"
)

const (
	fewKeys, manyKeys = 1000, 100_000
	keyedJobs         = 300_000
	// keysTogether is the sum of the keys' rates, so that the limits bind alike for few keys and many.
	keysTogether = 50_000

	keysRate    = "jobs/s"
	keysOver    = "keys over their limit"
	keysIdleCPU = "CPU once idle, % of a core"
	keysKept    = "keys kept once idle"
	keysGrowth  = "CPU a job, many keys ÷ few"
)

func ofKeys(count int, figure string) string {
	return fmt.Sprintf("%s keys: %s", humanize.Comma(int64(count)), figure)
}

// keys works off the same jobs spread over few keys and over many, each key with a rate of its own.
func keys(ctx context.Context, r *rig.Rig) error {
	cost := map[int]time.Duration{}
	for _, count := range []int{fewKeys, manyKeys} {
		err := r.Apart(ctx, system.OpenWeir(0).Then(func(ctx context.Context, r *rig.Rig, w *system.Weir) (err error) {
			if cost[count], err = drainKeys(ctx, r, w, count); err != nil {
				return err
			}
			return idleKeys(ctx, r, w, count)
		}))
		if err != nil {
			return err
		}
	}
	r.Note(keysGrowth, cost[manyKeys].Seconds()/cost[fewKeys].Seconds())
	return nil
}

// drainKeys returns the CPU that the ingress and the worker spent on the drain.
func drainKeys(ctx context.Context, r *rig.Rig, w *system.Weir, nominal int) (time.Duration, error) {
	count, total := int64(r.Count(nominal)), r.Count(keyedJobs)
	perKey := float64(keysTogether) / float64(count)
	if err := w.Set(ctx, `{"per_key": {"rate": "%v/s"}}`, perKey); err != nil {
		return 0, err
	}
	_, err := system.Fill(ctx, w.BatchesWith(func(job *jobs.Request) {
		job.Key = "tenant-" + strconv.FormatInt(stamp.Read(job.Payload)%count, 10)
	}), stamp.Size, total)
	if err != nil {
		return 0, err
	}
	before, err := rig.UsageOf(w.Servers()...)
	if err != nil {
		return 0, err
	}
	stopWatching := watchTolerance(ctx, w)
	out, err := trial.Drain(ctx, w, noOp, total)
	bound := measure.Bound{Rate: perKey, Burst: 1, Tolerance: stopWatching()}
	if err != nil {
		return 0, err
	}
	after, err := rig.UsageOf(w.Servers()...)
	cpu := after.CPU - before.CPU + out.WorkerCPU
	r.Note(ofKeys(nominal, keysRate), out.PerSecond)
	r.Note(ofKeys(nominal, "CPU µs a job"), float64(cpu.Microseconds())/float64(total))
	r.Note(ofKeys(nominal, "largest tolerance in force, ms"), rig.Millis(bound.Tolerance))
	r.Note(ofKeys(nominal, keysOver), float64(keysOverBound(out.Starts, count, bound)))
	return cpu, err
}

// watchTolerance follows the tolerance in force, which grows with the worker's
// round trip. The function that it returns stops it and gives the largest seen.
func watchTolerance(ctx context.Context, w *system.Weir) func() time.Duration {
	ctx, stop := context.WithCancel(ctx)
	result := make(chan time.Duration)
	go func() {
		var largest time.Duration
		for rig.Sleep(ctx, 20*time.Millisecond) == nil {
			if stats, err := w.Stats(ctx, bench); err == nil {
				largest = max(largest, time.Duration(stats.ToleranceInForce))
			}
		}
		result <- largest
	}()
	return func() time.Duration {
		stop()
		return <-result
	}
}

func keysOverBound(starts stamp.Starts, count int64, bound measure.Bound) (over int) {
	byKey := make([]stamp.Starts, count)
	for _, start := range starts {
		byKey[start.Number%count] = append(byKey[start.Number%count], start)
	}
	for _, own := range byKey {
		if timeline, _ := own.Timeline(); timeline.Excess(bound) > 0 {
			over++
		}
	}
	return over
}

func idleKeys(ctx context.Context, r *rig.Rig, w *system.Weir, nominal int) error {
	cpu, memory, err := idle(ctx, r, w, shortRest)
	if err != nil {
		return err
	}
	stats, err := w.Stats(ctx, bench)
	r.Note(ofKeys(nominal, keysIdleCPU), cpu)
	r.Note(ofKeys(nominal, "resident MiB once idle"), memory)
	r.Note(ofKeys(nominal, keysKept), float64(stats.Keys))
	return err
}

// turns drains keys whose backlogs were submitted one after another, so that every start is from another frame of the log.
func turns(nominal int) scenario {
	const jobsEach = 500
	return func(ctx context.Context, r *rig.Rig, w *system.Weir) error {
		total := r.Count(nominal) * jobsEach
		_, err := system.Fill(ctx, w.BatchesWith(func(job *jobs.Request) {
			job.Key = "tenant-" + strconv.FormatInt(stamp.Read(job.Payload)/jobsEach, 10)
		}), stamp.Size, total)
		if err != nil {
			return err
		}
		crew := noOp
		crew.Rate = 10_000
		span := trial.Span{SlowStart: r.Time(3 * time.Second), WarmUp: r.Time(5 * time.Second), Length: r.Time(15 * time.Second)}
		pacing, err := trial.PaceFilled(ctx, w, crew, span, total)
		if err != nil {
			return err
		}
		usage, err := rig.UsageOf(w.Servers()...)
		r.Note("at 10,000/s, % of the rate", pacing.Achieved)
		r.Note("peak MiB", usage.PeakMiB)
		return err
	}
}
