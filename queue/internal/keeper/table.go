package keeper

import (
	"iter"
	"math/bits"
	"slices"
	"sort"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/shaper"
)

// How long, and of how many jobs, a queue remembers the end and the idempotency key.
const (
	historyAge  = 24 * time.Hour
	historySize = 1_000_000
)

const pageSize = 64

// ending is how a job left its queue. The values are stored.
type ending uint8

const (
	endDone ending = iota
	endExpired
	endCancelled
	// endDeleted is a dead job that an operator deleted.
	endDeleted
	endings
)

var endingNames = [endings]jobs.State{jobs.Done, jobs.Expired, jobs.Cancelled, jobs.Dead}

// table finds a queue's jobs by sequence number, and remembers those that have
// ended at the cost of a few bits each.
type table struct {
	pages map[uint64]*page
	// inhabited are the pages that have jobs, in order.
	inhabited []*page
	// recent spares a look-up while neighbouring jobs come and go.
	recent *page
	// byLastEnd holds the pages that have history, the next to be forgotten first.
	byLastEnd list[page]
	ended     int
	// keys finds a job by the hash of its idempotency key.
	keys map[[2]uint64]uint64
}

// page covers pageSize neighbouring sequence numbers.
type page struct {
	first uint64
	// live has a bit for each job in jobs, which is nil when there are none. Of those, dead marks the dead.
	live, dead uint64
	jobs       *[pageSize]*job
	ended      [endings]uint64
	lastEnd    shaper.Time
	keys       *[pageSize]idempotent
	link       link[page]
}

type idempotent struct {
	wire.Idempotency
	// ended is zero while the job is in the queue.
	ended shaper.Time
}

func newTable() table { return table{pages: map[uint64]*page{}, keys: map[[2]uint64]uint64{}} }

func bit(seq uint64) uint64 { return 1 << (seq % pageSize) }

func (p *page) anyEnding() uint64 {
	var all uint64
	for _, ended := range p.ended {
		all |= ended
	}
	return all
}

func (t *table) pageOf(seq uint64) *page {
	if first := seq - seq%pageSize; t.recent == nil || t.recent.first != first {
		t.recent = t.pages[first]
	}
	return t.recent
}

func (t *table) makePage(seq uint64) *page {
	if t.pageOf(seq) == nil {
		t.recent = &page{first: seq - seq%pageSize}
		t.pages[t.recent.first] = t.recent
	}
	return t.recent
}

// find returns an unfinished or dead job, or nil.
func (t *table) find(seq uint64) *job {
	if p := t.pageOf(seq); p != nil && p.live&bit(seq) != 0 {
		return p.jobs[seq%pageSize]
	}
	return nil
}

func (t *table) endingOf(seq uint64) (ending, bool) {
	if p := t.pageOf(seq); p != nil {
		for how, ended := range p.ended {
			if ended&bit(seq) != 0 {
				return ending(how), true
			}
		}
	}
	return 0, false
}

func (t *table) add(j *job, key wire.Idempotency) {
	p := t.makePage(j.seq)
	if p.jobs == nil {
		p.jobs = new([pageSize]*job)
		t.inhabited = slices.Insert(t.inhabited, t.position(j.seq), p)
	}
	p.live |= bit(j.seq)
	p.jobs[j.seq%pageSize] = j
	if key.IsSet() {
		t.addKey(p, j.seq, idempotent{Idempotency: key})
	}
}

func (t *table) addKey(p *page, seq uint64, key idempotent) {
	if p.keys == nil {
		p.keys = new([pageSize]idempotent)
	}
	p.keys[seq%pageSize] = key
	// A key that has aged out may have been used again.
	t.keys[key.Key] = max(t.keys[key.Key], seq)
}

// firstWith returns the job that used an idempotency key, and the hash of its payload.
func (t *table) firstWith(key wire.Idempotency, now shaper.Time) (seq, payload uint64, found bool) {
	if seq, found = t.keys[key.Key]; !found {
		return 0, 0, false
	}
	first := t.pageOf(seq).keys[seq%pageSize]
	return seq, first.Payload, first.ended == 0 || now.Sub(first.ended) < historyAge
}

func (t *table) end(seq uint64, how ending, now shaper.Time) {
	p := t.makePage(seq)
	if p.live&bit(seq) != 0 {
		p.jobs[seq%pageSize] = nil
		if p.live &^= bit(seq); p.live == 0 {
			t.vacate(p)
		}
	}
	if p.keys != nil {
		p.keys[seq%pageSize].ended = now
	}
	ended := p.ended
	ended[how] |= bit(seq)
	t.setEnded(p, ended, now)
	t.byLastEnd.moveToBack(&p.link, p)
}

