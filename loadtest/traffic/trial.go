// Package traffic sends numbered jobs to Weir over HTTP, receives them as its
// target, and accounts for every one. Both ends share one clock.
package traffic

import (
	"bytes"
	"crypto/rand"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/loadtest/measure"
)

const (
	// MinSize is the smallest payload that has room for a job's number.
	MinSize     = 64
	contentType = "application/json"
)

// Trial is one series of jobs. It is the [http.Handler] to deliver them to,
// and is safe for concurrent use.
type Trial struct {
	*measure.Recorder
	prefix  string // tells this trial's jobs from those of an earlier one
	padding string

	mu      sync.Mutex
	sent    []submit // by job
	answers map[string]int
	counts  [outcomes]int
	altered int
	foreign int
}

type outcome uint8

const (
	unknown outcome = iota // no answer, or one after which the job may be stored
	accepted
	refused
	outcomes
)

type submit struct {
	scheduled, answered time.Duration
	outcome             outcome
}

// NewTrial returns a trial whose payloads have size bytes, and at least [MinSize].
func NewTrial(size int) *Trial {
	return &Trial{
		Recorder: measure.NewRecorder(),
		prefix:   `{"trial":"` + rand.Text()[:8] + `","job":`,
		padding:  strings.Repeat("x", max(size, MinSize)),
		answers:  map[string]int{},
	}
}

func (t *Trial) payload(job int) []byte {
	b := append(make([]byte, 0, len(t.padding)), t.prefix...)
	b = append(strconv.AppendInt(b, int64(job), 10), `,"padding":"`...)
	return append(append(b, t.padding[len(b)+2:]...), `"}`...)
}

// number gives the next job its number.
func (t *Trial) number(scheduled time.Duration) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sent = append(t.sent, submit{scheduled: scheduled})
	return len(t.sent) - 1
}

// answered notes the answer to a submit. A zero status means that none came.
func (t *Trial) answered(job int, reply Reply) {
	result, label := unknown, "no answer"
	if reply.Status != 0 {
		label = strings.TrimSpace(strconv.Itoa(reply.Status) + " " + string(reply.Reason))
	}
	if reply.Status == http.StatusAccepted {
		result = accepted
	} else if reply.Status/100 == 4 {
		result = refused
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sent[job].answered, t.sent[job].outcome = t.Now(), result
	t.answers[label]++
	t.counts[result]++
}

// Accepted is the number of submits answered with 202 so far.
func (t *Trial) Accepted() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[accepted]
}

// ServeHTTP records a delivery.
func (t *Trial) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, jobs.MaxPayload))
	if err != nil {
		// The worker died as it sent. The job must come again.
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	rest, ours := bytes.CutPrefix(body, []byte(t.prefix))
	digits, _, _ := bytes.Cut(rest, []byte(","))
	job, err := strconv.Atoi(string(digits))
	intact := ours && err == nil && job >= 0 && bytes.Equal(body, t.payload(job)) && r.Header.Get("Content-Type") == contentType

	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case !ours:
		t.foreign++
	case !intact || job >= len(t.sent):
		t.altered++
	default:
		t.Record(job)
	}
}
