package traffic

import (
	"math"
	"time"
)

// Pattern is the shape of a load over time.
type Pattern string

// The patterns.
const (
	// Steady spaces jobs evenly.
	Steady Pattern = "steady"
	// Burst sends each five seconds' jobs at once, at their start.
	Burst Pattern = "burst"
	// Spike is steady, at ten times the rate for the middle tenth of the time.
	Spike Pattern = "spike"
)

const (
	burstPeriod = 5.0 // seconds
	spikeFactor = 10
)

// Schedule says when each job is to be sent, whatever became of those before it.
type Schedule struct {
	Pattern Pattern
	Rate    float64 // per second
	For     time.Duration
}

// At returns the time of job n, counted from 0, or false if the schedule ends before it.
func (s Schedule) At(n int) (time.Duration, bool) {
	length := s.For.Seconds()
	at := float64(n) / s.Rate
	if s.Pattern == Spike {
		from, spike := 0.45*length, 0.1*length
		squeezed := min(max(at-from, 0), spike*spikeFactor)
		at -= squeezed - squeezed/spikeFactor
	}
	if at >= length-1e-9 {
		return 0, false
	}
	if s.Pattern == Burst {
		at = math.Floor(at/burstPeriod) * burstPeriod
	}
	return time.Duration(math.Round(at * float64(time.Second))), true
}
