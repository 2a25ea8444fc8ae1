package api_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirq/weir/internal/api"
	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/queue"
	"github.com/weirq/weir/queue/queuetest"
	"github.com/weirq/weir/queue/spec"
)

// pipes is a listener in memory, on which timeouts can run on fake time.
type pipes struct {
	dialled chan net.Conn
	closed  sync.Once
}

const connections = 50

// servePipes has no broker, so only calls that are over before they need one work.
func servePipes(t *testing.T) *pipes {
	p, server := &pipes{dialled: make(chan net.Conn)}, api.New(api.Options{Logger: slog.New(slog.DiscardHandler)})
	server.LimitConnections(connections)
	run(t, server, p)
	return p
}

func (p *pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p.dialled; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p *pipes) Close() error {
	p.closed.Do(func() { close(p.dialled) })
	return nil
}

func (p *pipes) Addr() net.Addr { return &net.UnixAddr{Name: "pipes"} }

func (p *pipes) dial(t *testing.T) net.Conn {
	near, far := net.Pipe()
	t.Cleanup(func() { near.Close() })
	p.dialled <- far
	return near
}

// send writes start at once, and then a byte a second until the server hangs up or the rest is out.
func (p *pipes) send(t *testing.T, start, rest string) net.Conn {
	conn, done := p.dial(t), make(chan struct{})
	go func() {
		defer close(done)
		_, err := io.WriteString(conn, start)
		for i := 0; err == nil && i < len(rest); i++ {
			time.Sleep(time.Second)
			_, err = io.WriteString(conn, rest[i:i+1])
		}
	}()
	t.Cleanup(func() { <-done })
	return conn
}

func get(path string) string { return "GET " + path + " HTTP/1.1\r\nHost: localhost\r\n\r\n" }

func post(path string, length int) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", path, length)
}

func receive(t *testing.T, conn net.Conn) *reply {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	must(t, err)
	return &reply{t: t, status: response.StatusCode, header: response.Header, content: content}
}

func TestSlowClientsAreCutOff(t *testing.T) {
	trickle := strings.Repeat("x", 1000)
	for name, c := range map[string]struct {
		start, rest string
		after       time.Duration
		answer      string
	}{
		"silent":       {"", "", api.HeaderTimeout, ""},
		"slow headers": {"GET /healthz HTTP/1.1\r\nSlow: ", trickle, api.HeaderTimeout, ""},
		"slow job":     {post(sms+"/jobs", len(trickle)), trickle, api.BodyTimeout, "nothing was stored"},
		"slow batch":   {post(sms+"/batch", len(trickle)), trickle, api.BodyTimeout, "408 Request Timeout"},
		"too large":    {post(sms+"/jobs", 1<<40), trickle, 0, "413 Request Entity Too Large"},
		"huge headers": {"GET /healthz HTTP/1.1\r\nHuge: " + strings.Repeat(trickle, 40), "", 0, "431"},
		"idle":         {get("/healthz"), "", api.IdleTimeout, "200 OK"},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			answer, _ := io.ReadAll(servePipes(t).send(t, c.start, c.rest))
			if held := time.Since(began); held < c.after || held > c.after+3*time.Second || !strings.Contains(string(answer), c.answer) {
				t.Errorf("%s: got %q and the end after %s, want %q and %s", name, answer, held, c.answer, c.after)
			}
		})
	}
}

func TestClientThatDoesNotReadIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := servePipes(t)
		late, never := p.send(t, get("/openapi.yaml"), ""), p.send(t, get("/openapi.yaml"), "")
		time.Sleep(api.WriteTimeout - time.Second)
		receive(t, late).is(200)
		time.Sleep(2 * time.Second)
		answer, _ := io.ReadAll(never)
		same(t, "answer after the timeout", string(answer), "")
	})
}

func TestFloodOfConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := servePipes(t)
		flood := func(count int) {
			for range count {
				synctest.Wait()
				p.dial(t)
			}
			synctest.Wait()
		}
		flood(connections - 1)
		early := p.dial(t)
		receive(t, p.send(t, post(sms+"/jobs", 0), "")).refused(503, "busy", "connections")
		receive(t, p.send(t, get("/healthz"), "")).is(200)

		flood(connections)
		_, err := io.WriteString(early, get("/v1/token"))
		must(t, err)
		receive(t, early).is(200)
		answer, _ := io.ReadAll(p.send(t, get("/healthz"), ""))
		same(t, "answer far past the limit", string(answer), "")
		time.Sleep(api.HeaderTimeout + time.Second)
		receive(t, p.send(t, get("/v1/token"), "")).is(200)
	})
}

// stall sends part of a request over loopback.
func (in *ingress) stall(start string) net.Conn {
	conn, err := net.Dial("tcp", in.addr)
	must(in.t, err)
	in.t.Cleanup(func() { conn.Close() })
	_, err = io.WriteString(conn, start)
	must(in.t, err)
	return conn
}

