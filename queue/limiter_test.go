package queue_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weirq/weir/queue"
	"github.com/weirq/weir/shaper"
	"github.com/weirq/weir/shaper/httplimit"
)

func (r rig) limiter(perHour float64) *queue.Limiter {
	r.t.Helper()
	l, err := r.Limiter("api", shaper.Spec{Algorithm: shaper.SlidingWindow, Rate: shaper.PerHour(perHour)})
	check(r.t, err)
	return l
}

func take(t *testing.T, l *queue.Limiter, key string, cost int64) shaper.Decision {
	t.Helper()
	d, err := l.Take(t.Context(), key, cost)
	check(t, err)
	return d
}

func TestTheLimiterIsNeverOverItsLimit(t *testing.T) {
	q := start(t, ``)
	limiters := []*queue.Limiter{q.limiter(100), q.peer().limiter(100)}
	allowed := 0
	for _, d := range crowd(1000, []rig{q}, func(_ rig, i int) shaper.Decision {
		d, err := limiters[i%2].Take(t.Context(), "shop", 1)
		if err != nil {
			t.Error(err)
		}
		return d
	}) {
		if d.Allowed {
			allowed++
		} else if d.Wait <= 0 || d.Limit.Rate != shaper.PerHour(100) {
			t.Fatalf("a refusal does not name its limit and its wait: %+v", d)
		}
	}
	equal(t, "allowed", allowed, 100)
	equal(t, "a cost that can never fit waits", take(t, limiters[0], "other", 101).Wait, shaper.Forever)
	equal(t, "another key is allowed", take(t, limiters[0], "other", 100).Allowed, true)
}

func TestTheLimiterInMiddlewareThroughAnOutage(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	q := embed(t, dir, "127.0.0.1:0")
	remote := q.peer()
	check(t, remote.Ready(t.Context()))
	limiter := remote.limiter(2)
	get := func(key string, passOn error) int {
		guard := httplimit.Middleware(limiter, httplimit.Options{Key: func(*http.Request) string { return key }, PassOn: passOn, Logger: loggerOf(t)})
		reply := httptest.NewRecorder()
		guard(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
		return reply.Code
	}
	equal(t, "replies", []int{get("a", nil), get("a", nil), get("a", nil)}, []int{200, 200, 429})
	equal(t, "a key that is too long", get(strings.Repeat("a", 257), queue.ErrUnavailable), 503)

	q.restart(dir, func() {
		refused(t, errorOf(limiter.Take(t.Context(), "b", 1)), queue.ErrUnavailable, "broker")
		equal(t, "replies with the broker away", []int{get("b", nil), get("a", queue.ErrUnavailable)}, []int{503, 200})
	})
	eventually(t, "the limiter is back", func() bool { return errorOf(limiter.Take(t.Context(), "probe", 1)) == nil })
	equal(t, "replies after the restart", []int{get("a", nil), get("c", nil)}, []int{429, 200})
}
