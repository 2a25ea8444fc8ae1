package keeper

import (
	"cmp"
	"time"

	"github.com/weirq/weir/shaper"
)

const (
	// A throttle this soon after the last hold means that the rate is still well over the limit.
	quickRepeat = 1500 * time.Millisecond
	// Errors and latency are judged once this much time and this many outcomes have gathered.
	judgedTime     = time.Second
	judgedOutcomes = 10
	errorShare     = 0.1
)

// adaptive looks for a receiver's limit. It cuts the rate on trouble, rests
// just below the last rate that hurt, and then climbs ever faster, so that it
// spends most of its time near a steady limit and still finds one that has risen.
type adaptive struct {
	// base is the rate after the last cut. Zero means that there has been none.
	base                 float64
	resumesAt, climbFrom shaper.Time
	// repeats counts the cuts in a row that came too late or too small.
	repeats int
	// since is the latest token at the last cut. Runs up to it say nothing of the new rate.
	since uint64

	judgingFrom      shaper.Time
	outcomes, errors int
	took             time.Duration
	// usual is the latency of a receiver that is not under strain.
	usual time.Duration
}

func (a *adaptive) rateAt(at shaper.Time, full float64) float64 {
	if a.base == 0 {
		return full
	}
	t := max(at.Sub(a.climbFrom), 0).Seconds()
	return min(a.base*(1+0.01*t+0.01*t*t), full)
}

func (m *Machine) cut(q *queue, factor float64, resumesAt shaper.Time, rest time.Duration) {
	a := &q.easing.adaptive
	rate := max(a.rateAt(m.now, q.settings.Rate.PerSecond())*factor, q.minRate())
	*a = adaptive{base: rate, resumesAt: resumesAt, climbFrom: resumesAt.Add(rest), repeats: a.repeats, since: m.token, usual: a.usual}
}

// slowDown answers a throttling reply that holds the queue until the given time.
func (m *Machine) slowDown(q *queue, r *run, until shaper.Time) {
	a, full := &q.easing.adaptive, q.settings.Rate.PerSecond()
	if q.settings.Adaptive == nil || r.token <= a.since {
		return
	}
	until = max(until, m.now)
	switch {
	case a.rateAt(m.now, full) == full:
		a.repeats = 2
	case m.now.Sub(a.resumesAt) < quickRepeat:
		a.repeats++
	default:
		a.repeats = 0
	}
	// Each throttle costs a hold, so the rest is long enough to make that a small share.
	rest := min(max(12*until.Sub(m.now), 3*time.Second), 2*time.Minute)
	switch a.repeats {
	case 0:
		m.cut(q, 0.9, until, rest)
	case 1:
		m.cut(q, 0.85, until, rest/2)
	default:
		m.cut(q, 0.5, until, 0)
	}
}

// observe counts an outcome, and cuts the rate if errors or latency have risen.
func (m *Machine) observe(q *queue, r *run, took time.Duration, failed bool) {
	a := &q.easing.adaptive
	if q.settings.Adaptive == nil || r.token <= a.since {
		return
	}
	if a.outcomes == 0 {
		a.judgingFrom = m.now
	}
	a.outcomes++
	a.took += took
	if failed {
		a.errors++
	}
	if a.outcomes < judgedOutcomes || m.now.Sub(a.judgingFrom) < judgedTime {
		return
	}
	latency, failing := a.took/time.Duration(a.outcomes), float64(a.errors)/float64(a.outcomes)
	slow := a.usual > 0 && latency > 2*a.usual+20*time.Millisecond
	if failing <= errorShare {
		// A receiver that has become slower for good is soon taken as it is.
		usual := cmp.Or(a.usual, latency)
		a.usual = max(min(latency, usual+(latency-usual)/20), 1)
	}
	a.outcomes, a.errors, a.took = 0, 0, 0
	switch {
	case failing > errorShare:
		m.cut(q, max(1-failing, 0.5), m.now, 2*time.Second)
	case slow:
		m.cut(q, 0.75, m.now, 2*time.Second)
	}
}
