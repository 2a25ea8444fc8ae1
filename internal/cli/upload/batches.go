package upload

import (
	"context"
	"iter"

	"golang.org/x/sync/semaphore"

	"github.com/weirq/weir/internal/cli/remote"
)

// A batch stays inside the API's limits even if escaping makes its text six times longer.
const (
	batchJobs  = 5000
	batchBytes = 4 << 20
)

// batches reads ahead while a batch is on its way, and yields whatever has
// gathered meanwhile: a file goes in full batches, and a slow pipe's lines go at once.
func batches(ctx context.Context, source iter.Seq2[Job, error]) iter.Seq2[[]Job, error] {
	return func(yield func([]Job, error) bool) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		r := &readAhead{jobs: make(chan Job, batchJobs), room: semaphore.NewWeighted(batchBytes)}
		// Nothing waits for this goroutine: a read from a pipe cannot be interrupted.
		go r.fill(ctx, source)
		for {
			batch, err := r.take(ctx)
			if err != nil {
				yield(nil, err)
			}
			if len(batch) == 0 || !yield(batch, nil) {
				return
			}
		}
	}
}

type readAhead struct {
	jobs chan Job
	room *semaphore.Weighted
	// err is why jobs was closed.
	err error
}

func (r *readAhead) fill(ctx context.Context, source iter.Seq2[Job, error]) {
	defer close(r.jobs)
	for job, err := range source {
		if r.err = err; err != nil {
			return
		}
		if r.room.Acquire(ctx, job.weight()) != nil {
			r.err = remote.ErrInterrupted
			return
		}
		select {
		case r.jobs <- job:
		case <-ctx.Done():
			r.err = remote.ErrInterrupted
			return
		}
	}
}

// take returns no jobs at the end of the source.
func (r *readAhead) take(ctx context.Context) ([]Job, error) {
	select {
	case <-ctx.Done():
		return nil, remote.ErrInterrupted
	case first, open := <-r.jobs:
		if !open {
			return nil, r.err
		}
		batch := make([]Job, 1, min(1+len(r.jobs), batchJobs))
		batch[0] = first
		weight := first.weight()
		for len(batch) < cap(batch) {
			job := <-r.jobs
			batch = append(batch, job)
			weight += job.weight()
		}
		r.room.Release(weight)
		return batch, nil
	}
}

func (j *Job) weight() int64 {
	text := len(j.Payload) + len(j.PayloadBase64) + len(j.Key) + len(j.IdempotencyKey) + len(j.ContentType) + len(j.Delay) + len(j.TTL) + len(j.Priority)
	return int64(min(text, batchBytes))
}
