// Package load drives a system as fast as it answers, in the same way for every side.
package load

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// Loop is a closed loop: each caller makes its next call when the last is answered.
// It ends after Calls calls in all or after For, whichever is set and comes first. With neither it makes no call.
type Loop struct {
	Callers int
	Calls   int
	For     time.Duration
}

// Call makes the nth call of a loop, counted from 0 over all callers.
type Call func(ctx context.Context, n int) error

// Timing says when one call was sent and answered, since the start of its loop.
type Timing struct{ Sent, Answered time.Duration }

// Result describes a loop in which every call succeeded.
type Result struct {
	Began   time.Time
	Elapsed time.Duration
	Timings []Timing
}

// Run makes one [Call] for each caller, so that a caller can own buffers or a
// connection, and then runs the loop. The first error ends it.
func (l Loop) Run(ctx context.Context, newCall func(caller int) Call) (Result, error) {
	calls := make([]Call, l.Callers)
	for caller := range calls {
		calls[caller] = newCall(caller)
	}
	group, ctx := errgroup.WithContext(ctx)
	timings := make([][]Timing, l.Callers)
	began := time.Now()
	var next atomic.Int64
	for caller, call := range calls {
		group.Go(func() error {
			for sent := time.Since(began); sent < l.For || l.For == 0 && l.Calls > 0; {
				n := int(next.Add(1) - 1)
				if l.Calls > 0 && n >= l.Calls || ctx.Err() != nil {
					return ctx.Err()
				}
				if err := call(ctx, n); err != nil {
					return err
				}
				answered := time.Since(began)
				timings[caller] = append(timings[caller], Timing{sent, answered})
				sent = answered
			}
			return nil
		})
	}
	err := group.Wait()
	return Result{Began: began, Elapsed: time.Since(began), Timings: slices.Concat(timings...)}, err
}

// PerSecond is the rate of calls.
func (r Result) PerSecond() float64 { return float64(len(r.Timings)) / r.Elapsed.Seconds() }

// Latencies returns how long the calls took, shortest first.
func (r Result) Latencies() []time.Duration {
	latencies := make([]time.Duration, len(r.Timings))
	for i, t := range r.Timings {
		latencies[i] = t.Answered - t.Sent
	}
	slices.Sort(latencies)
	return latencies
}
