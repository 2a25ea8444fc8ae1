package load

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirq/weir/loadtest/peers/internal/stamp"
)

func TestALoopWithNoBoundMakesNoCall(t *testing.T) {
	_, err := Loop{Callers: 2}.Run(t.Context(), func(int) Call {
		return func(context.Context, int) error { return errors.New("a call was made") }
	})
	if err != nil {
		t.Error(err)
	}
}

func TestPostCountsEveryReplyOnce(t *testing.T) {
	var received atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		received.Add(int64(len(body)))
		switch r.URL.Path {
		case "/empty":
			w.WriteHeader(http.StatusAccepted)
		case "/short":
			http.Error(w, "the queue is full", http.StatusTooManyRequests)
		case "/chunked":
			_, _ = w.Write(make([]byte, 100_000))
		}
	}))
	defer server.Close()
	post := Post{
		Callers: 4, Calls: 300,
		URLs: []string{server.URL + "/empty", server.URL + "/short", server.URL + "/chunked"},
		Body: []byte("12345"), ContentType: "text/plain", Accept: []int{200, 202, 429},
	}
	replies, err := post.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, status := range post.Accept {
		if got := replies.Count(status); got != 100 {
			t.Errorf("counted %d replies of %d, want 100", got, status)
		}
	}
	if len(replies.Timings) != 300 || received.Load() != 1500 {
		t.Errorf("timed %d calls and the server read %d bytes, want 300 and 1500", len(replies.Timings), received.Load())
	}

	post.Accept = []int{200, 202}
	if _, err := post.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "429: the queue is full") {
		t.Errorf("an unexpected status gave %v, want the status and the body", err)
	}
}

func TestSinkLogsEveryNumberedBody(t *testing.T) {
	sink, err := NewSink()
	if err != nil {
		t.Fatal(err)
	}
	defer sink.Close()
	post := Post{
		Callers: 3, Calls: 100, URLs: []string{sink.URL}, Accept: []int{200},
		Body: stamp.Payload(16, 0), Numbered: true, First: 1000,
	}
	if _, err := post.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	starts := sink.Starts()
	if err := starts.Once(100); err != nil {
		t.Error(err)
	}
	for _, start := range starts {
		if start.Number < 1000 || start.Number >= 1100 {
			t.Fatalf("received job %d, want 1000 to 1099", start.Number)
		}
	}
	if starts.Once(101) == nil || append(starts, starts[0]).Once(101) == nil {
		t.Error("a lost or repeated job went unnoticed")
	}
}

func FuzzMessageReader(f *testing.F) {
	f.Add([]byte("HTTP/1.1 202 Accepted\r\nContent-Length: 2\r\n\r\n{}"))
	f.Add([]byte("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n"))
	f.Add([]byte("HTTP/1.1 -12 \r\nContent-Length: -1\r\n\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		reader := messageReader{in: bufio.NewReader(bytes.NewReader(data))}
		if status, err := reader.reply(); err == nil && (status < 0 || status > 999 || reader.body.Len() > len(data)) {
			t.Errorf("read status %d and a body of %d bytes from %q", status, reader.body.Len(), data)
		}
	})
}
