//go:build unix

package e2e

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/weirq/weir/loadtest/measure"
	"github.com/weirq/weir/loadtest/traffic"
)

// delivery is one request from a worker.
type delivery struct {
	ID, Queue, Key    string
	Attempt           int
	ContentType, Body string
	At                time.Duration // on the trial's clock
}

// answer is the receiver's reply to a delivery.
type answer struct {
	status     int
	retryAfter string
}

var (
	done      = answer{status: http.StatusOK}
	failed    = answer{status: http.StatusInternalServerError}
	down      = answer{status: http.StatusServiceUnavailable}
	throttled = func(seconds string) answer { return answer{http.StatusTooManyRequests, seconds} }
)

// receiver is the target of every queue. It keeps every delivery, and passes those that it takes to the trial.
type receiver struct {
	url   string
	clock *traffic.Trial

	mu     sync.Mutex
	seen   []delivery
	decide func(delivery) answer
}

func newReceiver(t *testing.T, trial *traffic.Trial) *receiver {
	r := &receiver{clock: trial}
	r.answerAll(done)
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

// answerWith sets how later deliveries are answered. decide may block, and is called concurrently.
func (r *receiver) answerWith(decide func(delivery) answer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.decide = decide
}

func (r *receiver) answerAll(a answer) { r.answerWith(func(delivery) answer { return a }) }

// hang leaves later deliveries unanswered until release is called, or the test ends.
func (r *receiver) hang(t *testing.T) (release func()) {
	released := make(chan struct{})
	r.answerWith(func(delivery) answer {
		select {
		case <-released:
		case <-t.Context().Done():
		}
		return done
	})
	return func() { close(released) }
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		w.WriteHeader(failed.status)
		return
	}
	d := delivery{
		ID: req.Header.Get("Weir-Job-Id"), Queue: req.Header.Get("Weir-Queue"), Key: req.Header.Get("Weir-Key"),
		ContentType: req.Header.Get("Content-Type"), Body: string(body),
	}
	d.Attempt, _ = strconv.Atoi(req.Header.Get("Weir-Attempt"))

	r.mu.Lock()
	d.At = r.clock.Now()
	r.seen = append(r.seen, d)
	decide := r.decide
	r.mu.Unlock()

	a := decide(d)
	if a == done {
		req.Body = io.NopCloser(bytes.NewReader(body))
		r.clock.ServeHTTP(w, req)
		return
	}
	if a.retryAfter != "" {
		w.Header().Set("Retry-After", a.retryAfter)
	}
	w.WriteHeader(a.status)
}

func (r *receiver) deliveries() []delivery {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.seen)
}

func (r *receiver) deliveriesOf(id string) []delivery {
	return slices.DeleteFunc(r.deliveries(), func(d delivery) bool { return d.ID != id })
}

func (r *receiver) arrivals() (times measure.Timeline) {
	for _, d := range r.deliveries() {
		times = append(times, d.At)
	}
	return times
}
