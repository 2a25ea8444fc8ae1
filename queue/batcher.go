package queue

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirq/weir/queue/spec"
)

const (
	// batchSize keeps a batch, with one largest job on top, within the broker's largest message.
	batchSize = 400 << 10
	// A second batch may be on its way only if it is large. Small ones do better to share a write.
	maxSending    = 2
	longestGather = 300 * time.Microsecond
	// maxQueued bounds the memory that callers who have given up can leave behind.
	maxQueued = 128
)

// batcher lets concurrent callers share a message, and so an fsync. A lone
// caller is not delayed: a batch is whatever has gathered while the ones before were away.
type batcher[In, Out any] struct {
	// send returns one result for each item.
	send func(items []In, size int) ([]Out, error)

	mu      sync.Mutex
	queued  []*batch[In, Out]
	sending int
	// usual is the length of the last batch.
	usual int
	// joins counts the calls so far.
	joins atomic.Uint64
}

type batch[In, Out any] struct {
	items []In
	size  int
	// callers have not yet taken their results.
	callers atomic.Int32
	done    chan struct{}
	out     []Out
	err     error
}

func newBatcher[In, Out any](send func([]In, int) ([]Out, error)) *batcher[In, Out] {
	return &batcher[In, Out]{send: send}
}

// do sends the items, which take size bytes, together and in order. They may be sent even if ctx ends first.
func (b *batcher[In, Out]) do(ctx context.Context, size int, items ...In) ([]Out, error) {
	for ctx.Err() == nil {
		joined, at := b.join(size, items)
		finished := false
		select {
		case <-ctx.Done():
		case <-joined.done:
			finished = true
		}
		if at < 0 {
			continue
		}
		joined.callers.Add(-1)
		if finished && joined.err != nil {
			return nil, joined.err
		} else if finished {
			return joined.out[at : at+len(items)], nil
		}
	}
	return nil, ctx.Err()
}

// join returns the items' place in a batch or, with no room, -1 and a batch to wait for.
func (b *batcher[In, Out]) join(size int, items []In) (*batch[In, Out], int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if n := len(b.queued); n == 0 || b.queued[n-1].size+size > batchSize {
		if n >= maxQueued {
			return b.queued[0], -1
		}
		b.queued = append(b.queued, &batch[In, Out]{items: make([]In, 0, max(b.usual, len(items))), done: make(chan struct{})})
	}
	last := b.queued[len(b.queued)-1]
	at := len(last.items)
	b.joins.Add(1)
	last.callers.Add(1)
	last.items, last.size = append(last.items, items...), last.size+size
	if b.sending == 0 || b.sending < maxSending && b.queued[0].size >= batchSize/8 {
		b.sending++
		go b.flush()
	}
	return last, at
}

func (b *batcher[In, Out]) flush() {
	for next := b.next(); next != nil; next = b.next() {
		if next.out, next.err = b.send(next.items, next.size); next.err == nil && len(next.out) != len(next.items) {
			next.err = spec.Errorf(spec.Unavailable, "the keeper answered %d of %d items: run the same release of Weir everywhere", len(next.out), len(next.items))
		}
		shared := next.callers.Load() > 1
		if close(next.done); shared {
			b.gather(next)
		}
	}
}

// gather lets the callers of a finished batch run. Most come straight back, and
// each that missed the next batch would wait for two.
func (b *batcher[In, Out]) gather(finished *batch[In, Out]) {
	for began := time.Now(); time.Since(began) < longestGather; {
		joins, woken := b.joins.Load(), finished.callers.Load() == 0
		if runtime.Gosched(); woken && b.joins.Load() == joins {
			return
		}
	}
}

func (b *batcher[In, Out]) next() *batch[In, Out] {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.queued) == 0 {
		b.sending--
		return nil
	}
	next := b.queued[0]
	b.queued[0], b.queued, b.usual = nil, b.queued[1:], min(len(next.items), 256)
	return next
}
