package api_test

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weirq/weir/internal/api"
	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue"
	"github.com/weirq/weir/queue/queuetest"
	"github.com/weirq/weir/queue/spec"
)

const (
	// sms is the queue that most tests use.
	sms = "/v1/queues/sms"
	// plain are settings under which no limit binds and no lease lapses.
	plain    = `{"rate": "unlimited", "lease": "10m", "tolerance": "1s"}`
	patience = time.Minute
)

// ingress is a server on loopback, and a caller that checks every answer against the spec.
type ingress struct {
	t      *testing.T
	client *queue.Client
	server *api.Server
	addr   string
	secret string
	// stop ends Serve, and returns its result.
	stop func() error
}

// start serves a broker of its own, with the queue sms if settings are given.
func start(t *testing.T, settings string) *ingress {
	t.Helper()
	in := serve(t, api.Options{})
	if settings != "" {
		in.call("PUT", sms, settings).is(201)
	}
	return in
}

func serve(t *testing.T, o api.Options, prepare ...func(*api.Server)) *ingress {
	t.Helper()
	if o.Client == nil {
		o.Client = queuetest.New(t)
	}
	if o.Logger == nil {
		o.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	}
	o.Loopback = true
	server := api.New(o)
	for _, change := range prepare {
		change(server)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	return &ingress{t: t, client: o.Client, server: server, addr: listener.Addr().String(), stop: run(t, server, listener)}
}

func run(t *testing.T, server *api.Server, listener net.Listener) (stop func() error) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	var err error
	go func() {
		defer close(done)
		err = server.Serve(ctx, listener, patience)
	}()
	stop = func() error {
		cancel()
		<-done
		return err
	}
	t.Cleanup(func() { must(t, stop()) })
	return stop
}

// as returns a caller that sends a token.
func (in *ingress) as(secret string) *ingress {
	other := *in
	other.secret = secret
	return &other
}

var caller = &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}

// call takes headers as "Name: value". It may be used from any goroutine.
func (in *ingress) call(method, path, content string, headers ...string) *reply {
	in.t.Helper()
	return in.stream(method, path, strings.NewReader(content), headers...)
}

func (in *ingress) stream(method, path string, content io.Reader, headers ...string) *reply {
	in.t.Helper()
	r := &reply{t: in.t, about: method + " " + path + " " + strings.Join(headers, "; ")}
	request, err := http.NewRequest(method, "http://"+in.addr+path, content)
	if err != nil {
		in.t.Error(err)
		return r
	}
	if in.secret != "" {
		request.Header.Set("Authorization", "Bearer "+in.secret)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	request.Host = request.Header.Get("Host")
	response, err := caller.Do(request)
	if err != nil {
		in.t.Error(err)
		return r
	}
	defer response.Body.Close()
	r.status, r.header = response.StatusCode, response.Header
	if r.content, err = io.ReadAll(response.Body); err == nil {
		err = conforms(request, r)
	}
	if err != nil {
		in.t.Errorf("%.200s: %v", r.about, err)
	}
	return r
}

// later makes a call that is expected to wait.
func (in *ingress) later(method, path, content string, headers ...string) <-chan *reply {
	in.t.Helper()
	before, answered := in.metrics()["weir_http_waiting_requests"], make(chan *reply, 1)
	go func() { answered <- in.call(method, path, content, headers...) }()
	eventually(in.t, "the call waits", func() bool { return in.metrics()["weir_http_waiting_requests"] > before })
	return answered
}

func (in *ingress) submit(payload string, headers ...string) string {
	in.t.Helper()
	return read[body.Submitted](in.call("POST", sms+"/jobs", payload, headers...).is(202)).ID
}

// take leases exactly count jobs.
func (in *ingress) take(count int) (taken []body.Lease) {
	in.t.Helper()
	for len(taken) < count {
		asked, err := json.Marshal(body.LeaseRequest{Max: count - len(taken), Wait: body.Seconds(patience / 2)})
		must(in.t, err)
		leased := read[body.Leases](in.call("POST", sms+"/leases", string(asked)).is(200)).Jobs
		if len(leased) == 0 {
			in.t.Fatalf("only %d of %d jobs came", len(taken), count)
		}
		taken = append(taken, leased...)
	}
	return taken
}

func (in *ingress) settle(l body.Lease, verb, content string) *reply {
	in.t.Helper()
	return in.call("POST", sms+"/leases/"+l.Lease+"/"+verb, content)
}

func (in *ingress) job(id string) spec.Status {
	in.t.Helper()
	return read[spec.Status](in.call("GET", sms+"/jobs/"+id, "").is(200))
}

func (in *ingress) awaitState(id string, state jobs.State) {
	in.t.Helper()
	eventually(in.t, "the job is "+string(state), func() bool { return in.job(id).State == state })
}

func (in *ingress) stats() spec.Stats {
	in.t.Helper()
	return read[spec.Queue](in.call("GET", sms, "").is(200)).Stats
}

type reply struct {
	t       *testing.T
	about   string
	status  int
	header  http.Header
	content []byte
}

func (r *reply) is(status int) *reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("%.200s: got %d %.400s, want %d", r.about, r.status, r.content, status)
	}
	return r
}

// refused checks for a problem whose detail holds every one of the words.
func (r *reply) refused(status int, reason spec.Reason, words ...string) body.Problem {
	r.t.Helper()
	var problem body.Problem
	err := json.Unmarshal(r.content, &problem)
	ok := err == nil && r.status == status && problem.Status == status && problem.Reason == reason &&
		problem.Title == http.StatusText(status) && r.header.Get("Content-Type") == "application/problem+json"
	for _, word := range words {
		ok = ok && strings.Contains(problem.Detail, word)
	}
	if !ok {
		r.t.Errorf("%.200s: got %d %.400s, want %d %s with %q", r.about, r.status, r.content, status, reason, words)
	}
	return problem
}

func read[T any](r *reply) (value T) {
	r.t.Helper()
	must(r.t, json.Unmarshal(r.content, &value))
	return value
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.2000s", what, diff)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
