package wide

import (
	"context"
	"strings"
	"time"

	"github.com/weirq/weir/loadtest/peers/internal/load"
	"github.com/weirq/weir/loadtest/peers/internal/rig"
	"github.com/weirq/weir/loadtest/peers/internal/stamp"
	"github.com/weirq/weir/loadtest/peers/internal/system"
	"github.com/weirq/weir/loadtest/peers/internal/trial"
)

const callers = 64

// throughput takes jobs of one size in by every door, and out to both kinds of handler.
func throughput(size int) scenario {
	return func(ctx context.Context, r *rig.Rig, w *system.Weir) error {
		t := sized{r, w, size, r.Count(min(200_000, 256<<20/size))}
		return inTurn(
			func() error { return t.batchesToHandler(ctx) },
			func() error { return t.singlesToTarget(ctx) },
			func() error { return t.overHTTP(ctx) },
			func() error { return t.fromFile(ctx) },
		)
	}
}

// sized measures with so many jobs of one size. Each step leaves the queue empty.
type sized struct {
	r          *rig.Rig
	w          *system.Weir
	size, jobs int
}

func (t sized) loop() load.Loop {
	return load.Loop{Callers: callers, Calls: t.jobs, For: t.r.Time(time.Second)}
}

func (t sized) batchesToHandler(ctx context.Context) error {
	in, err := system.Fill(ctx, t.w.SubmitBatch, t.size, t.jobs)
	if err != nil {
		return err
	}
	out, err := trial.Drain(ctx, t.w, noOp, t.jobs)
	t.r.Note("Go batch in, jobs/s", in)
	t.r.Note("Go handler out, jobs/s", out.PerSecond)
	return err
}

func (t sized) singlesToTarget(ctx context.Context) error {
	in, err := trial.Submit(ctx, t.w, t.loop(), 1, system.Singles(t.w, t.size))
	if err != nil {
		return err
	}
	out, err := trial.Drain(ctx, t.w, system.Crew{Processes: 1, Concurrency: 256, Post: true}, len(in.Timings))
	t.r.Note("Go submit in, jobs/s", in.PerSecond())
	t.r.Note("HTTP target out, jobs/s", out.PerSecond)
	return err
}

func (t sized) overHTTP(ctx context.Context) error {
	singles, err := trial.Post(ctx, t.w, trial.Singles(t.loop(), t.size, t.w.SubmitURL()), 1)
	if err != nil {
		return err
	}
	t.r.Note("HTTP submit in, jobs/s", singles.PerSecond())
	length := system.BatchLength(t.size)
	loop := load.Loop{Callers: system.BatchCallers, Calls: max(1, t.jobs/length)}
	batches, err := trial.Post(ctx, t.w, trial.Batches(loop, t.size, t.w.URL(bench, "/batch")), length)
	if err != nil {
		return err
	}
	t.r.Note("HTTP batch in, jobs/s", batches.PerSecond()*float64(length))
	return purge(ctx, t.w, len(singles.Timings)+len(batches.Timings)*length)
}

func (t sized) fromFile(ctx context.Context) error {
	path, err := t.r.WriteFile("jobs.jsonl", strings.Repeat(string(stamp.Payload(t.size, 0))+"\n", t.jobs))
	if err != nil {
		return err
	}
	took, err := cli(ctx, t.r, t.w, "submit", bench, path)
	if err != nil {
		return err
	}
	t.r.Note("CLI JSON Lines in, jobs/s", float64(t.jobs)/took.Seconds())
	return purge(ctx, t.w, t.jobs)
}
