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
	maxWaiting     = 4096
	// Past maxConnections a request gets 503. Past connectionCeiling a
	// connection is closed unread, since even its headers cost memory.
	maxConnections    = 10_000
	connectionCeiling = 12_000
)

var (
	errConnections = spec.Errorf(busy, "this ingress has over %d connections: reuse connections, or add an ingress", maxConnections).After(time.Second)
	errMemory      = spec.Errorf(busy, "this ingress holds its limit of %s in request bodies, and nothing was stored: retry, with fewer large requests at once", spec.Size(maxBodyMemory)).After(time.Second)
	errWaiting     = spec.Errorf(busy, "%d requests already wait on this ingress: retry, or ask for more jobs in fewer requests", maxWaiting).After(time.Second)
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

func (s *Server) countConnection(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		if s.connections.Add(1) > connectionCeiling {
			conn.Close()
		}
	case http.StateClosed, http.StateHijacked:
		s.connections.Add(-1)
	}
}

// startWaiting takes a place among the waiting requests, if there is one. The
// context ends with parent or when the server drains; leave gives the place up.
func (s *Server) startWaiting(parent context.Context) (ctx context.Context, leave func(), ok bool) {
	if !s.waiting.take(1) {
		return nil, nil, false
	}
	ctx, cancel := context.WithCancel(parent)
	unhook := context.AfterFunc(s.draining, cancel)
	return ctx, func() {
		unhook()
		cancel()
		s.waiting.give(1)
	}, true
}
