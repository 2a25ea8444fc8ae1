package keeper

import (
	"math"
	"time"

	"github.com/weirq/weir/shaper"
)

// seconds converts without overflowing.
func seconds(s float64) time.Duration {
	return time.Duration(min(s*float64(time.Second), math.MaxInt64/4))
}

// timeToDrain estimates when the last waiting job will start, as the longest
// time that any one limit needs. A pause is taken to end now.
func (m *Machine) timeToDrain(q *queue) time.Duration {
	count := q.census[waiting]
	if count == 0 {
		return 0
	}
	var cost int64
	for _, c := range q.waitingCost {
		cost += c
	}
	drain := max(m.timeThrough(&q.gate, cost, count, q.runTime), m.surveyOf(q).drain)
	if b := q.budget; b != nil {
		ahead := q.budgetCostAhead()
		drain = max(drain, m.timeThrough(&b.gate, cost+ahead, count+ahead, q.runTime))
	}
	if rate, by := q.easedRate(m.now); by != "" {
		drain = max(drain, min(seconds(float64(cost)/rate), q.timeOnRamp(m.now, cost)))
	}
	if next := q.next; next != nil && count > next.room() {
		blocked := count - next.room()
		drain = max(drain, m.timeThrough(&next.gate, blocked, blocked, next.runTime))
	}
	return drain + m.timeHeld(q)
}

// timeOnRamp is the time that cost takes if it outlasts the ramp, whose slow start loses a triangle of work.
func (q *queue) timeOnRamp(now shaper.Time, cost int64) time.Duration {
	full, ramp := q.settings.Rate.PerSecond(), time.Duration(q.settings.RampUp).Seconds()
	if ramp == 0 || q.easing.adaptive.rateAt(now, full) < full {
		return math.MaxInt64
	}
	rate, _ := q.easedRate(now)
	short := 1 - rate/full
	return seconds(float64(cost)/full + short*short/(1-rampFloor)*ramp/2)
}

func (m *Machine) timeHeld(q *queue) (held time.Duration) {
	for g := range q.gates {
		held = max(held, g.hold.until.Sub(m.now))
	}
	return held
}

// budgetCostAhead is the cost that the budget's other queues start before this one's last job.
func (q *queue) budgetCostAhead() (ahead int64) {
	last := priorities - 1
	for last > 0 && q.waitingCost[last] == 0 {
		last--
	}
	for _, other := range q.budget.members {
		if other == q || other.Paused {
			continue
		}
		for _, cost := range other.waitingCost[:last] {
			ahead += cost
		}
		ahead += min(other.waitingCost[last], q.waitingCost[last])
	}
	return ahead
}

// timeThrough is how long a gate takes to start so many jobs of that total cost.
func (m *Machine) timeThrough(g *gate, cost, count int64, runTime time.Duration) time.Duration {
	longest := m.timeAtPace(g.pace, "", cost)
	for _, quota := range g.quotas {
		// Whole windows go by, and then the rest leaves at the pace.
		allowed := int64(quota.spec.Rate.Count)
		windows := (cost - 1) / allowed
		rest := cost - windows*allowed
		wait := m.earliest(quota, "", m.now, rest).Sub(m.now)
		if wait == 0 && windows > 0 && g.pace.isSet() {
			wait = seconds(float64(rest) / g.pace.spec.Rate.PerSecond())
		}
		longest = max(longest, wait+seconds(float64(windows)*quota.spec.Rate.Per.Seconds()))
	}
	return max(longest, timeInSlots(count, g.concurrency, runTime))
}

func (m *Machine) timeAtPace(pace limit, key string, cost int64) time.Duration {
	if !pace.isSet() {
		return 0
	}
	return m.earliest(pace, key, m.now, 1).Sub(m.now) + seconds(float64(cost-1)/pace.spec.Rate.PerSecond())
}

func timeInSlots(count, concurrency int64, runTime time.Duration) time.Duration {
	if concurrency == 0 {
		return 0
	}
	return seconds(float64(count) / float64(concurrency) * runTime.Seconds())
}

// laneDrain is the time that a lane's own limits need, given its opening.
func (m *Machine) laneDrain(l *lane, o opening) (drain time.Duration) {
	q := l.queue
	for g := range q.gates {
		rule := g.rule(l.key)
		drain = max(drain, timeInSlots(l.census[waiting], rule.concurrency, q.runTime))
		if rule.pace.isSet() {
			drain = max(drain, seconds(float64(l.waitingCost-1)/rule.pace.spec.Rate.PerSecond()))
		}
	}
	if o.at != shaper.Never {
		drain += o.at.Sub(m.now)
	}
	return drain
}

// timeToRoom estimates when a full queue will next finish enough jobs to take
// one. It is the longest duration if that depends on something other than time.
func (m *Machine) timeToRoom(q *queue) time.Duration {
	if q.Paused || q.census[waiting]+q.census[running] == 0 || !m.hasWorkers(q) && q.census[running] == 0 && !q.isTimed() {
		return math.MaxInt64
	}
	need := max(1-q.room(), 1)
	var wait time.Duration
	for g := range q.gates {
		wait = max(wait, m.timeThrough(g, need, need, q.runTime))
	}
	if q.pace.isSet() {
		rate, _ := q.easedRate(m.now)
		wait = max(wait, seconds(float64(need)/rate))
	}
	return max(wait, m.timeHeld(q))
}
