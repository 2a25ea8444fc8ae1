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
	excerptsSize  = 64 << 20
	entryOverhead = 128
)

// cache holds the bodies of jobs that may soon start. It has the latest frames
// whole and, of a frame that had to be read again, what follows the body that was wanted.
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
}

func (e excerpt) end() int { return e.offset + len(e.data) }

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
	if left := excerpts[i].end() - int(body.Offset+body.Length); left < int(body.Length) {
		c.forget(excerpts[i])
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

func (c *cache) add(f broker.Frame) {
	if c.recent.Contains(f.Seq) {
		return
	}
	c.recent.Add(f.Seq, f.Data)
	for c.recentBytes += costOf(f.Data); c.recentBytes > recentSize; {
		c.recent.RemoveOldest()
	}
}

// missed notes that frame had to be read for body. No excerpt is evicted for
// another: turns go in a circle, so the oldest is the one that is needed next.
func (c *cache) missed(body *wire.Stored, frame []byte) {
	excerpts, wasRead := c.visit(body.Frame)
	start := int(body.Offset)
	share := excerptsSize / (max(c.excerpts, len(c.young)+len(c.old)) + 1)
	size := min(len(frame)-start, min(share, excerptsSize-c.excerptBytes)-entryOverhead)
	if wasRead && size >= 2*int(body.Length) {
		e := excerpt{offset: start, data: bytes.Clone(frame[start : start+size])}
		excerpts = append(excerpts, e)
		c.excerpts, c.excerptBytes = c.excerpts+1, c.excerptBytes+costOf(e.data)
	}
	c.young[body.Frame] = excerpts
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
