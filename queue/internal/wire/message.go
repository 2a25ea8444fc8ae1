package wire

import (
	"fmt"

	"github.com/weirq/weir/queue/spec"
)

// version is the first byte of every message between processes.
const version = 1

// Kind is the second byte, and says which message follows.
type Kind uint8

// Every kind of message.
const (
	kindSubmit Kind = iota + 1
	kindAnswers
	kindReport
	kindGrant
	kindPull
	kindSettle
	kindAsk
	kindCommand
	kindReply
	kindBeacon
	kindRefusal
	kindVerdicts
)

// Message is anything that travels between a client and a keeper.
type Message interface {
	kind() Kind
	code(*Coder)
}

// Append appends the encoding of m to buf.
func Append(buf []byte, m Message) []byte {
	c := Coder{Buf: append(buf, version, byte(m.kind()))}
	m.code(&c)
	return c.Buf
}

var blank = map[Kind]func() Message{
	kindSubmit:   func() Message { return new(Submit) },
	kindAnswers:  func() Message { return new(Answers) },
	kindReport:   func() Message { return new(Report) },
	kindGrant:    func() Message { return new(Grant) },
	kindPull:     func() Message { return new(Pull) },
	kindSettle:   func() Message { return new(Settle) },
	kindAsk:      func() Message { return new(Ask) },
	kindCommand:  func() Message { return new(Command) },
	kindReply:    func() Message { return new(Reply) },
	kindBeacon:   func() Message { return new(Beacon) },
	kindRefusal:  func() Message { return new(Refusal) },
	kindVerdicts: func() Message { return new(Verdicts) },
}

// Decode reads one message. Its byte slices alias data. Bytes after the known
// fields are ignored, so that a later release can add fields at the end.
func Decode(data []byte) (Message, error) {
	if len(data) < 2 {
		return nil, ErrMalformed
	}
	if data[0] != version {
		return nil, fmt.Errorf("message version %d is not this program's %d: run the same release of Weir everywhere", data[0], version)
	}
	create, known := blank[Kind(data[1])]
	if !known {
		return nil, ErrMalformed
	}
	m, c := create(), Reader(data[2:])
	m.code(c)
	return m, c.Err
}

// Refusal is the reply to a request of which nothing was carried out.
type Refusal struct{ Error spec.Error }

func (*Refusal) kind() Kind      { return kindRefusal }
func (m *Refusal) code(c *Coder) { codeError(&m.Error, c) }

func codeError(e *spec.Error, c *Coder) {
	String(c, &e.Reason)
	String(c, &e.Message)
	Int(c, &e.RetryAfter)
}

// Phase says what a [Beacon] announces.
type Phase uint8

// The phases of a keeper, and the one call that others make to it.
const (
	// Unknown is a keeper that has not been heard from.
	Unknown Phase = iota
	// Loading is a keeper that has claimed the log and is reading it.
	Loading
	// Serving is a keeper that takes requests.
	Serving
	// Gone is a keeper that has stopped.
	Gone
	// Yield asks the keeper of Epoch to make way for a better placed process.
	Yield
)

// Beacon is how processes learn who keeps a group.
type Beacon struct {
	Group string
	Phase Phase
	// Epoch is the log position of the keeper's marker. It only grows.
	Epoch uint64
	// Score is lower for a process that is better placed to keep the group.
	Score int
	// Trouble says why the keeper cannot store jobs, if it cannot.
	Trouble string
}

func (*Beacon) kind() Kind { return kindBeacon }

func (m *Beacon) code(c *Coder) {
	String(c, &m.Group)
	Uint(c, &m.Phase)
	Uint(c, &m.Epoch)
	Int(c, &m.Score)
	String(c, &m.Trouble)
}
