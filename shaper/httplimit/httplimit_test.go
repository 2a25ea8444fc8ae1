package httplimit_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirq/weir/queue"
	"github.com/weirq/weir/queue/queuetest"
	"github.com/weirq/weir/shaper"
	"github.com/weirq/weir/shaper/httplimit"
)

// served tells the handler's answer from any of the middleware's.
const served = http.StatusNoContent

func serve(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(served) }

func limited(t *testing.T, s shaper.Spec, options httplimit.Options, next http.HandlerFunc) http.Handler {
	t.Helper()
	limiter, err := shaper.New(shaper.Limits{PerKey: []shaper.Spec{s}})
	if err != nil {
		t.Fatal(err)
	}
	return httplimit.Middleware(limiter, options)(next)
}

func expect(ctx context.Context, t *testing.T, h http.Handler, target string, status int, retryAfter string) {
	t.Helper()
	reply := httptest.NewRecorder()
	h.ServeHTTP(reply, httptest.NewRequestWithContext(ctx, http.MethodGet, target, nil))
	if got := reply.Header().Get("Retry-After"); reply.Code != status || got != retryAfter {
		t.Errorf("%.40s: got %d with Retry-After %q, want %d with %q: %s", target, reply.Code, got, status, retryAfter, reply.Body)
	}
}

var byQuery = httplimit.Options{
	Key: func(r *http.Request) string { return r.FormValue("key") },
	Cost: func(r *http.Request) int64 {
		cost, _ := strconv.ParseInt(r.FormValue("cost"), 10, 64)
		return cost
	},
	Logger: slog.New(slog.DiscardHandler),
}

func TestRetryAfterIsNeverEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, h := t.Context(), limited(t, shaper.Spec{Algorithm: shaper.SlidingWindow, Rate: shaper.PerMinute(3)}, byQuery, serve)
		expect(ctx, t, h, "/?key=a&cost=3", served, "")
		expect(ctx, t, h, "/?key=a", http.StatusTooManyRequests, "60")
		expect(ctx, t, h, "/?key=b", served, "")
		expect(ctx, t, h, "/?key=c&cost=4", http.StatusUnprocessableEntity, "")
		time.Sleep(58900 * time.Millisecond)
		expect(ctx, t, h, "/?key=a", http.StatusTooManyRequests, "2")
		time.Sleep(2 * time.Second)
		expect(ctx, t, h, "/?key=a", served, "")
	})
}

func TestADelayedRequestWaitsItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, began := limited(t, shaper.Spec{Algorithm: shaper.LeakyBucket, Rate: shaper.PerSecond(1), Burst: 5}, httplimit.Options{}, serve), time.Now()
		for range 3 {
			expect(t.Context(), t, h, "/", served, "")
		}
		if took := time.Since(began); took != 2*time.Second {
			t.Errorf("three requests took %v", took)
		}
		hurried, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		expect(hurried, t, h, "/", http.StatusServiceUnavailable, "1")
	})
}

func TestASlotIsHeldUntilTheHandlerEnds(t *testing.T) {
	var h http.Handler
	h = limited(t, shaper.Spec{Algorithm: shaper.Concurrency, Limit: 1}, httplimit.Options{}, func(w http.ResponseWriter, r *http.Request) {
		expect(t.Context(), t, h, "/inner", http.StatusTooManyRequests, "1")
		if r.URL.Path == "/panic" {
			panic(http.ErrAbortHandler)
		}
		serve(w, r)
	})
	func() {
		defer func() { _ = recover() }()
		expect(t.Context(), t, h, "/panic", 0, "")
	}()
	expect(t.Context(), t, h, "/", served, "")
	expect(t.Context(), t, h, "/", served, "")
}

type failing struct{ err error }

func (f failing) Take(context.Context, string, int64) (shaper.Decision, error) {
	return shaper.Decision{}, fmt.Errorf("asking: %w", f.err)
}

func TestOnlyTheNamedErrorLetsRequestsPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, c := range []struct {
			err, passOn error
			status      int
			retryAfter  string
		}{
			{queue.ErrUnavailable, nil, http.StatusServiceUnavailable, "1"},
			{queue.ErrUnavailable, queue.ErrUnavailable, served, ""},
			{errors.New("bad key"), queue.ErrUnavailable, http.StatusServiceUnavailable, "1"},
		} {
			var log strings.Builder
			options := httplimit.Options{PassOn: c.passOn, Logger: slog.New(slog.NewTextHandler(&log, nil))}
			h := httplimit.Middleware(failing{c.err}, options)(http.HandlerFunc(serve))
			for range 15 {
				expect(t.Context(), t, h, "/", c.status, c.retryAfter)
				time.Sleep(time.Second)
			}
			if lines := strings.Count(log.String(), "asking"); lines != 2 {
				t.Errorf("15 s of errors gave %d lines, want 2:\n%s", lines, &log)
			}
		}
	})
}

func TestTwoServersShareAClusterWideLimiter(t *testing.T) {
	client, options := queuetest.New(t), byQuery
	options.PassOn = queue.ErrUnavailable
	var servers [2]http.Handler
	for i := range servers {
		limiter, err := client.Limiter("search", shaper.Spec{Algorithm: shaper.SlidingWindow, Rate: shaper.PerHour(5)})
		if err != nil {
			t.Fatal(err)
		}
		// The first answer may have to wait for a keeper to be elected.
		for range 30 {
			if _, err := limiter.Take(t.Context(), "warm-up", 1); err == nil {
				break
			}
		}
		servers[i] = httplimit.Middleware(limiter, options)(http.HandlerFunc(serve))
	}
	statuses := map[int]int{}
	for i := range 12 {
		reply := httptest.NewRecorder()
		servers[i%2].ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/?key=a", nil))
		statuses[reply.Code]++
	}
	if statuses[served] != 5 || statuses[http.StatusTooManyRequests] != 7 {
		t.Errorf("got %v, want 5 served and 7 refused", statuses)
	}
	expect(t.Context(), t, servers[0], "/?key=b&cost=6", http.StatusUnprocessableEntity, "")
	expect(t.Context(), t, servers[0], "/?key="+strings.Repeat("k", 300), http.StatusServiceUnavailable, "1")
}

func TestClientIP(t *testing.T) {
	for peer, key := range map[string]string{
		"192.0.2.7:1234":             "192.0.2.7",
		"[::ffff:192.0.2.7]:80":      "192.0.2.7",
		"[2001:db8:1:2:3:4:5:6]:443": "2001:db8:1:2::/64",
		"[fe80::1%eth0]:443":         "fe80::/64",
		"@":                          "@",
	} {
		r := &http.Request{RemoteAddr: peer, Header: http.Header{"X-Forwarded-For": {"203.0.113.9"}}}
		if got := httplimit.ClientIP(r); got != key {
			t.Errorf("%s: got %q, want %q", peer, got, key)
		}
	}
}
