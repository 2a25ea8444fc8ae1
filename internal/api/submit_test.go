package api_test

import (
	"io"
	"math"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirq/weir/internal/api"
	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/spec"
)

type payload struct{ Content, Type string }

// awkward are payloads that would change if anything on the way parsed them.
var awkward = []payload{
	{`0`, "application/json"},
	{`null`, "application/json"},
	{`9223372036854775809`, "application/json"},
	{`{ "b" : 1.0,	"a":"\u00e9<", "a": [ ] }`, "application/json"},
	{``, ""},
	{"\xff\xfe\x00\r\n", "application/octet-stream"},
	{"\xef\xbb\xbfmarked", "text/plain; charset=UTF-8"},
	{`to=%2B4420&text=a+b`, "application/x-www-form-urlencoded"},
	{strings.Repeat("x", jobs.MaxPayload), "text/plain"},
}

// followPayloads checks the jobs' bytes on delivery, on a retry, among the dead and on a replay.
func followPayloads(in *ingress, want map[string]payload) {
	in.t.Helper()
	deliver := func(stage, verb, outcome string) {
		got := map[string]payload{}
		for _, l := range in.take(len(want)) {
			got[l.ID] = payload{string(l.Payload), l.ContentType}
			in.settle(l, verb, outcome).is(204)
		}
		same(in.t, stage, got, want)
	}
	deliver("delivered", "fail", `{"retry_after": "1ms"}`)
	deliver("retried", "fail", `{"permanent": true}`)
	dead := map[string]payload{}
	for _, job := range in.dead(100) {
		dead[job.ID] = payload{string(job.Payload), job.ContentType}
	}
	same(in.t, "dead", dead, want)
	in.call("POST", sms+"/dead/replay", "").is(200)
	deliver("replayed", "done", "")
}

func TestSubmitKeepsBytes(t *testing.T) {
	t.Parallel()
	in, want := start(t, plain), map[string]payload{}
	for _, p := range awkward {
		want[in.submit(p.Content, "Content-Type: "+p.Type)] = p
		chunked := in.stream("POST", sms+"/jobs", io.MultiReader(strings.NewReader(p.Content)), "Content-Type: "+p.Type)
		want[read[body.Submitted](chunked.is(202)).ID] = p
	}
	followPayloads(in, want)
}

func TestSubmitHeadersReachTheJob(t *testing.T) {
	t.Parallel()
	in := start(t, plain)
	const parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	low, normal := in.submit("", "Weir-Priority: low"), in.submit("", "Weir-Job-Id: of-the-stage-before", "Weir-Attempt: 3")
	high := in.submit("", "Weir-Priority: HIGH", "Weir-Key: café <b> *.>", "Weir-Cost: 7", "Weir-TTL: 1h",
		"traceparent: "+parent, "tracestate: a=1", "tracestate: b=2", "ce-id: 42", "Cookie: private", "Authorization: Bearer private")
	status := in.job(high)
	same(t, "time to live", status.ExpiresAt.Sub(status.AcceptedAt).Round(time.Second), time.Hour)

	taken := in.take(3)
	same(t, "order", []string{taken[0].ID, taken[1].ID, taken[2].ID}, []string{high, normal, low})
	got := taken[0]
	same(t, "job", got, body.Lease{
		ID: high, Payload: []byte{}, Key: "café <b> *.>", Priority: jobs.High, Cost: 7, Attempt: 1,
		Headers: map[string]string{"traceparent": parent, "tracestate": "a=1,b=2", "ce-id": "42"},
		Lease:   got.Lease, AcceptedAt: got.AcceptedAt, ExpiresAt: got.ExpiresAt,
	})
}

func TestSubmitDelayAndTTL(t *testing.T) {
	t.Parallel()
	in := start(t, plain)
	delayed := in.job(in.submit("", "Weir-Delay: 90m"))
	same(t, "delay", delayed.DueAt.Sub(delayed.AcceptedAt).Round(time.Second), 90*time.Minute)
	at := time.Now().Add(time.Hour).Truncate(time.Second).In(time.FixedZone("", 5*3600))
	same(t, "due", in.job(in.submit("", "Weir-Delay: "+at.Format(time.RFC3339))).DueAt.Round(time.Second), at)
	same(t, "scheduled", in.stats().Scheduled, 2)
	same(t, "a time in the past", in.job(in.submit("", "Weir-Delay: 2001-01-01T00:00:00Z")).State, jobs.Waiting)
	in.awaitState(in.submit("", "Weir-TTL: 10ms"), jobs.Expired)
}