func TestLargeBodiesShareBoundedMemory(t *testing.T) {
	t.Parallel()
	const memory = 256 << 10
	in := serve(t, api.Options{}, func(s *api.Server) { s.LimitMemory(memory) })
	in.call("PUT", sms, plain).is(201)
	holds := func(bytes float64) func() bool {
		return func() bool { return in.metrics()["weir_http_body_bytes"] == bytes }
	}
	large := strings.Repeat("x", memory/2)
	in.stall(post(sms+"/batch", body.MaxBatchBytes)) // A promise of bytes takes no memory.
	hog := in.stall(post(sms+"/batch", body.MaxBatchBytes) + large)
	eventually(t, "the stalled body holds all the memory", holds(memory))

	in.call("POST", sms+"/jobs", large).refused(503, "busy", "nothing was stored")
	in.submit("small")
	in.settle(in.take(1)[0], "done", "").is(204)

	hog.Close()
	eventually(t, "the memory is free", holds(0))
	in.submit(large)
	same(t, "depth", in.stats().Depth, 1)
}

func TestBodyThatIsCutShortStoresNothing(t *testing.T) {
	t.Parallel()
	in := start(t, plain)
	for _, path := range []string{"/jobs", "/batch"} {
		conn := in.stall(post(sms+path, 100) + oneLine)
		must(t, conn.(*net.TCPConn).CloseWrite())
		receive(t, conn).refused(400, "malformed", "cut short")
	}
	same(t, "depth", in.stats().Depth, 0)
}

func TestWaitingRequestsAreBounded(t *testing.T) {
	t.Parallel()
	in := serve(t, api.Options{}, func(s *api.Server) { s.LimitWaiting(1) })
	in.call("PUT", sms, `{"rate": "unlimited", "lease": "10m", "capacity": 2}`).is(201)
	first := in.submit("")
	in.submit("")
	waiting := in.later("POST", sms+"/jobs", "", "Weir-Wait: 1m")

	in.call("POST", sms+"/jobs", "", "Weir-Wait: 10m").refused(429, spec.Capacity)
	in.call("POST", sms+"/batch", oneLine, "Weir-Wait: 10m").refused(429, spec.Capacity)
	// Producers that wait for room must not lock out those who would make it.
	l := in.take(1)[0]
	same(t, "job", l.ID, first)
	in.settle(l, "done", "").is(204)
	(<-waiting).is(202)

	in.take(2)
	puller := in.later("POST", sms+"/leases", `{"wait": "1m"}`)
	in.call("POST", sms+"/leases", `{"wait": "1m"}`).refused(503, "busy", "wait")
	in.server.Drain()
	(<-puller).is(200)
}

func TestShutdownEndsWaitsAndFinishesSubmits(t *testing.T) {
	t.Parallel()
	in := start(t, plain)
	in.call("PUT", "/v1/queues/full", `{"rate": "1/h", "capacity": 1}`).is(201)
	in.call("POST", "/v1/queues/full/jobs", "").is(202)
	producer, puller := in.later("POST", "/v1/queues/full/jobs", "", "Weir-Wait: 10m"), in.later("POST", sms+"/leases", `{"wait": "10m"}`)
	underWay := in.stall(post(sms+"/jobs", 10_000) + strings.Repeat("x", 9_999))
	eventually(t, "the body is being read", func() bool { return in.metrics()["weir_http_body_bytes"] > 0 })

	in.call("GET", "/readyz", "").is(200)
	in.server.Drain()
	in.call("GET", "/readyz", "").refused(503, spec.Unavailable, "shutting down")
	in.call("GET", "/healthz", "").is(200)
	(<-producer).refused(429, spec.Capacity)
	same(t, "jobs leased", len(read[body.Leases]((<-puller).is(200)).Jobs), 0)

	idle := in.stall(get("/healthz"))
	receive(t, idle).is(200)
	go func() { _ = in.stop() }() // The cleanup checks its result.
	_, _ = io.ReadAll(idle)       // It is closed once the shutdown has begun.
	_, err := io.WriteString(underWay, "x")
	must(t, err)
	receive(t, underWay).is(202)
}

func TestBrokerAway(t *testing.T) {
	t.Parallel()
	broker := queuetest.New(t)
	client, err := queue.Connect(t.Context(), broker.URL(), queue.Options{Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	in := serve(t, api.Options{Client: client})
	in.call("PUT", sms, plain).is(201)
	must(t, broker.Close())
	eventually(t, "the client to notice", func() bool {
		soon, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		return client.Ready(soon) != nil
	})

	var calls sync.WaitGroup
	for _, call := range []string{"POST " + sms + "/jobs", "POST " + sms + "/batch", "GET /v1/queues", "GET /readyz"} {
		method, path, _ := strings.Cut(call, " ")
		calls.Go(func() { in.call(method, path, oneLine).refused(503, spec.Unavailable, "broker") })
	}
	calls.Wait()
	in.call("GET", "/healthz", "").is(200)
	got := in.metrics()
	same(t, "stats up, and refusals", []float64{got["weir_queue_stats_up"], got[`weir_jobs_refused_total{queue="sms",reason="unavailable"}`]}, []float64{0, 2})
}
