package api_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/spec"
)

const oneLine = `{"payload": 1}` + "\n"

func (in *ingress) batch(status int, lines string, headers ...string) body.Batch {
	in.t.Helper()
	return read[body.Batch](in.call("POST", sms+"/batch", lines, headers...).is(status))
}

func statuses(batch body.Batch) (list []int) {
	for _, result := range batch.Results {
		list = append(list, result.Status)
	}
	return list
}

func TestBatchKeepsBytes(t *testing.T) {
	t.Parallel()
	var lines strings.Builder
	var sent []payload
	for _, p := range awkward {
		fmt.Fprintf(&lines, "{\"payload_base64\": %q, \"content_type\": %q}\n", base64.StdEncoding.EncodeToString([]byte(p.Content)), p.Type)
		if sent = append(sent, p); p.Type == "application/json" {
			fmt.Fprintf(&lines, "{\"payload\":  %s }\n", p.Content)
			sent = append(sent, p)
		}
	}
	in, want := start(t, plain), map[string]payload{}
	for i, result := range in.batch(200, lines.String()).Results {
		want[result.ID] = sent[i]
	}
	same(t, "jobs", len(want), len(sent))
	followPayloads(in, want)
}

func TestBatchLineOptions(t *testing.T) {
	t.Parallel()
	in := start(t, plain)
	results := in.batch(200, `{"payload": 1, "key": "caf\u00e9", "delay": "1h", "ttl": "2h", "priority": "low", "cost": 3, "idempotency_key": "a"}
		{"payload": 1, "idempotency_key": "a"}
		{"PAYLOAD": "x", "content_type": "text/plain", "Key": 447700, "cost": "2", "delay": null}`, "tracestate: a=1", "ce-id: 1").Results
	same(t, "repeat", results[1], body.BatchResult{Status: 202, ID: results[0].ID, Repeated: true})
	same(t, "a repeat outside the batch", in.submit("1", "Idempotency-Key: a"), results[0].ID)

	got := in.job(results[0].ID)
	same(t, "first line", got, spec.Status{
		ID: got.ID, State: jobs.Scheduled, Key: "café", Priority: "low", Cost: 3,
		AcceptedAt: got.AcceptedAt, DueAt: got.AcceptedAt.Add(time.Hour), ExpiresAt: got.AcceptedAt.Add(2 * time.Hour),
	})
	l := in.take(1)[0]
	same(t, "last line", fmt.Sprintf("%s %s %s %d %v", l.Payload, l.ContentType, l.Key, l.Cost, l.Headers), `"x" text/plain 447700 2 map[tracestate:a=1]`)
}

func TestBatchJudgesEachLineAlone(t *testing.T) {
	t.Parallel()
	cases := []struct {
		line   string
		status int
		word   string
	}{
		{`{"payload": 1, "idempotency_key": "a"}`, 202, ""},
		{`{"payload": 2, "idempotency_key": "a"}`, 422, "payload"},
		{`{"payload": `, 400, "ends early"},
		{`[{"payload": 1}]`, 400, "line of its own"},
		{`{"payload": 1}{"payload": 2}`, 400, "line of its own"},
		{`{"to": "Ada"}`, 422, `"to"`},
		{`{"key": "k"}`, 422, "no payload"},
		{`{"payload": 1, "payload": 2}`, 422, "twice"},
		{`{"payload": 1, "payload_base64": "eA=="}`, 422, "both"},
		{`{"payload_base64": "!"}`, 422, "base64"},
		{`{"payload_base64": 1234}`, 422, "quotes"},
		{`{"payload": 1, "key": " k"}`, 422, "space"},
		{`{"payload": 1, "key": "a\r\nb: c"}`, 422, "control"},
		{`{"payload": 1, "key": "` + "\xe9" + `"}`, 422, "UTF-8"},
		{`{"payload": 1, "key": ["k"]}`, 422, "key"},
		{`{"payload": 1, "content_type": "a\nb"}`, 422, "content"},
		{`{"payload": 1, "delay": 30}`, 422, "delay"},
		{`{"payload": 1, "cost": -1}`, 422, "cost"},
		{`{"payload": "` + strings.Repeat("x", jobs.MaxPayload) + `"}`, 413, "512"},
		{`{"payload": 3}`, 202, ""},
		{`{"payload": 4}`, 429, "full"},
	}
	var lines strings.Builder
	for _, c := range cases {
		lines.WriteString("\n" + c.line + "\n")
	}
	in := start(t, `{"rate": "1/h", "capacity": 2}`)
	batch := in.batch(207, lines.String())
	same(t, "accepted, refused, results", []int{batch.Accepted, batch.Refused, len(batch.Results)}, []int{2, len(cases) - 2, len(cases)})
	for i, c := range cases {
		got := batch.Results[i]
		if got.Status != c.status || !strings.Contains(got.Detail, c.word) || c.status != 202 && got.Line != 2*i+2 {
			t.Errorf("line %d, %.60s: got %+v, want %d with %q", 2*i+2, c.line, got, c.status, c.word)
		}
	}
	same(t, "depth", in.stats().Depth, 2)

	full := in.call("POST", sms+"/batch", oneLine+"nonsense")
	full.refused(429, spec.Capacity)
	same(t, "statuses", statuses(read[body.Batch](full)), []int{429, 400})
	in.call("POST", sms+"/batch", "nonsense\n"+oneLine).refused(400, "malformed")
}

