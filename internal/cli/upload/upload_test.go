package upload

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/weirq/weir/internal/api"
	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/internal/api/jobtext"
	"github.com/weirq/weir/internal/cli/remote"
	"github.com/weirq/weir/queue"
	"github.com/weirq/weir/queue/queuetest"
	"github.com/weirq/weir/queue/spec"
)

// bench is an upload to a real API.
type bench struct {
	Upload
	queue   *queue.Client
	server  *httptest.Server
	results []Result
}

// network stands between the upload and the API. Calls count from 1.
type network func(call int64, api http.Handler, w http.ResponseWriter, r *http.Request)

func perfect(_ int64, api http.Handler, w http.ResponseWriter, r *http.Request) { api.ServeHTTP(w, r) }

func newBench(t testing.TB, settings string, between network) *bench {
	t.Helper()
	b := &bench{queue: queuetest.New(t)}
	parsed, err := spec.ParseSettings([]byte(settings))
	if err := errors.Join(err, b.queue.Declare(t.Context(), "sms", parsed)); err != nil {
		t.Fatal(err)
	}
	handler := api.New(api.Options{Client: b.queue, Registry: prometheus.NewRegistry(), Logger: slog.New(slog.DiscardHandler)})
	var calls atomic.Int64
	b.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { between(calls.Add(1), handler, w, r) }))
	t.Cleanup(b.server.Close)
	client, err := remote.New(b.server.URL, "", nil)
	if err != nil {
		t.Fatal(err)
	}
	b.Upload = Upload{Client: client, Queue: "sms", Wait: Forever, RetryFor: time.Minute, OnDelay: func(error) {}}
	b.OnResults = func(results []Result) error {
		b.results = append(b.results, results...)
		return nil
	}
	return b
}

// numbers yields jobs whose payloads are their line numbers, padded with size spaces.
func numbers(n, size int) iter.Seq2[Job, error] {
	padding := strings.Repeat(" ", size)
	return func(yield func(Job, error) bool) {
		for line := 1; line <= n; line++ {
			if !yield(Job{Line: line, Key: "acme", PayloadBase64: []byte(strconv.Itoa(line) + padding)}, nil) {
				return
			}
		}
	}
}

// expectNumbers takes n jobs, which must be 1 to n in order.
func (b *bench) expectNumbers(t *testing.T, n int) {
	t.Helper()
	for next := 1; next <= n; {
		leased, err := b.queue.Lease(t.Context(), "sms", 50, time.Minute)
		if err != nil || len(leased) == 0 {
			t.Fatalf("job %d never came: %v", next, err)
		}
		for _, job := range leased {
			if got := strings.TrimSpace(string(job.Payload)); got != strconv.Itoa(next) {
				t.Fatalf("got job %s, want %d", got, next)
			}
			if err := b.queue.Settle(t.Context(), "sms", job.Lease, nil); err != nil {
				t.Fatal(err)
			}
			next++
		}
	}
}

func (b *bench) expectAcceptedOnce(t *testing.T, n int) {
	t.Helper()
	for i, r := range b.results {
		if r.Line != i+1 || r.ID == "" || r.Repeated || r.Err != nil {
			t.Fatalf("result %d is %+v", i+1, r)
		}
	}
	q, err := b.queue.Queue(t.Context(), "sms")
	if err != nil || len(b.results) != n || q.Stats.Totals.Accepted != int64(n) {
		t.Fatalf("%d results and %d jobs, want %d: %v", len(b.results), q.Stats.Totals.Accepted, n, err)
	}
}

func TestOrderHoldsThroughRefusalsAndLostReplies(t *testing.T) {
	for name, limit := range map[string]string{
		"capacity":     `"capacity": 17`,
		"max_bytes":    `"max_bytes": 1024`,
		"key capacity": `"per_key": {"capacity": 17}`,
		"door":         `"admit": [{"algorithm": "token_bucket", "rate": "2000/s", "burst": 5}]`,
	} {
		t.Run(name, func(t *testing.T) { checkOrder(t, `{"rate": "unlimited", `+limit+`}`) })
	}
}

