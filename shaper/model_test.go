package shaper_test

import (
	"math"
	"math/big"
	"time"

	"pgregory.net/rapid"

	"github.com/weirq/weir/shaper"
)

// model is a limit as a textbook has it: it keeps every use for ever, works in
// exact fractions, and starts from the beginning for each answer.
type model struct {
	shaper.Spec
	uses []shaper.Use
}

func (m *model) isBucket() bool {
	return m.Algorithm != shaper.FixedWindow && m.Algorithm != shaper.SlidingWindow
}

// earliest is the first time from now at which cost fits. No use may be later than now, except in a bucket.
func (m *model) earliest(now shaper.Time, cost int64) shaper.Time {
	switch m.Algorithm {
	case shaper.TokenBucket:
		return m.tokensAt(now, cost, m.Burst)
	case shaper.LeakyBucket:
		return m.tokensAt(now, 1, 1)
	case shaper.Pace:
		return m.tokensAt(now, 1, m.Burst)
	}
	// Room appears only where a window ends.
	candidates := []shaper.Time{now, m.windowOf(now).Add(m.Rate.Per)}
	for _, u := range m.uses {
		candidates = append(candidates, max(now, u.At.Add(m.Rate.Per)))
	}
	first := shaper.Never
	for _, at := range candidates {
		if m.counted(at)+cost <= int64(m.Rate.Count) {
			first = min(first, at)
		}
	}
	return first
}

func (m *model) windowOf(t shaper.Time) shaper.Time {
	return t / shaper.Time(m.Rate.Per) * shaper.Time(m.Rate.Per)
}

// counted sums the uses that count against a window limit at a time.
func (m *model) counted(at shaper.Time) (sum int64) {
	for _, u := range m.uses {
		if m.Algorithm == shaper.FixedWindow && m.windowOf(u.At) == m.windowOf(at) ||
			m.Algorithm == shaper.SlidingWindow && u.At <= at && at.Sub(u.At) < m.Rate.Per {
			sum += u.Cost
		}
	}
	return sum
}

func whole[T ~int64](n T) *big.Rat { return big.NewRat(int64(n), 1) }

func (m *model) perNanosecond() *big.Rat {
	return new(big.Rat).Quo(new(big.Rat).SetFloat64(m.Rate.Count), whole(m.Rate.Per))
}

// tokensAt is the first time from now at which a bucket of the given size holds need tokens.
func (m *model) tokensAt(now shaper.Time, need, size int64) shaper.Time {
	if need > size {
		return shaper.Never
	}
	tokens, last, rate := whole(size), shaper.Time(0), m.perNanosecond()
	for i, u := range m.uses {
		if tokens.Add(tokens, new(big.Rat).Mul(rate, whole(u.At-last))); i == 0 || tokens.Cmp(whole(size)) > 0 {
			tokens = whole(size)
		}
		tokens, last = tokens.Sub(tokens, whole(u.Cost)), u.At
	}
	missing := new(big.Rat).Sub(whole(need), tokens)
	if len(m.uses) == 0 {
		return now
	}
	return max(now, roundUp(missing.Add(missing.Quo(missing, rate), whole(last))))
}

func roundUp(r *big.Rat) shaper.Time {
	n := new(big.Int).Div(new(big.Int).Neg(r.Num()), r.Denom())
	switch n.Neg(n); {
	case n.Sign() < 0:
		return 0
	case n.IsInt64():
		return shaper.Time(n.Int64())
	}
	return shaper.Never
}

func (m *model) patience() time.Duration {
	if m.Algorithm == shaper.LeakyBucket {
		return time.Duration(roundUp(new(big.Rat).Quo(whole(m.Burst), m.perNanosecond())))
	}
	return m.MaxWait
}

// slack is how far a right answer may be from the model's. A bucket works in
// whole nanoseconds, and with a fractional count, to the precision of a float.
func (m *model) slack() time.Duration {
	switch {
	case !m.isBucket():
		return 0
	case m.Rate.Count == math.Trunc(m.Rate.Count):
		return 1
	}
	units := m.Burst
	for _, u := range m.uses {
		units += u.Cost
	}
	return 2 + time.Duration(min(float64(units)*float64(m.Rate.Per)/m.Rate.Count, 1e19)*1e-15)
}

func near(a, b shaper.Time, slack time.Duration) bool {
	return a == b || a.Sub(b).Abs() <= slack
}

const tenYears = 3650 * 24 * time.Hour

// anySpec draws a valid limit over time, with rates from one in ten years to 1e15 a nanosecond.
func anySpec(t *rapid.T, algorithms ...shaper.Algorithm) shaper.Spec {
	s := shaper.Spec{Algorithm: rapid.SampledFrom(algorithms).Draw(t, "algorithm")}
	s.Rate.Per = rapid.SampledFrom([]time.Duration{time.Second, 500 * ms, time.Minute, 24 * time.Hour, 7, 1, tenYears}).Draw(t, "per")
	counts := []float64{1, 2, 3, 7, 10, 1024}
	if (&model{Spec: s}).isBucket() {
		counts = append(counts, 2.5, 1.1, 1e9, 3e9, 1e15)
		if s.Rate.Per < time.Hour {
			counts = append(counts, 1e-6)
		}
		s.Burst = rapid.SampledFrom([]int64{1, 2, 5, 10}).Draw(t, "burst")
	}
	s.Rate.Count = rapid.SampledFrom(counts).Draw(t, "count")
	if s.Algorithm == shaper.TokenBucket && rapid.Bool().Draw(t, "waits") {
		s.MaxWait = min(2*s.Rate.Interval(), tenYears)
	}
	return s
}

var timedAlgorithms = []shaper.Algorithm{shaper.TokenBucket, shaper.LeakyBucket, shaper.FixedWindow, shaper.SlidingWindow, shaper.Pace}

// anyStep draws a move of the clock, often onto an edge of the limit, and sometimes backwards.
func anyStep(t *rapid.T, s shaper.Spec) time.Duration {
	base := rapid.SampledFrom([]time.Duration{0, 0, s.Rate.Interval(), s.Rate.Interval() / 3, s.Rate.Per / 4, s.Rate.Per, -s.Rate.Per / 2}).Draw(t, "step")
	const most = tenYears / 10 // Keeps a whole run within the range of Time.
	return max(min(base, most), -most/10) + time.Duration(rapid.IntRange(-1, 1).Draw(t, "nudge"))
}

func anyCost(t *rapid.T) int64 {
	return rapid.SampledFrom([]int64{1, 1, 1, 2, 5, 13, 400}).Draw(t, "cost")
}
