package queue_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue"
	"github.com/weirq/weir/queue/spec"
)

func TestAHandlerGetsWhatWasSubmitted(t *testing.T) {
	q := start(t, ``)
	headers := []jobs.Header{{Name: "traceparent", Value: "00-1-2-01"}}
	payload := []byte("hello")
	id := q.submit(jobs.Request{Payload: payload, ContentType: "text/plain", Headers: headers, Key: "café", Priority: jobs.High, Cost: 3})
	clear(payload)
	status := q.status(id)
	equal(t, "status", status, spec.Status{ID: id, State: jobs.Waiting, Key: "café", Priority: "high", Cost: 3, AcceptedAt: status.AcceptedAt})

	seen := make(chan jobs.Job, 1)
	q.peer().work(into(seen))
	equal(t, "job", receive(t, seen), jobs.Job{
		ID: id, Queue: "sms", Key: "café", Payload: []byte("hello"), ContentType: "text/plain", Headers: headers,
		Priority: jobs.High, Cost: 3, Attempt: 1, AcceptedAt: status.AcceptedAt,
	})
	q.awaitState(id, jobs.Done)
}

func TestOddPayloadsSurviveRetryAndReplay(t *testing.T) {
	q := start(t, `"retry": {"attempts": 2, "backoff": "1ms"}`)
	var requests []jobs.Request
	for _, payload := range []string{"0", "null", "", "9223372036854775809", "{ \"a\" :\t1 }\r\n", "\xff\xfe\x00", "a=1&b=%2B2"} {
		requests = append(requests, jobs.Request{Payload: []byte(payload), ContentType: "Text/Plain;  charset=x"})
	}
	requests = append(requests, jobs.Request{Payload: bytes.Repeat([]byte{0, 0xff}, jobs.MaxPayload/2)})
	remote := q.peer()
	sent := map[string]jobs.Request{}
	for i, id := range remote.submitAll(requests...) {
		sent[id], sent[remote.submit(requests[i])] = requests[i], requests[i]
	}
	same := func(id, contentType string, payload []byte) {
		if want := sent[id]; !bytes.Equal(payload, want.Payload) || contentType != want.ContentType {
			t.Errorf("got %.40q as %q, want %.40q as %q", payload, contentType, want.Payload, want.ContentType)
		}
	}

	stop := remote.work(func(_ context.Context, job jobs.Job) error {
		same(job.ID, job.ContentType, job.Payload)
		clear(job.Payload)
		return errRejected
	})
	q.awaitEmpty()
	stop()
	equal(t, "failures", q.stats().Totals.Failed, int64(2*len(sent)))
	for _, dead := range remote.listDead(0) {
		same(dead.ID, dead.ContentType, dead.Payload)
	}
	check(t, errorOf(q.ReplayAll(t.Context(), q.name)))
	for range sent {
		job := remote.finish(nil)
		same(job.ID, job.ContentType, job.Payload)
	}
}

func TestABatchHasAResultForEachJob(t *testing.T) {
	q := start(t, `"capacity": 2`)
	first := jobs.Request{Payload: []byte("first"), IdempotencyKey: "a"}
	results := q.SubmitBatch(t.Context(), q.name, []jobs.Request{
		first, {Cost: -1}, {Payload: make([]byte, jobs.MaxPayload+1)}, text("second"), text("third"), first,
	})
	refused(t, results[1].Err, queue.ErrInvalid, "cost -1")
	refused(t, results[2].Err, jobs.ErrTooLarge, "512 KiB")
	refused(t, results[4].Err, queue.ErrFull, "capacity of 2")
	equal(t, "the repeat", results[5], queue.Result{ID: results[0].ID, Repeated: true})
	equal(t, "jobs", []string{q.lease().ID, q.lease().ID}, []string{results[0].ID, results[3].ID})
	equal(t, "an empty batch", q.SubmitBatch(t.Context(), q.name, nil), []queue.Result{})
}

func TestABatchOfManyMessagesKeepsItsOrder(t *testing.T) {
	q := start(t, `"concurrency": 1`)
	requests := numbered(40)
	for i := range requests {
		requests[i].Payload = make([]byte, i*13_000)
	}
	for _, id := range q.peer().submitAll(requests...) {
		equal(t, "next job", q.finish(nil).ID, id)
	}
}

func TestAWaitingBatchGoesThroughASmallQueueInOrder(t *testing.T) {
	q := start(t, `"capacity": 20, "concurrency": 1`)
	seen := make(chan jobs.Job, 100)
	q.work(into(seen))
	for _, result := range q.peer().SubmitBatchWait(t.Context(), q.name, numbered(cap(seen))) {
		check(t, result.Err)
		equal(t, "next job", receive(t, seen).ID, result.ID)
	}
	equal(t, "offers, of which those that waited count once", q.stats().Totals.Offered, 100)
}

