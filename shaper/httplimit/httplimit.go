// Package httplimit puts a limiter in front of a net/http handler. It protects
// services whose callers wait for an answer, which a queue cannot serve.
package httplimit

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/weirq/weir/shaper"
)

// logEvery keeps an outage from filling the log.
const logEvery = 10 * time.Second

// Options adjust [Middleware]. The zero value is ready to use.
type Options struct {
	// Key names whose allowance a request uses, such as [ClientIP]. If it is
	// nil, all requests share one.
	Key func(*http.Request) string
	// Cost weighs a request. If it is nil, each costs 1, which is also the least.
	Cost func(*http.Request) int64
	// PassOn lets a request through, unlimited, when the limiter's error matches
	// it: set it to queue.ErrUnavailable to keep serving while the broker is away.
	// Any other error gives 503, so that a key which the limiter rejects is no
	// way around it.
	PassOn error
	// Logger gets the limiter's errors, at most one in ten seconds. It defaults to [slog.Default].
	Logger *slog.Logger
}

// Middleware asks the limiter about each request. An allowed one sits out its
// wait, and counts as in flight until the handler returns. Any other gets an
// RFC 9457 problem:
//
//   - 429 with Retry-After, if a limit refuses it;
//   - 422, if its cost is more than a limit could ever allow;
//   - 503 with Retry-After, if the limiter fails, or the request's context ends while it waits.
func Middleware(limiter shaper.Taker, options Options) func(http.Handler) http.Handler {
	g := &guard{limiter: limiter, Options: options}
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { g.serve(w, r, next) })
	}
}

type guard struct {
	Options
	limiter shaper.Taker
	// quietUntil is a [shaper.Time].
	quietUntil atomic.Int64
}

func (g *guard) serve(w http.ResponseWriter, r *http.Request, next http.Handler) {
	key, cost := "", int64(1)
	if g.Key != nil {
		key = g.Key(r)
	}
	if g.Cost != nil {
		cost = max(g.Cost(r), 1)
	}
	d, err := g.limiter.Take(r.Context(), key, cost)
	defer d.Release()
	if err == nil {
		err = d.Sleep(r.Context())
	}
	switch {
	case err != nil && r.Context().Err() != nil:
		retryLater(w, http.StatusServiceUnavailable, 0, "the request ended while it waited for its turn")
	case err != nil && errors.Is(err, g.PassOn):
		g.log("the limiter failed, so requests pass unlimited", err)
		next.ServeHTTP(w, r)
	case err != nil:
		g.log("the limiter failed, so requests are refused", err)
		retryLater(w, http.StatusServiceUnavailable, 0, "the request could not be checked against its limits")
	case d.Allowed:
		next.ServeHTTP(w, r)
	case d.Wait == shaper.Forever:
		refuse(w, http.StatusUnprocessableEntity, fmt.Sprintf("cost %d can never pass the limit %v: ask for less at once", cost, d.Limit))
	default:
		retryLater(w, http.StatusTooManyRequests, d.Wait, fmt.Sprintf("the limit %v is reached", d.Limit))
	}
}

func (g *guard) log(message string, err error) {
	now, until := shaper.At(time.Now()), g.quietUntil.Load()
	if int64(now) >= until && g.quietUntil.CompareAndSwap(until, int64(now.Add(logEvery))) {
		cmp.Or(g.Logger, slog.Default()).Error(message, "error", err)
	}
}

// retryLater rounds the wait up to whole seconds, so that it is never early. An unknown wait becomes one second.
func retryLater(w http.ResponseWriter, status int, wait time.Duration, cause string) {
	w.Header().Set("Retry-After", strconv.FormatInt(int64((wait-1)/time.Second+1), 10))
	refuse(w, status, cause+": retry later")
}

type problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

func refuse(w http.ResponseWriter, status int, detail string) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(problem{http.StatusText(status), status, detail}) // It fails only if the client has gone.
}

// ClientIP is a key for each peer address. An IPv6 peer counts by its /64
// network, since one host can choose any address in that. Headers such as
// X-Forwarded-For are ignored, since a client can forge them: behind a proxy,
// write a Key that reads the header which your proxy sets.
func ClientIP(r *http.Request) string {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil {
		return r.RemoteAddr
	}
	address := peer.Addr().Unmap()
	if address.Is4() {
		return address.String()
	}
	return netip.PrefixFrom(address, 64).Masked().String()
}
