package queue_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue"
	"github.com/weirq/weir/queue/spec"
)

func (r rig) listDead(pageSize int) (dead []spec.DeadJob) {
	r.t.Helper()
	for cursor := ""; ; {
		page, err := r.Dead(r.t.Context(), r.name, cursor, pageSize)
		check(r.t, err)
		dead = append(dead, page.Jobs...)
		if cursor = page.Next; cursor == "" {
			equal(r.t, "dead jobs listed", int64(len(dead)), page.Total)
			return dead
		}
	}
}

// kill submits jobs, and has a worker reject them all.
func (r rig) kill(count int) (ids []string) {
	r.t.Helper()
	ids = r.submitAll(numbered(count)...)
	stop := r.work(reject)
	r.awaitEmpty()
	stop()
	return ids
}

func TestAMassOfDeadJobsIsListedAndReplayed(t *testing.T) {
	const count = 25_000
	q := start(t, `"concurrency": 2000`).peer()
	ids := q.kill(count)
	dead := q.listDead(5000)
	equal(t, "dead jobs", len(dead), count)
	for i, job := range dead {
		if job.ID != ids[i] || string(job.Payload) != strconv.Itoa(i) || job.LastError != errRejected.Error() {
			t.Fatalf("dead job %d: %+v", i, job)
		}
	}

	replayed, err := q.Replay(t.Context(), q.name, ids[:12_000])
	check(t, err)
	equal(t, "replayed by id", replayed, spec.Replayed{Replayed: 12_000})
	replayed, err = q.ReplayAll(t.Context(), q.name)
	check(t, err)
	equal(t, "the rest", replayed, spec.Replayed{Replayed: 13_000})

	seen := make(chan jobs.Job, count)
	q.work(into(seen))
	var ran []string
	for range count {
		ran = append(ran, receive(t, seen).ID)
	}
	if slices.Sort(ran); !slices.Equal(ran, ids) {
		t.Error("the jobs that ran again are not those that died")
	}
}

func TestAReplayGoesAsFarAsCapacityAllows(t *testing.T) {
	q := start(t, `"capacity": 3`)
	ids := q.kill(3)
	q.submit(jobs.Request{Priority: jobs.Low})
	replayed, err := q.ReplayAll(t.Context(), q.name)
	check(t, err)
	equal(t, "replayed", replayed, spec.Replayed{Replayed: 2, Remaining: 1})
	job := q.lease()
	equal(t, "first job", job.ID, ids[0])
	equal(t, "its attempt", job.Attempt, 1)
}

func TestOnlyTheNamedDeadJobsAreDeleted(t *testing.T) {
	q := start(t, ``)
	ids := q.kill(3)
	alive := q.submit(text(""))
	for _, none := range [][]string{nil, {}, {"typo"}, {alive}} {
		check(t, errorOf(q.DeleteDead(t.Context(), q.name, none)))
		check(t, errorOf(q.Replay(t.Context(), q.name, none)))
		equal(t, "dead jobs", q.stats().Dead, 3)
	}
	deleted, err := q.DeleteDead(t.Context(), q.name, []string{ids[1], ids[1]})
	check(t, err)
	equal(t, "deleted by id", deleted, 1)
	deleted, err = q.DeleteAllDead(t.Context(), q.name)
	check(t, err)
	equal(t, "the rest", deleted, 2)
	equal(t, "the job that is not dead", q.status(alive).State, jobs.Waiting)
}

func TestDeadJobsBeyondTheirMaxTakeRoom(t *testing.T) {
	q := start(t, `"capacity": 3, "dead": {"max": 1}`)
	q.kill(3)
	q.submit(text(""))
	refused(t, q.offer(text("")), queue.ErrFull, "dead jobs take room")
	check(t, errorOf(q.DeleteAllDead(t.Context(), q.name)))
	q.submit(text(""))
}
