package keeper

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/weirq/weir/queue/internal/wire"
)

// A sweep starts when the log is this much larger than what it needs to hold.
const (
	busySlack = 16 << 20
	idleSlack = 256 << 10
	// The log is idle if it grew by less than idleSlack in this time.
	idlePeriod = 10 * time.Second
)

// sweep keeps the log short. It restates everything but the jobs, in steps, and
// then discards the oldest segments, first moving to the end any jobs that are
// left in them. A queue that drains in order leaves none.
type sweep struct {
	// restate is what is left to restate, and cut is the frame at which that began.
	restate []func()
	cut     uint64
	// discarding is set from then until the log is short enough.
	discarding bool
	rereading  bool
	// restatementSize estimates what a sweep writes before it can discard anything.
	restatementSize int64
	// unavoidable is the excess that the last sweep could not remove.
	unavoidable int64
	idleCheck   timer[alarm]
	sizeAtCheck int64
}

func (s *sweep) hasWork() bool { return s.discarding && !s.rereading }

// Room is how far the log may grow.
type Room struct {
	Bytes int64
	// Final means that the broker has refused to give more.
	Final bool
}

// SetRoom tells the machine of the log's bound. Until then it assumes that there is none.
func (m *Machine) SetRoom(r Room) { m.log.room = r }

// RoomNeeded is the size of the log, with what it takes to finish its jobs and sweep it.
func (m *Machine) RoomNeeded() int64 {
	return m.log.size + m.log.size/16 + m.sweep.restatementSize + 3*segmentSize
}

// Full reports whether new jobs are refused for lack of storage.
func (m *Machine) Full() bool { return m.log.room.Final && !m.hasRoom(segmentSize) }

func (m *Machine) hasRoom(more int64) bool {
	return m.log.room.Bytes == 0 || m.RoomNeeded()+more <= m.log.room.Bytes
}

func (m *Machine) estimateRestatement() {
	const perMeter, perPage, perKey = 96, 40, 36
	size := int64(m.meters.count) * perMeter
	for _, q := range m.queues {
		size += int64(q.definitionSize + len(q.jobs.pages)*perPage + len(q.jobs.keys)*perKey)
	}
	m.sweep.restatementSize = size
}

// excess is how much larger the log is than a sweep would leave it, with a
// margin that bounds how often a job is moved.
func (m *Machine) excess() int64 {
	margin := m.log.live
	if m.Full() {
		margin = 0
	}
	return m.log.size - m.log.live - margin - 2*m.sweep.restatementSize
}

func (m *Machine) sweepStep() {
	s := &m.sweep
	switch {
	case len(s.restate) > 0:
		for limit := m.Backlog() + frameSize/2; m.Backlog() < limit && len(s.restate) > 0; {
			s.restate[0]()
			s.restate = s.restate[1:]
		}
	case s.rereading:
	case s.discarding:
		s.restate = nil
		m.discardOldest()
	case len(m.log.frame.Buf) > 0 && m.log.seq%16 == 0 || m.Backlog() >= frameSize || m.log.room.Final:
		m.sweepIfOver(busySlack)
	}
	if !s.idleCheck.armed() && m.log.size != s.sizeAtCheck {
		s.sizeAtCheck = m.log.size
		m.alarms.set(&s.idleCheck, s, m.now.Add(idlePeriod))
	}
}

func (s *sweep) ring(m *Machine) {
	if m.log.size-s.sizeAtCheck < idleSlack {
		m.sweepIfOver(idleSlack)
	}
}

func (m *Machine) sweepIfOver(slack int64) {
	s, l := &m.sweep, &m.log
	m.estimateRestatement()
	if m.Full() {
		slack = idleSlack
	}
	excess := m.excess()
	s.unavoidable = max(min(s.unavoidable, excess), 0)
	if s.discarding || excess <= s.unavoidable+slack {
		return
	}
	l.closeFrame()
	l.segments = append(l.segments, segment{first: l.seq})
	s.cut, s.restate, s.discarding = l.seq, m.restatement(), true
}

// discardOldest drops the oldest segments while they hold no job, and then
// asks for the next one if the log is still too long.
func (m *Machine) discardOldest() {
	s, l := &m.sweep, &m.log
	var trim uint64
	for l.segments[0].first < s.cut && l.segments[0].jobs == 0 {
		l.size -= l.segments[0].size
		l.segments = l.segments[1:]
		trim = l.segments[0].first
	}
	if trim > 0 {
		wire.Uint(m.record(recordTrim), &trim)
		l.open.Trim = trim
	}
	if l.segments[0].first < s.cut && m.excess()+l.live/4 > 0 {
		l.open.Reread = Span{First: l.segments[0].first, End: l.segments[1].first}
		s.rereading = true
		return
	}
	s.discarding, s.unavoidable = false, max(m.excess(), 0)
}

// Relocate takes the frames that a commit asked to reread, in order, and moves their jobs to the end of the log.
func (m *Machine) Relocate(seq uint64, frame []byte) error {
	if seq+1 == m.log.segments[1].first {
		m.sweep.rereading = false
	}
	return readFrame(seq, frame, func(_ header, r *record) error {
		q := m.incarnations[r.job.Queue]
		if r.kind != recordJob || q == nil {
			return nil
		}
		if j := q.jobs.find(r.job.Seq); j != nil && j.body == r.body {
			m.rewrite(j, r.job)
		}
		return nil
	})
}

// sortedValues keeps the machine deterministic, which ranging over a map would not.
func sortedValues[K cmp.Ordered, V any](m map[K]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}
