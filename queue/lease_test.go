package queue_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue"
)

func TestALeaseIsSettledOnceFromAnyClient(t *testing.T) {
	q := start(t, `"lease": "1h"`)
	remote, id := q.peer(), q.submit(text(""))
	job := q.lease()
	equal(t, "jobs while the one is leased", remote.leaseNow(), nil)

	q.patch(`{"lease": "2h"}`)
	expiresAt, err := remote.Extend(t.Context(), q.name, job.Lease)
	check(t, err)
	if !expiresAt.After(job.ExpiresAt.Add(time.Hour / 2)) {
		t.Errorf("the lease ran until %v, and now until %v", job.ExpiresAt, expiresAt)
	}
	refused(t, remote.Settle(t.Context(), q.name, id, nil), queue.ErrNotFound, "not the job's id")

	remote.settle(job, nil)
	equal(t, "state", q.status(id).State, jobs.Done)
	refused(t, q.Settle(t.Context(), q.name, job.Lease, errRejected), queue.ErrConflict, "already settled")
}

func TestALapsedLeaseCostsNoAttemptAndCannotSettle(t *testing.T) {
	q := start(t, `"lease": "100ms", "retry": {"attempts": 1}`)
	id := q.submit(text(""))
	lapsed := q.lease()
	q.awaitState(id, jobs.Waiting)
	q.patch(`{"lease": "1h"}`)
	job := q.lease()
	equal(t, "attempt", job.Attempt, 1)

	refused(t, errorOf(q.Extend(t.Context(), q.name, lapsed.Lease)), queue.ErrConflict, "lapsed")
	refused(t, q.Settle(t.Context(), q.name, lapsed.Lease, errRejected), queue.ErrConflict, "lapsed")
	q.settle(job, nil)
}

func TestAJobThatKeepsLapsingIsDead(t *testing.T) {
	q := start(t, `"lease": "100ms"`)
	id := q.submit(text(""))
	for range 5 {
		q.lease()
	}
	q.awaitState(id, jobs.Dead)
}

func TestLeasesKeepToConcurrency(t *testing.T) {
	q := start(t, `"concurrency": 3`)
	q.submitAll(numbered(5)...)
	leased := q.leaseNow()
	equal(t, "leased", len(leased), 3)
	equal(t, "leased elsewhere", q.peer().leaseNow(), nil)
	q.settle(leased[0], nil)
	equal(t, "leased after one has ended", len(q.leaseNow()), 1)
}

func TestALeaseThatNobodyWaitsForIsGivenBack(t *testing.T) {
	q := start(t, `"lease": "1h"`)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := q.Lease(ctx, q.name, 1, time.Hour); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v, want the context's error", err)
	}
	id := q.submit(text(""))
	equal(t, "the job", q.lease().ID, id)
}

func TestALeaseOutlivesARestart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	q := embed(t, dir, "").declare("sms", `"lease": "1h"`)
	id := q.submit(text(""))
	job := q.lease()
	check(t, q.Close())

	q = embed(t, dir, "")
	q.settle(job, nil)
	equal(t, "state", q.status(id).State, jobs.Done)
}

// slowLink forwards one connection to address, and holds back each read.
func slowLink(t *testing.T, address string, delay time.Duration) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	carry := func(to, from net.Conn) {
		defer to.Close()
		buffer := make([]byte, 64<<10)
		for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
			time.Sleep(delay)
			_, _ = to.Write(buffer[:n])
		}
	}
	go func() {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		if far, err := net.Dial("tcp", address); err == nil {
			go carry(near, far)
			carry(far, near)
		}
	}()
	return listener.Addr().String()
}

func TestAPacedQueueCanBePulledOverASlowLink(t *testing.T) {
	r := start(t, `"rate": "100/s"`)
	id := r.submit(text("far"))
	link := slowLink(t, strings.TrimPrefix(r.URL(), "nats://"), 15*time.Millisecond)
	far := rigOf(t)(queue.Connect(t.Context(), link, queue.Options{AllowUnsynced: true, Logger: loggerOf(t)}))
	if job := far.lease(); job.ID != id {
		t.Errorf("leased %s, want %s", job.ID, id)
	}
}
