package webhook_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/jobs/webhook"
)

const (
	oldSecret = "whsec_b2xkLW9sZC1vbGQtb2xkLW9sZC1vbGQtb2xk"
	newSecret = "whsec_bmV3LW5ldy1uZXctbmV3LW5ldy1uZXctbmV3IQ=="
)

// bothWays runs a test with a small job and a large one, which take different clients.
func bothWays(t *testing.T, test func(t *testing.T, job jobs.Job)) {
	for name, size := range map[string]int{"small": 10, "large": 20 << 10} {
		t.Run(name, func(t *testing.T) {
			test(t, jobs.Job{ID: "job1", Queue: "sms", Attempt: 1, Payload: bytes.Repeat([]byte("x"), size)})
		})
	}
}

// handlerFor returns a handler for target, whose URL is relative to a server that runs receive.
func handlerFor(t testing.TB, target webhook.Target, receive http.HandlerFunc) jobs.Handler {
	t.Helper()
	server := httptest.NewServer(receive)
	t.Cleanup(server.Close)
	target.URL = server.URL + target.URL
	return mustNew(t, target)
}

func mustNew(t testing.TB, target webhook.Target) jobs.Handler {
	t.Helper()
	handler, err := webhook.New(target)
	if err != nil {
		t.Fatal(err)
	}
	return handler
}

// outcome words a handler's result, with the wait that it asks for.
func outcome(err error) string {
	e, classed := errors.AsType[*jobs.Error](err)
	switch {
	case err == nil:
		return "done"
	case !classed:
		return "failed"
	case e.RetryAfter > 0:
		return fmt.Sprintf("%v %v", e.Kind, e.RetryAfter)
	default:
		return e.Kind.Error()
	}
}

func TestReplyTable(t *testing.T) {
	const dead, outage, date = "permanent failure", "receiver unreachable", "Sun, 06 Nov 1994 08:49:37 GMT"
	aws := webhook.Target{ThrottleOn: []webhook.Match{{Status: 400, Body: "Throttling"}, {Body: "quota"}}}
	gone := webhook.Target{DeadOn: []webhook.Match{{Status: 410}, {Status: 404}}}
	tests := []struct {
		target           webhook.Target
		statuses         []int
		retryAfter, body string
		want             string
	}{
		{statuses: []int{200, 201, 202, 204, 299}, want: "done"},
		{statuses: []int{400, 413, 415, 422}, want: dead},
		{statuses: []int{401, 403, 404, 502, 503, 504}, want: outage},
		{statuses: []int{301, 302, 304, 307, 308, 405, 408, 409, 410, 500, 501, 599}, want: "failed"},
		{statuses: []int{500}, retryAfter: "7", want: "failed"},
		{statuses: []int{429}, want: "throttled"},
		{statuses: []int{429, 503}, retryAfter: "7", want: "throttled 7s"},
		{statuses: []int{429, 503}, retryAfter: "0", want: "throttled"},
		{statuses: []int{429}, retryAfter: "99999999999999999999999", want: "throttled 87600h0m0s"},
		{statuses: []int{429, 503}, retryAfter: "Sun, 06 Nov 1994 08:51:37 GMT", want: "throttled 2m0s"},
		{statuses: []int{429}, retryAfter: "Sunday, 06-Nov-94 08:51:37 GMT", want: "throttled 2m0s"},
		{statuses: []int{429}, retryAfter: "Sun Nov  6 08:51:37 1994", want: "throttled 2m0s"},
		{statuses: []int{503}, retryAfter: "Sun, 06 Nov 1994 08:00:00 GMT", want: "throttled"},
		{statuses: []int{429}, retryAfter: "-5", want: "throttled"},
		{statuses: []int{503}, retryAfter: "soon", want: outage},
		{target: aws, statuses: []int{400}, body: "<Code>Throttling</Code>", retryAfter: "3", want: "throttled 3s"},
		{target: aws, statuses: []int{400}, body: "Malformed", want: dead},
		{target: aws, statuses: []int{500}, body: "Throttling", want: "failed"},
		{target: aws, statuses: []int{200, 403}, body: "over quota", want: "throttled"},
		{target: gone, statuses: []int{404, 410}, want: dead},
		{target: gone, statuses: []int{400, 422}, want: "failed"},
		{target: webhook.Target{DeadOn: []webhook.Match{}}, statuses: []int{400}, want: "failed"},
	}
	bothWays(t, func(t *testing.T, job jobs.Job) {
		for _, test := range tests {
			for _, status := range test.statuses {
				deliver := handlerFor(t, test.target, func(w http.ResponseWriter, r *http.Request) {
					if r.URL.Path != "/" {
						t.Errorf("a %d was followed", status)
					}
					w.Header().Set("Date", date)
					w.Header().Set("Location", "/elsewhere")
					if test.retryAfter != "" {
						w.Header().Set("Retry-After", test.retryAfter)
					}
					w.WriteHeader(status)
					fmt.Fprint(w, test.body)
				})
				if got := outcome(deliver(t.Context(), job)); got != test.want {
					t.Errorf("%d with Retry-After %q and body %q: got %s, want %s", status, test.retryAfter, test.body, got, test.want)
				}
			}
		}
	})
}

