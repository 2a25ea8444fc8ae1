package queue_test

import (
	"context"
	"strings"
	"testing"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

func TestBadInputNamesItsCause(t *testing.T) {
	q := start(t, `"quotas": ["10/h"], "max_bytes": 100`)
	ctx, before := t.Context(), q.describe().Settings
	patch := func(patch string) error { return errorOf(q.Patch(ctx, q.name, []byte(patch))) }
	for words, err := range map[string]error{
		`queue name "a.b"`:        q.on("a.b").offer(text("")),
		`queue name ">"`:          q.Declare(ctx, ">", queue.Settings{Rate: shaper.Unlimited}),
		`queue name ""`:           q.Work(ctx, "", succeed),
		"control character":       q.offer(jobs.Request{Key: "a\r\nb"}),
		"ends with a space":       q.Pause(ctx, q.name, "a "),
		"above the quota of 10/h": q.offer(jobs.Request{Cost: 11}),
		"rate: is required":       q.Declare(ctx, q.name, queue.Settings{}),
		"capacity: -1":            q.Declare(ctx, q.name, queue.Settings{Rate: shaper.Unlimited, Capacity: -1}),
		"concurrency: -1":         q.DeclareBudget(ctx, "shared", spec.Budget{Concurrency: -1}),
		`did you mean "capacity"`: patch(`{"capacty": 5}`),
		"is not a rate":           patch(`{"rate": "fast"}`),
		"must be a JSON object":   patch(`null`),
		"over 128 KiB":            patch(strings.Repeat("[", 1<<20)),
		`no budget "typo"`:        patch(`{"budget": "typo"}`),
		"lead back":               patch(`{"feeds": "sms"}`),
		"handler is nil":          q.Work(ctx, q.name, nil),
		"slots must be":           q.Work(ctx, q.name, succeed, queue.Slots(0)),
		`hold "all"`:              q.Work(ctx, q.name, succeed, queue.Hold("all")),
		"at least one job":        errorOf(q.Lease(ctx, q.name, 0, 0)),
		"cursor":                  errorOf(q.Dead(ctx, q.name, "-1", 0)),
		"at least one limit":      errorOf(q.Limiter("api")),
		"calls in flight":         errorOf(q.Limiter("api", shaper.Spec{Algorithm: shaper.Concurrency, Limit: 1})),
		"a cost of at least 1":    errorOf(q.limiter(1).Take(ctx, "", 0)),
	} {
		refused(t, err, queue.ErrInvalid, words)
	}
	refused(t, q.offer(jobs.Request{Payload: make([]byte, 101)}), jobs.ErrTooLarge, "max_bytes")
	refused(t, errorOf(q.Budget(ctx, "typo")), queue.ErrNotFound, `no budget "typo"`)
	equal(t, "settings", q.describe().Settings, before)
	equal(t, "depth", q.stats().Depth, 0)
}

func TestARefusedChangeOfGroupLeavesTheQueue(t *testing.T) {
	q := start(t, ``)
	err := q.Declare(t.Context(), q.name, settingsOf(t, `"group": "far", "budget": "typo"`))
	refused(t, err, queue.ErrInvalid, `no budget "typo"`)
	q.submit(text(""))
}

// everyCall returns the error of each call that names a queue, by name.
func everyCall(ctx context.Context, c *queue.Client, name string) map[string]error {
	return map[string]error{
		"Submit":      errorOf(c.Submit(ctx, name, text(""))),
		"SubmitWait":  errorOf(c.SubmitWait(ctx, name, text(""))),
		"SubmitBatch": c.SubmitBatch(ctx, name, numbered(2))[1].Err,
		"Lease":       errorOf(c.Lease(ctx, name, 1, 0)),
		"Queue":       errorOf(c.Queue(ctx, name)),
		"Patch":       errorOf(c.Patch(ctx, name, []byte("{}"))),
		"Pause":       c.Pause(ctx, name, ""),
		"Cancel":      c.Cancel(ctx, name, ""),
		"Dead":        errorOf(c.Dead(ctx, name, "", 0)),
		"Replay":      errorOf(c.Replay(ctx, name, nil)),
		"Delete":      c.Delete(ctx, name, true),
	}
}

func TestAnUnknownQueueIsNotFound(t *testing.T) {
	q := start(t, ``)
	for call, err := range everyCall(t.Context(), q.Client, "typo") {
		t.Run(call, func(t *testing.T) { refused(t, err, queue.ErrNotFound, `"typo"`) })
	}
}

func TestAClosedClientSaysSo(t *testing.T) {
	q := start(t, ``)
	for _, r := range []rig{q.peer(), q} {
		r.submit(text(""))
		check(t, r.Close())
		check(t, r.Close())
		errs := everyCall(t.Context(), r.Client, q.name)
		errs["Work"] = r.Work(t.Context(), q.name, succeed)
		errs["Ready"] = r.Ready(t.Context())
		errs["Queues"] = errorOf(r.Queues(t.Context()))
		errs["Take"] = errorOf(r.limiter(1).Take(t.Context(), "", 1))
		for call, err := range errs {
			t.Run(call, func(t *testing.T) { refused(t, err, queue.ErrUnavailable, "closed") })
		}
	}
}

func TestAClientThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), t.TempDir()
	q := embed(t, dir, "127.0.0.1:0")
	for words, err := range map[string]error{
		"in use by another process": errorOf(queue.Embed(ctx, dir, queue.Options{})),
		"address already in use":    errorOf(queue.Embed(ctx, t.TempDir(), queue.Options{Listen: strings.TrimPrefix(q.URL(), "nats://")})),
		"cannot hold 3 replicas":    errorOf(queue.Connect(ctx, q.URL(), queue.Options{Replicas: 3})),
		"write nats://host:4222":    errorOf(queue.Connect(ctx, strings.Replace(q.URL(), "nats", "http", 1), queue.Options{})),
		`kind name "my app"`:        errorOf(queue.Connect(ctx, q.URL(), queue.Options{Kind: "my app"})),
	} {
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want an error that says %q", err, words)
		}
	}
	check(t, q.Ready(ctx))
}
