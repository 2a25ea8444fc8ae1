package keeper

import (
	"maps"
	"slices"
	"time"

	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

// tally counts a queue's events by the second. It is not stored.
type tally struct {
	seconds []spec.Second
	// earlier sums the seconds that have left the history.
	earlier spec.Counts
}

func unixSecond(t shaper.Time) int64 { return int64(t) / int64(time.Second) }

// counts returns those of the present second.
func (m *Machine) counts(q *queue) *spec.Counts {
	t, second := &q.tally, unixSecond(m.now)
	if n := len(t.seconds); n == 0 || t.seconds[n-1].Unix != second {
		t.age(second)
		t.seconds = append(t.seconds, spec.Second{Unix: second, Depth: q.census.depth(), RateInForce: m.rateInForce(q)})
	}
	return &t.seconds[len(t.seconds)-1].Counts
}

func (t *tally) age(now int64) {
	for len(t.seconds) > 0 && t.seconds[0].Unix < now-int64(spec.HistoryLength/time.Second) {
		add(&t.earlier, t.seconds[0].Counts)
		t.seconds = t.seconds[1:]
	}
}

// uncountStart takes an unused permit out of the second in which it was counted.
func (m *Machine) uncountStart(q *queue, r *run) {
	for i, second := range slices.Backward(q.tally.seconds) {
		if second.Unix <= unixSecond(r.slot) && second.Started > 0 {
			q.tally.seconds[i].Started--
			return
		}
	}
}

func (m *Machine) noteDepth(q *queue) {
	if n := len(q.tally.seconds); n > 0 && q.tally.seconds[n-1].Unix == unixSecond(m.now) {
		q.tally.seconds[n-1].Depth = q.census.depth()
	}
}

// history leaves out the present second, which is not whole.
func (t *tally) history(now shaper.Time) []spec.Second {
	t.age(unixSecond(now))
	return slices.DeleteFunc(slices.Clone(t.seconds), func(s spec.Second) bool { return s.Unix == unixSecond(now) })
}

func (t *tally) totals() spec.Counts {
	sum := t.earlier
	sum.Refused = maps.Clone(sum.Refused)
	for i := range t.seconds {
		add(&sum, t.seconds[i].Counts)
	}
	return sum
}

func add(sum *spec.Counts, c spec.Counts) {
	sum.Offered += c.Offered
	sum.Accepted += c.Accepted
	sum.Repeated += c.Repeated
	sum.Started += c.Started
	sum.Done += c.Done
	sum.Failed += c.Failed
	sum.Throttled += c.Throttled
	sum.Lapsed += c.Lapsed
	sum.Dead += c.Dead
	sum.Expired += c.Expired
	sum.Cancelled += c.Cancelled
	for reason, n := range c.Refused {
		if sum.Refused == nil {
			sum.Refused = map[spec.Reason]int64{}
		}
		sum.Refused[reason] += n
	}
}