func TestSubmitRefusesBadInput(t *testing.T) {
	t.Parallel()
	in := start(t, `{"rate": "10/s", "quotas": ["50/h"]}`)
	for header, word := range map[string]string{
		"Weir-Key: a\tb":                                "control",
		"Weir-Key: \xff":                                "UTF-8",
		"Weir-Key: " + strings.Repeat("k", 257):         "256",
		"Weir-Delay: soon":                              "RFC 3339",
		"Weir-Delay: 30":                                "90s",
		"Weir-Delay: -1s":                               "elay",
		"Weir-Delay: 2030-01-31T09:00:00":               "zone",
		"Weir-Delay: 9999-01-01T00:00:00Z":              "",
		"Weir-TTL: 0s":                                  "above zero",
		"Weir-TTL: 30":                                  "unit",
		"Weir-Priority: urgent":                         "high",
		"Weir-Cost: 0":                                  "whole number",
		"Weir-Cost: 1.5":                                "whole number",
		"Weir-Cost: 51":                                 "quota",
		"Weir-Wait: 11m":                                "10m",
		"Weir-Wait: long":                               "Weir-Wait",
		"Weir-Priorty: high":                            "Weir-Priority",
		"Idempotency-Key: ":                             "empty",
		`Idempotency-Key: "open`:                        "quotes",
		"Idempotency-Key: " + strings.Repeat("k", 257):  "256",
		"Ce-Data: " + strings.Repeat("x", 9<<10):        "header",
		"Content-Type: a/" + strings.Repeat("b", 1<<10): "256",
	} {
		in.call("POST", sms+"/jobs", "x", header).refused(422, spec.Invalid, word)
	}
	in.call("POST", sms+"/jobs", "x", "Weir-Key: a", "Weir-Key: b").refused(422, spec.Invalid, "once")
	in.call("POST", sms+"/jobs?delay=1h", "x").refused(422, spec.Invalid, "delay", "headers")
	in.call("POST", sms+"/jobs", "x", "Content-Encoding: gzip").refused(415, "unsupported_encoding")
	large := strings.Repeat("x", jobs.MaxPayload+1)
	in.call("POST", sms+"/jobs", large).refused(413, spec.TooLarge, "512")
	in.stream("POST", sms+"/jobs", io.MultiReader(strings.NewReader(large))).refused(413, spec.TooLarge, "512")
	in.call("POST", "/v1/queues/smss/jobs", "x").refused(404, spec.NoQueue, "smss")
	in.call("POST", "/v1/queues/a.%3E/jobs", "x").refused(404, spec.NoQueue, "letters")
	same(t, "jobs stored", in.stats().Depth, 0)
}

func TestIdempotencyKey(t *testing.T) {
	t.Parallel()
	in := start(t, `{"rate": "unlimited", "lease": "10m", "capacity": 1}`)
	first := in.submit("one", "Idempotency-Key: a b")
	same(t, "a quoted repeat, while full", in.submit("one", `Idempotency-Key: "a b"`), first)
	in.call("POST", sms+"/jobs", "two", "Idempotency-Key: a b").refused(422, spec.KeyReused)
	in.call("POST", sms+"/jobs", "two", "Idempotency-Key: refused").refused(429, spec.Capacity)

	in.settle(in.take(1)[0], "done", "").is(204)
	same(t, "a repeat once done", in.submit("one", "Idempotency-Key: a b"), first)
	same(t, "the key of a refusal", in.job(in.submit("three", "Idempotency-Key: refused")).State, jobs.Waiting)
}

func TestRefusalsSayWhenToRetry(t *testing.T) {
	t.Parallel()
	in := start(t, plain)
	for reason, c := range map[spec.Reason]struct {
		settings    string
		least, most time.Duration
	}{
		spec.Capacity:      {`"capacity": 1`, 55 * time.Minute, 2 * time.Hour},
		spec.MaxBytes:      {`"max_bytes": 1500`, 55 * time.Minute, 2 * time.Hour},
		spec.KeyCapacity:   {`"per_key": {"capacity": 1}`, 55 * time.Minute, 2 * time.Hour},
		spec.TokenBucket:   {`"admit": [{"algorithm": "token_bucket", "rate": "1/h", "burst": 1}]`, 55 * time.Minute, time.Hour},
		spec.SlidingWindow: {`"admit": [{"algorithm": "sliding_window", "rate": "1/h", "per": "key"}]`, 55 * time.Minute, time.Hour},
		spec.FixedWindow:   {`"admit": [{"algorithm": "fixed_window", "rate": "1/8760h"}]`, 0, 8760 * time.Hour},
	} {
		path, content := "/v1/queues/"+string(reason), strings.Repeat("x", 1000)
		in.call("PUT", path, `{"rate": "1/h", `+c.settings+`}`).is(201)
		in.call("POST", path+"/jobs", content, "Weir-Key: k").is(202)
		r := in.call("POST", path+"/jobs", content, "Weir-Key: k")
		wait := time.Duration(r.refused(429, reason).RetryAfter)
		if wait <= c.least || wait > c.most+time.Second {
			t.Errorf("%s: retry after %s, want %s to %s", reason, wait, c.least, c.most)
		}
		same(t, "Retry-After", r.header.Get("Retry-After"), strconv.Itoa(int(math.Ceil(wait.Seconds()))))
	}
	in.call("PATCH", sms, `{"admit": [{"algorithm": "sample", "percent": 0}]}`).is(200)
	in.call("POST", sms+"/jobs", "", "Weir-Wait: 10m").refused(429, spec.Sample)
}

func TestCapacityIsExactOverTwoIngresses(t *testing.T) {
	t.Parallel()
	first := start(t, `{"rate": "1/h", "capacity": 37}`)
	var accepted atomic.Int64
	var callers sync.WaitGroup
	for _, in := range []*ingress{first, serve(t, api.Options{Client: first.client})} {
		for range 50 {
			callers.Go(func() {
				if r := in.call("POST", sms+"/jobs", "x"); r.status == 202 {
					accepted.Add(1)
				} else {
					r.refused(429, spec.Capacity)
				}
			})
		}
	}
	callers.Wait()
	same(t, "accepted", accepted.Load(), 37)
}

func TestSubmitWaitsForRoom(t *testing.T) {
	t.Parallel()
	in := start(t, `{"rate": "1/h", "capacity": 1}`)
	first, began := in.submit("first"), time.Now()
	in.call("POST", sms+"/jobs", "", "Weir-Wait: 50ms").refused(429, spec.Capacity)
	if waited := time.Since(began); waited < 50*time.Millisecond {
		t.Errorf("refused after only %s", waited)
	}
	waiting := in.later("POST", sms+"/jobs", "second", "Weir-Wait: 1m")
	in.call("DELETE", sms+"/jobs/"+first, "").is(200)
	same(t, "state", in.job(read[body.Submitted]((<-waiting).is(202)).ID).State, jobs.Waiting)
}
