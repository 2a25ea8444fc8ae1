package keeper

import (
	"container/heap"
	"slices"

	"github.com/weirq/weir/shaper"
)

// timer is embedded in whatever waits for a time, so that it can be moved or stopped cheaply.
type timer[T any] struct {
	at    shaper.Time
	owner T
	// order breaks ties, first come first served.
	order uint32
	// position counts from 1, so that the zero timer is stopped.
	position int32
}

func (t *timer[T]) armed() bool { return t.position > 0 }

// timers yields owners in the order of their times.
type timers[T any] struct {
	heap  timerHeap[T]
	order uint32
}

func (ts *timers[T]) set(t *timer[T], owner T, at shaper.Time) {
	switch {
	case at == shaper.Never:
		ts.stop(t)
	case !t.armed():
		ts.order++
		t.at, t.owner, t.order = at, owner, ts.order
		heap.Push(&ts.heap, t)
	case t.at != at:
		t.at = at
		heap.Fix(&ts.heap, int(t.position-1))
	}
}

func (ts *timers[T]) stop(t *timer[T]) {
	if t.armed() {
		heap.Remove(&ts.heap, int(t.position-1))
	}
}

func (ts *timers[T]) next() shaper.Time {
	if len(ts.heap) == 0 {
		return shaper.Never
	}
	return ts.heap[0].at
}

func (ts *timers[T]) pop() T { return heap.Pop(&ts.heap).(*timer[T]).owner }

type timerHeap[T any] []*timer[T]

func (h timerHeap[T]) Len() int { return len(h) }

func (h timerHeap[T]) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && int32(h[i].order-h[j].order) < 0
}

func (h timerHeap[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].position, h[j].position = int32(i+1), int32(j+1)
}

func (h *timerHeap[T]) Push(item any) {
	t := item.(*timer[T])
	*h = append(*h, t)
	t.position = int32(len(*h))
}

func (h *timerHeap[T]) Pop() any {
	t := popLast(h)
	t.position = 0
	return t
}

// popLast also gives back the memory that a past peak left unused.
func popLast[S ~[]*E, E any](s *S) *E {
	n := len(*s) - 1
	last := (*s)[n]
	(*s)[n] = nil
	if *s = (*s)[:n]; cap(*s) > 1024 && n < cap(*s)/8 {
		*s = slices.Clone(*s)
	}
	return last
}
