package keeper

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/shaper"
)

// ClockDoubt is how far apart two keepers' clocks may be, with every limit kept across a failover.
const ClockDoubt = 50 * time.Millisecond

// replay is what a machine needs only while it reads the log. A sweep restates
// what it is about to discard, so the first records may speak of things that
// are described further on.
type replay struct {
	queues map[uint32]*queue
	meters map[uint64]*meter
	starts map[*job]startRecord
	// needed is the first frame that the log should still have.
	needed uint64
}

func newReplay() *replay {
	return &replay{queues: map[uint32]*queue{}, meters: map[uint64]*meter{}, starts: map[*job]startRecord{}, needed: 1}
}

func (r *replay) queue(incarnation uint32) *queue {
	if r.queues[incarnation] == nil {
		r.queues[incarnation] = newQueue(incarnation)
	}
	return r.queues[incarnation]
}

// record is one decoded record. Only the field that its kind names is meaningful.
type record struct {
	kind       recordKind
	definition []byte
	job        jobRecord
	body       location
	ref        jobRef
	progress   progress
	start      startRecord
	end        endRecord
	page       pageRecord
	hold       holdRecord
	keyPause   keyPauseRecord
	meter      meterRecord
	use        useRecord
	trim       uint64
}

// readFrame calls visit for each record. The record is reused.
func readFrame(seq uint64, frame []byte, visit func(header, *record) error) error {
	c := wire.Reader(frame)
	var h header
	if h.code(c); h.Format > Format {
		return errNewerFormat
	}
	var r record
	for c.Err == nil && len(c.Buf) > 0 {
		if r.code(c); c.Err != nil {
			break
		}
		length := len(r.job.Body)
		r.body = location{frame: uint32(seq), offset: uint32(len(frame) - len(c.Buf) - length), length: uint32(length)}
		c.Err = visit(h, &r)
	}
	if c.Err != nil {
		return fmt.Errorf("frame %d of the log is damaged: %w", seq, c.Err)
	}
	return nil
}

func (r *record) code(c *wire.Coder) {
	switch wire.Uint(c, &r.kind); r.kind {
	case recordMarker:
		wire.Fixed(c, new(uint64))
	case recordQueue, recordBudget:
		wire.Bytes(c, &r.definition)
	case recordDelete:
		wire.Uint(c, &r.ref.Queue)
	case recordJob:
		r.job.code(c)
	case recordStart:
		r.start.code(c)
	case recordProgress:
		r.ref.code(c)
		r.progress.code(c)
	case recordEnd:
		r.end.code(c)
	case recordPage:
		r.page.code(c)
	case recordHold:
		r.hold.code(c)
	case recordKeyPause:
		r.keyPause.code(c)
	case recordMeter:
		r.meter.code(c)
	case recordUse:
		r.use.code(c)
	case recordTrim:
		wire.Uint(c, &r.trim)
	default:
		c.Err = wire.ErrMalformed
	}
}

// Replay reads one frame. Frames must come in order, with no gap. It keeps no reference to frame.
func (m *Machine) Replay(seq uint64, frame []byte) error {
	m.log.enterSegment(seq)
	m.log.count(seq, frame)
	return readFrame(seq, frame, func(h header, r *record) error {
		m.setClock(h.Time)
		m.token = max(m.token, h.Token)
		return m.apply(r)
	})
}

func (m *Machine) apply(r *record) error {
	switch r.kind {
	case recordQueue, recordBudget:
		return m.applyDefinition(r)
	case recordDelete:
		m.dropQueue(m.replay.queue(r.ref.Queue))
		delete(m.replay.queues, r.ref.Queue)
	case recordJob:
		return m.applyJob(&r.job, r.body)
	case recordStart:
		m.token = max(m.token, r.start.Token)
		if j := m.replay.queue(r.start.Queue).jobs.find(r.start.Seq); j != nil {
			m.replay.starts[j] = r.start
		}
	case recordProgress:
		if j := m.replay.queue(r.ref.Queue).jobs.find(r.ref.Seq); j != nil {
			j.setProgress(r.progress)
			delete(m.replay.starts, j)
		}
	case recordEnd:
		return m.applyEnd(&r.end)
	case recordPage:
		return m.replay.queue(r.page.Queue).jobs.restore(&r.page)
	case recordHold:
		m.applyHold(&r.hold)
	case recordKeyPause:
		m.replay.queue(r.keyPause.Queue).lane(r.keyPause.Key).paused = r.keyPause.Paused
	case recordMeter:
		return m.applyMeter(&r.meter)
	case recordTrim:
		m.replay.needed = r.trim
	case recordUse:
		if mt := m.replay.meters[r.use.ID]; mt != nil {
			mt.apply(inherit(mt.spec, r.use.Use))
		}
	}
	return nil
}

