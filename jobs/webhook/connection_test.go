package webhook_test

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/jobs/webhook"
)

// accept runs serve for each connection to a loopback port, and returns its address.
func accept(t testing.TB, serve func(net.Conn)) string {
	t.Helper()
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	go func() {
		for {
			conn, err := socket.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return socket.Addr().String()
}

// answer reads one request from conn and writes raw bytes back.
func answer(conn net.Conn, reply func(*http.Request) string) {
	if r, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(conn, reply(r))
	}
}

// script is a receiver that answers one request on each connection.
func script(t testing.TB, reply func(*http.Request) string) string {
	return accept(t, func(conn net.Conn) { answer(conn, reply) })
}

func always(reply string) func(*http.Request) string {
	return func(*http.Request) string { return reply }
}

// closedPort returns an address that refuses connections, and that nothing else can take: the near end of a connection.
func closedPort(t testing.TB) string {
	conn, err := net.Dial("tcp", accept(t, func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn.LocalAddr().String()
}

const ok = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"

func TestUnusualReplies(t *testing.T) {
	const outage = "receiver unreachable"
	tests := map[string]struct{ reply, want string }{
		"interim":          {"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\n\r\n" + ok, "done"},
		"HTTP/1.0":         {"HTTP/1.0 200 OK\r\n\r\nthanks", "done"},
		"body breaks off":  {"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nabc", "done"},
		"chunked":          {"HTTP/1.1 400 Bad\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nsl\r\n2\r\now\r\n0\r\n\r\n", "throttled"},
		"past the limit":   {"HTTP/1.1 500 Oops\r\n\r\n" + strings.Repeat(".", 64<<10) + "slow", "failed"},
		"nothing":          {"", outage},
		"not HTTP":         {"220 mail ready\r\n", outage},
		"enormous headers": {"HTTP/1.1 200 OK\r\nX: " + strings.Repeat("x", 1<<20) + "\r\n\r\n", outage},
	}
	bothWays(t, func(t *testing.T, job jobs.Job) {
		for name, test := range tests {
			deliver := mustNew(t, webhook.Target{URL: "http://" + script(t, always(test.reply)), ThrottleOn: []webhook.Match{{Body: "slow"}}})
			if err := deliver(t.Context(), job); outcome(err) != test.want {
				t.Errorf("%s: got %s (%v), want %s", name, outcome(err), err, test.want)
			}
		}
	})
}

func TestAnEndlessReplyIsCutOff(t *testing.T) {
	bothWays(t, func(t *testing.T, job jobs.Job) {
		deliver := handlerFor(t, webhook.Target{Timeout: time.Hour}, func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 4096))
			}
		})
		if err := deliver(t.Context(), job); err != nil {
			t.Error(err)
		}
	})
}

func TestConnectionsAreReusedAndRepliesNotMixedUp(t *testing.T) {
	const callers = 50
	bothWays(t, func(t *testing.T, job jobs.Job) {
		var peers sync.Map
		deliver := handlerFor(t, webhook.Target{}, func(w http.ResponseWriter, r *http.Request) {
			peers.Store(r.RemoteAddr, true)
			http.Error(w, r.Header.Get("Weir-Key"), http.StatusConflict)
		})
		var group sync.WaitGroup
		for i := range callers {
			group.Go(func() {
				job := job
				job.Key = strings.Repeat("k", i+1)
				for range 40 {
					if err := deliver(t.Context(), job); err == nil || !strings.HasSuffix(err.Error(), ": "+job.Key) {
						t.Errorf("%s got %v", job.Key, err)
					}
				}
			})
		}
		group.Wait()
		used := 0
		for range peers.Range {
			used++
		}
		if used > 4*callers {
			t.Errorf("%d callers used %d connections", callers, used)
		}
	})
}

func TestAConnectionThatTheReceiverClosedCostsNoAttempt(t *testing.T) {
	closed := make(chan struct{})
	deliver := mustNew(t, webhook.Target{URL: "http://" + accept(t, func(conn net.Conn) {
		answer(conn, always(ok))
		conn.Close()
		closed <- struct{}{}
	})})
	for range 3 {
		if err := deliver(t.Context(), jobs.Job{}); err != nil {
			t.Fatal(err)
		}
		<-closed
		time.Sleep(20 * time.Millisecond) // it must be idle for long enough to be checked
	}
}

func TestAJobIsNeverSentTwice(t *testing.T) {
	bothWays(t, func(t *testing.T, job jobs.Job) {
		var received atomic.Int32
		deliver := mustNew(t, webhook.Target{URL: "http://" + accept(t, func(conn net.Conn) {
			for _, reply := range []string{ok, ""} {
				answer(conn, func(*http.Request) string { received.Add(1); return reply })
			}
		})})
		first, second := deliver(t.Context(), job), deliver(t.Context(), job)
		if first != nil || outcome(second) != "receiver unreachable" || received.Load() != 2 {
			t.Errorf("got %v, then %v, in %d requests", first, second, received.Load())
		}
	})
}

// BenchmarkDeliver sets Weir's client against net/http's. Both figures include the receiver's work.
func BenchmarkDeliver(b *testing.B) {
	job := jobs.Job{ID: "job1", Queue: "sms", Attempt: 1, ContentType: "application/json", Payload: make([]byte, 256)}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer server.Close()
	deliver := mustNew(b, webhook.Target{URL: server.URL})
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}, Timeout: webhook.DefaultTimeout}
	measure := func(name string, post func(context.Context) error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetParallelism(256 / runtime.GOMAXPROCS(0))
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if err := post(b.Context()); err != nil {
						b.Error(err)
						return
					}
				}
			})
		})
	}
	measure("webhook", func(ctx context.Context) error { return deliver(ctx, job) })
	measure("net-http", func(context.Context) error {
		response, err := client.Post(server.URL, job.ContentType, bytes.NewReader(job.Payload))
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
}
