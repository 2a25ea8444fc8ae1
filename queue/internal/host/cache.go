package host

import (
	"bytes"
	"math"
	"slices"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/weirq/weir/queue/internal/broker"
	"github.com/weirq/weir/queue/internal/wire"
)

const (
	// recentSize is enough while jobs start in about the order written.
	recentSize = 16 << 20
	// excerptsSize is used only by queues or keys that take turns from many places in the log.
	excerptsSize    = 64 << 20
	shortestExcerpt = 1 << 10
	entryOverhead   = 128
)

// cache holds the bodies of jobs that may soon start. It has the latest frames
// and, of each that had to be read again, a fair share from the body that was wanted.
type cache struct {
	recent      *simplelru.LRU[uint64, []byte]
	recentBytes int
	// Each frame that was read has an entry in one of these two, until it is unused for a whole generation.
	young, old   map[uint64][]excerpt
	excerpts     int
	excerptBytes int
}

type excerpt struct {
	offset int
	data   []byte
	// partial means that it serves one backlog, and is of no use once that has passed its end.
	partial bool
}

// fill reports whether the whole body is in e.
func (e excerpt) fill(body *wire.Stored) bool {
	start := int(body.Offset) - e.offset
	end := start + int(body.Length)
	if start < 0 || end > len(e.data) {
		return false
	}
	body.Data = e.data[start:end]
	return true
}

func newCache() (c *cache, err error) {
	c = &cache{young: map[uint64][]excerpt{}}
	c.recent, err = simplelru.NewLRU(math.MaxInt, func(_ uint64, frame []byte) { c.recentBytes -= costOf(frame) })
	return c, err
}

func costOf(data []byte) int { return len(data) + entryOverhead }

func (c *cache) fill(body *wire.Stored) bool {
	if frame, found := c.recent.Get(body.Frame); found {
		return excerpt{data: frame}.fill(body)
	}
	excerpts, _ := c.visit(body.Frame)
	i := slices.IndexFunc(excerpts, func(e excerpt) bool { return e.fill(body) })
	if i < 0 {
		return false
	}
	if e := excerpts[i]; e.partial && int(body.Offset+2*body.Length) > e.offset+len(e.data) {
		c.forget(e)
		c.young[body.Frame] = slices.Delete(excerpts, i, i+1)
	}
	return true
}

func (c *cache) visit(seq uint64) (excerpts []excerpt, wasRead bool) {
	if excerpts, wasRead = c.old[seq]; wasRead {
		delete(c.old, seq)
		c.young[seq] = excerpts
	}
	excerpts, wasRead = c.young[seq]
	return excerpts, wasRead
}

func (c *cache) add(f broker.Frame) (isNew bool) {
	if c.recent.Contains(f.Seq) {
		return false
	}
	c.recent.Add(f.Seq, f.Data)
	for c.recentBytes += costOf(f.Data); c.recentBytes > recentSize; {
		c.recent.RemoveOldest()
	}
	return true
}

// addRead takes a frame that had to be read for wanted. No excerpt is evicted
// for another: turns go in a circle, so the oldest is the one that is needed next.
func (c *cache) addRead(f broker.Frame, wanted wire.Stored) {
	if !c.add(f) {
		return
	}
	excerpts, wasRead := c.visit(f.Seq)
	known, offset := len(c.young)+len(c.old), int(wanted.Offset)
	if !wasRead && known >= excerptsSize/shortestExcerpt {
		return
	}
	share := min(excerptsSize/(max(c.excerpts, known)+1), excerptsSize-c.excerptBytes) - entryOverhead
	hasWhole := slices.ContainsFunc(excerpts, func(e excerpt) bool { return !e.partial })
	if wasRead && !hasWhole && share >= min(len(f.Data), max(shortestExcerpt, 2*int(wanted.Length))) {
		e := excerpt{data: f.Data}
		if share < len(f.Data) {
			e = excerpt{offset: offset, data: bytes.Clone(f.Data[offset:min(offset+share, len(f.Data))]), partial: true}
		}
		excerpts = append(excerpts, e)
		c.excerpts, c.excerptBytes = c.excerpts+1, c.excerptBytes+costOf(e.data)
	}
	c.young[f.Seq] = excerpts
}

func (c *cache) forget(e excerpt) {
	c.excerpts, c.excerptBytes = c.excerpts-1, c.excerptBytes-costOf(e.data)
}

// age ends a generation.
func (c *cache) age() {
	for _, excerpts := range c.old {
		for _, e := range excerpts {
			c.forget(e)
		}
	}
	c.old, c.young = c.young, map[uint64][]excerpt{}
}

func (c *cache) empty() {
	c.recent.Purge()
	c.age()
	c.age()
}