func (t *table) vacate(p *page) {
	p.jobs = nil
	if i := t.position(p.first); i == 0 {
		t.inhabited[0], t.inhabited = nil, t.inhabited[1:]
	} else {
		t.inhabited = slices.Delete(t.inhabited, i, i+1)
	}
}

// position is that of the first inhabited page that does not end before seq.
func (t *table) position(seq uint64) int {
	return sort.Search(len(t.inhabited), func(i int) bool { return t.inhabited[i].first+pageSize > seq })
}

func (t *table) markDead(seq uint64, isDead bool) {
	p := t.pageOf(seq)
	if p.dead &^= bit(seq); isDead {
		p.dead |= bit(seq)
	}
}

func (t *table) setEnded(p *page, ended [endings]uint64, last shaper.Time) {
	t.ended -= bits.OnesCount64(p.anyEnding())
	p.ended, p.lastEnd = ended, last
	t.ended += bits.OnesCount64(p.anyEnding())
}

// forget drops the history that is past its age or its bound, a page at a time.
func (t *table) forget(now shaper.Time) {
	for p := range t.byLastEnd.all {
		if t.ended <= historySize && now.Sub(p.lastEnd) < historyAge {
			return
		}
		for i := range uint64(pageSize) {
			if p.keys != nil && p.live&bit(i) == 0 {
				if key := p.keys[i].Key; t.keys[key] == p.first+i {
					delete(t.keys, key)
				}
				p.keys[i] = idempotent{}
			}
		}
		t.setEnded(p, [endings]uint64{}, 0)
		p.link.leave()
		if p.live == 0 {
			delete(t.pages, p.first)
			t.recent = nil
		}
	}
}

// sortHistory restores the order of forgetting, which restated pages do not keep.
func (t *table) sortHistory() {
	pages := slices.DeleteFunc(sortedValues(t.pages), func(p *page) bool { return p.anyEnding() == 0 })
	slices.SortStableFunc(pages, func(a, b *page) int { return int(a.lastEnd.Sub(b.lastEnd)) })
	for _, p := range pages {
		t.byLastEnd.moveToBack(&p.link, p)
	}
}

// after yields the unfinished and dead jobs that follow seq, in order. The caller may end them.
func (t *table) after(seq uint64) iter.Seq[*job] {
	return t.selected(seq, func(p *page) uint64 { return p.live })
}

// deadAfter is after, for dead jobs alone.
func (t *table) deadAfter(seq uint64) iter.Seq[*job] {
	return t.selected(seq, func(p *page) uint64 { return p.dead })
}

func (t *table) selected(after uint64, mask func(*page) uint64) iter.Seq[*job] {
	return func(yield func(*job) bool) {
		for i := t.position(after); i < len(t.inhabited); {
			p := t.inhabited[i]
			for seq := p.first; seq < p.first+pageSize && mask(p) != 0; seq++ {
				if seq > after && mask(p)&bit(seq) != 0 && !yield(p.jobs[seq%pageSize]) {
					return
				}
			}
			// A page that the caller has emptied has left the list.
			if p.live != 0 {
				i++
			}
		}
	}
}

func (p *page) record(incarnation uint32) pageRecord {
	r := pageRecord{Queue: incarnation, Seq: p.first, Ended: p.ended, LastEnd: p.lastEnd}
	if p.keys != nil {
		for i, key := range p.keys {
			if key.IsSet() {
				r.Keys = append(r.Keys, storedKey{Index: uint8(i), idempotent: key})
			}
		}
	}
	return r
}

func (t *table) restore(r *pageRecord) error {
	p := t.makePage(r.Seq)
	t.setEnded(p, r.Ended, r.LastEnd)
	for _, key := range r.Keys {
		if key.Index >= pageSize {
			return wire.ErrMalformed
		}
		t.addKey(p, p.first+uint64(key.Index), key.idempotent)
	}
	return nil
}

// watchHistory forgets what is due now, and comes back for the rest.
func (m *Machine) watchHistory(q *queue) {
	q.jobs.forget(m.now)
	if p := q.jobs.byLastEnd.first(); p != nil && !q.forgetting.armed() {
		m.alarms.set(&q.forgetting, deferred(func() { m.watchHistory(q) }), p.lastEnd.Add(historyAge+time.Minute))
	}
}