func TestBatchAsEditorsSaveIt(t *testing.T) {
	t.Parallel()
	const clean = `{"payload": "é"}` + "\n" + `{"payload": [2]}` + "\n"
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	must(t, err)
	in := start(t, plain)
	for name, text := range map[string]string{
		"CRLF": windows, "UTF-16": utf16, "byte order mark": "\ufeff" + clean,
		"no last line end": strings.TrimSpace(clean), "blank lines": " \n" + strings.ReplaceAll(clean, "\n", " \n\t\n"),
	} {
		same(t, name, statuses(in.batch(200, text)), []int{202, 202})
		taken := in.take(2)
		same(t, name, string(taken[0].Payload)+string(taken[1].Payload), `"é"[2]`)
	}
}

func TestBatchLimits(t *testing.T) {
	t.Parallel()
	in := start(t, plain)
	in.call("POST", sms+"/batch", strings.Repeat(oneLine, body.MaxBatchLines+1)).refused(413, spec.TooLarge, "10000 lines")
	padded := oneLine + strings.Repeat(" ", body.MaxBatchBytes-len(oneLine))
	in.call("POST", sms+"/batch", padded+" ").refused(413, spec.TooLarge, "32")
	in.call("POST", sms+"/batch", "\n \n").refused(422, spec.Invalid, "no lines")
	in.call("POST", sms+"/batch", oneLine, "Idempotency-Key: all").refused(422, spec.Invalid, "each line")
	in.call("POST", "/v1/queues/smss/batch", oneLine).refused(404, spec.NoQueue)
	same(t, "depth after refusals", in.stats().Depth, 0)

	in.batch(200, padded)
	ids := map[string]bool{}
	for _, result := range in.batch(200, strings.Repeat(oneLine, body.MaxBatchLines)).Results {
		ids[result.ID] = true
	}
	same(t, "distinct ids", len(ids), body.MaxBatchLines)
	same(t, "depth", in.stats().Depth, body.MaxBatchLines+1)
}

func TestBatchWaitsForRoomInOrder(t *testing.T) {
	t.Parallel()
	in := start(t, `{"rate": "unlimited", "lease": "10m", "capacity": 1}`)
	waiting := in.later("POST", sms+"/batch", `{"payload": 1}`+"\n"+`{"payload": 2}`+"\n"+`{"payload": 3}`, "Weir-Wait: 1m")
	var order string
	for range 3 {
		l := in.take(1)[0]
		order += string(l.Payload)
		in.settle(l, "done", "").is(204)
	}
	same(t, "order", order, "123")
	same(t, "accepted", read[body.Batch]((<-waiting).is(200)).Accepted, 3)
	same(t, "once the wait is over", statuses(in.batch(207, oneLine+oneLine, "Weir-Wait: 20ms")), []int{202, 429})
}
