package telemetry_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weirq/weir/internal/telemetry"
	"github.com/weirq/weir/jobs"
)

const (
	traceID = "41414141414141414141414141414141"
	parent  = "00-" + traceID + "-4242424242424242-01"
)

// deliver runs one failing delivery, and returns the traceparent that its handler saw.
func deliver(t *testing.T) (seen string) {
	stop, err := telemetry.Start(t.Context(), "weir-test", slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	job := jobs.Job{ID: "job1", Queue: "sms", Headers: []jobs.Header{{Name: "Traceparent", Value: parent}}}
	failure := errors.New("private words")
	err = telemetry.Deliveries(func(_ context.Context, job jobs.Job) error {
		seen = job.Header("traceparent")
		return failure
	})(t.Context(), job)
	if !errors.Is(err, failure) || job.Header("traceparent") != parent {
		t.Errorf("got %v, and the caller's job has %v", err, job.Headers)
	}
	return seen
}

func TestOffUnlessConfigured(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "")
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "")
	if seen := deliver(t); seen != parent {
		t.Errorf("the handler saw %s", seen)
	}
}

func TestTheDeliverySpanContinuesTheJobsTrace(t *testing.T) {
	exported := make(chan string, 1)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		exported <- string(data)
	}))
	defer collector.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
	if seen := deliver(t); seen == parent || !strings.Contains(seen, traceID) {
		t.Errorf("the handler saw %s", seen)
	}
	// Protocol buffers hold text and ids as they are: these ids are the letters A and B.
	spans := <-exported
	for text, want := range map[string]bool{"deliver sms": true, "weir-test": true, "job1": true, "AAAAAAAAAAAAAAAA": true, "BBBBBBBB": true, "private": false} {
		if strings.Contains(spans, text) != want {
			t.Errorf("exported %q: want %v", text, want)
		}
	}
}

func TestSettingsThatWouldLoseSpansAreRefused(t *testing.T) {
	for _, test := range []struct{ endpoint, protocol, cure string }{
		{"collector:4318", "", "http://127.0.0.1:4318"},
		{"http://collector:4317", "grpc", "http/protobuf"},
	} {
		t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", test.endpoint)
		t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", test.protocol)
		if _, err := telemetry.Start(t.Context(), "weir-test", slog.Default()); err == nil || !strings.Contains(err.Error(), test.cure) {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}
