// Package jobs defines what producers submit, what handlers receive, and how a
// handler says what became of a job. It knows nothing of the broker.
package jobs

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// Handler does one job. Nil means done; any other error means try again later,
// unless it comes from [Permanent], [Throttled] or [Unreachable]. A panic fails
// the job, not the worker. The context ends when the worker loses its lease on
// the job, or when its grace time runs out.
type Handler func(ctx context.Context, job Job) error

// Job is one delivery of a submitted job.
type Job struct {
	ID          string
	Queue       string
	Key         string
	Payload     []byte
	ContentType string
	Headers     []Header
	Priority    Priority
	Cost        int64
	// Attempt counts from 1. Only failures raise it: throttling, outages and
	// lost workers do not.
	Attempt    int
	AcceptedAt time.Time
}

// Header is a name and value that travels with a job, such as traceparent.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Header returns the value of the named header in any letter case, or "".
func (j Job) Header(name string) string {
	for _, h := range j.Headers {
		if strings.EqualFold(h.Name, name) {
			return h.Value
		}
	}
	return ""
}

// Priority is strict: a job starts only while none of a higher priority can.
// The zero value is [Normal].
type Priority int8

// The priorities, in the order in which they start.
const (
	High Priority = iota - 1
	Normal
	Low
)

func (p Priority) String() string {
	switch p {
	case High:
		return "high"
	case Low:
		return "low"
	default:
		return "normal"
	}
}

// MarshalText implements [encoding.TextMarshaler].
func (p Priority) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads high, normal or low in any letter case.
func (p *Priority) UnmarshalText(text []byte) error {
	for _, known := range []Priority{High, Normal, Low} {
		if strings.EqualFold(string(text), known.String()) {
			*p = known
			return nil
		}
	}
	return fmt.Errorf("priority %.40q is unknown: use high, normal or low", text)
}

// State is where a job is in its life.
type State string

// A job is waiting, scheduled or running until it ends in one of the other four.
const (
	Waiting   State = "waiting"
	Scheduled State = "scheduled"
	Running   State = "running"
	Done      State = "done"
	Dead      State = "dead"
	Expired   State = "expired"
	Cancelled State = "cancelled"
)
