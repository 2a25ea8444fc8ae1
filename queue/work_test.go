package queue_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue"
	"github.com/weirq/weir/queue/spec"
)

func TestWhatAHandlerDoesToItsJobDoesNotHurtTheWorker(t *testing.T) {
	q := start(t, `"retry": {"attempts": 1}`)
	faults := map[string]func() error{
		"the handler panicked: boom":          func() error { panic("boom") },
		"the handler ended its goroutine":     func() error { runtime.Goexit(); return nil },
		"the handler panicked: runtime error": func() error { return (*fs.PathError)(nil) },
		"a long error: ééé":                   func() error { return errors.New("a long error: " + strings.Repeat("é", 1<<20)) },
	}
	q.peer().work(func(_ context.Context, job jobs.Job) error {
		if fault := faults[string(job.Payload)]; fault != nil {
			return fault()
		}
		return nil
	}, queue.Slots(1))
	for want := range faults {
		id := q.submit(text(want))
		q.awaitState(id, jobs.Dead)
		if got := q.status(id).LastError; !strings.HasPrefix(got, want) || len(got) > 300 {
			t.Errorf("the last error is %.400q, want a short one that starts with %q", got, want)
		}
	}
	q.awaitState(q.submit(text("fine")), jobs.Done)
}

func TestOnlyFailuresUseAttempts(t *testing.T) {
	q := start(t, `"retry": {"attempts": 3, "backoff": "1ms"}`)
	id := q.submit(text(""))
	throttled := fmt.Errorf("sending: %w", jobs.Throttled(time.Millisecond, nil))
	outcomes := make(chan error, 6)
	for _, outcome := range []error{throttled, throttled, errRejected, throttled, errRejected, errRejected} {
		outcomes <- outcome
	}
	attempts := make(chan int, cap(outcomes))
	q.work(func(_ context.Context, job jobs.Job) error {
		attempts <- job.Attempt
		return <-outcomes
	})
	for _, want := range []int{1, 1, 1, 2, 2, 3} {
		equal(t, "attempt", receive(t, attempts), want)
	}
	q.awaitState(id, jobs.Dead)
}

func TestAThrottleHoldsItsScopeUntilResumed(t *testing.T) {
	t.Parallel()
	for scope, limit := range map[jobs.Scope]spec.Limit{jobs.ScopeQueue: spec.ByThrottle, jobs.ScopeKey: spec.ByKeyThrottle} {
		t.Run(string(scope), func(t *testing.T) {
			q := start(t, ``)
			id := q.submit(jobs.Request{Key: "a"})
			stop := q.work(func(context.Context, jobs.Job) error { return jobs.Throttled(time.Hour, nil) }, queue.Hold(scope))
			q.awaitLimit(limit)
			stop()
			q.submit(jobs.Request{Key: "b"})
			equal(t, "another key's job starts", len(q.leaseNow()) == 1, scope == jobs.ScopeKey)

			check(t, q.Resume(t.Context(), q.name, ""))
			q.work(succeed)
			q.awaitState(id, jobs.Done)
		})
	}
}

func TestAnOutageKillsNothing(t *testing.T) {
	q := start(t, `"concurrency": 1, "retry": {"attempts": 1}`)
	q.submitAll(numbered(30)...)
	stop := q.work(func(context.Context, jobs.Job) error { return jobs.Unreachable(nil) })
	q.awaitLimit(spec.ByOutage)
	stop()
	q.work(succeed)
	q.awaitEmpty()
	equal(t, "done", q.stats().Totals.Done, 30)
}

// blocker is a handler whose jobs run until they are released or cancelled.
type blocker struct {
	begun   chan jobs.Job
	release chan struct{}
}

func newBlocker() blocker { return blocker{make(chan jobs.Job, 100), make(chan struct{})} }

