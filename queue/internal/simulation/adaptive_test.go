package simulation

import (
	"fmt"
	"testing"
	"time"

	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/spec"
)

// receiver takes so many jobs a second, and tells nobody how many.
type receiver struct {
	limit float64
	// takes says whether there is room for a job now.
	takes func(r *receiver, now time.Duration) bool
	used  float64
	last  time.Duration
	taken []time.Duration
}

func bucketOf(depth time.Duration) func(*receiver, time.Duration) bool {
	return func(r *receiver, now time.Duration) bool {
		r.used = max(r.used-r.limit*(now-r.last).Seconds(), 0)
		return r.used+1 <= r.limit*depth.Seconds()
	}
}

func eachSecond(r *receiver, now time.Duration) bool {
	if now/time.Second != r.last/time.Second {
		r.used = 0
	}
	return r.used < r.limit
}

func (r *receiver) handler(refusal wire.Outcome) handler {
	return func(s start) wire.Outcome {
		room := r.takes(r, s.at)
		if r.last = s.at; !room {
			return refusal
		}
		r.used, r.taken = r.used+1, append(r.taken, s.at)
		return wire.Outcome{Took: 2 * ms}
	}
}

func TestAdaptiveFindsAHiddenLimit(t *testing.T) {
	limiters := map[string]func(*receiver, time.Duration) bool{
		"small bucket": bucketOf(50 * ms), "large bucket": bucketOf(time.Second), "fixed window": eachSecond,
	}
	for name, takes := range limiters {
		for _, retryAfter := range []time.Duration{0, time.Second} {
			t.Run(fmt.Sprint(name, ", Retry-After ", retryAfter), func(t *testing.T) {
				t.Parallel()
				w, r := newWorld(t, 1), &receiver{takes: takes}
				w.define("q", `"rate":"2000/s","adaptive":{"min_rate":"5/s"}`)
				w.fill("q", 60_000)
				for range 3 {
					w.addWorker("q", r.handler(wire.Outcome{Result: wire.Throttled, RetryAfter: retryAfter, Took: ms}))
				}
				for _, limit := range []int{300, 150, 300} {
					r.limit = float64(limit)
					w.run(30 * time.Second)
					r.taken = nil
					w.run(20 * time.Second)
					t.Logf("limit %d: %d/s taken, %d throttled", limit, len(r.taken)/20, w.started(20*time.Second, nil)-len(r.taken))
					w.expect("taken a second", len(r.taken)/20, limit*85/100, limit*106/100)
					w.expect("throttled", w.started(20*time.Second, nil)-len(r.taken), 0, len(r.taken)/20)
				}
			})
		}
	}
}

func TestAdaptiveBacksOffAndClimbsBack(t *testing.T) {
	for name, strained := range map[string]wire.Outcome{"errors": {Result: wire.Failed, Took: ms}, "latency": {Took: 300 * ms}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.define("q", `"rate":"200/s","adaptive":{"min_rate":"20/s"}`)
			w.fill("q", 30_000)
			w.addWorker("q", func(s start) wire.Outcome {
				if s.at > 10*time.Second && s.at < 20*time.Second {
					return strained
				}
				return succeed(s)
			})
			w.run(20 * time.Second)
			w.expect("starts a second under strain", w.started(time.Second, nil), 19, 100)
			w.expectLimit("q", spec.ByAdaptive)
			w.run(time.Minute)
			w.expect("starts a second afterwards", w.started(time.Second, nil), 199, 201)
		})
	}
}