func checkOrder(t *testing.T, settings string) {
	const n = 300
	b := newBench(t, settings, func(call int64, api http.Handler, w http.ResponseWriter, r *http.Request) {
		// A short wait makes most batches come back in part.
		r.Header.Set("Weir-Wait", "20ms")
		switch call {
		case 2, 5:
			api.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		case 3:
			http.Error(w, "<html>", http.StatusBadGateway)
		default:
			api.ServeHTTP(w, r)
		}
	})
	done := make(chan error, 1)
	go func() { done <- b.Run(t.Context(), numbers(n, 50)) }()
	b.expectNumbers(t, n)
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	b.expectAcceptedOnce(t, n)
}

func TestBatchesStayInsideTheLimits(t *testing.T) {
	for _, c := range []struct{ jobs, size int }{{2*body.MaxBatchLines + 1, 0}, {70, 500 << 10}} {
		b := newBench(t, `{"rate": "1/s"}`, perfect)
		if err := b.Run(t.Context(), numbers(c.jobs, c.size)); err != nil {
			t.Fatal(err)
		}
		b.expectAcceptedOnce(t, c.jobs)
	}
}

func TestASlowPipeIsNotHeldBackAndCanBeInterrupted(t *testing.T) {
	b := newBench(t, `{"rate": "unlimited"}`, perfect)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	done := make(chan error, 1)
	go func() {
		done <- b.Run(ctx, func(yield func(Job, error) bool) {
			numbers(2, 0)(yield)
			<-t.Context().Done()
		})
	}()
	b.expectNumbers(t, 2)
	interrupt()
	if err := <-done; !errors.Is(err, remote.ErrInterrupted) {
		t.Errorf("got %v", err)
	}
}

func TestJobsBeforeABrokenSourceAreSubmitted(t *testing.T) {
	b := newBench(t, `{"rate": "unlimited"}`, perfect)
	broken := errors.New("broken")
	err := b.Run(t.Context(), func(yield func(Job, error) bool) {
		numbers(3, 0)(yield)
		yield(Job{}, broken)
	})
	if !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	b.expectAcceptedOnce(t, 3)
}

func TestSamplingIsNotDefeated(t *testing.T) {
	b := newBench(t, `{"rate": "1/s", "admit": [{"algorithm": "sample", "percent": 0}]}`, perfect)
	if err := b.Run(t.Context(), numbers(1, 0)); err != nil || len(b.results) != 1 || b.results[0].Err == nil {
		t.Errorf("got %+v and error %v", b.results, err)
	}
}

func TestGivesUpOnAServer(t *testing.T) {
	t.Run("that never answered", func(t *testing.T) {
		b := newBench(t, `{"rate": "1/s"}`, func(int64, http.Handler, http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		b.RetryFor = Forever
		if err := b.Run(t.Context(), numbers(1, 0)); !errors.Is(err, remote.ErrUnreachable) {
			t.Errorf("got %v", err)
		}
	})
	for _, status := range []int{http.StatusServiceUnavailable, http.StatusFound, http.StatusOK} {
		t.Run("that only answers "+strconv.Itoa(status), func(t *testing.T) {
			b := newBench(t, `{"rate": "1/s"}`, func(_ int64, _ http.Handler, w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Location", "/login")
				w.WriteHeader(status)
			})
			b.RetryFor = 100 * time.Millisecond
			err := b.Run(t.Context(), numbers(1, 0))
			if p, ok := errors.AsType[*remote.Problem](err); !ok || p.Status != status || len(b.results) > 0 {
				t.Errorf("got %+v and error %v", b.results, err)
			}
		})
	}
}

func FuzzRewrittenLine(f *testing.F) {
	for _, seed := range []string{`{"payload": { "a": 1 }, "key": "k"}`, `{"payload": null}`, `{"payload_base64": ""}`, `{"payload_base64": "eA", "cost": "2", "KEY": 7, "delay": "1h"}`, `[]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		line, err := jobtext.OverDefaults(text, body.BatchLine{})
		if err != nil {
			return
		}
		again, err := jobtext.OverDefaults(appendLine(nil, line), body.BatchLine{})
		if diff := cmp.Diff(line, again); err != nil || diff != "" {
			t.Errorf("%q did not survive: %v\n%s", text, err, diff)
		}
	})
}

func BenchmarkUpload(b *testing.B) {
	up := newBench(b, `{"rate": "1/s", "capacity": 1000000000, "max_bytes": "100GiB"}`, perfect)
	up.OnResults = func([]Result) error { return nil }
	b.ResetTimer()
	if err := up.Run(b.Context(), numbers(b.N, 250)); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "jobs/s")
}
