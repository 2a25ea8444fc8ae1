package wire

import (
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/shaper"
)

// Report is everything that a worker says about one queue: that it is alive,
// how much it can take, and how jobs ended. The keeper answers with a [Grant],
// and sends more to the same address as slots come up. Any report may be lost.
type Report struct {
	Queue string
	// Session is chosen at random by the worker.
	Session uint64
	// Sent is on the worker's clock. It only grows, and grants echo it.
	Sent time.Duration
	// Slots is how many jobs the worker will hold at once. Zero means no more.
	Slots int
	Hold  jobs.Scope
	// RoundTrip is the worker's doubt about the keeper's clock.
	RoundTrip time.Duration
	// Transit is how long permits take from decision to arrival.
	Transit time.Duration
	// Seen is the highest Grant.Through that has arrived. The worker ignores
	// any permit up to that token which arrives later.
	Seen uint64
	// Outcomes are repeated until a grant echoes a report that held them.
	Outcomes []Outcome
	// Full means that Holding lists every job that the worker has not reported.
	Full    bool
	Holding []Run
	// Leaving ends the session.
	Leaving bool
}

// Run names one start of one job. Tokens are never used twice.
type Run struct{ Seq, Token uint64 }

func (r *Run) code(c *Coder) {
	Uint(c, &r.Seq)
	Uint(c, &r.Token)
}

// Result is how a run ended.
type Result uint8

// Every result.
const (
	Done Result = iota
	Failed
	Permanent
	Throttled
	Unreachable
	// Unused is a permit under which nothing started, so its use of limits is refunded.
	Unused
	// Interrupted is a run that the worker cut short. It costs no attempt.
	Interrupted
	// Extend is no ending: it renews a pulled job's lease.
	Extend
)

// Outcome is the end of a run.
type Outcome struct {
	Run
	Result     Result
	Took       time.Duration
	RetryAfter time.Duration
	Error      string
}

func (o *Outcome) code(c *Coder) {
	o.Run.code(c)
	Uint(c, &o.Result)
	Int(c, &o.Took)
	Int(c, &o.RetryAfter)
	String(c, &o.Error)
}

func (*Report) kind() Kind { return kindReport }

func (m *Report) code(c *Coder) {
	String(c, &m.Queue)
	Fixed(c, &m.Session)
	Int(c, &m.Sent)
	Int(c, &m.Slots)
	String(c, &m.Hold)
	Int(c, &m.RoundTrip)
	Int(c, &m.Transit)
	Uint(c, &m.Seen)
	List(c, &m.Outcomes, (*Outcome).code)
	Bool(c, &m.Full)
	List(c, &m.Holding, (*Run).code)
	Bool(c, &m.Leaving)
}

// Grant is everything that a keeper says to a worker.
type Grant struct {
	Epoch uint64
	// Queue is the queue's incarnation, from which job ids are made.
	Queue uint32
	// Echo is Sent of the latest report, and Heard is when the keeper got it.
	Echo  time.Duration
	Heard shaper.Time
	// Decided is when the permits were chosen, and Sent when they left.
	Decided, Sent shaper.Time
	// Through is the highest token given to this session so far.
	Through uint64
	Lease   time.Duration
	// Window is how long after its slot a permit is good. Zero means no limit.
	Window time.Duration
	// Recall asks for the permits not yet used: all, or those of RecallKeys.
	Recall     bool
	RecallKeys []string
	// Lost are tokens that the worker holds and the keeper has given up on.
	Lost    []uint64
	Permits []Permit
}

// Permit lets one job start at its slot.
type Permit struct {
	Run
	Slot     shaper.Time
	Accepted shaper.Time
	Key      string
	Priority jobs.Priority
	Cost     int64
	Attempt  int
	Body     Stored
}

// Stored is a job's encoded [Body]. The keeper fills in where it lies in the
// log; its host reads Data from there, and only Data is sent.
type Stored struct {
	Frame          uint64
	Offset, Length uint32
	Data           []byte
}

func (*Grant) kind() Kind { return kindGrant }

func (m *Grant) code(c *Coder) {
	Uint(c, &m.Epoch)
	Uint(c, &m.Queue)
	Int(c, &m.Echo)
	Fixed(c, &m.Heard)
	Fixed(c, &m.Decided)
	Fixed(c, &m.Sent)
	Uint(c, &m.Through)
	Int(c, &m.Lease)
	Int(c, &m.Window)
	Bool(c, &m.Recall)
	List(c, &m.RecallKeys, func(key *string, c *Coder) { String(c, key) })
	List(c, &m.Lost, func(token *uint64, c *Coder) { Uint(c, token) })
	List(c, &m.Permits, func(p *Permit, c *Coder) {
		p.code(c)
		Fixed(c, &p.Slot)
		Fixed(c, &p.Accepted)
		String(c, &p.Key)
		Int(c, &p.Priority)
		Int(c, &p.Cost)
		Int(c, &p.Attempt)
		Bytes(c, &p.Body.Data)
	})
}

// Pull asks once for jobs that are leased one by one, to no session. A [Grant] is its reply.
type Pull struct {
	Queue string
	// Sent, RoundTrip and Transit are as in a [Report].
	Sent, RoundTrip, Transit time.Duration
	Max                      int
	Wait                     time.Duration
}

func (*Pull) kind() Kind { return kindPull }

func (m *Pull) code(c *Coder) {
	String(c, &m.Queue)
	Int(c, &m.Sent)
	Int(c, &m.RoundTrip)
	Int(c, &m.Transit)
	Int(c, &m.Max)
	Int(c, &m.Wait)
}

// Settle ends or extends pulled jobs. [Answers] is its reply.
type Settle struct{ Items []Settlement }

// Settlement is the outcome of one pulled job.
type Settlement struct {
	Queue       string
	Incarnation uint32
	Outcome
}

func (*Settle) kind() Kind { return kindSettle }

func (m *Settle) code(c *Coder) {
	List(c, &m.Items, func(s *Settlement, c *Coder) {
		String(c, &s.Queue)
		Uint(c, &s.Incarnation)
		s.code(c)
	})
}
