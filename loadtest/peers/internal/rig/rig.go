// Package rig gives each run a fresh set of processes, and runs rows in turn.
package rig

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/loadtest/peers/internal/score"
)

// longestRun ends a run that hangs. A sound one takes under a minute.
const longestRun = 2 * time.Minute

// Rig holds the processes and the figures of one run.
type Rig struct {
	*proctest.Lab
	scale    float64
	profiler *profiler
	readings []score.Reading
	cleanups []func()
}

// Run measures something, and notes its figures in the rig.
type Run func(ctx context.Context, r *Rig) error

// Apart runs run on a rig of its own at the same scale, and then clears that away.
func (r *Rig) Apart(ctx context.Context, run Run) error {
	readings, err := execute(ctx, r.scale, r.profiler, run)
	r.readings = append(r.readings, readings...)
	return err
}

func execute(ctx context.Context, scale float64, profiler *profiler, run Run) (_ []score.Reading, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(max(scale, 1)*float64(longestRun)))
	defer cancel()
	lab, err := proctest.Open()
	if err != nil {
		return nil, err
	}
	r := &Rig{Lab: lab, scale: scale, profiler: profiler}
	defer func() {
		profiler.stop(context.WithoutCancel(ctx))
		for _, cleanup := range slices.Backward(r.cleanups) {
			cleanup()
		}
		err = errors.Join(err, lab.Close())
		runtime.GC() // so that one side's garbage is not collected on another's time
	}()
	if err := run(ctx, r); err != nil {
		return nil, fmt.Errorf("%w%s", err, r.logTails())
	}
	return r.readings, nil
}

func (r *Rig) logTails() string {
	var tails strings.Builder
	for _, p := range r.Processes() {
		lines := slices.Collect(strings.Lines(p.Log()))
		for _, line := range lines[max(0, len(lines)-5):] {
			fmt.Fprintf(&tails, "\n  %s: %.300s", p.Name, strings.TrimSpace(line))
		}
	}
	return tails.String()
}

// Note records a figure.
func (r *Rig) Note(figure string, value float64) {
	r.readings = append(r.readings, score.Reading{Figure: figure, Value: value})
}

// Cleanup runs f when the run ends, before its processes are killed.
func (r *Rig) Cleanup(f func()) { r.cleanups = append(r.cleanups, f) }

// Count scales a number of jobs or calls.
func (r *Rig) Count(n int) int { return int(math.Ceil(float64(n) * r.scale)) }

// Time scales a duration, but to no less than a tenth of it.
func (r *Rig) Time(d time.Duration) time.Duration {
	return time.Duration(float64(d) * max(r.scale, 0.1))
}

// Self returns a process, not started yet, that runs this program with the given arguments.
func (r *Rig) Self(name string, args ...string) (*proctest.Process, error) {
	self, err := os.Executable()
	return r.Add(proctest.Command{Name: name, Executable: self, Args: args}), err
}

// Launch starts a process and waits for it to log that it is ready.
func Launch(ctx context.Context, p *proctest.Process, ready string) error {
	if err := p.Launch(); err != nil {
		return err
	}
	return p.WaitLog(ctx, ready)
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Millis is d as a figure.
func Millis(d time.Duration) float64 { return d.Seconds() * 1000 }
