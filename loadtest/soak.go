package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/weirq/weir/loadtest/traffic"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

const (
	soakSamples = 30
	// Use is flat if its peak in the last third of the run is at most growthFactor
	// times that in the middle third, plus growthSlack. Steady growth from nothing is 1.5 times.
	growthFactor = 1.2
	growthSlack  = 16 << 20
)

type soakCommand struct {
	Offer shaper.Rate   `default:"2000/s" help:"The rate at which to submit."`
	Rate  shaper.Rate   `default:"2500/s" help:"The rate of the queue."`
	For   time.Duration `default:"10m" help:"How long to submit."`

	Lab   labFlags   `embed:""`
	Fleet fleetFlags `embed:""`
}

type soakReport struct {
	Samples []sample `json:"samples"`
	account
}

type sample struct {
	Seconds float64 `json:"seconds"`
	Depth   int64   `json:"depth"`
	// Bytes holds the peaks since the last sample: of each process's resident memory by its name, and of the broker's files as "disk".
	Bytes map[string]int64 `json:"bytes"`
}

func (cmd *soakCommand) Run(ctx context.Context, c *console) error {
	if err := validateLoad("offer", cmd.Offer, cmd.For); err != nil {
		return err
	}
	p := plan{labFlags: cmd.Lab, fleetFlags: cmd.Fleet, settings: paced(cmd.Rate)}
	return p.with(ctx, c, func(r *rig) (err error) {
		c.say("Offering %v for %v", cmd.Offer, cmd.For)
		var report soakReport
		stop := r.SendMeanwhile(ctx, r.doors, traffic.Schedule{Pattern: traffic.Steady, Rate: cmd.Offer.PerSecond(), For: cmd.For}, connections)
		report.Samples, err = r.watch(ctx, cmd.For)
		stop()
		if err != nil {
			return err
		}
		if report.account, err = r.settle(ctx, false); err != nil {
			return err
		}
		report.requireFlat()
		return c.publish(&report)
	})
}

func (r *rig) watch(ctx context.Context, length time.Duration) ([]sample, error) {
	began := r.Now()
	samples := make([]sample, soakSamples)
	for i := range samples {
		elapsed := length * time.Duration(i+1) / soakSamples
		peaks, err := r.peaksUntil(ctx, began+elapsed)
		if err != nil {
			return nil, err
		}
		q, err := r.doors[0].Describe(ctx)
		if err != nil {
			return nil, err
		}
		s := sample{Seconds: elapsed.Seconds(), Depth: q.Stats.Depth, Bytes: peaks}
		samples[i] = s
		r.console.say("%v: %d accepted, depth %d, disk %v", elapsed.Round(time.Second), r.Accepted(), s.Depth, spec.Size(s.Bytes["disk"]))
	}
	return samples, nil
}

// peaksUntil looks every second, since use rises and falls with each garbage collection and each trim of the log.
func (r *rig) peaksUntil(ctx context.Context, end time.Duration) (map[string]int64, error) {
	peaks := map[string]int64{}
	for len(peaks) == 0 || r.Now() < end {
		if err := r.SleepUntil(ctx, min(r.Now()+time.Second, end)); err != nil {
			return nil, err
		}
		peaks["disk"] = max(peaks["disk"], r.fleet.Disk())
		for _, p := range r.fleet.All() {
			memory, err := p.Memory()
			if err != nil {
				return nil, fmt.Errorf("cannot read the memory of %s: %w", p.Name, err)
			}
			peaks[p.Name] = max(peaks[p.Name], memory)
		}
	}
	return peaks, nil
}

func (r *soakReport) columns() []string { return slices.Sorted(maps.Keys(r.Samples[0].Bytes)) }

func (r *soakReport) requireFlat() {
	third := len(r.Samples) / 3
	for _, name := range r.columns() {
		peak := func(samples []sample) (most spec.Size) {
			for _, s := range samples {
				most = max(most, spec.Size(s.Bytes[name]))
			}
			return most
		}
		middle, last := peak(r.Samples[third:2*third]), peak(r.Samples[2*third:])
		r.require(float64(last) <= growthFactor*float64(middle)+growthSlack, "%s keeps growing: from %v in the middle third to %v in the last", name, middle, last)
	}
}

func (r *soakReport) table(w io.Writer) {
	fmt.Fprint(w, "Second\tDepth")
	for _, name := range r.columns() {
		fmt.Fprintf(w, "\t%s", name)
	}
	for _, s := range r.Samples {
		fmt.Fprintf(w, "\n%.0f\t%d", s.Seconds, s.Depth)
		for _, name := range r.columns() {
			fmt.Fprintf(w, "\t%v", spec.Size(s.Bytes[name]))
		}
	}
	fmt.Fprint(w, "\n\n")
	r.account.table(w)
}
