package api_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/spec"
)

func (in *ingress) queueNames() (names []string) {
	in.t.Helper()
	for _, q := range read[body.Queues](in.call("GET", "/v1/queues", "").is(200)).Queues {
		names = append(names, q.Name)
	}
	return names
}

func TestQueueLife(t *testing.T) {
	t.Parallel()
	in := start(t, "")
	change := func(method, content string, status int) string {
		q := read[spec.Queue](in.call(method, sms, content).is(status))
		return fmt.Sprint(q.Rate, q.Capacity, q.Retry.Attempts, q.Retry.Backoff)
	}
	same(t, "queues at first", in.queueNames(), nil)
	same(t, "created", change("PUT", `{"rate": "5/s", "capacity": 9, "retry": {"attempts": 2}}`, 201), "5/s 9 2 1s")
	same(t, "merged", change("PATCH", `{"retry": {"backoff": "3s"}}`, 200), "5/s 9 2 3s")
	same(t, "letter case", change("PATCH", `{"Retry": {"BACKOFF": "3s"}, "Capacity": 8}`, 200), "5/s 8 2 3s")
	same(t, "null", change("PATCH", "\ufeff"+`{"Capacity": null}`, 200), "5/s 100000 2 3s")
	same(t, "replaced", change("PUT", `{"rate": "1/h"}`, 200), "1/h 100000 25 1s")
	in.call("PUT", "/v1/queues/mail", `{"rate": "1/s", "group": "other"}`).is(201)
	same(t, "queues", in.queueNames(), []string{"mail", "sms"})

	in.submit("")
	in.call("DELETE", sms, "").refused(409, spec.NotEmpty, "force")
	in.call("DELETE", sms+"?force=please", "").refused(422, spec.Invalid, "force=true")
	in.call("DELETE", sms+"?force=true", "").is(204)
	in.call("DELETE", "/v1/queues/mail", "").is(204)
	same(t, "queues at last", in.queueNames(), nil)
}

func TestEverySettingComesBack(t *testing.T) {
	t.Parallel()
	in := start(t, "")
	must(t, in.client.DeclareBudget(t.Context(), "shared", spec.Budget{Concurrency: 5}))
	in.call("PUT", "/v1/queues/next", plain).is(201)
	const all = `{"rate":"100/s","burst":2,"tolerance":"9ms","capacity":50,"max_bytes":4096,"concurrency":3,"quotas":["10/s"],"lease":"20s",` +
		`"retry":{"attempts":2,"backoff":"2s","max_backoff":"3s","throttled_for":"4s","max_hold":"5s"},"dead":{"max":0},` +
		`"per_key":{"rate":"1/s","concurrency":2,"capacity":9,"overrides":{"a":{"rate":"9/s"}}},"budget":"shared","feeds":"next",` +
		`"ramp_up":"6s","adaptive":{"min_rate":"5/s"},"admit":[{"algorithm":"token_bucket","per":"key","rate":"7/s","burst":8,"max_wait":"1s"}],"group":"default"}`
	in.call("PUT", sms, all).is(201)
	got, err := json.Marshal(read[spec.Queue](in.call("GET", sms, "").is(200)).Settings)
	must(t, err)
	same(t, "settings", string(got), all)
}

