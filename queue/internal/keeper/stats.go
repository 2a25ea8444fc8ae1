package keeper

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

// survey is what only a look at every lane can tell.
type survey struct {
	// goodUntil lets a queue with very many keys reuse the survey.
	goodUntil shaper.Time
	oldest    shaper.Time
	// opening is the first of any lane with waiting jobs.
	opening opening
	// drain is the time that the slowest key needs.
	drain time.Duration
}

func (m *Machine) surveyOf(q *queue) survey {
	const freeLanes, reusePerLane = 1000, 10 * time.Microsecond
	if q.survey.goodUntil > m.now {
		return q.survey
	}
	s := survey{oldest: m.now, opening: closed("")}
	for _, l := range q.lanes {
		if l.census[waiting] == 0 {
			continue
		}
		for level := range l.lines {
			if line := &l.lines[level]; line.length > 0 {
				s.oldest = min(s.oldest, line.first().waitingSince())
			}
		}
		o := m.laneOpening(l, m.now)
		if o.at < s.opening.at || o.at == s.opening.at && o.by > s.opening.by {
			s.opening = o
		}
		s.drain = max(s.drain, m.laneDrain(l, o))
	}
	if len(q.lanes) > freeLanes {
		s.goodUntil = m.now.Add(time.Duration(len(q.lanes)) * reusePerLane)
	}
	q.survey = s
	return s
}

func (m *Machine) describe(q *queue) spec.Queue {
	survey, limit := m.surveyOf(q), m.diagnose(q)
	stats := spec.Stats{
		Depth: q.census.depth(), Waiting: q.census[waiting], Running: q.census[running],
		Scheduled: q.census[scheduled], Dead: q.census[dead], Bytes: q.bytes,
		Keys:          len(q.lanes),
		OldestSeconds: m.now.Sub(survey.oldest).Seconds(),
		DrainSeconds:  m.timeToDrain(q).Seconds(),
		LimitedBy:     limit.by, ResumesAt: m.resumesAt(limit),
		LastError:   q.lastError,
		RateInForce: m.rateInForce(q),
		Keeper:      m.Process,
		Totals:      q.tally.totals(),
	}
	if q.lanes[""] != nil {
		stats.Keys--
	}
	var roundTrip time.Duration
	for s := range q.workers.all {
		if s.caller != nil {
			stats.Workers++
			roundTrip = max(roundTrip, s.roundTrip)
		}
	}
	stats.ToleranceInForce = q.settings.Tolerance + spec.Duration(roundTrip.Round(time.Microsecond))
	return spec.Queue{Name: q.Name, Settings: q.settings, Paused: q.Paused, Stats: stats}
}

func (m *Machine) resumesAt(o opening) *time.Time {
	if o.by == "" || o.at == shaper.Never || o.at <= m.now {
		return nil
	}
	return new(o.at.Std().UTC())
}

func (m *Machine) rateInForce(q *queue) *float64 {
	rate := math.Inf(1)
	if q.pace.isSet() {
		rate, _ = q.easedRate(m.now)
	}
	if b := q.budget; b != nil && b.pace.isSet() {
		rate = min(rate, b.pace.spec.Rate.PerSecond())
	}
	if math.IsInf(rate, 1) {
		return nil
	}
	return &rate
}

// diagnose names what holds the queue's jobs back, the most telling cause first.
func (m *Machine) diagnose(q *queue) opening {
	if q.Paused {
		return closed(spec.ByPause)
	}
	for g := range q.gates {
		if g.hold.isOn(m.now) {
			at, by := g.hold.opening(spec.ByThrottle, spec.ByOutage)
			return opening{at: at, by: by}
		}
	}
	switch {
	case q.census[waiting] == 0 && q.census[scheduled] > 0:
		return closed(spec.BySchedule)
	case q.census[waiting] == 0:
		return opening{}
	case !m.hasWorkers(q):
		return closed(spec.ByNoWorkers)
	}
	timed, counted := m.timedOpening(q), m.queueOpening(q)
	if counted.at != shaper.Never {
		counted = opening{}
		if lanes := m.surveyOf(q).opening; lanes.at == shaper.Never {
			counted = lanes
		} else if worker, _ := m.chooseWorker(q); worker == nil {
			counted = closed(spec.ByWorkerSlots)
		} else if p := m.plan(q, 0); p.by == spec.ByFeeds {
			counted = p.opening
		}
	}
	// Permits that wait for their slots fill the concurrency of a queue that is only being paced.
	if counted.by == "" || timed.by != "" && (m.mostlyAhead(q) || timed.at.Sub(m.now) > max(q.runTime, time.Minute)) {
		return timed
	}
	return counted
}

func (m *Machine) hasWorkers(q *queue) bool {
	for s := range q.workers.all {
		if s.caller != nil {
			return true
		}
	}
	return m.now.Sub(q.lastPull) < q.lease()
}

func (m *Machine) mostlyAhead(q *queue) bool {
	ahead := 0
	for _, r := range q.runs {
		if r.slot > m.now {
			ahead++
		}
	}
	return 2*ahead > len(q.runs)
}

// timedOpening covers the limits that time alone lifts.
func (m *Machine) timedOpening(q *queue) opening {
	o, cost := opening{at: m.now}, int64(1)
	for level := range slices.Backward(q.turns[:]) {
		if l := q.turns[level].first(); l != nil {
			cost = l.next().cost()
		}
	}
	if lanes := m.surveyOf(q).opening; lanes.at != shaper.Never {
		o.notBefore(lanes.at, lanes.by)
	}
	o.notBefore(m.earliest(q.pace, "", m.now, 1), spec.ByRate)
	o.notBefore(q.easing.next, q.easing.by)
	o.notBefore(m.quotasAllow(&q.gate, m.now, cost), spec.ByQuota)
	if b := q.budget; b != nil {
		o.notBefore(m.earliest(b.pace, "", m.now, 1), spec.ByBudgetRate)
		o.notBefore(m.quotasAllow(&b.gate, m.now, cost), spec.ByBudgetQuota)
	}
	return o
}

func (m *Machine) listKeys(q *queue, limit int) spec.Keys {
	var busiest, held []*lane
	for _, l := range q.lanes {
		if l.key != "" && l.census.depth() > 0 {
			busiest = keepDeepest(busiest, l, limit)
		}
		if l.paused || l.hold.isOn(m.now) {
			held = keepDeepest(held, l, limit)
		}
	}
	describe := func(lanes []*lane) []spec.Key {
		keys := make([]spec.Key, len(lanes))
		for i, l := range lanes {
			keys[i] = spec.Key{Key: l.key, Depth: l.census.depth(), Waiting: l.census[waiting], Running: l.census[running], Paused: l.paused}
			if o := m.laneOpening(l, m.now); l.census[waiting] > 0 || l.paused || l.hold.isOn(m.now) {
				keys[i].LimitedBy, keys[i].ResumesAt = o.by, m.resumesAt(o)
			}
		}
		return keys
	}
	return spec.Keys{Busiest: describe(busiest), Held: describe(held)}
}

// keepDeepest adds l to a sorted list of at most limit lanes.
func keepDeepest(lanes []*lane, l *lane, limit int) []*lane {
	i, _ := slices.BinarySearchFunc(lanes, l, func(a, b *lane) int {
		return cmp.Or(cmp.Compare(b.census.depth(), a.census.depth()), cmp.Compare(a.key, b.key))
	})
	if i >= limit {
		return lanes
	}
	lanes = slices.Insert(lanes, i, l)
	return lanes[:min(len(lanes), limit)]
}
