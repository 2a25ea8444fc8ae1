package queue

import (
	"context"
	"slices"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/internal/fleet"
	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

// limiterPatience is short, since a request is usually waiting for the decision.
const limiterPatience = 2 * time.Second

// Limiter is a limit that holds across every process that names it, with no queue.
type Limiter struct {
	limits []shaper.Spec
	takes  *batcher[wire.Take, wire.Verdict]
}

// Limiter returns the cluster-wide limiter of that name, in which all of the
// limits must pass. Its use is stored, so no restart refills it. Every process
// should give the same limits: a change applies to the use so far.
func (c *Client) Limiter(name string, limits ...shaper.Spec) (*Limiter, error) {
	if err := spec.ValidateLimiter(name, limits); err != nil {
		return nil, spec.Errorf(spec.Invalid, "%v", err)
	}
	l, g := &Limiter{limits: slices.Clone(limits)}, c.group(spec.DefaultGroup)
	l.takes = newBatcher(func(takes []wire.Take, size int) ([]wire.Verdict, error) {
		ask := &wire.Ask{Limiter: name, Specs: l.limits, Takes: takes}
		verdicts, err := fleet.Call[*wire.Verdicts](context.Background(), g.Group, fleet.Request{Message: ask, Size: size, Patience: limiterPatience})
		if err != nil {
			return nil, err
		}
		return verdicts.Items, nil
	})
	return l, nil
}

// Take decides whether cost may pass for key, which has its own allowance. While
// the broker is away it allows nothing, and fails with [ErrUnavailable] within about 2 s.
func (l *Limiter) Take(ctx context.Context, key string, cost int64) (shaper.Decision, error) {
	if len(key) > jobs.MaxKey || cost < 1 {
		return shaper.Decision{}, spec.Errorf(spec.Invalid, "use a key of at most %d bytes, and a cost of at least 1", jobs.MaxKey)
	}
	const takeOverhead = 16
	verdicts, err := l.takes.do(ctx, len(key)+takeOverhead, wire.Take{Key: key, Cost: cost})
	if err != nil {
		return shaper.Decision{}, err
	}
	v := verdicts[0]
	if v.RefusedBy < 1 || v.RefusedBy > len(l.limits) {
		return shaper.Decision{Allowed: v.RefusedBy == 0, Wait: v.Wait}, nil
	}
	if v.Wait == 0 {
		v.Wait = shaper.Forever
	}
	return shaper.Decision{Wait: v.Wait, Limit: l.limits[v.RefusedBy-1]}, nil
}