func (b blocker) handle(ctx context.Context, job jobs.Job) error {
	b.begun <- job
	select {
	case <-b.release:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func TestSlotsBoundAWorkerAndConcurrencyTheFleet(t *testing.T) {
	q, b := start(t, `"concurrency": 3`), newBlocker()
	q.submitAll(numbered(10)...)
	q.work(b.handle, queue.Slots(2))
	q.awaitLimit(spec.ByWorkerSlots)
	equal(t, "running on one worker", q.stats().Running, 2)
	q.peer().work(b.handle)
	q.awaitLimit(spec.ByConcurrency)
	equal(t, "running on both", q.stats().Running, 3)
	close(b.release)
	q.awaitEmpty()
	equal(t, "deliveries", len(b.begun), 10)
}

func TestAStoppedWorkerFinishesWhatRuns(t *testing.T) {
	q, b := start(t, ``), newBlocker()
	ids := q.submitAll(numbered(2)...)
	ctx, stop := context.WithCancel(t.Context())
	remote, ended := q.peer(), make(chan error, 1)
	go func() { ended <- remote.Work(ctx, q.name, b.handle, queue.Slots(1), queue.Grace(time.Hour)) }()
	receive(t, b.begun)
	stop()
	select {
	case err := <-ended:
		t.Fatalf("Work returned %v while a job ran", err)
	case <-time.After(100 * time.Millisecond):
	}

	close(b.release)
	check(t, receive(t, ended))
	equal(t, "states", []jobs.State{q.status(ids[0]).State, q.status(ids[1]).State}, []jobs.State{jobs.Done, jobs.Waiting})
}

func TestJobsThatOutlastTheGraceTimeAreHandedBackForFree(t *testing.T) {
	q, b := start(t, `"lease": "1h", "retry": {"attempts": 1}`), newBlocker()
	q.submitAll(text("heeds its context"), text("ignores it"))
	defer close(b.release)
	stop := q.peer().work(func(ctx context.Context, job jobs.Job) error {
		if string(job.Payload) == "ignores it" {
			ctx = context.WithoutCancel(ctx)
		}
		return b.handle(ctx, job)
	}, queue.Grace(time.Millisecond))
	receive(t, b.begun)
	receive(t, b.begun)
	stop()
	equal(t, "attempts", []int{q.finish(nil).Attempt, q.finish(nil).Attempt}, []int{1, 1})
}

func TestCloseHandsBackWhatRuns(t *testing.T) {
	q, b := start(t, `"lease": "1h", "retry": {"attempts": 1}`), newBlocker()
	id := q.submit(text(""))
	remote, ended := q.peer(), make(chan error, 1)
	go func() { ended <- remote.Work(t.Context(), q.name, b.handle, queue.Grace(time.Hour)) }()
	receive(t, b.begun)
	check(t, remote.Close())
	refused(t, receive(t, ended), queue.ErrUnavailable, "closed")
	equal(t, "the job", q.lease().ID, id)
}

func TestAWorkerWaitsForItsQueue(t *testing.T) {
	q := start(t, ``).on("later")
	seen := make(chan jobs.Job, 1)
	q.peer().work(into(seen))
	for _, settings := range []string{``, `"group": "far"`, ``} {
		id := q.declare(q.name, settings).submit(text(""))
		equal(t, "job", receive(t, seen).ID, id)
		q.awaitEmpty()
		check(t, q.Delete(t.Context(), q.name, false))
	}
}

func TestAWorkerOutlivesABrokerRestart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	q := embed(t, dir, "127.0.0.1:0").declare("sms", `"lease": "1h"`)
	remote, b, id := q.peer(), newBlocker(), q.submit(text(""))
	remote.work(b.handle)
	receive(t, b.begun)

	q = q.restart(dir, func() { close(b.release) })
	q.awaitState(id, jobs.Done)
	q.awaitState(q.submit(text("")), jobs.Done)
	equal(t, "further deliveries", len(b.begun), 1)
}

// restart stops the embedded broker, and brings it back on the same port.
func (r rig) restart(dir string, meanwhile func()) (again rig) {
	r.t.Helper()
	options := queue.Options{Listen: strings.TrimPrefix(r.URL(), "nats://"), Logger: loggerOf(r.t)}
	check(r.t, r.Close())
	meanwhile()
	// Some other connection may have been given the port for a moment.
	eventually(r.t, "the broker has its port back", func() bool {
		client, err := queue.Embed(r.t.Context(), dir, options)
		if err == nil {
			again = rigOf(r.t)(client, nil).on(r.name)
		}
		return err == nil
	})
	return again
}

func TestKeysThatTakeTurnsAcrossALongLogGetTheirOwnBytes(t *testing.T) {
	const keys, jobsEach = 200, 32
	q := start(t, `"rate": "5000/s", "per_key": {"concurrency": 1}`)
	payloadOf := func(key string, nth int) []byte { return fmt.Appendf(nil, "%s/%04096d", key, nth) }
	for k := range keys {
		backlog := make([]jobs.Request, jobsEach)
		for nth := range backlog {
			key := fmt.Sprint("tenant-", k)
			backlog[nth] = jobs.Request{Key: key, Payload: payloadOf(key, nth)}
		}
		q.submitAll(backlog...)
	}
	seen := make(chan jobs.Job, keys*jobsEach)
	q.work(into(seen))
	started := map[string]int{}
	for range keys * jobsEach {
		job := receive(t, seen)
		if !bytes.Equal(job.Payload, payloadOf(job.Key, started[job.Key])) {
			t.Fatalf("job %d of %s has another's payload", started[job.Key], job.Key)
		}
		started[job.Key]++
	}
}
