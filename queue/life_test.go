package queue_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue"
	"github.com/weirq/weir/queue/spec"
)

func TestADelayedJobWaitsItsTime(t *testing.T) {
	q := start(t, ``)
	at := time.Now().Add(48 * time.Hour)
	ids := q.submitAll(jobs.Request{Delay: time.Hour}, jobs.Request{Delay: time.Hour, At: at}, jobs.Request{Delay: 20 * time.Millisecond})
	byDelay := q.status(ids[0])
	equal(t, "due", byDelay.DueAt, byDelay.AcceptedAt.Add(time.Hour))
	equal(t, "the later of Delay and At", q.status(ids[1]).DueAt, at)

	equal(t, "the job that falls due", q.finish(nil).ID, ids[2])
	equal(t, "other jobs", q.leaseNow(), nil)
	equal(t, "state", q.status(ids[0]).State, jobs.Scheduled)
	equal(t, "a job for a time gone by", q.status(q.submit(jobs.Request{At: time.Unix(-1, 0)})).State, jobs.Waiting)
}

func TestAStaleJobExpiresAndFreesItsRoom(t *testing.T) {
	q := start(t, `"capacity": 1`)
	q.awaitState(q.submit(jobs.Request{TTL: time.Millisecond}), jobs.Expired)
	q.awaitState(q.submit(jobs.Request{TTL: time.Millisecond, Delay: time.Hour}), jobs.Expired)
	fresh := q.submit(jobs.Request{TTL: time.Hour})
	equal(t, "the job that runs", q.lease().ID, fresh)
}

func TestPriorityIsStrict(t *testing.T) {
	q := start(t, ``)
	ids := q.submitAll(
		jobs.Request{Priority: jobs.Low}, jobs.Request{}, jobs.Request{Priority: jobs.High},
		jobs.Request{}, jobs.Request{Priority: jobs.High},
	)
	for _, i := range []int{2, 4, 1, 3, 0} {
		equal(t, "next job", q.lease().ID, ids[i])
	}
}

func TestStatusFollowsAJob(t *testing.T) {
	q := start(t, `"retry": {"backoff": "1h"}`)
	id := q.submit(text(""))
	job := q.lease()
	equal(t, "state", q.status(id).State, jobs.Running)
	refused(t, q.Cancel(t.Context(), q.name, id), queue.ErrConflict, "running")

	q.settle(job, errRejected)
	s := q.status(id)
	if s.State != jobs.Scheduled || s.Attempts != 1 || s.LastError != errRejected.Error() || !s.DueAt.After(s.AcceptedAt) {
		t.Fatalf("after a failure: %+v", s)
	}
	for range 2 {
		check(t, q.Cancel(t.Context(), q.name, id))
		equal(t, "status", q.status(id), spec.Status{ID: id, State: jobs.Cancelled})
	}
}

func TestAnIDNamesOneJobOfOneQueue(t *testing.T) {
	q := start(t, ``)
	old := q.submit(text(""))
	check(t, q.Delete(t.Context(), q.name, true))
	id := q.declare(q.name, ``).submit(text(""))
	foreign := q.declare("mail", ``).submit(text(""))
	for _, wrong := range []string{"", "7", id[:len(id)-1], old, foreign} {
		refused(t, errorOf(q.Job(t.Context(), q.name, wrong)), queue.ErrNotFound, "no job with this id")
		refused(t, q.Cancel(t.Context(), q.name, wrong), queue.ErrNotFound, "no job with this id")
	}
	equal(t, "state", q.status(id).State, jobs.Waiting)
}

func TestCancelRacingAStart(t *testing.T) {
	q := start(t, `"concurrency": 8`)
	ids := q.submitAll(numbered(400)...)
	var ran sync.Map
	begun := make(chan jobs.Job, len(ids))
	q.peer().work(func(_ context.Context, job jobs.Job) error {
		ran.Store(job.ID, true)
		begun <- job
		return nil
	})
	receive(t, begun)
	errs := crowd(len(ids), []rig{q, q.peer()}, func(r rig, i int) error { return r.Cancel(t.Context(), r.name, ids[i]) })
	q.awaitEmpty()

	for i, err := range errs {
		_, started := ran.Load(ids[i])
		state := q.status(ids[i]).State
		cancelled := err == nil && !started && state == jobs.Cancelled
		tooLate := errors.Is(err, queue.ErrConflict) && started && state == jobs.Done
		if !cancelled && !tooLate {
			t.Errorf("Cancel gave %v; the job started: %t, and is %s", err, started, state)
		}
	}
}

func TestPurgeCancelsWhatWaits(t *testing.T) {
	q := start(t, ``)
	q.submit(jobs.Request{Key: "a"})
	running := q.lease()
	ids := q.submitAll(jobs.Request{Key: "a"}, jobs.Request{Key: "a", Delay: time.Hour}, jobs.Request{Key: "b"})
	q.submitAll(numbered(12_000)...)

	count, err := q.Purge(t.Context(), q.name, "a")
	check(t, err)
	equal(t, "purged for the key", count, 2)
	equal(t, "states", []jobs.State{q.status(ids[1]).State, q.status(ids[2]).State}, []jobs.State{jobs.Cancelled, jobs.Waiting})

	count, err = q.Purge(t.Context(), q.name, "")
	check(t, err)
	equal(t, "purged", count, 12_001)
	q.settle(running, nil)
	equal(t, "depth", q.stats().Depth, 0)
}

func TestAPauseStopsStartsButNotSubmits(t *testing.T) {
	q := start(t, ``)
	check(t, q.Pause(t.Context(), q.name, ""))
	check(t, q.Pause(t.Context(), q.name, "a"))
	ids := q.submitAll(jobs.Request{Key: "a"}, jobs.Request{Key: "b"})
	equal(t, "jobs while paused", q.leaseNow(), nil)
	q.awaitLimit(spec.ByPause)

	check(t, q.Resume(t.Context(), q.name, ""))
	equal(t, "the other key's job", q.finish(nil).ID, ids[1])
	equal(t, "jobs of the paused key", q.leaseNow(), nil)
	keys, err := q.Keys(t.Context(), q.name, 0)
	check(t, err)
	equal(t, "held keys", keys.Held, []spec.Key{{Key: "a", Depth: 1, Waiting: 1, Paused: true, LimitedBy: spec.ByKeyPause}})

	check(t, q.Resume(t.Context(), q.name, "a"))
	equal(t, "the resumed key's job", q.finish(nil).ID, ids[0])
}

func TestHistoryAddsUpToWhatHappened(t *testing.T) {
	q := start(t, ``)
	q.submitAll(numbered(3)...)
	q.finish(nil)
	eventually(t, "history shows 3 accepted and 1 done", func() bool {
		seconds, err := q.History(t.Context(), q.name)
		check(t, err)
		var accepted, done int64
		for _, s := range seconds {
			accepted, done = accepted+s.Accepted, done+s.Done
		}
		return accepted == 3 && done == 1
	})
}
