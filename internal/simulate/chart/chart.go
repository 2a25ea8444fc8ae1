// Package chart draws a simulation as an image that needs no script, font or network.
package chart

import (
	"iter"
	"time"

	"github.com/weirq/weir/shaper"
)

const (
	// maxSteps is about as many as a plot has room for.
	maxSteps = 240
	day      = 24 * time.Hour
)

// Chart shows, for each of several limits, what it made of the same arrivals.
type Chart struct {
	offered []shaper.Time
	window  time.Duration
	rows    []outcome
}

type outcome struct {
	name             string
	started, refused []shaper.Time
	waiting          iter.Seq2[shaper.Time, int]
}

// New returns a chart of arrivals, which are in order and at least one. It
// counts them by the window, or by a multiple of it if the run is long.
func New(offered []shaper.Time, window time.Duration) *Chart {
	return &Chart{offered: offered, window: window}
}

// Add adds a row. waiting yields each accepted arrival, with how many wait just after it.
func (c *Chart) Add(name string, started, refused []shaper.Time, waiting iter.Seq2[shaper.Time, int]) {
	c.rows = append(c.rows, outcome{name, started, refused, waiting})
}

// timeline divides a run into equal steps.
type timeline struct {
	origin shaper.Time
	step   time.Duration
	steps  int
}

func (c *Chart) timeline() timeline {
	origin, end := c.offered[0], c.offered[len(c.offered)-1]
	for _, row := range c.rows {
		if n := len(row.started); n > 0 {
			end = max(end, row.started[n-1])
		}
	}
	length, step := end.Sub(origin), c.window
	if length/step >= maxSteps {
		step *= (roundSpan(length/maxSteps+1)-1)/step + 1
	}
	return timeline{origin: origin, step: step, steps: int(length/step) + 1}
}

func (tl timeline) stepOf(t shaper.Time) int { return int(t.Sub(tl.origin) / tl.step) }

func (tl timeline) count(times []shaper.Time) []int {
	counts := make([]int, tl.steps)
	for _, t := range times {
		counts[tl.stepOf(t)]++
	}
	return counts
}

// mostWaiting is the most that wait at any time in each step.
func (tl timeline) mostWaiting(o outcome) []int {
	most, accepted := make([]int, tl.steps), make([]int, tl.steps)
	for at, waiting := range o.waiting {
		step := tl.stepOf(at)
		most[step] = max(most[step], waiting)
		accepted[step]++
	}
	carried := 0
	for step, started := range tl.count(o.started) {
		most[step] = max(most[step], carried)
		carried += accepted[step] - started
	}
	return most
}

// roundSpan is the shortest round length of time that is not below least.
func roundSpan(least time.Duration) time.Duration {
	switch {
	case least <= time.Second:
		return time.Duration(roundCount(int64(least)))
	case least > day:
		return time.Duration(roundCount(int64((least-1)/day+1))) * day
	}
	for _, seconds := range []time.Duration{2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200} {
		if seconds*time.Second >= least {
			return seconds * time.Second
		}
	}
	return day
}

// roundCount is the first of 1, 2, 5, 10, 20 and so on that is not below least.
func roundCount(least int64) int64 {
	for power := int64(1); ; power *= 10 {
		for _, digit := range []int64{1, 2, 5} {
			if digit*power >= least {
				return digit * power
			}
		}
	}
}
