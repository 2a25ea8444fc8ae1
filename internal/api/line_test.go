package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/internal/api/jobtext"
	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/spec"
)

// FuzzBatchLine checks that a line means what encoding/json takes it to mean,
// and that the refusal of any other is written as valid JSON.
func FuzzBatchLine(f *testing.F) {
	for _, line := range []string{
		`{"payload": null}`, `{"payload": { "a" : [1.0, "\u00e9"] } }` + "\r\n", `{"PAYLOAD": 1, "\u006bey": "caf\u00e9"}`,
		`{"payload_base64": "/w==", "content_type": "a/b"}`, `{"payload_base64": ""}`, `{"payload_base64": "eA"}`, `{"payload_base64": null}`,
		`{"payload": 1, "key": "k", "delay": "1h", "ttl": "2h", "priority": "low", "cost": 3, "idempotency_key": "i"}`,
		`{"payload": 1, "delay": "2030-01-31t09:00:00z", "key": 7, "cost": "2"}`, `{"payload": 1, "cost": 1e3}`,
		`{"payload": 1, "payload": 2}`, `{"payload": 1, "key": "\ud800"}`, "{\"<\xff\\n\": 1}", `{"payload": `, `[]`, ``,
	} {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		var got jobs.Request
		if err := jobtext.ParseLine(line, &got); err != nil {
			checkRefusal(t, err)
			return
		}
		var want struct {
			Payload json.RawMessage
			// These may be numbers, or base64 with no padding, which a body.BatchLine cannot hold.
			Key            json.RawMessage
			ContentType    json.RawMessage `json:"content_type"`
			IdempotencyKey json.RawMessage `json:"idempotency_key"`
		}
		if err := json.Unmarshal(line, &want); err != nil {
			t.Fatalf("%q was accepted: %v", line, err)
		}
		if typed := new(body.BatchLine); want.Payload == nil && json.Unmarshal(line, typed) == nil {
			want.Payload = typed.PayloadBase64
		}
		if want.Payload != nil && !bytes.Equal(got.Payload, want.Payload) {
			t.Errorf("%q: got payload %q, want %q", line, got.Payload, want.Payload)
		}
		for text, written := range map[*string][]byte{&got.Key: want.Key, &got.ContentType: want.ContentType, &got.IdempotencyKey: want.IdempotencyKey} {
			meant := *text
			if written != nil && json.Unmarshal(written, &meant) != nil {
				meant = string(written)
			}
			if *text != meant {
				t.Errorf("%q: got %q, want %q", line, *text, meant)
			}
		}
	})
}

func checkRefusal(t *testing.T, err error) {
	refusal, ok := errors.AsType[*spec.Error](err)
	if !ok || statusOf(refusal) != 400 && statusOf(refusal) != 422 {
		t.Fatalf("%v is not a refusal of bad input", err)
	}
	var problem body.Problem
	written := append(appendProblem([]byte("{"), refusal), '}')
	if err := json.Unmarshal(written, &problem); err != nil || problem.Detail != string([]rune(refusal.Message)) || len(written) > 2000 {
		t.Errorf("%q was written as %q: %v", refusal.Message, written, err)
	}
}

func TestPlainLinesAreParsedWithNoAllocation(t *testing.T) {
	const count = 1000
	text := []byte(strings.Repeat(`{"payload": {"to": ["Ada", 1.5, null]}}`+"\n", count))
	if got := testing.AllocsPerRun(5, func() { parseBatch(text, count, nil) }); got > count/100 {
		t.Errorf("%v allocations for %d lines", got, count)
	}
}

func TestNestingIsLimited(t *testing.T) {
	const limit = 10_000
	parseNested := func(levels int) error {
		return jobtext.ParseLine([]byte(`{"payload":`+strings.Repeat("[", levels-1)+strings.Repeat("]", levels-1)+"}"), new(jobs.Request))
	}
	if err := parseNested(limit); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if err := parseNested(limit + 1); err == nil || !strings.Contains(err.Error(), "depth") {
		t.Errorf("past the limit: %v", err)
	}
}
