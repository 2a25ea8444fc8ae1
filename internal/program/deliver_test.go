//go:build unix

package program_test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/spec"
)

const (
	traceID     = "0af7651916cd43dd8448eb211c80319c"
	callersSpan = "b7ad6b7169203331"
	traceparent = "00-" + traceID + "-" + callersSpan + "-01"
)

func TestADeliveryIsSignedAndCarriesTheJobsHeaders(t *testing.T) {
	s := newStage(t)
	secrets := []string{"whsec_bmV3LW5ldy1uZXctbmV3LW5ldy1uZXctbmV3", "whsec_b2xkLW9sZC1vbGQtb2xkLW9sZC1vbGQtb2xk"}
	url, got := s.receiver(nil)
	config := s.file("weir.yaml", `queues: {q: {rate: 100/s, target: {url: "`+url+`", secret: "${SIGNING}", headers: {X-Version: 2}}}}`)
	weir := s.start(proctest.Weir, []string{"WEIR_CONFIG=" + config, "SIGNING=" + strings.Join(secrets, " "), "WEIR_GRACE="}, "serve")

	sent := []string{"Content-Type", "image/x-raw", "Weir-Key", "Zoë", "traceparent", traceparent, "tracestate", "a=b", "ce-type", "paid"}
	id := s.submit(weir, "q", "\xff\x00", append(sent, "Cookie", "the producer's")...)
	r := s.next(got)
	want := append(sent, "Weir-Job-Id", id, "Weir-Queue", "q", "Weir-Attempt", "1", "X-Version", "2", "Cookie", "")
	for i := 0; i < len(want); i += 2 {
		if value := r.header.Get(want[i]); value != want[i+1] {
			t.Errorf("%s is %q, want %q", want[i], value, want[i+1])
		}
	}
	for _, secret := range secrets {
		verifier, err := standardwebhooks.NewWebhook(secret)
		s.must(err)
		s.must(verifier.Verify([]byte("\xff\x00"), r.header))
	}
}

func TestRepliesBecomeStatesMetricsAndLogsThatHoldNoSecret(t *testing.T) {
	s := newStage(t)
	var throttled atomic.Bool
	url, _ := s.receiver(func(w http.ResponseWriter, r *http.Request) {
		switch key := r.Header.Get("Weir-Key"); {
		case key == "wrong":
			http.Error(w, "cannot send hunter2-payload", http.StatusUnprocessableEntity)
		case key == "failing":
			w.WriteHeader(http.StatusInternalServerError)
		case key == "early" && !throttled.Swap(true):
			http.Error(w, "Throttling", http.StatusBadRequest)
		}
	})
	config := s.file("weir.yaml", `
queues:
  q:
    rate: 100/s
    retry: {attempts: 2, backoff: 10ms}
    target: {url: "`+url+`/?key=hunter2-query", throttle_on: [{status: 400, body: Throttling}]}
tokens:
  - {name: ops, secret: hunter2-admin, scopes: [admin]}
  - {name: shop, secret: hunter2-submit, scopes: [submit]}`)
	env, broker := []string{"WEIR_CONFIG=" + config, "WEIR_NATS_TOKEN=hunter2-broker"}, s.lab.Addr()
	worker := s.launch(proctest.Worker, env, "--nats", broker, "--log-format", "json", "--log-level", "debug")
	ingress := s.start(proctest.Ingress, env, "--data", "data", "--nats-listen", broker)

	s.token = "hunter2-admin"
	for key, state := range map[string]jobs.State{"good": jobs.Done, "early": jobs.Done, "wrong": jobs.Dead, "failing": jobs.Dead} {
		s.awaitState(ingress, "q", s.submit(ingress, "q", "hunter2-payload", "Weir-Key", key), state)
	}
	for outcome, count := range map[string]int{"done": 2, "throttled": 1, "permanent": 1, "failed": 2, "unreachable": 0} {
		s.expect(worker.URL+"/metrics", http.StatusOK, fmt.Sprintf("weir_jobs_finished_total{outcome=%q,queue=\"q\"} %d\n", outcome, count))
	}
	s.expect(worker.URL+"/metrics", http.StatusOK, "weir_jobs_started_total{queue=\"q\"} 6\n")
	s.expect(worker.URL+"/metrics", http.StatusOK, "weir_job_run_seconds_count{queue=\"q\"} 6\n")
	s.expect(worker.URL+"/v1/queues", http.StatusNotFound, "ingress")
	s.token = "hunter2-submit"
	s.expect(worker.URL+"/metrics", http.StatusForbidden, "read scope")
	s.token = ""
	s.expect(worker.URL+"/metrics", http.StatusUnauthorized, "Bearer")
	s.expect(worker.URL+"/readyz", http.StatusOK, "ready")

	s.must(worker.Stop(t.Context()))
	s.must(ingress.Stop(t.Context()))
	for line := range strings.Lines(worker.Log()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("not JSON: %s", line)
		}
	}
	if log := worker.Log() + ingress.Log(); strings.Contains(log, "hunter2") || !strings.Contains(log, `"msg":"delivery failed"`) {
		t.Errorf("the logs are:\n%s", log)
	}
}

