package keeper

import (
	"time"

	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

const (
	// rampFloor is the share of the rate at which a ramp begins.
	rampFloor = 0.1
	// idleAfter is how long a queue must have nothing to do before it ramps up again.
	idleAfter = time.Second
)

// easing holds a queue below its rate, for ramp_up and adaptive. It only ever
// adds waiting, so the queue's own limits stay in force whatever it does.
type easing struct {
	// next is the earliest slot after the last start, and by is the reason.
	next shaper.Time
	by   spec.Limit

	// paid is when the last start's cost has gone by, at the full rate.
	paid      shaper.Time
	warm      bool
	rampStart shaper.Time

	adaptive adaptive
}

// easedRate is the rate per second at the given time, and what lowers it, if anything does.
func (q *queue) easedRate(at shaper.Time) (float64, spec.Limit) {
	full := q.settings.Rate.PerSecond()
	rate, by := full, spec.Limit("")
	if ramp := time.Duration(q.settings.RampUp); ramp > 0 {
		climbed := 0.0
		if !q.isCold(at) {
			climbed = max(at.Sub(q.easing.rampStart), 0).Seconds() / ramp.Seconds()
		}
		if climbed < 1 {
			rate, by = full*(rampFloor+(1-rampFloor)*climbed), spec.ByRampUp
		}
	}
	if q.settings.Adaptive != nil {
		if adapted := max(q.easing.adaptive.rateAt(at, full), q.minRate()); adapted < rate {
			rate, by = adapted, spec.ByAdaptive
		}
	}
	return rate, by
}

func (q *queue) minRate() float64 {
	if least := q.settings.Adaptive.MinRate; !least.IsZero() {
		return least.PerSecond()
	}
	return q.settings.Rate.PerSecond() / 100
}

func (q *queue) isCold(at shaper.Time) bool {
	expected := max(q.easing.next, q.easing.paid)
	return !q.easing.warm || q.census[running] == 0 && at.Sub(max(expected, q.lastEnd)) > idleAfter
}

// ease notes a start.
func (m *Machine) ease(q *queue, slot shaper.Time, cost int64) {
	e := &q.easing
	if q.settings.RampUp == 0 && q.settings.Adaptive == nil {
		return
	}
	if q.isCold(slot) {
		e.warm, e.rampStart = true, slot
	}
	e.next, e.by, e.paid = 0, "", slot.Add(seconds(float64(cost)/q.settings.Rate.PerSecond()))
	rate, by := q.easedRate(slot)
	if by == "" {
		return
	}
	e.next, e.by = slot.Add(shaper.PerSecond(rate/float64(cost)).Interval()), by
	if by == spec.ByRampUp {
		// A long gap, worked out at the foot of the ramp, must not outlast the ramp.
		e.next = min(e.next, e.rampStart.Add(time.Duration(q.settings.RampUp)))
	}
}
