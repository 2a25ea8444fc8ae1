package keeper

import (
	"bytes"
	"sort"

	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/shaper"
)

const (
	// frameSize is where a frame is closed. Its last record may run past it.
	frameSize = 128 << 10
	// frameOverhead is what the broker stores beside each frame, rounded up.
	frameOverhead = 128
	segmentSize   = 1 << 20
)

// Commit is one step of the log. Its host stores Frame, if there is one, as
// message Seq, and calls [Machine.Stored]. Then it sends Replies, discards the
// frames before Trim, and gives those of Reread to [Machine.Relocate].
type Commit struct {
	Seq   uint64
	Frame []byte
	// HasJobs means that Frame holds bodies, which replies may soon need.
	HasJobs bool
	Replies []Reply
	Trim    uint64
	Reread  Span

	onStored []func()
}

// Span is the frames from First up to, but not including, End.
type Span struct{ First, End uint64 }

// Reply is a message on its way to a caller.
type Reply struct {
	To      Caller
	Message wire.Message
}

// Bodies yields the job bodies that the host must read from the log before it sends r.
func (r Reply) Bodies(yield func(*wire.Stored) bool) {
	switch m := r.Message.(type) {
	case *wire.Grant:
		for i := range m.Permits {
			if !yield(&m.Permits[i].Body) {
				return
			}
		}
	case *wire.Reply:
		for i := range m.Bodies {
			if !yield(&m.Bodies[i]) {
				return
			}
		}
	}
}

// journal is the tail of the log that has not been handed out, and an account of the rest.
type journal struct {
	// seq is the number that the open frame will have.
	seq    uint64
	frame  wire.Coder
	open   Commit
	closed []Commit
	// unsealed is the size of the frames in closed.
	unsealed int
	segments []segment
	// size is that of the whole log, and live that of the unfinished and dead jobs in it.
	size, live int64
	room       Room
}

// segment is a stretch of the log that is swept as a whole.
type segment struct {
	first uint64
	size  int64
	jobs  int
}

// record starts a record of the given kind, which the caller goes on to code.
func (m *Machine) record(k recordKind) *wire.Coder {
	l := &m.log
	if len(l.frame.Buf) >= frameSize {
		l.closeFrame()
	}
	if len(l.frame.Buf) == 0 {
		l.enterSegment(l.seq)
		h := header{Format: Format, Time: m.now, Token: m.token}
		h.code(&l.frame)
	}
	wire.Uint(&l.frame, &k)
	return &l.frame
}

func (m *Machine) reply(to Caller, message wire.Message) {
	m.log.open.Replies = append(m.log.open.Replies, Reply{To: to, Message: message})
}

// Seal returns the next commit, if there is one. Commits must be carried out in order.
func (m *Machine) Seal() (Commit, bool) {
	l := &m.log
	if len(l.closed) == 0 {
		l.closeFrame()
	}
	if len(l.closed) == 0 {
		return Commit{}, false
	}
	c := l.closed[0]
	l.closed[0] = Commit{}
	l.closed = l.closed[1:]
	l.unsealed -= len(c.Frame)
	return c, true
}

// Stored tells the machine that c is durable.
func (m *Machine) Stored(now shaper.Time, c Commit) {
	m.setClock(now)
	for _, do := range c.onStored {
		do()
	}
}

// Backlog is the number of bytes that wait to be sealed.
func (m *Machine) Backlog() int { return m.log.unsealed + len(m.log.frame.Buf) }

func (l *journal) closeFrame() {
	c := l.open
	if len(l.frame.Buf) > 0 {
		c.Seq, c.Frame = l.seq, bytes.Clone(l.frame.Buf)
		l.frame.Buf = l.frame.Buf[:0]
		l.unsealed += len(c.Frame)
		l.count(l.seq, c.Frame)
	} else if len(c.Replies) == 0 && len(c.onStored) == 0 && c.Trim == 0 && c.Reread == (Span{}) {
		return
	}
	l.closed, l.open = append(l.closed, c), Commit{}
}

func (l *journal) enterSegment(seq uint64) {
	if n := len(l.segments); n == 0 || l.segments[n-1].size >= segmentSize {
		l.segments = append(l.segments, segment{first: seq})
	}
}

// count adds a finished frame to the last segment.
func (l *journal) count(seq uint64, frame []byte) {
	size := int64(len(frame) + frameOverhead)
	l.segments[len(l.segments)-1].size += size
	l.size += size
	l.seq = seq + 1
}

// location is where a job's body lies. It keeps only the low bits of the frame's
// number, since the log never spans 2^32 frames.
type location struct{ frame, offset, length uint32 }

func (l *journal) stored(at location) wire.Stored {
	return wire.Stored{Frame: l.seq - uint64(uint32(l.seq)-at.frame), Offset: at.offset, Length: at.length}
}

// pin counts a body into its segment, or with -1 out of it.
func (l *journal) pin(at location, change int) {
	const recordOverhead = 48
	frame := l.stored(at).Frame
	i := len(l.segments) - 1
	if l.segments[i].first > frame {
		i = sort.Search(i, func(i int) bool { return l.segments[i].first > frame }) - 1
	}
	l.segments[i].jobs += change
	l.live += int64(change) * (int64(at.length) + recordOverhead)
}
