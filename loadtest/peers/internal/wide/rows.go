// Package wide times Weir alone, through Go, HTTP and the CLI, across sizes,
// shapes and features. Rows come in families, so that what grows faster than
// the work stands out.
package wide

import (
	"context"
	"fmt"
	"time"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/loadtest/peers/internal/rig"
	"github.com/weirq/weir/loadtest/peers/internal/score"
	"github.com/weirq/weir/loadtest/peers/internal/stamp"
	"github.com/weirq/weir/loadtest/peers/internal/system"
	"github.com/weirq/weir/loadtest/peers/internal/trial"
)

const (
	bench = system.QueueName

	// The kernel counts CPU in hundredths of a second, and the broker's timers
	// never quite rest, so "nothing" is at most this much of one core.
	idlePercent = 1
	// shortRest outlasts the garbage collection that follows a burst.
	shortRest = 5 * time.Second
)

var noOp = system.Crew{Processes: 1, Concurrency: 10_000}

// scenario measures a running Weir.
type scenario = func(ctx context.Context, r *rig.Rig, w *system.Weir) error

// Rows returns every case. The broker is embedded in the ingress except in the rows about nodes.
func Rows() []rig.Row {
	embedded := system.OpenWeir(0).Then
	return []rig.Row{
		row("payload-16B", embedded(throughput(16))),
		row("payload-256B", embedded(throughput(stamp.Size))),
		row("payload-4KiB", embedded(throughput(4<<10))),
		row("payload-64KiB", embedded(throughput(64<<10))),
		row("payload-512KiB", embedded(throughput(512<<10))),
		row("nodes-1", system.OpenWeir(1).Then(throughput(stamp.Size))),
		row("nodes-3", system.OpenWeir(3).Then(throughput(stamp.Size))),
		row("queues-1", embedded(manyQueues(1))),
		row("queues-500", embedded(manyQueues(500))),
		row("workers-1", manyWorkers(1)),
		row("workers-30", manyWorkers(30)),
		row("backlog-100k", embedded(backlog(100_000))),
		row("backlog-1M", embedded(backlog(1_000_000))),
		row("turns-1k", embedded(turns(1000))),
		row("turns-4k", embedded(turns(4000))),
		row("restart", embedded(restart)),
		row("leases", embedded(leases)),
		row("operator-1k", embedded(operate(1000))),
		row("operator-1M", embedded(operate(1_000_000))),
		row("delayed", embedded(delayed),
			score.Fixed(delayedMiB, score.AtMost, 370),
			score.Fixed(delayedCPU, score.AtMost, idlePercent),
			score.Fixed(delayedDrag, score.AtLeast, 90)),
		row("idempotent", embedded(idempotent),
			score.Fixed(idempotentIn, score.AtLeast, 20_000),
			score.Fixed(idempotentHTTP, score.AtLeast, 20_000),
			score.Fixed(idempotentOut, score.AtLeast, 10_000)),
		row("keys", keys,
			score.Fixed(ofKeys(manyKeys, keysRate), score.AtLeast, 10_000),
			score.Fixed(ofKeys(fewKeys, keysOver), score.AtMost, 0),
			score.Fixed(ofKeys(manyKeys, keysOver), score.AtMost, 0),
			score.Fixed(ofKeys(manyKeys, keysIdleCPU), score.AtMost, idlePercent),
			score.Fixed(ofKeys(manyKeys, keysKept), score.AtMost, 0),
			score.Fixed(keysGrowth, score.AtMost, 1.5)),
	}
}

func row(name string, run rig.Run, targets ...score.Target) rig.Row {
	return rig.Row{Name: name, Sides: []rig.Side{{Name: "weir", Run: run}}, Targets: targets}
}

// inTurn runs steps until one fails.
func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// idle lets the servers rest. It returns the percent of one core that they then use, and their memory.
func idle(ctx context.Context, r *rig.Rig, w *system.Weir, rest time.Duration) (cpuPercent, residentMiB float64, err error) {
	if err := rig.Sleep(ctx, r.Time(rest)); err != nil {
		return 0, 0, err
	}
	before, err := rig.UsageOf(w.Servers()...)
	if err != nil {
		return 0, 0, err
	}
	quiet := r.Time(10 * time.Second)
	if err := rig.Sleep(ctx, quiet); err != nil {
		return 0, 0, err
	}
	after, err := rig.UsageOf(w.Servers()...)
	return 100 * (after.CPU - before.CPU).Seconds() / quiet.Seconds(), after.ResidentMiB, err
}

// fillAndDrain returns the jobs a second in and out.
func fillAndDrain(ctx context.Context, w *system.Weir, crew system.Crew, jobs int) (in, out float64, err error) {
	if in, err = system.Fill(ctx, w.SubmitBatch, stamp.Size, jobs); err != nil {
		return 0, 0, err
	}
	drained, err := trial.Drain(ctx, w, crew, jobs)
	return in, drained.PerSecond, err
}

// purge empties the queue, and checks that it held so many jobs.
func purge(ctx context.Context, w *system.Weir, want int) error {
	cancelled, err := w.Client.Purge(ctx, bench, "")
	if err == nil && int(cancelled) != want {
		return fmt.Errorf("purged %d jobs, want %d", cancelled, want)
	}
	return err
}

// cli runs the weir program. The time includes its start.
func cli(ctx context.Context, r *rig.Rig, w *system.Weir, args ...string) (time.Duration, error) {
	command := proctest.Command{Name: "weir", Program: proctest.Weir, Args: args, Env: []string{"WEIR_SERVER=" + w.Fleet.Ingresses[0].URL}}
	return timed(func() error {
		_, err := system.Finish(ctx, r, command)
		return err
	})
}

func timed(do func() error) (time.Duration, error) {
	began := time.Now()
	err := do()
	return time.Since(began), err
}
