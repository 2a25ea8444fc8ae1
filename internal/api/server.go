// Package api serves Weir's HTTP API, probes, metrics and dashboard on top of a [queue.Client].
package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/weirq/weir/internal/auth"
	"github.com/weirq/weir/internal/telemetry"
	"github.com/weirq/weir/queue"
)

// Options configure a [Server]. Only Client is required.
type Options struct {
	Client *queue.Client
	// Tokens must be valid. With none, the API is open.
	Tokens []auth.Token
	// Loopback says that the listener is on loopback, where an open API refuses other host names.
	Loopback bool
	// Registry receives the API's metrics, and is what /metrics serves.
	Registry *prometheus.Registry
	Logger   *slog.Logger
}

// Server is an [http.Handler] for every route.
type Server struct {
	client   *queue.Client
	keyring  auth.Keyring
	loopback bool
	registry *prometheus.Registry
	log      *slog.Logger
	tracer   trace.Tracer // nil while tracing is off
	mux      *http.ServeMux

	draining context.Context
	drain    context.CancelFunc

	connections  allowance
	producers    allowance
	pullers      allowance
	memory       allowance
	tallies      tallies
	unauthorized atomic.Int64
	forbidden    atomic.Int64
	surprises    rate.Sometimes
}

// New returns a server. It starts nothing.
func New(o Options) *Server {
	s := &Server{
		client:      o.Client,
		keyring:     auth.NewKeyring(o.Tokens),
		loopback:    o.Loopback,
		registry:    cmp.Or(o.Registry, prometheus.NewRegistry()),
		log:         cmp.Or(o.Logger, slog.Default()),
		connections: allowance{limit: maxConnections},
		producers:   allowance{limit: maxWaiting},
		pullers:     allowance{limit: maxWaiting},
		memory:      allowance{limit: maxBodyMemory},
		surprises:   rate.Sometimes{Interval: logInterval},
	}
	if telemetry.Enabled() {
		s.tracer = otel.Tracer("github.com/weirq/weir/internal/api")
	}
	s.draining, s.drain = context.WithCancel(context.Background())
	s.mux = s.newMux()
	s.registry.MustRegister(collector{s})
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// Drain makes readiness fail from now on, and ends the requests that wait.
func (s *Server) Drain() { s.drain() }

// Serve answers requests on l, which may be a TLS listener, until ctx ends. It
// then drains, and gives the requests in flight the grace time to finish.
func (s *Server) Serve(ctx context.Context, l net.Listener, grace time.Duration) error {
	server := &http.Server{
		Handler:           s,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       bodyTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ConnContext:       s.openConnection,
		ConnState:         s.closeConnection,
		ErrorLog:          log.New(&connectionLog{log: s.log, limit: rate.Sometimes{Interval: logInterval}}, "", 0),
		Protocols:         new(http.Protocols),
	}
	// With one request at a time on a connection, the limit on connections bounds requests too.
	server.Protocols.SetHTTP1(true)

	served := make(chan error, 1)
	go func() { served <- server.Serve(l) }()
	select {
	case err := <-served:
		return errors.Join(fmt.Errorf("serving HTTP on %s: %w", l.Addr(), err), server.Close())
	case <-ctx.Done():
	}

	s.Drain()
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	if server.Shutdown(deadline) != nil {
		s.log.Warn("the grace time ran out, so closing the remaining connections", "connections", s.connections.used.Load())
	}
	return server.Close()
}

const logInterval = 10 * time.Second

// connectionLog receives net/http's own complaints, which any client can provoke.
type connectionLog struct {
	log   *slog.Logger
	limit rate.Sometimes
}

func (c *connectionLog) Write(line []byte) (int, error) {
	c.limit.Do(func() { c.log.Warn("connection failed", "error", strings.TrimSpace(string(line))) })
	return len(line), nil
}
