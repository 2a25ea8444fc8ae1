package queue_test

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue"
	"github.com/weirq/weir/queue/queuetest"
	"github.com/weirq/weir/queue/spec"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience only ends a test that has already failed. No test asserts how long anything takes.
const patience = 90 * time.Second

var errRejected = errors.New("no such number")

// rig is one client's view of one queue. Its methods fail the test on any error.
type rig struct {
	*queue.Client
	t    *testing.T
	name string
}

// start gives the test a broker of its own, with one queue.
func start(t *testing.T, settings string) rig {
	t.Helper()
	t.Parallel()
	return rig{Client: queuetest.New(t), t: t}.declare("sms", settings)
}

// embed is for tests that reopen a directory, or look inside it.
func embed(t *testing.T, dir, listen string) rig {
	t.Helper()
	return rigOf(t)(queue.Embed(t.Context(), dir, queue.Options{Listen: listen, Logger: loggerOf(t)}))
}

// peer is the same queue as another process sees it, over TCP.
func (r rig) peer() rig {
	r.t.Helper()
	return rigOf(r.t)(queue.Connect(r.t.Context(), r.URL(), queue.Options{AllowUnsynced: true, Logger: loggerOf(r.t)})).on(r.name)
}

func rigOf(t *testing.T) func(*queue.Client, error) rig {
	return func(client *queue.Client, err error) rig {
		t.Helper()
		check(t, err)
		t.Cleanup(func() { _ = client.Close() })
		return rig{Client: client, t: t, name: "sms"}
	}
}

func loggerOf(t *testing.T) *slog.Logger {
	return slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
}

func (r rig) on(name string) rig {
	r.name = name
	return r
}

// settingsOf reads the members of a JSON object. The rate is unlimited unless they give one.
func settingsOf(t *testing.T, members string) queue.Settings {
	t.Helper()
	var s queue.Settings
	check(t, spec.Decode([]byte(`{"rate": "unlimited"}`), &s))
	check(t, spec.Decode([]byte("{"+members+"}"), &s))
	return s
}

func (r rig) declare(name, settings string) rig {
	r.t.Helper()
	check(r.t, r.Declare(r.t.Context(), name, settingsOf(r.t, settings)))
	return r.on(name)
}

func (r rig) patch(patch string) {
	r.t.Helper()
	_, err := r.Patch(r.t.Context(), r.name, []byte(patch))
	check(r.t, err)
}

func (r rig) describe() spec.Queue {
	r.t.Helper()
	q, err := r.Queue(r.t.Context(), r.name)
	check(r.t, err)
	return q
}

func (r rig) stats() spec.Stats {
	r.t.Helper()
	return r.describe().Stats
}

func (r rig) offer(request jobs.Request) error {
	_, err := r.Submit(r.t.Context(), r.name, request)
	return err
}

func (r rig) submit(request jobs.Request) (id string) {
	r.t.Helper()
	id, err := r.Submit(r.t.Context(), r.name, request)
	check(r.t, err)
	return id
}

func (r rig) submitAll(requests ...jobs.Request) (ids []string) {
	r.t.Helper()
	for _, result := range r.SubmitBatch(r.t.Context(), r.name, requests) {
		check(r.t, result.Err)
		ids = append(ids, result.ID)
	}
	return ids
}

func text(payload string) jobs.Request { return jobs.Request{Payload: []byte(payload)} }

// numbered returns jobs whose payloads count from 0.
func numbered(count int) []jobs.Request {
	requests := make([]jobs.Request, count)
	for i := range requests {
		requests[i] = text(strconv.Itoa(i))
	}
	return requests
}

func (r rig) status(id string) spec.Status {
	r.t.Helper()
	status, err := r.Job(r.t.Context(), r.name, id)
	check(r.t, err)
	return status
}

// lease waits for the next job.
func (r rig) lease() queue.Leased {
	r.t.Helper()
	leased, err := r.Lease(r.t.Context(), r.name, 1, patience)
	check(r.t, err)
	if len(leased) != 1 {
		r.t.Fatalf("leased %d jobs, want 1; stats: %+v", len(leased), r.stats())
	}
	return leased[0]
}

// leaseNow returns whatever can start at once.
func (r rig) leaseNow() []queue.Leased {
	r.t.Helper()
	leased, err := r.Lease(r.t.Context(), r.name, 1000, 0)
	check(r.t, err)
	return leased
}

func (r rig) settle(job queue.Leased, outcome error) {
	r.t.Helper()
	check(r.t, r.Settle(r.t.Context(), r.name, job.Lease, outcome))
}

// finish ends the next job with the given outcome.
func (r rig) finish(outcome error) jobs.Job {
	r.t.Helper()
	job := r.lease()
	r.settle(job, outcome)
	return job.Job
}

// work runs a worker until stop is called, or the test ends. Stop waits for it.
func (r rig) work(handler jobs.Handler, options ...queue.WorkOption) (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var worker sync.WaitGroup
	worker.Go(func() {
		if err := r.Work(ctx, r.name, handler, options...); err != nil {
			r.t.Errorf("Work: %v", err)
		}
	})
	stop = func() {
		cancel()
		worker.Wait()
	}
	r.t.Cleanup(stop)
	return stop
}

func succeed(context.Context, jobs.Job) error { return nil }
func reject(context.Context, jobs.Job) error  { return jobs.Permanent(errRejected) }

// into returns a handler that passes on each job, and succeeds.
func into(seen chan<- jobs.Job) jobs.Handler {
	return func(_ context.Context, job jobs.Job) error {
		seen <- job
		return nil
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (r rig) awaitState(id string, want jobs.State) {
	r.t.Helper()
	eventually(r.t, "the job is "+string(want), func() bool { return r.status(id).State == want })
}

func (r rig) awaitLimit(want spec.Limit) {
	r.t.Helper()
	eventually(r.t, "the queue is limited by "+string(want), func() bool { return r.stats().LimitedBy == want })
}

func (r rig) awaitEmpty() {
	r.t.Helper()
	eventually(r.t, "the queue is empty", func() bool { return r.stats().Depth == 0 })
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatalf("gave up waiting for a %T", value)
	}
	return value
}

// crowd makes count calls at once, in turns from each client, and returns their results in order.
func crowd[T any](count int, clients []rig, call func(r rig, i int) T) []T {
	results := make([]T, count)
	var callers sync.WaitGroup
	for i := range results {
		callers.Go(func() { results[i] = call(clients[i%len(clients)], i) })
	}
	callers.Wait()
	return results
}

// byReason counts results by why they were refused. Successes count under "".
func byReason(t *testing.T, errs []error) map[spec.Reason]int {
	t.Helper()
	counts := map[spec.Reason]int{}
	for _, err := range errs {
		if refusal, ok := errors.AsType[*spec.Error](err); ok {
			counts[refusal.Reason]++
		} else {
			check(t, err)
			counts[""]++
		}
	}
	return counts
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%.2000s", what, diff)
	}
}

// refused checks the class of an error, and that its message holds the given words.
func refused(t *testing.T, err, class error, words string) (retryAfter time.Duration) {
	t.Helper()
	refusal, ok := errors.AsType[*spec.Error](err)
	if !ok || !errors.Is(err, class) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want a refusal that matches %q and says %q", err, class, words)
	}
	return refusal.RetryAfter
}

func errorOf[T any](_ T, err error) error { return err }
