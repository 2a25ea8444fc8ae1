package queue_test

import (
	"strconv"
	"testing"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

// brief is what these tests change.
type brief struct {
	Rate     string
	Capacity int64
	Paused   bool
}

func (r rig) brief() brief {
	r.t.Helper()
	q := r.describe()
	return brief{q.Rate.String(), q.Capacity, q.Paused}
}

func (r rig) intervene() {
	r.t.Helper()
	r.patch(`{"rate": "5/s"}`)
	check(r.t, r.Pause(r.t.Context(), r.name, ""))
}

func TestDeclaringNeverUndoesAnOperatorsChange(t *testing.T) {
	t.Parallel()
	const settings = `"rate": "100/s", "capacity": 10`
	dir := t.TempDir()
	q := embed(t, dir, "").declare("sms", settings)
	q.intervene()
	check(t, q.Close())

	q = embed(t, dir, "127.0.0.1:0")
	equal(t, "after a restart", q.declare("sms", settings).brief(), brief{"5/s", 10, true})
	other := rigOf(t)(queue.Connect(t.Context(), q.URL(), queue.Options{Kind: "billing", AllowUnsynced: true}))
	equal(t, "after another kind of program", other.declare("sms", settings).brief(), brief{"5/s", 10, true})

	equal(t, "with a new capacity", q.declare("sms", `"rate": "100/s", "capacity": 20`).brief(), brief{"5/s", 20, true})
	equal(t, "after the other kind restarts", other.declare("sms", settings).brief(), brief{"5/s", 20, true})
	equal(t, "with a new rate and no capacity", q.declare("sms", `"rate": "50/s"`).brief(), brief{"50/s", 100_000, true})
}

func TestPutReplacesAndPatchMerges(t *testing.T) {
	q := start(t, `"rate": "100/s", "capacity": 10, "retry": {"attempts": 3}`)
	q.patch(`{"retry": {"backoff": "1m"}, "capacity": null}`)
	equal(t, "patched", q.describe().Settings, settingsOf(t, `"rate": "100/s", "retry": {"attempts": 3, "backoff": "1m"}`).WithDefaults())

	settings := queue.Settings{Rate: shaper.PerMinute(30)}
	for name, isNew := range map[string]bool{"sms": false, "mail": true} {
		put, created, err := q.Put(t.Context(), name, settings)
		check(t, err)
		equal(t, "created", created, isNew)
		equal(t, "settings", put.Settings, settings.WithDefaults())
	}
}

func TestAQueueWithJobsIsDeletedOnlyByForce(t *testing.T) {
	q := start(t, ``)
	q.kill(1)
	refused(t, q.Delete(t.Context(), q.name, false), queue.ErrConflict, "force")
	check(t, q.Delete(t.Context(), q.name, true))
	refused(t, q.offer(text("")), queue.ErrNotFound, `"sms"`)
}

func TestQueuesListsEveryGroup(t *testing.T) {
	q := start(t, `"group": "far"`)
	// This is more than one reply holds.
	errs := crowd(200, []rig{q}, func(r rig, i int) error {
		return r.Declare(t.Context(), "q"+strconv.Itoa(100+i), queue.Settings{Rate: shaper.Unlimited})
	})
	equal(t, "declared", byReason(t, errs), map[spec.Reason]int{"": 200})
	queues, err := q.peer().Queues(t.Context())
	check(t, err)
	equal(t, "queues", len(queues), 201)
	equal(t, "first and last", []string{queues[0].Name, queues[200].Name, queues[200].Group}, []string{"q100", "sms", "far"})
}

func TestAnEmptyQueueChangesGroupAndIsFollowed(t *testing.T) {
	q := start(t, `"rate": "100/s"`)
	remote := q.peer()
	remote.submit(text(""))
	q.intervene()
	refused(t, errorOf(q.Patch(t.Context(), q.name, []byte(`{"group": "b"}`))), queue.ErrConflict, "let it drain")

	for _, step := range []struct {
		move  func()
		group string
	}{
		{func() { q.patch(`{"group": "b"}`) }, "b"},
		{func() { q.declare("sms", `"rate": "100/s", "group": "c"`) }, "c"},
		{func() { q.declare("sms", `"rate": "100/s"`) }, spec.DefaultGroup},
	} {
		check(t, errorOf(q.Purge(t.Context(), q.name, "")))
		step.move()
		equal(t, "the job's state", q.status(remote.submit(text(""))).State, jobs.Waiting)
		equal(t, "group", remote.describe().Group, step.group)
		equal(t, "the operator's changes", remote.brief(), brief{"5/s", 100_000, true})
	}
}

func TestQueuesShareTheirBudget(t *testing.T) {
	q := start(t, ``)
	budget := spec.Budget{Quotas: []shaper.Rate{shaper.PerHour(5)}, Concurrency: 1, Group: "carrier"}
	check(t, q.DeclareBudget(t.Context(), "shared", budget))
	const settings = `"budget": "shared", "group": "carrier"`
	codes, offers := q.declare("codes", settings), q.peer().declare("offers", settings)
	codes.submitAll(numbered(5)...)
	offers.submitAll(numbered(5)...)
	codes.lease()
	equal(t, "jobs while the one slot is taken", offers.leaseNow(), nil)
	offers.awaitLimit(spec.ByBudgetConcurrency)

	check(t, errorOf(offers.PatchBudget(t.Context(), "shared", []byte(`{"concurrency": 10}`))))
	check(t, q.DeclareBudget(t.Context(), "shared", budget))
	got, err := q.Budget(t.Context(), "shared")
	check(t, err)
	equal(t, "concurrency after the operator's change", got.Concurrency, 10)

	seen := make(chan jobs.Job, 10)
	for _, member := range []rig{codes, offers} {
		defer member.work(into(seen))()
	}
	eventually(t, "the quota is used up", func() bool { return codes.stats().Depth+offers.stats().Depth == 6 })
	offers.awaitLimit(spec.ByBudgetQuota)
	equal(t, "further starts", len(seen), 4)
}

func TestAStageStartsOnlyWhatTheNextHasRoomFor(t *testing.T) {
	first := start(t, `"feeds": "last"`)
	last := first.declare("last", `"capacity": 2`)
	first.submitAll(numbered(5)...)
	leased := first.leaseNow()
	equal(t, "started", len(leased), 2)
	for _, job := range leased {
		last.submit(jobs.Request{Payload: job.Payload})
		first.settle(job, nil)
	}
	equal(t, "started while the next stage is full", first.leaseNow(), nil)
	first.awaitLimit(spec.ByFeeds)

	last.finish(nil)
	equal(t, "started once it has room", len(first.leaseNow()), 1)
}
