//go:build unix

package e2e

import (
	"net/http"
	"testing"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/loadtest/traffic"
)

func TestAnIdempotencyKeyOutlivesItsJobAndEveryProcess(t *testing.T) {
	w := start(t, embedded, "rate: 100/s, concurrency: 1")
	first := w.submit("charge", "Idempotency-Key", "order-7")
	w.awaitState(first, jobs.Done)
	w.awaitState(w.submit("a later job, whose 202 shows that all before it is on disk"), jobs.Done)
	w.powerCut()

	if again := w.submit("charge", "Idempotency-Key", `"order-7"`); again != first {
		t.Errorf("the repeat got the id %s, want %s", again, first)
	}
	w.expect(http.StatusUnprocessableEntity, http.MethodPost, "/jobs", "another charge", "Idempotency-Key", "order-7")
	w.awaitState(w.submit("a job that any second delivery would precede"), jobs.Done)
	if seen, state := len(w.deliveriesOf(first)), w.status(first).State; seen != 1 || state != jobs.Done {
		t.Errorf("the job came %d times and is %s, want once and done", seen, state)
	}
}

func TestConcurrentRepeatsOverTwoIngressesMakeOneJob(t *testing.T) {
	w := start(t, redundant, "rate: 100/s")
	doors := w.doors()
	replies := w.together(100, func(i int) (traffic.Reply, error) {
		return doors[i%2].Call(t.Context(), http.MethodPost, "/jobs", []byte("charge"), "Idempotency-Key", "order-7")
	})
	for _, reply := range replies {
		if reply.Status != http.StatusAccepted || reply.ID != replies[0].ID {
			t.Fatalf("one repeat got %v and another %v", replies[0], reply)
		}
	}
	w.awaitEmpty()
	if seen := w.deliveries(); len(seen) != 1 {
		t.Errorf("the deliveries are %+v, want one", seen)
	}
}

func TestCancelRacingAStartWinsWhollyOrGets409(t *testing.T) {
	w := start(t, redundant, "rate: 500/s, concurrency: 8")
	doors := w.doors()
	w.weir("pause", "q")
	ids := make([]string, 300)
	for i := range ids {
		ids[i] = w.submit("racing")
	}
	cancel := func(i int) (traffic.Reply, error) {
		return doors[i%2].Call(t.Context(), http.MethodDelete, "/jobs/"+ids[i], nil)
	}

	// The first job is cancelled in good time and the second too late. Each round
	// then aims at the jobs that are next to start.
	replies := w.together(1, cancel)
	w.weir("resume", "q")
	w.awaitDeliveries(1)
	for len(replies) < len(ids) {
		next := len(replies)
		replies = append(replies, w.together(min(4, len(ids)-next), func(i int) (traffic.Reply, error) { return cancel(next + i) })...)
	}
	w.awaitEmpty()

	won, lost := 0, 0
	for i, reply := range replies {
		ran, state := len(w.deliveriesOf(ids[i])), w.status(ids[i]).State
		switch {
		case reply.Status/100 == 2 && ran == 0 && state == jobs.Cancelled:
			won++
		case reply.Status == http.StatusConflict && ran == 1 && state == jobs.Done:
			lost++
		default:
			t.Errorf("cancel gave %v, yet the job ran %d times and is %s", reply, ran, state)
		}
	}
	if won == 0 || lost == 0 {
		t.Errorf("cancel won %d races and lost %d; want some of each", won, lost)
	}
}
