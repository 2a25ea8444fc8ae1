package queue_test

import (
	"errors"
	"testing"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue"
	"github.com/weirq/weir/queue/spec"
)

// knock offers jobs from two clients at once.
func (r rig) knock(count int, request jobs.Request) map[spec.Reason]int {
	r.t.Helper()
	return byReason(r.t, crowd(count, []rig{r, r.peer()}, func(r rig, _ int) error { return r.offer(request) }))
}

func TestDoorLimitsHoldAcrossClients(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		limit string
		want  map[spec.Reason]int
	}{
		"token bucket":   {`"algorithm": "token_bucket", "rate": "1/h", "burst": 50`, map[spec.Reason]int{"": 50, spec.TokenBucket: 150}},
		"sliding window": {`"algorithm": "sliding_window", "rate": "50/h"`, map[spec.Reason]int{"": 50, spec.SlidingWindow: 150}},
		// No run of the test is likely to meet the edge of a ten-year window.
		"fixed window": {`"algorithm": "fixed_window", "rate": "50/3650d"`, map[spec.Reason]int{"": 50, spec.FixedWindow: 150}},
		"sample none":  {`"algorithm": "sample", "percent": 0`, map[spec.Reason]int{spec.Sample: 200}},
		"sample all":   {`"algorithm": "sample", "percent": 100`, map[spec.Reason]int{"": 200}},
	} {
		t.Run(name, func(t *testing.T) {
			q := start(t, `"admit": [{`+c.limit+`}]`)
			equal(t, "results", q.knock(200, text("")), c.want)
			equal(t, "depth", q.stats().Depth, int64(c.want[""]))
		})
	}
}

func TestASampleTakesItsShareAndCannotBeWaitedOut(t *testing.T) {
	q := start(t, `"admit": [{"algorithm": "sample", "percent": 10}]`)
	// The bounds are eight standard deviations out.
	if taken := q.knock(4000, text(""))[""]; taken < 248 || taken > 552 {
		t.Errorf("took %d of 4000, want about 400", taken)
	}
	q.patch(`{"admit": [{"algorithm": "sample", "percent": 0}]}`)
	refused(t, errorOf(q.SubmitWait(t.Context(), q.name, text(""))), queue.ErrLimited, "sample 0%")
}

// crowdIn has each of many callers submit one job, and returns the results of
// all but the given number, whom a limit keeps waiting until the test ends.
func (r rig) crowdIn(count, delayed int) map[spec.Reason]int {
	r.t.Helper()
	clients, results := []rig{r, r.peer()}, make(chan error, count)
	for i := range count {
		go func() { results <- clients[i%2].offer(text("")) }()
	}
	var errs []error
	for range count - delayed {
		errs = append(errs, receive(r.t, results))
	}
	eventually(r.t, "the delayed jobs are stored", func() bool { return r.stats().Scheduled == int64(delayed) })
	equal(r.t, "callers who did not sit out their delay", len(results), 0)
	return byReason(r.t, errs)
}

func TestALeakyBucketDelaysItsBurstAndRefusesTheRest(t *testing.T) {
	q := start(t, `"admit": [{"algorithm": "leaky_bucket", "rate": "1/h", "burst": 10}]`)
	equal(t, "results", q.crowdIn(40, 10), map[spec.Reason]int{"": 1, spec.LeakyBucket: 29})
}

func TestConcurrencyAtTheDoorCountsSubmitsInFlight(t *testing.T) {
	q := start(t, `"admit": [{"algorithm": "concurrency", "limit": 5}]`)
	for range 10 {
		q.submit(text("one after another"))
	}
	// The token bucket keeps every further submit in flight.
	q.patch(`{"admit": [{"algorithm": "concurrency", "limit": 5}, {"algorithm": "token_bucket", "rate": "1/h", "burst": 1, "max_wait": "100h"}]}`)
	q.submit(text("takes the one token"))
	equal(t, "results", q.crowdIn(40, 5), map[spec.Reason]int{spec.InFlight: 35})
}

func TestARefusedJobUsesUpNoDoorLimit(t *testing.T) {
	q := start(t, `"admit": [{"algorithm": "sliding_window", "rate": "5/h"}, {"algorithm": "sliding_window", "rate": "2/h", "per": "key"}]`)
	equal(t, "one key", q.knock(20, jobs.Request{Key: "a"}), map[spec.Reason]int{"": 2, spec.SlidingWindow: 18})
	refused(t, q.offer(jobs.Request{Key: "a"}), queue.ErrLimited, "2/h per key")
	q.submitAll(jobs.Request{Key: "b", Cost: 2}, jobs.Request{Key: "c"})

	err := q.offer(jobs.Request{Key: "d"})
	if wait := refused(t, err, queue.ErrLimited, "5/h"); wait < 30*time.Minute || wait > time.Hour || errors.Is(err, queue.ErrFull) {
		t.Errorf("%v: retry after %v, want nearly an hour", err, wait)
	}
	q.patch(`{"admit": [{"algorithm": "sliding_window", "rate": "7/h"}]}`)
	equal(t, "after the limit is raised by two", q.knock(20, text("")), map[spec.Reason]int{"": 2, spec.SlidingWindow: 18})
}