func (m *Machine) applyDefinition(r *record) error {
	var d definition
	if err := json.Unmarshal(r.definition, &d); err != nil {
		return err
	}
	if r.kind == recordBudget {
		return m.budgetNamed(d.Name).define(d)
	}
	return m.replay.queue(d.Incarnation).define(d)
}

func (m *Machine) applyJob(r *jobRecord, body location) error {
	if !validJob(r.Priority, r.Cost, r.Weight, len(r.Body)) {
		return wire.ErrMalformed
	}
	q := m.replay.queue(r.Queue)
	if j := q.jobs.find(r.Seq); j != nil {
		m.moveBody(j, body)
	} else {
		m.insert(q, r, body)
	}
	return nil
}

func (m *Machine) applyEnd(r *endRecord) error {
	if r.Ending >= endings {
		return wire.ErrMalformed
	}
	q := m.replay.queue(r.Queue)
	if j := q.jobs.find(r.Seq); j != nil {
		delete(m.replay.starts, j)
		m.remove(j)
	}
	q.jobs.end(r.Seq, r.Ending, m.now)
	return nil
}

func (m *Machine) applyHold(r *holdRecord) {
	switch {
	case r.Budget != "":
		m.budgetNamed(r.Budget).hold.holdState = r.holdState
	case r.Key == "":
		m.replay.queue(r.Queue).hold.holdState = r.holdState
	default:
		m.replay.queue(r.Queue).lane(r.Key).ownHold().holdState = r.holdState
	}
}

func (m *Machine) applyMeter(r *meterRecord) error {
	if err := r.Spec.Validate(); err != nil {
		return err
	}
	if r.Spec.NewMeter() == nil {
		return wire.ErrMalformed
	}
	if old := m.meters.find(r.meterName); old != nil {
		delete(m.replay.meters, old.id)
	}
	for i, u := range r.Uses {
		r.Uses[i] = inherit(&r.Spec, u)
	}
	m.meters.lastID = max(m.meters.lastID, r.ID)
	m.replay.meters[r.ID] = m.installMeter(r.ID, r.meterName, m.meters.shared(r.Spec), r.Uses)
	return nil
}

// inherit dates a use from the log a little later, so that a keeper whose clock
// is ahead of the last one's frees nothing early. Fixed windows follow the clock by design.
func inherit(s *shaper.Spec, u shaper.Use) shaper.Use {
	if s.Algorithm != shaper.FixedWindow {
		u.At = u.At.Add(ClockDoubt)
	}
	return u
}

// Start ends the replay, whose last frame must have been this keeper's marker.
func (m *Machine) Start(now shaper.Time) error {
	if first := m.log.segments[0].first; first > m.replay.needed {
		return fmt.Errorf("the log starts at frame %d and needs all from %d on, so jobs are missing: restore a whole backup, or delete the stream to start empty", first, m.replay.needed)
	}
	m.Excuse(now)
	m.epoch = m.log.seq - 1
	if m.token > 0 {
		m.startsFrom = m.now.Add(lookahead)
	}
	for _, q := range sortedValues(m.replay.queues) {
		if q.Name == "" {
			m.dropQueue(q)
		} else {
			m.queues[q.Name] = q
		}
	}
	m.linkQueues()
	for _, q := range sortedValues(m.queues) {
		m.resumeQueue(q)
	}
	m.estimateRestatement()
	m.replay = nil
	return nil
}

func (m *Machine) resumeQueue(q *queue) {
	q.jobs.sortHistory()
	for j := range q.jobs.after(0) {
		if start, running := m.replay.starts[j]; running {
			m.resumeRun(j, start)
		} else {
			m.place(j)
		}
	}
	for _, l := range sortedValues(q.lanes) {
		m.tidyLane(l)
	}
	m.watchHistory(q)
}
