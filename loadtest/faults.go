package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/loadtest/traffic"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

const (
	// The queue holds this many seconds of jobs, and is offered more than it lets
	// out, so that it is always full and any gap in deliveries is a stall.
	backlogSeconds = 4
	overload       = 1.5
	faultLease     = 5 * time.Second
	// longestFaultRun only bounds the load; the run ends with its last fault.
	longestFaultRun = 2 * time.Hour
)

type faultsCommand struct {
	Only   []string      `placeholder:"FAULT" help:"Run only these, in this order: ${faults}."`
	Rate   shaper.Rate   `default:"200/s" help:"The rate of the queue. Half as much again is offered."`
	Hold   time.Duration `default:"6s" help:"The least time that a fault lasts. It is not mended until work goes on in spite of it."`
	Within time.Duration `default:"10s" help:"The longest stall allowed after a single failure."`

	Lab labFlags `embed:""`
}

type faultsReport struct {
	Faults []faultResult `json:"faults"`
	account
}

type faultResult struct {
	Name   string `json:"name"`
	Victim string `json:"victim"`
	// The stalls are the longest times with no delivery and with no 202.
	DeliveryStall float64 `json:"delivery_stall_seconds"`
	IntakeStall   float64 `json:"intake_stall_seconds"`
	Repeated      int     `json:"repeated"`
	// Refusal is what a producer was told while nothing could be stored.
	Refusal string `json:"refusal,omitempty"`
	Failure string `json:"failure,omitempty"`

	// from is when stalls begin to count: at the fault, or at its end if nothing can work during it.
	from time.Duration
}

func (cmd *faultsCommand) chosen() ([]fault, error) {
	if len(cmd.Only) == 0 {
		return faults, nil
	}
	var chosen []fault
	for _, name := range cmd.Only {
		i := slices.IndexFunc(faults, func(f fault) bool { return strings.EqualFold(f.name, strings.TrimSpace(name)) })
		if i < 0 {
			return nil, fmt.Errorf("fault %.40q is unknown: use %s", name, faultNames())
		}
		chosen = append(chosen, faults[i])
	}
	return chosen, nil
}

func (cmd *faultsCommand) Run(ctx context.Context, c *console) error {
	chosen, err := cmd.chosen()
	if err := cmp.Or(err, between("rate", cmd.Rate.PerSecond(), 20, 10_000), between("hold", cmd.Hold, time.Second, time.Minute)); err != nil {
		return err
	}
	p := plan{labFlags: cmd.Lab, Nodes: 3, Ingresses: 2, Workers: 2, settings: paced(cmd.Rate), links: true}
	p.settings.Capacity = int64(backlogSeconds * cmd.Rate.PerSecond())
	p.settings.Lease = spec.Duration(faultLease)
	return p.with(ctx, c, func(r *rig) error {
		if err := r.Preload(ctx, r.doors[0], int(p.settings.Capacity)); err != nil {
			return err
		}
		stop := r.SendMeanwhile(ctx, r.doors, traffic.Schedule{Pattern: traffic.Steady, Rate: overload * cmd.Rate.PerSecond(), For: longestFaultRun}, connections)
		results := cmd.inflict(ctx, r, chosen)
		stop()
		a, err := r.settle(ctx, true)
		if err != nil {
			return err
		}
		report := faultsReport{Faults: results, account: a}
		for _, f := range results {
			report.require(f.Failure == "", "%s: %s", f.Name, f.Failure)
			report.require(f.DeliveryStall <= cmd.Within.Seconds(), "%s: delivery stalled for %.1f s; the target is %v", f.Name, f.DeliveryStall, cmd.Within)
		}
		return c.publish(&report)
	})
}

// inflict runs the faults one at a time. It stops at one that fails, since the next would not be a single failure.
func (cmd *faultsCommand) inflict(ctx context.Context, r *rig, chosen []fault) (results []faultResult) {
	for _, f := range chosen {
		s := &scene{rig: r, hold: cmd.Hold, result: faultResult{Name: f.name, from: r.Now()}}
		_, repeatsBefore := r.Counts()
		err := f.inflict(ctx, s)
		if err == nil {
			err = s.recover(ctx)
		}
		result, now := s.result, r.Now()
		_, repeats := r.Counts()
		result.Repeated = repeats - repeatsBefore
		result.DeliveryStall = r.Timeline().LongestGap(result.from, now).Seconds()
		result.IntakeStall = r.Tally().Acceptances.LongestGap(result.from, now).Seconds()
		if err != nil {
			result.Failure = err.Error()
			return append(results, result)
		}
		r.console.say("%s %s (%s): delivery stalled for %.1f s", time.Now().Format(time.TimeOnly), f.name, result.Victim, result.DeliveryStall)
		results = append(results, result)
	}
	return results
}

// scene is one fault in progress.
type scene struct {
	*rig
	hold   time.Duration
	result faultResult
}

// endure leaves the fault in place for the hold time, and then until work goes on and every other program is ready.
func (s *scene) endure(ctx context.Context, victim *proctest.Process) error {
	if err := s.SleepUntil(ctx, s.Now()+s.hold-time.Second); err != nil {
		return err
	}
	for _, p := range slices.Concat(s.fleet.Ingresses, s.fleet.Workers) {
		if p == victim {
			continue
		}
		if err := p.WaitReady(ctx); err != nil {
			return err
		}
	}
	return s.awaitFlow(ctx)
}

// recover starts what is not running, and waits until the fleet is whole and at work.
func (s *scene) recover(ctx context.Context) error {
	if err := s.fleet.Start(ctx); err != nil {
		return err
	}
	for _, p := range s.fleet.All() {
		if err := p.WaitReady(ctx); err != nil {
			return err
		}
	}
	if err := s.awaitReplicas(ctx); err != nil {
		return err
	}
	if err := s.awaitWorkers(ctx); err != nil {
		return err
	}
	return s.awaitFlow(ctx)
}

// awaitFlow waits for a second in which jobs are both accepted and delivered at a fair part of the rate.
func (s *scene) awaitFlow(ctx context.Context) error {
	enough := int(s.queue.Rate.PerSecond() / 4)
	return proctest.Eventually(ctx, func() error {
		began, acceptedBefore := s.Now(), s.Accepted()
		if err := s.SleepUntil(ctx, began+time.Second); err != nil {
			return err
		}
		accepted, delivered := s.Accepted()-acceptedBefore, len(s.Timeline().Between(began, s.Now()))
		if accepted < enough || delivered < enough {
			return fmt.Errorf("in the last second %d jobs were accepted and %d delivered", accepted, delivered)
		}
		return nil
	})
}

func (r *faultsReport) table(w io.Writer) {
	fmt.Fprintln(w, "Fault\tVictim\tDelivery stalled\tIntake stalled\tRepeated")
	for _, f := range r.Faults {
		fmt.Fprintf(w, "%s\t%s\t%.1f s\t%.1f s\t%d\n", f.Name, f.Victim, f.DeliveryStall, f.IntakeStall, f.Repeated)
	}
	fmt.Fprintln(w)
	for _, f := range r.Faults {
		if f.Refusal != "" {
			fmt.Fprintf(w, "Refusal (%s)\t%s\n", f.Name, f.Refusal)
		}
	}
	r.account.table(w)
}