func TestRequestHoldsTheJobAndNothingElse(t *testing.T) {
	bothWays(t, func(t *testing.T, job jobs.Job) {
		job.Attempt, job.Key, job.ContentType = 3, "Zoë & co", "Text/Plain;  charset=latin1"
		job.Headers = []jobs.Header{
			{Name: "traceparent", Value: "00-1-2-01"}, {Name: "TraceState", Value: "a=b"},
			{Name: "ce-id", Value: "7"}, {Name: "ce-source", Value: "producer"},
			{Name: "Authorization", Value: "forged"}, {Name: "Host", Value: "elsewhere"}, {Name: "Weir-Queue", Value: "forged"},
		}
		want := http.Header{
			"Content-Length": {fmt.Sprint(len(job.Payload))}, "Content-Type": {job.ContentType}, "User-Agent": {"Weir"},
			"Weir-Job-Id": {"job1"}, "Weir-Queue": {"sms"}, "Weir-Attempt": {"3"}, "Weir-Key": {job.Key},
			"Traceparent": {"00-1-2-01"}, "Tracestate": {"a=b"}, "Ce-Id": {"7"}, "Ce-Source": {"target"},
			"Authorization": {"Basic bWU6cEBzcw=="},
		}
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if got := r.Method + " " + r.Host + r.RequestURI; got != "POST sms.internal/a%2Fb?x=1&y=%20" {
				t.Errorf("got %s", got)
			}
			if diff := cmp.Diff(want, r.Header); diff != "" {
				t.Error(diff)
			}
		}))
		defer server.Close()
		deliver := mustNew(t, webhook.Target{
			URL:     "http://me:p%40ss@" + server.Listener.Addr().String() + "/a%2Fb?x=1&y=%20#fragment",
			Headers: map[string]string{"host": "sms.internal", "CE-Source": "target"},
		})
		if err := deliver(t.Context(), job); err != nil {
			t.Fatal(err)
		}
	})
}

func TestSameBytesAndNoInventedContentType(t *testing.T) {
	received := make(chan string, 1)
	deliver := handlerFor(t, webhook.Target{}, func(_ http.ResponseWriter, r *http.Request) {
		if r.Header["Content-Type"] != nil || r.Header["Weir-Key"] != nil {
			t.Errorf("invented a header: %v", r.Header)
		}
		payload, _ := io.ReadAll(r.Body)
		received <- string(payload)
	})
	for _, payload := range []string{"", "0", "null", "9223372036854775809", `{ "a" : 1 }`, "\xff\x00\r\n\r\n", "a=1&b=%20", strings.Repeat("z", jobs.MaxPayload)} {
		if err := deliver(t.Context(), jobs.Job{ID: "j", Payload: []byte(payload)}); err != nil {
			t.Fatal(err)
		}
		if got := <-received; got != payload {
			t.Errorf("sent %.40q, received %.40q", payload, got)
		}
	}
}

func TestAJobCannotAddHeaderLines(t *testing.T) {
	deliver := handlerFor(t, webhook.Target{}, func(http.ResponseWriter, *http.Request) { t.Error("it was sent") })
	if err := deliver(t.Context(), jobs.Job{Key: "a\r\nX-Admin: 1"}); !errors.Is(err, jobs.ErrPermanent) {
		t.Errorf("got %v", err)
	}
}

