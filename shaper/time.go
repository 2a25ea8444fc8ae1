package shaper

import (
	"math"
	"math/bits"
	"time"
)

// Time is an instant from 1970 on, in Unix nanoseconds.
type Time int64

// Never is later than any other time.
const Never Time = math.MaxInt64

// Forever is the wait for something that will never happen.
const Forever time.Duration = math.MaxInt64

// At converts t. A time that is out of range becomes the nearest one in range.
func At(t time.Time) Time { return Time(t.Sub(time.Unix(0, 0))) }

// Std converts t to the standard library's type.
func (t Time) Std() time.Time { return time.Unix(0, int64(t)) }

// Add returns t+d. It saturates instead of overflowing, and Never stays Never.
func (t Time) Add(d time.Duration) Time {
	sum := t + Time(d)
	switch {
	case t == Never, d > 0 && sum < t:
		return Never
	case d < 0 && sum > t:
		return math.MinInt64
	}
	return sum
}

// Sub returns t-u. It saturates instead of overflowing, and Never is [Forever] away.
func (t Time) Sub(u Time) time.Duration {
	d := time.Duration(t - u)
	switch {
	case t > u && (d < 0 || t == Never):
		return Forever
	case t < u && d > 0:
		return math.MinInt64
	}
	return d
}

// fine is a time or a span that keeps the fraction of a nanosecond, so that
// intervals such as a third of a second add up with no drift.
type fine struct {
	whole Time
	// part is in units of 2⁻⁶⁴ ns.
	part uint64
}

var fineNever = fine{whole: Never}

// plus adds a span, which must not be negative.
func (f fine) plus(span fine) fine {
	part, carry := bits.Add64(f.part, span.part, 0)
	whole := f.whole + span.whole + Time(carry)
	if whole < f.whole || whole == Never || span.whole == Never {
		return fineNever
	}
	return fine{whole, part}
}

// minus subtracts a span. Neither may be negative.
func (f fine) minus(span fine) fine {
	if f.whole == Never {
		return f
	}
	part, borrow := bits.Sub64(f.part, span.part, 0)
	return fine{f.whole - span.whole - Time(borrow), part}
}

// times multiplies a span. Neither may be negative.
func (f fine) times(n int64) fine {
	carry, part := bits.Mul64(f.part, uint64(n))
	over, whole := bits.Mul64(uint64(f.whole), uint64(n))
	if over != 0 || whole >= uint64(Never)-carry {
		return fineNever
	}
	return fine{Time(whole + carry), part}
}

func (f fine) ceil() Time {
	if f.part != 0 {
		return f.whole + 1
	}
	return f.whole
}

func (f fine) float() float64 { return float64(f.whole) + float64(f.part)*0x1p-64 }