func TestRetryAfterHoldsTheTargetsScope(t *testing.T) {
	s := newStage(t)
	url, _ := s.receiver(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Weir-Key") == "busy" {
			w.Header().Set("Retry-After", time.Now().Add(24*time.Hour).UTC().Format(http.TimeFormat))
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	weir := s.start(proctest.Weir, nil, "serve", "--config", s.file("weir.yaml", `
queues:
  whole: {rate: 100/s, retry: {max_hold: 2h}, target: {url: "`+url+`"}}
  keyed: {rate: 100/s, target: {url: "`+url+`", hold: key}}`))

	s.submit(weir, "whole", "", "Weir-Key", "busy")
	held := await(s, weir.URL+"/v1/queues/whole", func(q spec.Queue) bool { return q.Stats.LimitedBy == spec.ByThrottle })
	if left := time.Until(*held.Stats.ResumesAt); left < time.Hour || left > 2*time.Hour+time.Minute {
		t.Errorf("held for %s, want max_hold", left)
	}
	s.submit(weir, "keyed", "", "Weir-Key", "busy")
	await(s, weir.URL+"/v1/queues/keyed", func(q spec.Queue) bool { return q.Stats.LimitedBy == spec.ByKeyThrottle })
	s.awaitState(weir, "keyed", s.submit(weir, "keyed", "", "Weir-Key", "other"), jobs.Done)
}

func TestACommandGetsThePayloadAndNoneOfTheFilesSecrets(t *testing.T) {
	s := newStage(t)
	weir := s.start(proctest.Weir, []string{"OPS=hunter2"}, "serve", "--config", s.file("weir.yaml", `
queues:
  q:
    rate: 100/s
    target: {exec: [sh, -c, 'cat >"$WEIR_JOB_ID"; env >>env; exit "$WEIR_KEY"']}
tokens: [{name: ops, secret: "${OPS}", scopes: [admin]}]`))
	s.token = "hunter2"
	for code, state := range map[string]jobs.State{"0": jobs.Done, "65": jobs.Dead} {
		id := s.submit(weir, "q", "$(payload)\x00", "Weir-Key", code)
		s.awaitState(weir, "q", id, state)
		if input, err := os.ReadFile(filepath.Join(s.lab.Dir, id)); string(input) != "$(payload)\x00" {
			t.Errorf("the command read %q, %v", input, err)
		}
	}
	env, err := os.ReadFile(filepath.Join(s.lab.Dir, "env"))
	if err != nil || strings.Contains(string(env), "hunter2") {
		t.Errorf("the command saw a token, or did not run: %v", err)
	}
}

func TestOneTraceRunsFromTheCallerToTheReceiver(t *testing.T) {
	s := newStage(t)
	url, delivered := s.receiver(nil)
	collector, exported := s.receiver(nil)
	env, broker := []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector}, s.lab.Addr()
	ingress := s.start(proctest.Ingress, env, "--data", "data", "--nats-listen", broker)
	worker := s.start(proctest.Worker, env, "--nats", broker, "--queue", "q", "--rate", "100/s", "--to", url)
	s.submit(ingress, "q", "", "traceparent", traceparent)
	seen := s.next(delivered).header.Get("traceparent")
	s.must(worker.Stop(t.Context()))
	s.must(ingress.Stop(t.Context()))

	spans := map[string]*tracepb.Span{}
	for range 2 {
		var batch tracepb.TracesData
		s.must(proto.Unmarshal([]byte(s.next(exported).body), &batch))
		span := batch.ResourceSpans[0].ScopeSpans[0].Spans[0]
		spans[span.Name] = span
	}
	submit, deliver := spans["submit q"], spans["deliver q"]
	if hex.EncodeToString(submit.GetParentSpanId()) != callersSpan ||
		string(deliver.GetParentSpanId()) != string(submit.GetSpanId()) ||
		seen != fmt.Sprintf("00-%s-%x-01", traceID, deliver.GetSpanId()) {
		t.Errorf("the receiver saw %s, below %v", seen, spans)
	}
}
