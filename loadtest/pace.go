package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"time"

	"github.com/weirq/weir/loadtest/measure"
	"github.com/weirq/weir/loadtest/traffic"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

// The targets, in percent of the rate.
const (
	leastAchieved = 99
	mostIn1s      = 101.5
	mostIn100ms   = 115
)

type paceCommand struct {
	Rates []shaper.Rate `default:"100/s,1000/s,5000/s" help:"The rates to try, each on a fresh deployment."`
	For   time.Duration `default:"10s" help:"How long each backlog should take to drain."`

	Lab    labFlags    `embed:""`
	Fleet  fleetFlags  `embed:""`
	Remote remoteFlags `embed:""`
}

type paceReport struct {
	Rates []paceResult `json:"rates"`
	verdict
}

type paceResult struct {
	Rate shaper.Rate `json:"rate"`
	// The percentages are of what the rate gives.
	Achieved      float64 `json:"achieved_percent"`
	Busiest1s     float64 `json:"busiest_1s_percent"`
	Quietest1s    float64 `json:"quietest_1s_percent"`
	Busiest100ms  float64 `json:"busiest_100ms_percent"`
	Quietest100ms float64 `json:"quietest_100ms_percent"`
	account
}

func (cmd *paceCommand) Run(ctx context.Context, c *console) error {
	rates := cmd.Rates
	if cmd.Remote.given() {
		rates = []shaper.Rate{shaper.Unlimited} // One run, at the queue's own rate.
	}
	for _, rate := range cmd.Rates {
		if err := validateLoad("rates", rate, cmd.For); err != nil {
			return err
		}
	}
	var report paceReport
	for _, rate := range rates {
		p := plan{labFlags: cmd.Lab, fleetFlags: cmd.Fleet, remote: cmd.Remote, settings: roomy(paced(rate))}
		err := p.with(ctx, c, func(r *rig) error {
			result, err := cmd.drainBacklog(ctx, r)
			if err != nil {
				return err
			}
			return report.add(result)
		})
		if err != nil && !errors.Is(err, errBroken) {
			return err
		}
	}
	return c.publish(&report)
}

// roomy makes a queue large enough for any run.
func roomy(s spec.Settings) spec.Settings {
	s.Capacity, s.MaxBytes = maxJobs, 1<<40
	return s
}

func (cmd *paceCommand) drainBacklog(ctx context.Context, r *rig) (paceResult, error) {
	rate := r.queue.Rate
	if err := validateLoad("rates", rate, cmd.For); err != nil {
		return paceResult{}, err
	}
	if r.queue.Paused {
		return paceResult{}, errors.New("the queue is paused: resume it first")
	}
	count := max(int(rate.PerSecond()*cmd.For.Seconds()), 2)
	r.console.say("Draining %d jobs at %v", count, rate)
	if err := r.preloadPaused(ctx, count); err != nil {
		return paceResult{}, err
	}
	a, err := r.settle(ctx, false)
	return judgePace(rate, r.Timeline(), a), err
}

// preloadPaused fills the queue while nothing drains, so that intake takes no time from the pace.
func (r *rig) preloadPaused(ctx context.Context, count int) error {
	door := r.doors[0]
	if _, err := traffic.Ask[spec.Queue](ctx, door, http.MethodPost, "/pause", nil); err != nil {
		return err
	}
	loadErr := r.Preload(ctx, door, count)
	_, err := traffic.Ask[spec.Queue](context.WithoutCancel(ctx), door, http.MethodPost, "/resume", nil)
	return errors.Join(loadErr, err)
}

func judgePace(rate shaper.Rate, arrivals measure.Timeline, a account) paceResult {
	const second, tenth = time.Second, 100 * time.Millisecond
	ideal := func(window time.Duration) float64 { return rate.PerSecond() * window.Seconds() }
	percent := func(count int, window time.Duration) float64 { return 100 * float64(count) / ideal(window) }
	// Jobs are whole: at a low rate one more is many percent, and a hair's jitter lets it in.
	within := func(count int, window time.Duration, most float64) bool {
		return percent(count, window) <= most || float64(count) <= math.Ceil(ideal(window))+1
	}
	r := paceResult{
		Rate: rate, account: a,
		Achieved:      100 * arrivals.Rate() / rate.PerSecond(),
		Busiest1s:     percent(a.Flow.Busiest1s, second),
		Quietest1s:    percent(arrivals.Quietest(second), second),
		Busiest100ms:  percent(a.Flow.Busiest100ms, tenth),
		Quietest100ms: percent(arrivals.Quietest(tenth), tenth),
	}
	r.require(r.Achieved >= leastAchieved, "%.1f%% of the rate was reached; the target is %v%%", r.Achieved, leastAchieved)
	r.require(within(a.Flow.Busiest1s, second, mostIn1s), "the busiest second held %.1f%%; the target is %v%%", r.Busiest1s, mostIn1s)
	r.require(within(a.Flow.Busiest100ms, tenth, mostIn100ms), "the busiest 100 ms held %.1f%%; the target is %v%%", r.Busiest100ms, mostIn100ms)
	return r
}

// add returns errBroken if the result holds a failure.
func (r *paceReport) add(result paceResult) error {
	r.Rates = append(r.Rates, result)
	for _, failure := range result.Broken {
		r.Broken = append(r.Broken, fmt.Sprintf("at %v, %s", result.Rate, failure))
	}
	return result.err()
}

func (r *paceReport) table(w io.Writer) {
	fmt.Fprintln(w, "Rate\tAchieved\tAny 1 s\tAny 100 ms\tDelivered\tLost\tRepeated")
	for _, p := range r.Rates {
		fmt.Fprintf(w, "%v\t%.2f%%\t%.1f%% to %.1f%%\t%.0f%% to %.0f%%\t%d\t%d\t%d\n",
			p.Rate, p.Achieved, p.Quietest1s, p.Busiest1s, p.Quietest100ms, p.Busiest100ms, p.Jobs.Delivered, p.Jobs.Lost, p.Jobs.Repeated)
	}
}
