package simulate

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weirq/weir/internal/simulate/arrivals"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

// trace is what became of the arrivals. Each list is in order of time, and
// accepted[i] is the arrival of the job that starts at started[i].
type trace struct {
	accepted, started, refused []shaper.Time
	refusedBy                  map[string]int
}

// run plays the arrivals, each of which keeps the server busy for jobTime.
func (s subject) run(offered []shaper.Time, jobTime time.Duration) (trace, error) {
	t := trace{refusedBy: map[string]int{}}
	entrance := door{holdFor: jobTime}
	entrance.countsFlights = slices.ContainsFunc(s.door, func(l shaper.Spec) bool { return l.Algorithm == shaper.Concurrency })
	var line *backlog
	if s.queue != nil {
		// At a queue's door, a submit is in flight only until it is let in.
		line, entrance.holdFor = newBacklog(*s.queue, s.budget, jobTime), 0
	}
	if len(s.door) > 0 {
		var err error
		// A fixed seed makes every run of one command give the same result.
		if entrance.limiter, err = shaper.New(shaper.Limits{Shared: s.door, Random: rand.NewPCG(2, 2)}); err != nil {
			return t, err
		}
	}
	for _, now := range offered {
		if line != nil && line.isFull(now, t.started) {
			t.refuse(now, string(spec.Capacity))
			continue
		}
		d := entrance.take(now)
		if !d.Allowed {
			t.refuse(now, string(d.Limit.Algorithm))
			continue
		}
		start := now.Add(d.Wait)
		if line != nil {
			start = line.schedule(start, t.started)
		}
		if start == shaper.Never {
			return t, fmt.Errorf("%s would still be busy in the year 2262: raise its rate, or offer less", s.name)
		}
		t.accepted, t.started = append(t.accepted, now), append(t.started, start)
	}
	return t, nil
}

func (t *trace) refuse(at shaper.Time, reason string) {
	t.refused = append(t.refused, at)
	t.refusedBy[reason]++
}

// door is a limiter, if there is one, with the calls that it has in flight.
type door struct {
	limiter       *shaper.Limiter
	countsFlights bool
	holdFor       time.Duration
	flights       []flight
}

type flight struct {
	ends    shaper.Time
	release func()
}

func (d *door) take(now shaper.Time) shaper.Decision {
	if d.limiter == nil {
		return shaper.Decision{Allowed: true}
	}
	for ; len(d.flights) > 0 && d.flights[0].ends <= now; d.flights = d.flights[1:] {
		d.flights[0].release()
	}
	decision := d.limiter.TakeAt(now, "", 1)
	if decision.Allowed && d.countsFlights {
		d.flights = append(d.flights, flight{now.Add(decision.Wait).Add(d.holdFor), decision.Release})
	}
	return decision
}

// backlog is a queue whose jobs all succeed, and all take the same time. They
// therefore end in the order in which they start.
type backlog struct {
	capacity, concurrency int
	jobTime               time.Duration
	meters                []shaper.Meter
	ended                 int
}

func newBacklog(q spec.Settings, budget spec.Budget, jobTime time.Duration) *backlog {
	b := &backlog{
		capacity: int(min(q.Capacity, arrivals.Max)), concurrency: int(min(q.Concurrency, cmp.Or(budget.Concurrency, q.Concurrency))), jobTime: jobTime,
		meters: []shaper.Meter{
			shaper.Spec{Algorithm: shaper.Pace, Rate: q.Rate, Burst: q.Burst}.NewMeter(),
			shaper.Spec{Algorithm: shaper.Pace, Rate: cmp.Or(budget.Rate, shaper.Unlimited), Burst: budget.Burst}.NewMeter(),
		},
	}
	for _, quota := range slices.Concat(q.Quotas, budget.Quotas) {
		b.meters = append(b.meters, shaper.Spec{Algorithm: shaper.SlidingWindow, Rate: quota}.NewMeter())
	}
	return b
}

func (b *backlog) isFull(now shaper.Time, started []shaper.Time) bool {
	for b.ended < len(started) && started[b.ended].Add(b.jobTime) <= now {
		b.ended++
	}
	return len(started)-b.ended >= b.capacity
}

// schedule returns the start of a job that is ready at the given time, behind those already scheduled.
func (b *backlog) schedule(at shaper.Time, started []shaper.Time) shaper.Time {
	if n := len(started); n > 0 {
		at = max(at, started[n-1])
	}
	if ahead := len(started) - b.concurrency; ahead >= 0 {
		at = max(at, started[ahead].Add(b.jobTime))
	}
	for _, m := range b.meters {
		at = m.Earliest(at, 1)
	}
	for _, m := range b.meters {
		m.Take(at, 1)
	}
	return at
}
