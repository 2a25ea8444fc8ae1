package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/weirq/weir/loadtest/measure"
	"github.com/weirq/weir/loadtest/traffic"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

// The targets, in percent: of the receiver's limit, and of all attempts.
const (
	leastUsed     = 85
	mostThrottled = 5
)

type adaptiveCommand struct {
	Rate   shaper.Rate   `default:"2000/s" help:"The queue's rate, which adaptive may not pass."`
	Limits []shaper.Rate `default:"300/s,150/s,300/s" help:"What the receiver takes in each phase."`
	Settle time.Duration `default:"30s" help:"How long the pace has to find each limit."`
	For    time.Duration `default:"10s" help:"How long it is then measured."`

	Lab   labFlags   `embed:""`
	Fleet fleetFlags `embed:""`
}

type adaptiveReport struct {
	Phases []phase `json:"phases"`
	verdict
}

type phase struct {
	Limit     shaper.Rate `json:"limit"`
	Used      float64     `json:"used_percent"`
	Throttled float64     `json:"throttled_percent"`
	// FoundAfter is the start of the first window that met both targets, if one did.
	FoundAfter *float64 `json:"found_after_seconds"`
}

// secretLimit answers 429, with no Retry-After, beyond a rate that it does not tell.
type secretLimit struct {
	trial    *traffic.Trial
	bucket   *rate.Limiter
	attempts *measure.Recorder
}

// set gives the bucket room for a tenth of a second.
func (s *secretLimit) set(limit shaper.Rate) {
	s.bucket.SetLimit(rate.Limit(limit.PerSecond()))
	s.bucket.SetBurst(int(limit.PerSecond()/10) + 1)
}

func (s *secretLimit) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.attempts.Record(0)
	if !s.bucket.Allow() {
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}
	s.trial.ServeHTTP(w, r)
}

func (cmd *adaptiveCommand) validate() error {
	if len(cmd.Limits) == 0 {
		return errors.New("--limits needs at least one rate")
	}
	err := between("settle", cmd.Settle, 0, time.Hour)
	for _, limit := range cmd.Limits {
		err = cmp.Or(err, validateLoad("limits", limit, cmd.For))
	}
	return err
}

func (cmd *adaptiveCommand) Run(ctx context.Context, c *console) error {
	if err := cmd.validate(); err != nil {
		return err
	}
	secret := &secretLimit{bucket: rate.NewLimiter(0, 0)}
	p := plan{labFlags: cmd.Lab, fleetFlags: cmd.Fleet, settings: roomy(paced(cmd.Rate))}
	p.settings.Adaptive = &spec.Adaptive{}
	p.gate = func(trial *traffic.Trial) http.Handler {
		secret.trial, secret.attempts = trial, trial.Sibling()
		return secret
	}
	return p.with(ctx, c, func(r *rig) error {
		// The backlog outlasts the run even if the receiver gets all that it can take.
		length, backlog := cmd.Settle+cmd.For, 0
		for _, limit := range cmd.Limits {
			backlog += int(limit.PerSecond()*(length.Seconds()+1)) + int(r.queue.Concurrency)
		}
		secret.set(cmd.Limits[0])
		if err := r.preloadPaused(ctx, backlog); err != nil {
			return err
		}
		var report adaptiveReport
		for _, limit := range cmd.Limits {
			c.say("The receiver takes %v for %v", limit, length)
			secret.set(limit)
			began := r.Now()
			if err := r.SleepUntil(ctx, began+length); err != nil {
				return err
			}
			report.add(cmd.judge(limit, began, secret.attempts.Timeline(), r.Timeline()))
		}
		over := traffic.OverRate(r.queue, secret.attempts.Timeline(), false)
		report.require(over == 0, "a window held %d attempts more than the queue's rate allows", over)
		return c.publish(&report)
	})
}

// judge measures the last window of a phase, and looks for the first good one.
func (cmd *adaptiveCommand) judge(limit shaper.Rate, began time.Duration, attempts, successes measure.Timeline) phase {
	window := func(after time.Duration) phase {
		from, to := began+after, began+after+cmd.For
		tried, succeeded := len(attempts.Between(from, to)), len(successes.Between(from, to))
		return phase{
			Limit:     limit,
			Used:      100 * float64(succeeded) / (limit.PerSecond() * cmd.For.Seconds()),
			Throttled: 100 * float64(max(tried-succeeded, 0)) / float64(max(tried, 1)),
		}
	}
	last := window(cmd.Settle)
	for after := time.Duration(0); after <= cmd.Settle; after += time.Second {
		if window(after).onTarget() {
			last.FoundAfter = new(after.Seconds())
			break
		}
	}
	return last
}

func (p phase) onTarget() bool { return p.Used >= leastUsed && p.Throttled < mostThrottled }

func (r *adaptiveReport) add(p phase) {
	r.Phases = append(r.Phases, p)
	r.require(p.onTarget(), "phase %d used %.1f%% of %v with %.1f%% throttled; the targets are %d%% and under %d%%",
		len(r.Phases), p.Used, p.Limit, p.Throttled, leastUsed, mostThrottled)
}

func (r *adaptiveReport) table(w io.Writer) {
	fmt.Fprintln(w, "Receiver's limit\tUsed\tThrottled\tFound after")
	for _, p := range r.Phases {
		found := "never"
		if p.FoundAfter != nil {
			found = fmt.Sprintf("%.0f s", *p.FoundAfter)
		}
		fmt.Fprintf(w, "%v\t%.1f%%\t%.1f%%\t%s\n", p.Limit, p.Used, p.Throttled, found)
	}
}
