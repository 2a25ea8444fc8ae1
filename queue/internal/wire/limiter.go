package wire

import (
	"time"

	"github.com/weirq/weir/shaper"
)

// Ask carries decisions of one cluster-wide limiter. [Verdicts] is its reply.
type Ask struct {
	Limiter string
	Specs   []shaper.Spec
	Takes   []Take
}

// Take asks whether Cost may pass for Key.
type Take struct {
	Key  string
	Cost int64
}

func (*Ask) kind() Kind { return kindAsk }

func (m *Ask) code(c *Coder) {
	String(c, &m.Limiter)
	List(c, &m.Specs, CodeSpec)
	List(c, &m.Takes, func(t *Take, c *Coder) {
		String(c, &t.Key)
		Int(c, &t.Cost)
	})
}

// Verdicts has one verdict for each take of an [Ask], in order.
type Verdicts struct{ Items []Verdict }

// Verdict is what a stack of limits says of one arrival.
type Verdict struct {
	// RefusedBy is a position in the stack counted from 1, or 0 if the arrival passes.
	RefusedBy int
	// Wait is the delay or, for a refusal, the time until a retry could pass: zero if none could.
	Wait time.Duration
}

func (*Verdicts) kind() Kind { return kindVerdicts }

func (m *Verdicts) code(c *Coder) {
	List(c, &m.Items, func(v *Verdict, c *Coder) {
		Int(c, &v.RefusedBy)
		Int(c, &v.Wait)
	})
}

// CodeSpec codes a limit.
func CodeSpec(s *shaper.Spec, c *Coder) {
	String(c, &s.Algorithm)
	Float(c, &s.Rate.Count)
	Int(c, &s.Rate.Per)
	Int(c, &s.Burst)
	Int(c, &s.MaxWait)
	Int(c, &s.Limit)
	Float(c, &s.Percent)
}
