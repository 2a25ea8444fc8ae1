package worker

import (
	"time"

	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/shaper"
)

// maxDrift is the inverse of how fast two clocks are taken to move apart: 200 parts in a million.
const maxDrift = 5000

// Clock places a keeper's times on the worker's own clock, so that the two need
// not agree. No message arrives before it is sent, so each exchange bounds the
// difference from both sides. The zero value is ready to use.
type Clock struct {
	epoch uint64
	// The keeper's clock is ahead of the worker's by least to most, as of observed.
	least, most time.Duration
	observed    time.Duration
	echo        time.Duration

	roundTrip, transit time.Duration
}

// Observe learns from a grant that has just arrived.
func (c *Clock) Observe(now time.Duration, g *wire.Grant) {
	least, most := time.Duration(g.Sent)-now, time.Duration(g.Heard)-g.Echo
	if g.Echo != c.echo {
		c.echo, c.roundTrip = g.Echo, follow(c.roundTrip, max(most-least, 0), 8)
	}
	drift := (now - c.observed) / maxDrift
	most += (now - g.Echo) / maxDrift
	c.least, c.most, c.observed = max(c.least-drift, least), min(c.most+drift, most), now
	if g.Epoch != c.epoch || c.least > c.most {
		c.epoch, c.least, c.most = g.Epoch, least, max(most, least)
	}
	if len(g.Permits) > 0 {
		c.transit = follow(c.transit, now+c.least-time.Duration(g.Decided), 1)
	}
}

// follow moves an estimate towards a sample. One long stall cannot carry it far.
func follow(estimate, sample, slownessUp time.Duration) time.Duration {
	if sample < estimate {
		return estimate - (estimate-sample)/8
	}
	return estimate + (min(sample, 2*estimate+2*time.Millisecond)-estimate)/slownessUp
}

// Window returns the times between which it is surely within window of slot on the keeper's clock.
func (c *Clock) Window(slot shaper.Time, window time.Duration) (from, until time.Duration) {
	from = time.Duration(slot) - c.least
	if window == 0 {
		return from, Never
	}
	return from, time.Duration(slot) + window - c.most
}

// RoundTrip is the usual time to the keeper and back, and never less than the doubt about its clock.
func (c *Clock) RoundTrip() time.Duration { return max(c.roundTrip, c.most-c.least) }

// Transit is how long permits take from the keeper's decision to their arrival, erring on the long side.
func (c *Clock) Transit() time.Duration { return c.transit }
