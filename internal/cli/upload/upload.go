// Package upload submits a stream of jobs in batches, in order, waiting for room
// and riding out failures of the server.
package upload

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"
	"uuid"

	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/internal/cli/remote"
	"github.com/weirq/weir/queue/spec"
)

const (
	// Forever is a Wait with no limit.
	Forever time.Duration = math.MaxInt64
	// serverWait is how long one call waits for room. It sets how often progress is seen.
	serverWait = 2 * time.Second
	firstPause = 50 * time.Millisecond
	maxPause   = 2 * time.Second
)

// Result is what became of one job.
type Result struct {
	Line int    `json:"line,omitempty"`
	ID   string `json:"id,omitempty"`
	// Repeated means that the job's own idempotency key had been seen before.
	Repeated bool `json:"repeated,omitempty"`
	// Err is why the job was refused.
	Err error `json:"-"`
}

// Upload is one run. Only one batch is on its way at a time, which keeps the order.
type Upload struct {
	Client *remote.Client
	Queue  string
	// Wait is how long the queue may go on refusing for lack of room before jobs count as refused.
	Wait time.Duration
	// RetryFor is how long a server that has once answered may stay away.
	RetryFor time.Duration
	// OnResults gets every job's result once, in the order of the source.
	OnResults func([]Result) error
	// OnDelay is told why jobs have to wait.
	OnDelay func(cause error)

	run      string
	answered bool
	// fullSince and awaySince are zero while jobs are being accepted.
	fullSince, awaySince time.Time
}

// Run submits the jobs. After an error, those with no result may or may not be stored.
func (u *Upload) Run(ctx context.Context, source iter.Seq2[Job, error]) error {
	u.run = uuid.New().String()
	for batch, err := range batches(ctx, source) {
		if err == nil {
			err = u.settle(ctx, batch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// entry is a job and, once settled, its result.
type entry struct {
	*Job
	result  Result
	settled bool
}

func (u *Upload) settle(ctx context.Context, batch []Job) error {
	entries := make([]entry, len(batch))
	for i := range batch {
		job := &batch[i]
		entries[i] = entry{Job: job, result: Result{Line: job.Line, Err: job.Problem}, settled: job.Problem != nil}
	}
	for pause := firstPause; ; pause = min(2*pause, maxPause) {
		next := time.Now().Add(pause)
		cause := u.attempt(ctx, entries)
		var results []Result
		for len(entries) > 0 && entries[0].settled {
			results = append(results, entries[0].result)
			entries = entries[1:]
		}
		if err := u.OnResults(results); err != nil || len(entries) == 0 {
			return err
		}
		if len(results) > 0 {
			pause = firstPause
		}
		if !lacksRoom(cause) && !u.mayReturn(cause) {
			return cause
		}
		u.OnDelay(cause)
		select {
		case <-ctx.Done():
			return remote.ErrInterrupted
		case <-time.After(time.Until(next)):
		}
	}
}

// attempt sends the unsettled entries, and returns why the first that is still unsettled is so.
func (u *Upload) attempt(ctx context.Context, entries []entry) (cause error) {
	var open []*entry
	var lines []byte
	for i := range entries {
		if e := &entries[i]; !e.settled {
			open = append(open, e)
			line := e.BatchLine
			if line.IdempotencyKey == "" { // a key of this run's own makes resending safe
				line.IdempotencyKey = u.run + ":" + strconv.Itoa(e.Line)
			}
			lines = appendLine(lines, line)
		}
	}
	if len(open) == 0 {
		return nil
	}
	if u.fullSince.IsZero() {
		u.fullSince = time.Now()
	}
	answers, err := u.send(ctx, lines, len(open))
	if err != nil {
		return err
	}
	patient := time.Since(u.fullSince) < u.Wait
	for i, e := range open {
		answer := answers[i]
		if answer.ID != "" {
			e.result.ID, e.result.Repeated = answer.ID, answer.Repeated && e.IdempotencyKey != ""
			e.settled, patient = true, u.Wait > 0
			u.fullSince, u.awaySince = time.Time{}, time.Time{}
			continue
		}
		refusal := new(remote.Problem(answer.Refusal))
		if lacksRoom(refusal) && patient || isAway(refusal) {
			cause = cmp.Or[error](cause, refusal)
			continue
		}
		e.result.Err, e.settled = refusal, true
	}
	if !isAway(cause) {
		u.awaySince = time.Time{}
	}
	return cause
}

func (u *Upload) send(ctx context.Context, lines []byte, count int) ([]body.BatchResult, error) {
	header := http.Header{"Content-Type": {"application/jsonl"}}
	if wait := min(u.Wait-time.Since(u.fullSince), serverWait); wait > 0 {
		header.Set("Weir-Wait", strconv.FormatInt(wait.Milliseconds()+1, 10)+"ms")
	}
	status, data, err := u.Client.Exchange(ctx, remote.Request{
		Method: http.MethodPost, Path: []string{"queues", u.Queue, "batch"}, Header: header, Body: lines,
	})
	if err != nil {
		return nil, err
	}
	u.answered = true
	var reply body.Batch
	if json.Unmarshal(data, &reply) != nil || len(reply.Results) != count {
		refusal := u.Client.Refusal(status, data)
		if !lacksRoom(refusal) {
			return nil, refusal
		}
		return slices.Repeat([]body.BatchResult{{Refusal: body.Refusal(*refusal)}}, count), nil
	}
	if first := remote.Problem(reply.Results[0].Refusal); first.Reason == spec.NoQueue {
		return nil, &first
	}
	return reply.Results, nil
}

// mayReturn reports whether it is worth waiting for the server. One that has
// never answered is more likely a wrong address.
func (u *Upload) mayReturn(cause error) bool {
	if u.awaySince.IsZero() {
		u.awaySince = time.Now()
	}
	return isAway(cause) && u.answered && time.Since(u.awaySince) < u.RetryFor
}

// lacksRoom leaves out sampling, which trying again would defeat.
func lacksRoom(err error) bool {
	p, ok := errors.AsType[*remote.Problem](err)
	return ok && p.Status == http.StatusTooManyRequests && p.Reason != spec.Sample
}

func isAway(err error) bool {
	p, ok := errors.AsType[*remote.Problem](err)
	return ok && (p.Status >= 500 || p.Status == http.StatusRequestTimeout) || errors.Is(err, remote.ErrUnreachable)
}
