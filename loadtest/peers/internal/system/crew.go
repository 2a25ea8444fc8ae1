package system

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/loadtest/peers/internal/load"
	"github.com/weirq/weir/loadtest/peers/internal/rig"
	"github.com/weirq/weir/loadtest/peers/internal/stamp"
)

// Crew describes a fleet of worker processes.
type Crew struct {
	Processes int
	// Concurrency is the most jobs at once, in all.
	Concurrency int
	// Post delivers each job to an HTTP target. Otherwise the handler only logs it.
	Post bool
	// Rate is the fleet's jobs a second, or 0 for no limit.
	Rate int
	// Interval is the one setting in time that a peer has: the window of
	// BullMQ's limiter, River's fetch cooldown, asynq's poll. Weir has none.
	Interval time.Duration
}

// Workers is a crew at work.
type Workers struct {
	Processes []*proctest.Process
	logs      []string
	sink      *load.Sink
}

func newWorkers(r *rig.Rig, crew Crew) (w *Workers, err error) {
	w = new(Workers)
	if crew.Post {
		if w.sink, err = load.NewSink(); err != nil {
			return nil, err
		}
		r.Cleanup(func() { w.sink.Close() })
	}
	return w, nil
}

// hire starts processes that take the flags of [WorkCommand], and waits until each is ready.
func hire(ctx context.Context, r *rig.Rig, crew Crew, add func(flags []string) (*proctest.Process, error)) (*Workers, error) {
	w, err := newWorkers(r, crew)
	if err != nil {
		return nil, err
	}
	for range crew.Processes {
		log := filepath.Join(r.Dir, fmt.Sprintf("starts-%d", len(r.Processes())))
		flags := []string{"--log", log, "--concurrency", strconv.Itoa(crew.Concurrency / crew.Processes)}
		if crew.Post {
			flags = append(flags, "--to", w.sink.URL)
		}
		p, err := add(flags)
		if err != nil {
			return nil, err
		}
		w.Processes, w.logs = append(w.Processes, p), append(w.logs, log)
	}
	return w, w.each(func(p *proctest.Process) error { return rig.Launch(ctx, p, readyLine) })
}

// hireSelf starts a crew of this program's own [WorkCommand].
func hireSelf(ctx context.Context, r *rig.Rig, crew Crew, system, broker string, queues ...string) (*Workers, error) {
	return hire(ctx, r, crew, func(flags []string) (*proctest.Process, error) {
		args := append([]string{"work", system, broker, "--interval", crew.Interval.String()}, flags...)
		return r.Self(system+"-worker", append(args, queues...)...)
	})
}

func (w *Workers) each(do func(*proctest.Process) error) error {
	var group errgroup.Group
	for _, p := range w.Processes {
		group.Go(func() error { return do(p) })
	}
	return group.Wait()
}

// Stop ends the workers in good order, and returns every start that they made.
func (w *Workers) Stop(ctx context.Context) (stamp.Starts, error) {
	if err := w.each(func(p *proctest.Process) error { return p.Stop(ctx) }); err != nil {
		return nil, err
	}
	if w.sink != nil {
		return w.sink.Starts(), nil
	}
	var all stamp.Starts
	for _, log := range w.logs {
		starts, err := stamp.Load(log)
		if err != nil {
			return nil, err
		}
		all = append(all, starts...)
	}
	return all, nil
}
