package api

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/weirq/weir/queue/spec"
)

// What slow or flooding clients can take from one ingress.
const (
	headerTimeout = 10 * time.Second
	bodyTimeout   = 30 * time.Second
	writeTimeout  = 30 * time.Second
	idleTimeout   = 2 * time.Minute

	maxHeaderBytes = 32 << 10
	maxJSONBytes   = 1 << 20
	maxBodyMemory  = 256 << 20
	// Submits that wait for room and leases that wait for a job each get
	// maxWaiting, so that producers cannot lock out those who would make room.
	maxWaiting     = 4096
	maxConnections = 10_000
)

var (
	errConnections = spec.Errorf(busy, "this ingress has over %d connections: reuse connections, or add an ingress", maxConnections).After(time.Second)
	errMemory      = spec.Errorf(busy, "this ingress holds its limit of %s in request bodies, and nothing was stored: retry, with fewer large requests at once", spec.Size(maxBodyMemory)).After(time.Second)
	errWaiting     = spec.Errorf(busy, "%d lease requests already wait on this ingress: retry, or ask for more jobs in fewer requests", maxWaiting).After(time.Second)
	errDraining    = spec.Errorf(spec.Unavailable, "this ingress is shutting down: use another, or retry when it is back").After(time.Second)
)

// allowance is a counter with a limit, which refuses instead of blocking.
type allowance struct {
	limit int64
	used  atomic.Int64
}

func (a *allowance) take(n int64) bool {
	if a.used.Add(n) > a.limit {
		a.give(n)
		return false
	}
	return true
}

func (a *allowance) give(n int64) { a.used.Add(-n) }

// latecomer marks the context of a connection that came past the limit. Only
// these are refused, so that a flood leaves those already connected alone.
type latecomer struct{}

func (s *Server) openConnection(ctx context.Context, conn net.Conn) context.Context {
	open, limit := s.connections.used.Add(1), s.connections.limit
	if open <= limit {
		return ctx
	}
	// Even the headers of a request cost memory, so far past the limit none are read.
	if open > limit+limit/5 {
		_ = conn.Close()
	}
	return context.WithValue(ctx, latecomer{}, true)
}

func (s *Server) closeConnection(_ net.Conn, state http.ConnState) {
	if state == http.StateClosed {
		s.connections.give(1)
	}
}

func (s *Server) overConnected(r *http.Request) bool {
	return s.connections.used.Load() > s.connections.limit && r.Context().Value(latecomer{}) != nil
}

// startWaiting takes one of the places, if there is one. The context ends with
// parent or when the server drains; leave gives the place up.
func (s *Server) startWaiting(parent context.Context, places *allowance) (ctx context.Context, leave func(), ok bool) {
	if !places.take(1) {
		return nil, nil, false
	}
	ctx, cancel := context.WithCancel(parent)
	unhook := context.AfterFunc(s.draining, cancel)
	return ctx, func() {
		unhook()
		cancel()
		places.give(1)
	}, true
}
