package wire

import (
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

// Submit carries the jobs of any number of callers. [Answers] is its reply.
type Submit struct{ Offers []Offer }

// Offer is one job at the door.
type Offer struct {
	Queue    string
	Key      string
	Priority jobs.Priority
	Cost     int64
	Delay    time.Duration
	At       shaper.Time
	TTL      time.Duration
	// Idempotency is zero for a job with no idempotency key.
	Idempotency Idempotency
	// SameCall joins this offer to the one before, as lines of one batch.
	SameCall bool
	// WillWait means that a refusal for lack of room is not final, and so is not counted.
	WillWait bool
	// InOrder holds the call's later lines behind this one if it finds no room: see [Blockage].
	InOrder bool
	// Weight is what counts against max_bytes.
	Weight uint32
	// Body is an encoded [Body]. The keeper never looks inside.
	Body []byte
}

// Idempotency is a hash of an idempotency key, and one of the payload that came with it.
type Idempotency struct {
	Key     [2]uint64
	Payload uint64
}

// IsSet reports whether the job has an idempotency key.
func (i *Idempotency) IsSet() bool { return i.Key != [2]uint64{} }

// Code codes i, in one byte if it is not set.
func (i *Idempotency) Code(c *Coder) {
	set := i.IsSet()
	Bool(c, &set)
	if set {
		Fixed(c, &i.Key[0])
		Fixed(c, &i.Key[1])
		Fixed(c, &i.Payload)
	} else if c.reading {
		*i = Idempotency{}
	}
}

func (*Submit) kind() Kind { return kindSubmit }

func (m *Submit) code(c *Coder) {
	// Neighbours mostly name the same queue, so one string serves them all.
	var queue string
	List(c, &m.Offers, func(o *Offer, c *Coder) {
		if c.reading {
			o.Queue = queue
		}
		String(c, &o.Queue)
		queue = o.Queue
		String(c, &o.Key)
		Int(c, &o.Priority)
		Int(c, &o.Cost)
		Int(c, &o.Delay)
		Int(c, &o.At)
		Int(c, &o.TTL)
		o.Idempotency.Code(c)
		Bool(c, &o.SameCall)
		Bool(c, &o.WillWait)
		Bool(c, &o.InOrder)
		Uint(c, &o.Weight)
		Bytes(c, &o.Body)
	})
}

// Body is the part of a job that only its handler needs. Its encoding is stored.
type Body struct {
	ContentType string
	Headers     []jobs.Header
	Payload     []byte
}

// Code codes b.
func (b *Body) Code(c *Coder) {
	String(c, &b.ContentType)
	List(c, &b.Headers, func(h *jobs.Header, c *Coder) {
		String(c, &h.Name)
		String(c, &h.Value)
	})
	Bytes(c, &b.Payload)
}

// Answers has one answer for each item of a [Submit] or [Settle], in order.
type Answers struct {
	Items []Answer
	// Errors are the distinct refusals, which Items point to.
	Errors []spec.Error
}

// Answer is what became of one item.
type Answer struct {
	// Refusal is a position in Errors counted from 1, or 0 for success.
	Refusal  uint32
	Job      ID
	Repeated bool
	// Wait is how long a limit delays the caller, or how long an extended lease lasts.
	Wait time.Duration
}

// Refuse appends a refusal, sharing the error with the one before if they are equal.
func (m *Answers) Refuse(err *spec.Error) {
	if n := len(m.Errors); n == 0 || m.Errors[n-1] != *err {
		m.Errors = append(m.Errors, *err)
	}
	m.Items = append(m.Items, Answer{Refusal: uint32(len(m.Errors))})
}

// Err returns the refusal of the i-th item, or nil.
func (m *Answers) Err(i int) *spec.Error {
	if n := m.Items[i].Refusal; n > 0 {
		return &m.Errors[n-1]
	}
	return nil
}

func (*Answers) kind() Kind { return kindAnswers }

func (m *Answers) code(c *Coder) {
	List(c, &m.Errors, codeError)
	List(c, &m.Items, func(a *Answer, c *Coder) {
		Uint(c, &a.Refusal)
		if int(a.Refusal) > len(m.Errors) {
			c.fail()
		}
		if a.Refusal == 0 {
			Uint(c, &a.Job.Queue)
			Uint(c, &a.Job.Seq)
			Bool(c, &a.Repeated)
			Int(c, &a.Wait)
		}
	})
}
