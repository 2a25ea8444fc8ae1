// Package body holds the JSON bodies of the HTTP API that are not already
// types of package spec. The server and the CLI share them.
package body

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/spec"
)

// Limits on one request.
const (
	MaxBatchLines = 10_000
	MaxBatchBytes = 32 << 20
	// MaxWait bounds Weir-Wait and a lease request's wait.
	MaxWait = 10 * time.Minute
	// MaxPage bounds the limit of a list, and the jobs of one lease request.
	MaxPage = 1000
)

// Malformed is the reason for refusing a request, or a line of one, that cannot be read.
const Malformed spec.Reason = "malformed"

// Problem is an error as RFC 9457 describes it.
type Problem struct {
	Type  string `json:"type"`
	Title string `json:"title"`
	Refusal
}

// Refusal says why a call, or one line of a batch, was refused.
type Refusal struct {
	Status     int         `json:"status"`
	Reason     spec.Reason `json:"reason"`
	Detail     string      `json:"detail"`
	RetryAfter Seconds     `json:"retry_after,omitzero"`
}

// Submitted answers the submit of one job.
type Submitted struct {
	ID string `json:"id"`
}

// BatchLine is one job of a batch. It has either Payload or PayloadBase64.
// Beware that [json.Marshal] compacts Payload; PayloadBase64 keeps any bytes.
type BatchLine struct {
	Payload        json.RawMessage `json:"payload,omitzero"`
	PayloadBase64  []byte          `json:"payload_base64,omitzero"`
	ContentType    string          `json:"content_type,omitempty"`
	Key            string          `json:"key,omitempty"`
	Delay          string          `json:"delay,omitempty"`
	TTL            string          `json:"ttl,omitempty"`
	Priority       string          `json:"priority,omitempty"`
	Cost           int64           `json:"cost,omitempty"`
	IdempotencyKey string          `json:"idempotency_key,omitempty"`
}

// Batch answers a batch. If no line was accepted, the same object is also the
// [Problem] of the first line.
type Batch struct {
	Accepted int `json:"accepted"`
	Refused  int `json:"refused"`
	// Results has one entry for each line that is not blank, in order.
	Results []BatchResult `json:"results"`
}

// BatchResult is what became of one line: Status 202 and an ID, or a refusal.
type BatchResult struct {
	Refusal
	ID       string `json:"id,omitempty"`
	Repeated bool   `json:"repeated,omitempty"`
	// Line is a refused line's number in the request, from 1, counting blank lines.
	Line int `json:"line,omitempty"`
}

// Queues lists the queues that the caller may see, by name.
type Queues struct {
	Queues []spec.Queue `json:"queues"`
}

// History is a queue's recent seconds, oldest first.
type History struct {
	Seconds []spec.Second `json:"seconds"`
	// Now is the server's Unix time, for readers whose own clock differs.
	Now int64 `json:"now"`
}

// Key narrows a pause, resume or purge to one key. Nil means the whole queue.
type Key struct {
	Key *string `json:"key,omitempty"`
}

// Purged answers a purge.
type Purged struct {
	Cancelled int64 `json:"cancelled"`
}

// IDs chooses dead jobs to replay or delete. Nil means all, and empty means none.
type IDs struct {
	IDs []string `json:"ids,omitzero"`
}

// Deleted answers the deletion of dead jobs.
type Deleted struct {
	Deleted int64 `json:"deleted"`
}

// LeaseRequest asks for up to Max jobs (1 by default), and waits up to Wait for the first.
type LeaseRequest struct {
	Max  int     `json:"max,omitzero" weir:"positive"`
	Wait Seconds `json:"wait,omitzero"`
}

// Leases answers a [LeaseRequest].
type Leases struct {
	Jobs []Lease `json:"jobs"`
}

// Lease is a job that its holder must finish, fail or extend before ExpiresAt.
type Lease struct {
	ID          string            `json:"id"`
	Lease       string            `json:"lease"`
	Payload     []byte            `json:"payload_base64"`
	ContentType string            `json:"content_type"`
	Headers     map[string]string `json:"headers"`
	Key         string            `json:"key"`
	Priority    jobs.Priority     `json:"priority"`
	Cost        int64             `json:"cost"`
	Attempt     int               `json:"attempt"`
	AcceptedAt  time.Time         `json:"accepted_at"`
	ExpiresAt   time.Time         `json:"expires_at"`
}

// Extended answers the extension of a lease.
type Extended struct {
	ExpiresAt time.Time `json:"expires_at"`
}

// Failure says why a leased job was not done. At most one of its flags may be set.
type Failure struct {
	Error       string  `json:"error,omitempty"`
	RetryAfter  Seconds `json:"retry_after,omitzero"`
	Permanent   bool    `json:"permanent,omitempty"`
	Throttled   bool    `json:"throttled,omitempty"`
	Unreachable bool    `json:"unreachable,omitempty"`
}

// Seconds is a duration that writes as a number of seconds, and reads from that
// or from text such as "1m30s".
type Seconds time.Duration

// Append adds s to a JSON text, rounded up to a millisecond.
func (s Seconds) Append(text []byte) []byte {
	return strconv.AppendFloat(text, math.Ceil(float64(s)/1e6)/1e3, 'f', -1, 64)
}

// MarshalJSON implements [json.Marshaler].
func (s Seconds) MarshalJSON() ([]byte, error) { return s.Append(nil), nil }

// UnmarshalJSON implements [json.Unmarshaler].
func (s *Seconds) UnmarshalJSON(data []byte) error {
	var seconds float64
	if json.Unmarshal(data, &seconds) != nil {
		var d spec.Duration
		if err := d.UnmarshalJSON(data); err != nil {
			return err
		}
		seconds = time.Duration(d).Seconds()
	}
	if seconds < 0 {
		return fmt.Errorf("%.40s is negative: use 0 or more", data)
	}
	*s = Seconds(math.Round(min(seconds, jobs.MaxDelay.Seconds()) * 1e9))
	return nil
}
