package traffic

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weirq/weir/loadtest/measure"
	"github.com/weirq/weir/queue/spec"
)

// Submits is what the producer of a trial's jobs saw.
type Submits struct {
	// Offered is Accepted + Refused + Unknown.
	Offered  int `json:"offered"`
	Accepted int `json:"accepted"`
	Refused  int `json:"refused"`
	// Unknown counts submits with a 5xx answer or none, which may have been stored.
	Unknown int `json:"unknown"`
	// Answers counts submits by status and reason.
	Answers map[string]int `json:"answers"`
	// AnswerLatency counts from the time at which a job was due to be sent.
	AnswerLatency Latency `json:"answer_latency"`
	// Acceptances are the times of the 202 answers.
	Acceptances measure.Timeline `json:"-"`
}

// Tally accounts for a trial's jobs, from producer to receiver.
type Tally struct {
	Submits
	Delivered int `json:"delivered"`
	// Repeated counts the deliveries of a job after its first.
	Repeated int `json:"repeated"`
	// Lost counts accepted jobs that have not arrived.
	Lost int `json:"lost"`
	// Unbidden counts refused jobs that arrived all the same.
	Unbidden int `json:"unbidden"`
	// Altered counts deliveries with other bytes or another content type than were sent.
	Altered int `json:"altered"`
	// Foreign counts deliveries of jobs that this trial did not send.
	Foreign int `json:"foreign"`
	// PeakBacklog is the most jobs that were at one time accepted and yet to
	// arrive. The queue then held at least that many.
	PeakBacklog int `json:"peak_backlog"`
	// DeliveryLatency counts from the time at which a job was due to be sent.
	DeliveryLatency Latency `json:"delivery_latency"`
}

// Latency sums up many durations, in milliseconds.
type Latency struct {
	P50 float64 `json:"p50_ms"`
	P99 float64 `json:"p99_ms"`
	Max float64 `json:"max_ms"`
}

func (l Latency) String() string {
	return fmt.Sprintf("p50 %.1f ms, p99 %.1f ms, max %.1f ms", l.P50, l.P99, l.Max)
}

func summarize(durations []time.Duration) Latency {
	slices.Sort(durations)
	at := func(p float64) float64 { return float64(measure.Percentile(durations, p).Microseconds()) / 1000 }
	return Latency{P50: at(50), P99: at(99), Max: at(100)}
}

// Tally accounts for every job so far. Lost means something only once the queue is empty.
func (t *Trial) Tally() Tally {
	t.mu.Lock()
	defer t.mu.Unlock()
	tally := Tally{
		Offered: len(t.sent), Accepted: t.counts[accepted], Refused: t.counts[refused], Answers: maps.Clone(t.answers),
		Altered: t.altered, Foreign: t.foreign,
	}
	tally.Unknown = tally.Offered - tally.Accepted - tally.Refused
	tally.Delivered, tally.Repeated = t.Counts()

	var toAnswer, toDelivery, departures []time.Duration
	for job, s := range t.sent {
		at, arrived := t.First(job)
		if arrived {
			toDelivery = append(toDelivery, at-s.scheduled)
		}
		if s.answered > 0 {
			toAnswer = append(toAnswer, s.answered-s.scheduled)
		}
		if s.outcome == accepted {
			tally.Acceptances = append(tally.Acceptances, s.answered)
		}
		switch {
		case s.outcome == accepted && arrived:
			departures = append(departures, max(at, s.answered))
		case s.outcome == accepted:
			tally.Lost++
		case s.outcome == refused && arrived:
			tally.Unbidden++
		}
	}
	slices.Sort(tally.Acceptances)
	slices.Sort(departures)
	tally.PeakBacklog = peak(tally.Acceptances, departures)
	tally.AnswerLatency, tally.DeliveryLatency = summarize(toAnswer), summarize(toDelivery)
	return tally
}

// peak is the most by which entries are ever ahead of departures. Both are in order.
func peak(entries, departures []time.Duration) int {
	most, gone := 0, 0
	for i, at := range entries {
		for gone < len(departures) && departures[gone] <= at {
			gone++
		}
		most = max(most, i+1-gone)
	}
	return most
}

// Broken lists the promises that a finished trial shows to be broken, given its
// queue, the times at which the receiver saw attempts, and whether anything failed.
func (t Tally) Broken(q spec.Queue, attempts measure.Timeline, faults bool) []string {
	var broken []string
	report := func(count int, format string) {
		if count > 0 {
			broken = append(broken, fmt.Sprintf(format, count))
		}
	}
	report(t.Lost, "%d accepted jobs never arrived")
	report(t.Unbidden, "%d refused jobs arrived")
	report(t.Altered, "%d deliveries differ from what was sent")
	report(t.PeakBacklog-int(q.Capacity), "the queue held %d jobs more than its capacity")
	report(OverRate(q, attempts, faults), "a window held %d jobs more than the rate allows")
	if !faults {
		report(t.Repeated, "%d deliveries were repeats, though nothing failed")
	}
	return broken
}

// OverRate is the number of jobs by which the worst window, of any length,
// proves that the queue's rate was broken. It is 0 if none does.
//
// The promise is about starts, and a receiver sees a job some time after its
// start, so a stall on either side bunches arrivals. But no more jobs can be on
// their way than the queue's concurrency, which is therefore allowed on top.
// With faults it is allowed twice, as a lapsed job may still be on its way.
func OverRate(q spec.Queue, attempts measure.Timeline, faults bool) int {
	if q.Rate.IsUnlimited() {
		return 0
	}
	onTheirWay := q.Concurrency
	if faults {
		onTheirWay *= 2
	}
	return attempts.Excess(measure.Bound{
		Rate:      q.Rate.PerSecond(),
		Burst:     int(q.Burst + onTheirWay),
		Tolerance: time.Duration(max(q.Tolerance, q.Stats.ToleranceInForce)),
	})
}
