package shaper

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// Algorithm names a kind of limit.
type Algorithm string

// The algorithms, with the fields of [Spec] that each uses.
const (
	// TokenBucket lets Burst units through at once, and refills at Rate. A
	// caller who would have enough within MaxWait is delayed, not refused.
	TokenBucket Algorithm = "token_bucket"
	// LeakyBucket delays callers to an even Rate, and refuses them past Burst units waiting.
	LeakyBucket Algorithm = "leaky_bucket"
	// FixedWindow allows Rate.Count in each period of the UTC clock, and so up
	// to twice that across the edge between two.
	FixedWindow Algorithm = "fixed_window"
	// SlidingWindow never allows more than Rate.Count in any span of Rate.Per.
	// It is exact up to a count of 1024. Above that it bounds its memory by
	// holding a use for up to a thousandth of the window too long.
	SlidingWindow Algorithm = "sliding_window"
	// Concurrency allows Limit units in flight.
	Concurrency Algorithm = "concurrency"
	// Sample allows Percent of all calls, each with the same chance.
	Sample Algorithm = "sample"
	// Pace is a token bucket with Rate and Burst in which any cost may start as
	// soon as one unit fits, and the next waits longer. Big costs never starve.
	Pace Algorithm = "pace"
)

var fieldsOf = map[Algorithm][]string{
	TokenBucket:   {"rate", "burst", "max_wait"},
	LeakyBucket:   {"rate", "burst"},
	FixedWindow:   {"rate"},
	SlidingWindow: {"rate"},
	Concurrency:   {"limit"},
	Sample:        {"percent"},
	Pace:          {"rate", "burst"},
}

// maxRefill keeps the time at which a bucket is full again within the range of [Time].
const maxRefill = 10 * maxPeriod

// Spec describes one limit. Fields that its algorithm does not use must be zero.
type Spec struct {
	Algorithm Algorithm `json:"algorithm"`
	Rate      Rate      `json:"rate,omitzero"`
	// Burst defaults to Rate.Count, rounded up, for a token bucket, and otherwise to 1.
	Burst   int64         `json:"burst,omitzero"`
	MaxWait time.Duration `json:"max_wait,omitzero"`
	Limit   int64         `json:"limit,omitzero"`
	Percent float64       `json:"percent,omitzero"`
}

// Validate returns the first problem with s, and its cure.
func (s Spec) Validate() error {
	const choices = "use token_bucket, leaky_bucket, fixed_window, sliding_window, concurrency or sample"
	takes, known := fieldsOf[s.Algorithm]
	switch {
	case s.Algorithm == "":
		return errors.New("algorithm is required: " + choices)
	case !known:
		return fmt.Errorf("algorithm %.40q is unknown: %s", s.Algorithm, choices)
	}
	for _, field := range [...]struct {
		name string
		set  bool
	}{{"rate", !s.Rate.IsZero()}, {"burst", s.Burst != 0}, {"max_wait", s.MaxWait != 0}, {"limit", s.Limit != 0}, {"percent", s.Percent != 0}} {
		if field.set && !slices.Contains(takes, field.name) {
			return fmt.Errorf("%s does not use %s: remove it (it takes %s)", s.Algorithm, field.name, strings.Join(takes, ", "))
		}
	}
	switch s.Algorithm {
	case Concurrency:
		if s.Limit < 1 || s.Limit > maxCount {
			return fmt.Errorf("limit %d is out of range: set it to how many may be in flight, from 1 to 1e15", s.Limit)
		}
	case Sample:
		if s.Percent < 0 || s.Percent > 100 || math.IsNaN(s.Percent) {
			return fmt.Errorf("percent %v is out of range: use 0 to 100", s.Percent)
		}
	default:
		return s.validateTimed()
	}
	return nil
}

func (s Spec) validateTimed() error {
	if err := s.Rate.Validate(); err != nil {
		return fmt.Errorf("rate %w", err)
	}
	switch {
	case s.isWindow() && !s.Rate.isWhole():
		return fmt.Errorf("rate %v is not a whole count, which a window needs: lengthen the period, as in 5/2s for 2.5/s", s.Rate)
	case s.Burst < 0 || s.Burst > maxCount:
		return fmt.Errorf("burst %d is out of range: use 1 to 1e15", s.Burst)
	case s.Rate.interval().times(s.Burst).ceil() > Time(maxRefill):
		return fmt.Errorf("burst %d is over a century's worth at %v: lower it, or raise the rate", s.Burst, s.Rate)
	case s.MaxWait < 0 || s.MaxWait > maxPeriod:
		return fmt.Errorf("max_wait %v is out of range: use 0 to ten years", s.MaxWait)
	}
	return nil
}

// String names the limit, as in "token_bucket 10/s, burst 100".
func (s Spec) String() string {
	switch s.Algorithm {
	case "":
		return "no limit"
	case Concurrency:
		return fmt.Sprintf("%s %d", s.Algorithm, s.Limit)
	case Sample:
		return fmt.Sprintf("%s %v%%", s.Algorithm, s.Percent)
	}
	text := fmt.Sprintf("%s %v", s.Algorithm, s.Rate)
	if s.Burst != 0 {
		text += fmt.Sprintf(", burst %d", s.Burst)
	}
	if s.MaxWait != 0 {
		text += fmt.Sprintf(", max_wait %v", s.MaxWait)
	}
	return text
}

// Patience is the longest that a caller is delayed instead of refused:
// MaxWait, or the time that a leaky bucket takes to let out Burst units.
func (s Spec) Patience() time.Duration {
	if s.Algorithm == LeakyBucket {
		return time.Duration(s.Rate.interval().times(max(s.Burst, 1)).ceil())
	}
	return s.MaxWait
}

func (s Spec) isWindow() bool { return s.Algorithm == FixedWindow || s.Algorithm == SlidingWindow }

// atOnce is how many units an idle meter lets through with no wait.
func (s Spec) atOnce() int64 {
	switch {
	case s.isWindow():
		return int64(min(s.Rate.Count, maxCount))
	case s.Algorithm == TokenBucket && s.Burst == 0:
		return int64(min(math.Ceil(s.Rate.Count), maxCount))
	case s.Algorithm == LeakyBucket:
		return 1
	}
	return max(s.Burst, 1)
}

// Sampled reports whether a call is among the given percentage, for a
// uniformly random draw. 0 and 100 are exact.
func Sampled(percent float64, draw uint64) bool {
	return float64(draw>>11)*0x1p-53 < percent/100
}
