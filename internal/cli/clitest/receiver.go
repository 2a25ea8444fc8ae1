package clitest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/weirq/weir/internal/proctest"
)

// Receiver is a target that keeps every payload.
type Receiver struct {
	URL string

	t        testing.TB
	mu       sync.Mutex
	payloads []string
}

// NewReceiver starts a receiver that lasts as long as the test. It answers 422 to the payload "bad".
func NewReceiver(t testing.TB) *Receiver {
	r := &Receiver{t: t}
	server := httptest.NewServer(http.HandlerFunc(r.receive))
	t.Cleanup(server.Close)
	r.URL = server.URL
	return r
}

func (r *Receiver) receive(w http.ResponseWriter, request *http.Request) {
	payload, err := io.ReadAll(request.Body)
	if err != nil || string(payload) == "bad" {
		w.WriteHeader(http.StatusUnprocessableEntity)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.payloads = append(r.payloads, string(payload))
}

// Payloads returns those taken so far, in order of arrival.
func (r *Receiver) Payloads() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.payloads)
}

// Await waits for at least n payloads, and returns all that have come.
func (r *Receiver) Await(n int) (payloads []string) {
	r.t.Helper()
	Must(r.t, proctest.Eventually(r.t.Context(), func() error {
		if payloads = r.Payloads(); len(payloads) < n {
			return fmt.Errorf("the receiver has %d of %d jobs", len(payloads), n)
		}
		return nil
	}))
	return payloads
}
