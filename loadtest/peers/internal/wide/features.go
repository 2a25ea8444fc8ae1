package wide

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/loadtest/measure"
	"github.com/weirq/weir/loadtest/peers/internal/rig"
	"github.com/weirq/weir/loadtest/peers/internal/stamp"
	"github.com/weirq/weir/loadtest/peers/internal/system"
	"github.com/weirq/weir/loadtest/peers/internal/trial"
)

const (
	delayedMiB  = "resident MiB"
	delayedCPU  = "idle CPU, % of a core"
	delayedDrag = "other jobs in and out, % of their rate alone"

	idempotentIn   = "Go batch in, jobs/s"
	idempotentHTTP = "HTTP batch in, jobs/s"
	idempotentOut  = "Go handler out, jobs/s"
)

// delayed passes plain jobs through a queue before and after it takes a million that are due in 1 to 25 hours.
func delayed(ctx context.Context, r *rig.Rig, w *system.Weir) error {
	alone, err := passThrough(ctx, r, w)
	if err != nil {
		return err
	}
	count := r.Count(1_000_000)
	in, err := system.Fill(ctx, w.BatchesWith(func(job *jobs.Request) {
		const scatter = 7919 // a prime, so that jobs do not arrive in the order in which they are due
		job.Delay = time.Hour + time.Duration(stamp.Read(job.Payload)*scatter%86_400)*time.Second
	}), stamp.Size, count)
	if err != nil {
		return err
	}
	r.Note("delayed jobs in, jobs/s", in)
	cpu, memory, err := idle(ctx, r, w, system.Settled)
	if err != nil {
		return err
	}
	r.Note(delayedMiB, memory)
	r.Note(delayedCPU, cpu)
	beside, err := passThrough(ctx, r, w)
	if err != nil {
		return err
	}
	r.Note(delayedDrag, 100*alone.Seconds()/beside.Seconds())
	return system.ExpectDepth(ctx, w, count)
}

// passThrough is the median of three times for the same jobs to go in and come out.
func passThrough(ctx context.Context, r *rig.Rig, w *system.Weir) (time.Duration, error) {
	count := r.Count(200_000)
	var took []time.Duration
	for range 3 {
		in, out, err := fillAndDrain(ctx, w, noOp, count)
		if err != nil {
			return 0, err
		}
		took = append(took, time.Duration(float64(count)*(1/in+1/out)*float64(time.Second)))
	}
	slices.Sort(took)
	return measure.Percentile(took, 50), nil
}

// idempotent submits jobs with keys, runs them, and then repeats them all, which must add nothing.
func idempotent(ctx context.Context, r *rig.Rig, w *system.Weir) error {
	count := r.Count(200_000)
	key := func(payload []byte) string { return "order-" + strconv.FormatInt(stamp.Read(payload), 10) }
	viaGo := w.BatchesWith(func(job *jobs.Request) { job.IdempotencyKey = key(job.Payload) })
	viaHTTP := func(ctx context.Context, payloads [][]byte) error {
		var lines []byte
		for _, payload := range payloads {
			lines = fmt.Appendf(lines, `{"idempotency_key":"http-%s","payload":%s}`+"\n", key(payload), payload)
		}
		return errorOf(request(ctx, http.MethodPost, w.URL(bench, "/batch"), string(lines)))
	}
	fill := func(figure string, submit func(context.Context, [][]byte) error, added int) error {
		return trial.Stores(ctx, w, func() (int, error) {
			perSecond, err := system.Fill(ctx, submit, stamp.Size, count)
			r.Note(figure, perSecond)
			return added, err
		})
	}
	return inTurn(
		func() error { return fill(idempotentIn, viaGo, count) },
		func() error {
			out, err := trial.Drain(ctx, w, noOp, count)
			r.Note(idempotentOut, out.PerSecond)
			return err
		},
		func() error { return fill("Go batch of repeats, jobs/s", viaGo, 0) },
		func() error { return fill(idempotentHTTP, viaHTTP, count) },
	)
}
