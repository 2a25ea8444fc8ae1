package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/weirq/weir/internal/proctest"
)

// profiler records with perf, which sees the kernel's share too, and needs nothing of the program.
type profiler struct {
	dir       string
	phases    int
	recorders []*proctest.Process
}

// Profile ends the last phase's CPU profiles, and starts one for this program and for
// each running process. It does nothing unless the plan asks for profiles.
func (r *Rig) Profile(ctx context.Context, phase string) error {
	p := r.profiler
	if p.dir == "" {
		return nil
	}
	perf, err := exec.LookPath("perf")
	if err != nil {
		return fmt.Errorf("--profile needs perf (apt-get install linux-perf): %w", err)
	}
	p.stop(ctx)
	p.phases++
	dir := filepath.Join(p.dir, fmt.Sprint(p.phases, "-", phase))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	record := func(name string, pid int) error {
		// With a delay, perf says when it has begun.
		args := []string{"record", "-g", "--freq", "999", "--delay", "1", "--pid", strconv.Itoa(pid), "--output", filepath.Join(dir, name+".perf")}
		recorder := r.Add(proctest.Command{Name: "perf-" + name, Executable: perf, Args: args})
		p.recorders = append(p.recorders, recorder)
		return Launch(ctx, recorder, "Events enabled")
	}
	for _, process := range r.Processes() {
		if process.Running() {
			if err := record(process.Name, process.PID()); err != nil {
				return err
			}
		}
	}
	return record("driver", os.Getpid())
}

func (p *profiler) stop(ctx context.Context) {
	for _, recorder := range p.recorders {
		_ = recorder.Signal(os.Interrupt) // It ends by itself with the process that it records.
	}
	for _, recorder := range p.recorders {
		_, _ = recorder.Wait(ctx)
	}
	p.recorders = nil
}
