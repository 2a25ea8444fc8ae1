package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/weirq/weir/internal/proctest"
)

// A fault breaks something and mends it. It may leave processes stopped, to be started again.
type fault struct {
	name    string
	inflict func(context.Context, *scene) error
}

var faults = []fault{
	{"kill-node-1", strike(node(0), kill)},
	{"kill-node-2", strike(node(1), kill)},
	{"kill-node-3", strike(node(2), kill)},
	{"kill-leader", strike(leader, kill)},
	{"kill-keeper", strike(keeper, kill)},
	{"kill-ingress", strike(otherIngress, kill)},
	{"kill-worker", strike(worker, kill)},
	{"freeze-leader", strike(leader, freeze)},
	{"freeze-follower", strike(otherNode, freeze)},
	{"freeze-keeper", strike(keeper, freeze)},
	{"freeze-worker", strike(worker, freeze)},
	{"cut-leader", strike(leader, cut)},
	{"cut-keeper", strike(keeper, cut)},
	{"cut-worker", strike(worker, cut)},
	{"isolate-leader", strike(leader, isolate)},
	{"isolate-busiest", strike(busiestNode, isolate)},
	{"rolling-restart", rollingRestart},
	{"full-disk-leader", strike(leader, fillDisk)},
	{"full-disk", fillAllDisks},
}

func faultNames() string {
	var names []string
	for _, f := range faults {
		names = append(names, f.name)
	}
	return strings.Join(names, ", ")
}

// A harm is done to one process, and returns the way to undo it.
type harm func(*proctest.Fleet, *proctest.Process) (mend func() error, err error)

func kill(_ *proctest.Fleet, p *proctest.Process) (func() error, error) {
	proctest.Kill(p)
	return func() error { return nil }, nil
}

func freeze(_ *proctest.Fleet, p *proctest.Process) (func() error, error) {
	return p.Thaw, p.Freeze()
}

func cut(fleet *proctest.Fleet, p *proctest.Process) (func() error, error) {
	return cutFrom(fleet, p, fleet.All()), nil
}

// isolate parts a node from the other nodes. Its clients still reach it.
func isolate(fleet *proctest.Fleet, p *proctest.Process) (func() error, error) {
	return cutFrom(fleet, p, fleet.Brokers()), nil
}

func cutFrom(fleet *proctest.Fleet, p *proctest.Process, others []*proctest.Process) (mend func() error) {
	fleet.SetCut(p, others, true)
	return func() error { fleet.SetCut(p, others, false); return nil }
}

// NATS does not take up a stream again after a failed write, so the cure is a restart.
func fillDisk(_ *proctest.Fleet, p *proctest.Process) (func() error, error) {
	return func() error { proctest.Kill(p); return nil }, p.FillDisk()
}

// strike is a single failure: the rest of the fleet must work on with no help.
func strike(choose victim, do harm) func(context.Context, *scene) error {
	return func(ctx context.Context, s *scene) error {
		var p *proctest.Process
		if err := proctest.Eventually(ctx, func() (err error) { p, err = choose(ctx, s.rig); return err }); err != nil {
			return err
		}
		s.result.Victim = p.Name
		mend, err := do(s.fleet, p)
		if err != nil {
			return err
		}
		return errors.Join(s.endure(ctx, p), mend())
	}
}

func rollingRestart(ctx context.Context, s *scene) error {
	s.result.Victim = "each in turn"
	for _, p := range s.fleet.All() {
		if err := p.Stop(ctx); err != nil {
			return err
		}
		if err := s.recover(ctx); err != nil {
			return fmt.Errorf("after restarting %s: %w", p.Name, err)
		}
	}
	return nil
}

// fillAllDisks leaves nowhere to store a job. Weir must say so, and lose nothing.
func fillAllDisks(ctx context.Context, s *scene) error {
	s.result.Victim = "every node"
	for _, p := range s.fleet.Brokers() {
		if err := p.FillDisk(); err != nil {
			return err
		}
	}
	err := proctest.Eventually(ctx, func() error { return s.refusesClearly(ctx) })
	proctest.Kill(s.fleet.Brokers()...)
	err = errors.Join(err, proctest.Start(ctx, s.fleet.Brokers()...))
	s.result.from = s.Now()
	return err
}

func (s *scene) refusesClearly(ctx context.Context) error {
	for _, p := range s.fleet.Ingresses {
		if p.Ready() == nil {
			return fmt.Errorf("%s is still ready", p.Name)
		}
	}
	reply, err := s.Submit(ctx, s.doors[0])
	if err != nil {
		return err
	}
	if reply.Status != http.StatusServiceUnavailable || reply.Detail == "" || reply.Header.Get("Retry-After") == "" {
		return fmt.Errorf("a submit got %v, not a 503 with a cause and a Retry-After", reply)
	}
	s.result.Refusal = reply.String()
	return nil
}