func TestBadSettingsChangeNothing(t *testing.T) {
	t.Parallel()
	in := start(t, `{"rate": "5/s"}`)
	for _, method := range []string{"PUT", "PATCH"} {
		for settings, word := range map[string]string{
			`{"rate": "fast"}`:                         "100/s",
			`{"rate": null}`:                           "rate",
			`{"rate": "1/s", "capcity": 5}`:            "capcity",
			`{"rate": "1/s", "capacity": 0}`:           "capacity",
			`{"rate": "1/s", "capacity": "many"}`:      "capacity",
			`{"rate": "1/s", "target": {"exec": "x"}}`: "target",
			`{"rate": "1/s", "capcity": null}`:         "capcity",
			`{"rate": "5/s", "rate": "500/s"}`:         "rate: given twice",
			`{"rate": 5}`:                              "100/s",
			`{"rate": "1/s", "per_key": {"overrides": {"caf` + "\xe9" + `": {"rate": "1/s"}}}}`: "UTF-8",
			`["rate"]`: "",
		} {
			in.call(method, sms, settings).refused(422, spec.Invalid, word)
		}
		in.call(method, sms, `rate: 1/s`).refused(400, "malformed", "JSON")
		in.call(method, sms, strings.Repeat(" ", 1<<20+1)).refused(413, spec.TooLarge)
	}
	in.call("PUT", "/v1/queues/a.b", plain).refused(422, spec.Invalid, "letters")
	same(t, "rate", read[spec.Queue](in.call("GET", sms, "").is(200)).Rate.String(), "5/s")
}

func TestUnknownQueueOnEveryRoute(t *testing.T) {
	t.Parallel()
	in := start(t, plain)
	in.submit("")
	l := in.take(1)[0]
	fill := strings.NewReplacer("{queue}", "nowhere", "{id}", l.ID, "{lease}", l.Lease)
	for name := range operations(t) {
		if method, path, _ := strings.Cut(name, " "); strings.Contains(path, "{queue}") && method != "PUT" {
			content := "{}"
			if strings.HasSuffix(path, "/batch") {
				content = oneLine
			}
			in.call(method, fill.Replace(path), content).refused(404, spec.NoQueue, "nowhere")
		}
	}
}

func TestPauseResumeAndPurge(t *testing.T) {
	t.Parallel()
	in := start(t, plain)
	same(t, "paused", read[spec.Queue](in.call("POST", sms+"/pause", "").is(200)).Paused, true)
	held, other := in.submit("", "Weir-Key: a&b"), in.submit("", "Weir-Key: other")
	in.submit("", "Weir-Key: a&b")
	in.leasesNothing()
	same(t, "limit", in.stats().LimitedBy, spec.ByPause)

	in.call("POST", sms+"/pause?key=a%26b", "").is(200)
	same(t, "paused", read[spec.Queue](in.call("POST", sms+"/resume", "").is(200)).Paused, false)
	same(t, "the job of the other key", in.take(1)[0].ID, other)
	in.leasesNothing()
	paused := []spec.Key{{Key: "a&b", Depth: 2, Waiting: 2, Paused: true, LimitedBy: spec.ByKeyPause}}
	same(t, "keys", read[spec.Keys](in.call("GET", sms+"/keys?limit=1", "").is(200)), spec.Keys{Busiest: paused, Held: paused})
	in.call("POST", sms+"/resume", `{"key": "a&b"}`).is(200)
	same(t, "the job of the resumed key", in.take(1)[0].ID, held)

	in.submit("", "Weir-Delay: 1h")
	in.submit("")
	same(t, "purged by key", read[body.Purged](in.call("POST", sms+"/purge?key=a%26b", "").is(200)).Cancelled, 1)
	same(t, "purged", read[body.Purged](in.call("POST", sms+"/purge", "").is(200)).Cancelled, 2)
	same(t, "running jobs stay", in.stats().Depth, 2)
}

func TestMistypedPurgeCancelsNothing(t *testing.T) {
	t.Parallel()
	in := start(t, plain)
	in.submit("", "Weir-Key: a")
	for _, query := range []string{"kye=b", "key=", "key=a&key=b"} {
		in.call("POST", sms+"/purge?"+query, "").refused(422, spec.Invalid, "key")
	}
	for _, content := range []string{`{"kye": "b"}`, `{"key": ""}`, `{"key": null}`, `"b"`, `null`} {
		in.call("POST", sms+"/purge", content).refused(422, spec.Invalid)
	}
	in.call("POST", sms+"/purge?key=a", `{"key": "b"}`).refused(422, spec.Invalid, "different")
	in.call("POST", sms+"/purge", "", "Weir-Key: b").refused(422, spec.Invalid, "?key=")
	in.call("POST", sms+"/purge?key=%zz", "").refused(400, "malformed")
	in.call("POST", sms+"/purge", "key=b").refused(400, "malformed")
	same(t, "depth", in.stats().Depth, 1)
}

