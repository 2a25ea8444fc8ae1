package queue

import (
	"context"
	"sync"

	"github.com/weirq/weir/queue/spec"
)

const (
	// batchSize keeps a batch, with one largest job on top, within the broker's largest message.
	batchSize = 400 << 10
	// One batch is being stored while the next is on its way.
	maxSending = 2
	// maxQueued bounds the memory that callers who have given up can leave behind.
	maxQueued = 128
)

// batcher lets concurrent callers share a message, and so an fsync. It adds no
// delay: a batch is whatever has gathered while the ones before were away.
type batcher[In, Out any] struct {
	// send returns one result for each item.
	send func(items []In, size int) ([]Out, error)

	mu      sync.Mutex
	queued  []*batch[In, Out]
	sending int
	// usual is the length of the last batch.
	usual int
}

type batch[In, Out any] struct {
	items []In
	size  int
	done  chan struct{}
	out   []Out
	err   error
}

func newBatcher[In, Out any](send func([]In, int) ([]Out, error)) *batcher[In, Out] {
	return &batcher[In, Out]{send: send}
}

// do sends the items, which take size bytes, together and in order. They may be sent even if ctx ends first.
func (b *batcher[In, Out]) do(ctx context.Context, size int, items ...In) ([]Out, error) {
	for ctx.Err() == nil {
		joined, at := b.join(size, items)
		select {
		case <-ctx.Done():
		case <-joined.done:
			if at < 0 {
				continue
			}
			if joined.err != nil {
				return nil, joined.err
			}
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
	last.items, last.size = append(last.items, items...), last.size+size
	if b.sending < maxSending {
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
		close(next.done)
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
