package program

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weirq/weir/internal/api"
	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/internal/auth"
	"github.com/weirq/weir/queue"
	"github.com/weirq/weir/queue/spec"
)

const (
	// A call that comes before the API is up waits this long for it, if fewer than maxHeld already do.
	holdTime = 5 * time.Second
	maxHeld  = 1024

	probeTime = 2 * time.Second
	// lastRequests is what HTTP requests get at shutdown where the jobs have had the grace time first.
	lastRequests = 2 * time.Second
)

// front is a node's HTTP side. It answers probes from the first moment, while
// the broker may still be away. A worker's stays so, and adds metrics; an
// ingress's hands its port over to the API.
type front struct {
	*node
	stopping context.Context
	registry *prometheus.Registry
	early    *http.Server
	takeBack func()
	held     chan struct{}

	// Closing started publishes client and api.
	started chan struct{}
	client  *queue.Client
	api     *api.Server
}

func (n *node) startFront(stopping context.Context, registry *prometheus.Registry) *front {
	f := &front{node: n, stopping: stopping, registry: registry, started: make(chan struct{}), held: make(chan struct{}, maxHeld)}
	if n.listener == nil {
		return f
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok\n")) })
	mux.HandleFunc("GET /readyz", f.readiness)
	f.early = &http.Server{
		Handler: mux, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, MaxHeaderBytes: 32 << 10,
		ErrorLog: slog.NewLogLogger(n.log.Handler(), slog.LevelDebug),
	}
	if n.role == queue.Worker {
		mux.Handle("GET /metrics", f.guard(promhttp.HandlerFor(registry, promhttp.HandlerOpts{Timeout: 10 * time.Second})))
		mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
			refuse(w, http.StatusNotFound, "unknown_route", "a worker serves only GET /healthz, /readyz and /metrics: send other calls to an ingress")
		})
	} else {
		mux.HandleFunc("/", f.hold)
		f.early.SetKeepAlivesEnabled(false) // so that clients move on to the API's own server
	}
	f.takeBack = n.listener.lend(f.early.Serve)
	n.log.Info("listening", "url", n.listener.url())
	return f
}

// open makes the node ready.
func (f *front) open(client *queue.Client) {
	f.client = client
	if f.role != queue.Worker {
		f.api = api.New(api.Options{Client: client, Tokens: f.file.Tokens, Loopback: f.listener.loopback, Registry: f.registry, Logger: f.log})
		context.AfterFunc(f.stopping, f.api.Drain)
	}
	close(f.started)
}

// serveAPI returns once ctx has ended and the requests in flight are over.
func (f *front) serveAPI(ctx context.Context) error {
	grace := f.grace
	if len(f.deliveries) > 0 {
		grace = min(grace, lastRequests)
	}
	f.takeBack()
	return f.api.Serve(ctx, f.listener.secured(f.listener.socket), grace)
}

func (f *front) close() {
	if f.listener != nil {
		_ = f.listener.socket.Close()
		f.takeBack()
		_ = f.early.Close()
	}
}

const notStarted = "this process is waiting for its broker: start the broker, or see this process's log for the cause"

func (f *front) readiness(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), probeTime)
	defer cancel()
	select {
	case <-f.started:
	default:
		unavailable(w, notStarted)
		return
	}
	if f.stopping.Err() != nil {
		unavailable(w, "this process is shutting down")
	} else if err := f.client.Ready(ctx); err != nil {
		unavailable(w, err.Error())
	} else {
		_, _ = w.Write([]byte("ready\n"))
	}
}

// hold passes an early call to the API, if that comes up in time.
func (f *front) hold(w http.ResponseWriter, r *http.Request) {
	select {
	case f.held <- struct{}{}:
		defer func() { <-f.held }()
	default:
		unavailable(w, notStarted)
		return
	}
	select {
	case <-f.started:
		f.api.ServeHTTP(w, r)
		return
	case <-time.After(holdTime):
	case <-f.stopping.Done():
	case <-r.Context().Done():
	}
	unavailable(w, notStarted)
}

// guard lets through those who may read every queue.
func (f *front) guard(next http.Handler) http.Handler {
	keyring := auth.NewKeyring(f.file.Tokens)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		foreign := auth.CheckBrowser(r, f.listener.loopback)
		switch grant := keyring.Identify(r.Header.Get("Authorization")); {
		case keyring.Open() && foreign != nil:
			refuse(w, http.StatusForbidden, "forbidden", foreign.Error())
		case grant == nil:
			w.Header().Set("WWW-Authenticate", `Bearer realm="weir"`)
			refuse(w, http.StatusUnauthorized, "unauthorized", "metrics need one of the config file's tokens: send the header Authorization: Bearer SECRET")
		case !grant.Has(auth.Read) || !grant.CoversAll():
			refuse(w, http.StatusForbidden, "forbidden", "a worker's metrics need a token with the read scope and no list of queues")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func unavailable(w http.ResponseWriter, detail string) {
	w.Header().Set("Retry-After", "1")
	refuse(w, http.StatusServiceUnavailable, spec.Unavailable, detail)
}

func refuse(w http.ResponseWriter, status int, reason spec.Reason, detail string) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body.Problem{
		Type: "about:blank", Title: http.StatusText(status),
		Status: status, Reason: reason, Detail: detail,
	})
}