func TestLookUpAndCancel(t *testing.T) {
	t.Parallel()
	in := start(t, plain)
	running, waiting := in.submit(""), in.submit("")
	in.take(1)
	same(t, "state", in.job(running).State, jobs.Running)
	in.call("DELETE", sms+"/jobs/"+running, "").refused(409, spec.TooLate)
	same(t, "answer", read[spec.Status](in.call("DELETE", sms+"/jobs/"+waiting, "").is(200)).State, jobs.Cancelled)
	same(t, "state", in.job(waiting).State, jobs.Cancelled)
	in.leasesNothing()

	in.call("PUT", "/v1/queues/mail", plain).is(201)
	in.call("POST", "/v1/queues/mail/jobs", "").is(202)
	for _, method := range []string{"GET", "DELETE"} {
		in.call(method, sms+"/jobs/nonsense", "").refused(404, spec.NoJob)
		in.call(method, "/v1/queues/mail/jobs/"+running, "").refused(404, spec.NoJob)
	}
}

func TestHistory(t *testing.T) {
	t.Parallel()
	in := start(t, `{"rate": "1/h", "capacity": 2}`)
	in.batch(207, strings.Repeat(oneLine, 5))
	var history body.History
	eventually(t, "the history has the submits", func() bool {
		history = read[body.History](in.call("GET", sms+"/history", "").is(200))
		return len(history.Seconds) > 0 && history.Seconds[len(history.Seconds)-1].Offered > 0
	})
	last := history.Seconds[len(history.Seconds)-1]
	same(t, "counts", last.Counts, spec.Counts{Offered: 5, Accepted: 2, Refused: map[spec.Reason]int64{spec.Capacity: 3}})
	same(t, "seconds since", len(read[body.History](in.call("GET", fmt.Sprint(sms, "/history?since=", last.Unix+3600), "").is(200)).Seconds), 0)
	in.call("GET", sms+"/history?since=noon", "").refused(422, spec.Invalid, "since")
}

func TestBudget(t *testing.T) {
	t.Parallel()
	in := start(t, "")
	must(t, in.client.DeclareBudget(t.Context(), "shared", spec.Budget{Concurrency: 5}))
	in.call("PATCH", "/v1/budgets/shared", `{"rate": "9/s"}`).is(200)
	in.call("PATCH", "/v1/budgets/shared", `{"rat": "1/s"}`).refused(422, spec.Invalid, "rat")
	got := read[spec.Budget](in.call("GET", "/v1/budgets/shared", "").is(200))
	same(t, "budget", fmt.Sprint(got.Rate, got.Concurrency), "9/s 5")
	in.call("GET", "/v1/budgets/other", "").refused(404, spec.NoBudget, "other")
}

func TestUnknownPathsAndMethods(t *testing.T) {
	t.Parallel()
	in := start(t, "")
	for _, path := range []string{"/v1/queue/sms", "/assets/none.js", "/assets/..%2Fdashboard.go"} {
		in.call("GET", path, "").refused(404, "unknown_route", "/openapi.yaml")
	}
	echo := in.call("GET", "/%3Cscript%3E%22%0A%ff", "")
	if echo.refused(404, "unknown_route", "<script>"); strings.Contains(string(echo.content), "<") {
		t.Errorf("the problem holds markup: %s", echo.content)
	}
	r := in.call("PUT", sms+"/dead", "")
	r.refused(405, "method_not_allowed")
	same(t, "Allow", r.header.Get("Allow"), "GET, HEAD, DELETE")
}