func TestNoJobOfAWaitingBatchOvertakesOneThatWasRefused(t *testing.T) {
	q := start(t, `"max_bytes": 10`)
	q.submit(text("123456"))
	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	for _, result := range q.SubmitBatchWait(ctx, q.name, []jobs.Request{text("123456"), text("1")}) {
		refused(t, result.Err, queue.ErrFull, "max_bytes")
	}
}

func TestAKeyThatIsRefusedHoldsUpOnlyItsOwnJobs(t *testing.T) {
	q := start(t, `"admit": [{"algorithm": "sliding_window", "rate": "3/h", "per": "key"}]`)
	q.submit(jobs.Request{Key: "a", Cost: 2})
	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	// The first job fills a message, so the cheap one that would fit comes in the next.
	results := q.SubmitBatchWait(ctx, q.name, []jobs.Request{{Key: "a", Cost: 2, Payload: make([]byte, jobs.MaxPayload)}, {Key: "a"}, {Key: "b"}})
	refused(t, results[0].Err, queue.ErrLimited, "3/h")
	refused(t, results[1].Err, queue.ErrLimited, "3/h")
	// On a stalled machine the write may outlast the last try.
	if !errors.Is(results[2].Err, context.DeadlineExceeded) {
		check(t, results[2].Err)
	}
}

func TestAWaitingSubmit(t *testing.T) {
	q := start(t, `"capacity": 1`)
	q.submit(text("first"))
	outcome := make(chan error, 1)
	go func() { outcome <- errorOf(q.SubmitWait(t.Context(), q.name, text("second"))) }()

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	// On a stalled machine even the last try may go unanswered.
	if _, err := q.SubmitWait(ctx, q.name, text("gives up")); !errors.Is(err, context.DeadlineExceeded) {
		refused(t, err, queue.ErrFull, "capacity")
	}
	refused(t, errorOf(q.SubmitWait(t.Context(), "typo", text(""))), queue.ErrNotFound, `"typo"`)
	equal(t, "submits that ended with no room", len(outcome), 0)

	q.finish(nil)
	check(t, receive(t, outcome))
	equal(t, "payload", string(q.lease().Payload), "second")
}

func TestNothingIsSubmittedOnACancelledContext(t *testing.T) {
	q := start(t, ``)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, err := range []error{
		errorOf(q.Submit(ctx, q.name, text(""))),
		errorOf(q.SubmitWait(ctx, q.name, text(""))),
		q.SubmitBatch(ctx, q.name, numbered(2))[1].Err,
	} {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want the context's error", err)
		}
	}
	q.submit(text("the only one"))
	equal(t, "depth", q.stats().Depth, 1)
}

func TestConcurrentRepeatsMakeOneJob(t *testing.T) {
	q := start(t, ``)
	ids := crowd(100, []rig{q, q.peer()}, func(r rig, _ int) string {
		id, err := r.Submit(t.Context(), r.name, jobs.Request{Payload: []byte("pay"), IdempotencyKey: "order-7"})
		if err != nil {
			t.Error(err)
		}
		return id
	})
	equal(t, "ids", slices.Compact(ids), []string{q.finish(nil).ID})
	equal(t, "depth", q.stats().Depth, 0)
}

func TestAnIdempotencyKeyOutlivesItsJobAndARestart(t *testing.T) {
	t.Parallel()
	dir, request := t.TempDir(), jobs.Request{Payload: []byte("pay"), IdempotencyKey: "order-7"}
	q := embed(t, dir, "").declare("sms", ``)
	id := q.submit(request)
	q.finish(nil)
	check(t, q.Close())

	q = embed(t, dir, "")
	equal(t, "id", q.submit(request), id)
	equal(t, "state", q.status(id).State, jobs.Done)
	request.Payload = []byte("pay more")
	refused(t, q.offer(request), queue.ErrInvalid, "another payload")
	equal(t, "depth", q.stats().Depth, 0)
	check(t, q.declare("mail", ``).offer(request))
}

func TestARefusalDoesNotUseUpAnIdempotencyKey(t *testing.T) {
	q := start(t, `"capacity": 1`)
	q.submit(text("first"))
	refused(t, q.offer(jobs.Request{Payload: []byte("refused"), IdempotencyKey: "k"}), queue.ErrFull, "capacity")
	q.finish(nil)
	id := q.submit(jobs.Request{Payload: []byte("accepted"), IdempotencyKey: "k"})
	equal(t, "job", q.lease().ID, id)
}
