package program

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// headroom is the least that the heap may grow between collections. Go's
	// default, doubling, collects a small and busy heap many times a second.
	headroom = 64 << 20
	// smallestHeap is Go's own floor, which it scales by the same percentage.
	smallestHeap = 4 << 20

	// A process is quiet if it allocates less than quietBytes between two looks.
	lookEvery  = time.Second
	quietBytes = 1 << 20
	// worthReturning is how much must have been allocated before a collection is forced.
	worthReturning = 16 << 20
	// cacheLooks outlasts the embedded broker's caches, which are dropped some 10 s after their last use.
	cacheLooks = 14
)

// tendMemory spends memory on speed while the process is busy, and returns it
// to the system when it is quiet, which Go alone takes minutes to do.
func tendMemory(ctx context.Context) {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		keepHeadroom(ctx)
	}
	var l lull
	for looks := time.Tick(lookEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-looks:
		}
		if l.due(runtimeBytes("/gc/heap/allocs:bytes")) {
			runtime.GC() // a sync.Pool takes two collections to empty
			debug.FreeOSMemory()
		}
	}
}

// keepHeadroom sets the collector's percentage now, and after every collection until ctx ends.
func keepHeadroom(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	live := runtimeBytes("/gc/heap/live:bytes") + runtimeBytes("/gc/scan/stack:bytes")
	debug.SetGCPercent(int(max(100, 100*headroom/max(live, smallestHeap))))
	runtime.AddCleanup(new(*byte), keepHeadroom, ctx)
}

// lull decides when to return memory: as a burst ends, and once more when the caches have gone.
type lull struct {
	seen, returned uint64 // bytes ever allocated, at the last look and at the last return
	again          int    // quiet looks until the second return
}

func (l *lull) due(allocated uint64) bool {
	busy := allocated-l.seen >= quietBytes
	l.seen = allocated
	switch {
	case busy:
		return false
	case allocated-l.returned >= worthReturning:
		l.returned, l.again = allocated, cacheLooks
		return true
	}
	l.again--
	return l.again == 0
}

func runtimeBytes(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
