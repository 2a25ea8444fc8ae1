package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/weirq/weir/loadtest/traffic"
	"github.com/weirq/weir/shaper"
)

type runCommand struct {
	Pattern     traffic.Pattern `enum:"steady,burst,spike" default:"burst" help:"steady; burst (five seconds' jobs at once); or spike (ten times the load for the middle tenth)."`
	Offer       shaper.Rate     `default:"600/s" help:"The rate at which to submit."`
	For         time.Duration   `default:"10s" help:"How long to submit."`
	Connections int             `default:"256" help:"The most submits in flight to each ingress."`
	Rate        shaper.Rate     `default:"500/s" help:"The rate of the queue, if the tool starts it."`
	Capacity    int64           `default:"2500" help:"The capacity of the queue, if the tool starts it."`
	Faults      bool            `help:"With --server: you will be breaking things meanwhile, so repeats are no failure."`
	SubmitOnly  bool            `help:"With --server: the jobs go to some other receiver, so report only the answers."`

	Lab    labFlags    `embed:""`
	Fleet  fleetFlags  `embed:""`
	Remote remoteFlags `embed:""`
}

func (cmd *runCommand) Run(ctx context.Context, c *console) error {
	if err := cmp.Or(
		validateLoad("offer", cmd.Offer, cmd.For),
		between("connections", cmd.Connections, 1, traffic.MaxConnections),
		between("capacity", cmd.Capacity, 1, maxJobs),
	); err != nil {
		return err
	}
	p := plan{labFlags: cmd.Lab, fleetFlags: cmd.Fleet, remote: cmd.Remote, settings: paced(cmd.Rate)}
	p.settings.Capacity = cmd.Capacity
	if cmd.SubmitOnly {
		if !cmd.Remote.given() {
			return errors.New("--submit-only needs --server")
		}
		p.remote.Listen = anyPort
	}
	return p.with(ctx, c, func(r *rig) error {
		c.say("Offering %v (%s) for %v, to a queue with rate %v and capacity %d", cmd.Offer, cmd.Pattern, cmd.For, r.queue.Rate, r.queue.Capacity)
		r.Send(ctx, r.doors, traffic.Schedule{Pattern: cmd.Pattern, Rate: cmd.Offer.PerSecond(), For: cmd.For}, cmd.Connections)
		if cmd.SubmitOnly {
			return cmp.Or(ctx.Err(), c.publish(submitsOf(r.Tally())))
		}
		a, err := r.settle(ctx, cmd.Faults)
		if err != nil {
			return err
		}
		return c.publish(&a)
	})
}

// submitReport is all that can be known with no receiver.
type submitReport struct {
	Jobs traffic.Submits `json:"jobs"`
	verdict
}

func submitsOf(t traffic.Tally) *submitReport {
	r := &submitReport{Jobs: t.Submits}
	r.require(t.Accepted > 0, "no job was accepted")
	return r
}

func (r *submitReport) table(w io.Writer) { writeSubmits(w, r.Jobs) }