func TestTheOfficialVerifierAcceptsEitherSecret(t *testing.T) {
	bothWays(t, func(t *testing.T, job jobs.Job) {
		deliver := handlerFor(t, webhook.Target{Secrets: []string{newSecret, oldSecret}}, func(_ http.ResponseWriter, r *http.Request) {
			payload, _ := io.ReadAll(r.Body)
			for secret, valid := range map[string]bool{newSecret: true, oldSecret: true, "whsec_c3RyYW5nZXI=": false} {
				verifier, err := standardwebhooks.NewWebhook(secret)
				if err != nil {
					t.Error(err)
				} else if err := verifier.Verify(payload, r.Header); (err == nil) != valid {
					t.Errorf("with %s: %v", secret, err)
				}
			}
			if id := r.Header.Get("webhook-id"); id != job.ID {
				t.Errorf("webhook-id is %q", id)
			}
		})
		if err := deliver(t.Context(), job); err != nil {
			t.Fatal(err)
		}
	})
}

func TestErrorsHoldNoSecrets(t *testing.T) {
	echoes := map[string]func(r *http.Request) string{
		"the URL":         func(r *http.Request) string { return "Cannot POST " + r.RequestURI },
		"a decoded value": func(r *http.Request) string { return "bad key " + r.URL.Query().Get("key") },
		"an escaped URL":  func(r *http.Request) string { return strings.ReplaceAll(r.URL.Query().Get("key"), "/", `\/`) },
		"a token":         func(r *http.Request) string { return strings.TrimPrefix(r.Header.Get("X-Auth"), "Bearer ") },
		"the secret":      func(*http.Request) string { return "expected " + oldSecret },
		"at the cut":      func(r *http.Request) string { return strings.Repeat(".", 285) + r.Header.Get("X-Auth") },
	}
	target := webhook.Target{URL: "/send?key=hunter2%2Fhunter2", Secrets: []string{oldSecret}, Headers: map[string]string{"X-Auth": "Bearer hunter2-header"}}
	bothWays(t, func(t *testing.T, job jobs.Job) {
		errs := map[string]error{}
		for name, echo := range echoes {
			errs[name] = handlerFor(t, target, func(w http.ResponseWriter, r *http.Request) { http.Error(w, echo(r), 500) })(t.Context(), job)
		}
		broken := target
		broken.URL = "http://user:hunter2@" + script(t, func(r *http.Request) string { return "POST " + r.RequestURI + "\r\n\r\n" }) + target.URL
		errs["not HTTP"] = mustNew(t, broken)(t.Context(), job)
		broken.URL = "http://user:hunter2@" + closedPort(t) + target.URL
		errs["no connection"] = mustNew(t, broken)(t.Context(), job)
		for name, err := range errs {
			if err == nil || strings.Contains(err.Error(), "hunter") || strings.Contains(err.Error(), "b2xk") {
				t.Errorf("%s: %v", name, err)
			}
		}
	})
}

func TestErrorQuotesTheReplyButItsLogFormDoesNot(t *testing.T) {
	err := handlerFor(t, webhook.Target{URL: "/?v=1"}, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "no such\r\n\x1b[31mnumber 1", http.StatusInternalServerError)
	})(t.Context(), jobs.Job{})
	if want := "the target answered 500 Internal Server Error: no such [31mnumber 1"; err == nil || err.Error() != want {
		t.Fatalf("got %q, want %q", err, want)
	}
	if logged := slog.AnyValue(err).Resolve().String(); strings.Contains(logged, "number") {
		t.Errorf("the log form is %q", logged)
	}
}

func TestTimeoutIsUnreachableAndCancellationIsNot(t *testing.T) {
	bothWays(t, func(t *testing.T, job jobs.Job) {
		ctx, cancel := context.WithCancel(t.Context())
		hang := func(then func()) http.HandlerFunc {
			return func(_ http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				then()
				<-r.Context().Done()
			}
		}
		err := handlerFor(t, webhook.Target{Timeout: 50 * time.Millisecond}, hang(func() {}))(ctx, job)
		if !errors.Is(err, jobs.ErrUnreachable) || !strings.Contains(err.Error(), "within 50ms") {
			t.Errorf("timeout: %v", err)
		}
		err = handlerFor(t, webhook.Target{Timeout: time.Hour}, hang(cancel))(ctx, job)
		if !errors.Is(err, context.Canceled) || errors.Is(err, jobs.ErrUnreachable) {
			t.Errorf("cancelled: %v", err)
		}
	})
}

func TestAnUntrustedCertificateIsUnreachable(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("it was sent") }))
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.StartTLS()
	defer server.Close()
	err := mustNew(t, webhook.Target{URL: server.URL})(t.Context(), jobs.Job{})
	if !errors.Is(err, jobs.ErrUnreachable) || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("got %v", err)
	}
}
