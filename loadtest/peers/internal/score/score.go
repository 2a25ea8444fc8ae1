// Package score reduces the readings of several runs to medians, holds them
// against their targets, and prints the result as a Markdown table.
package score

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Reading is one figure from one run. The figure's name holds its unit.
type Reading struct {
	Figure string
	Value  float64
}

// Side is everything that was read from one system in one row.
type Side struct {
	Name     string
	Readings []Reading
	// Err is why a run failed. A side that failed has no figures.
	Err error
}

// IsWeir reports whether the side is one of Weir's rather than a peer.
func (s Side) IsWeir() bool { return strings.HasPrefix(s.Name, "weir") }

// values returns the runs' values of one figure, in rising order.
func (s Side) values(figure string) []float64 {
	var values []float64
	for _, r := range s.Readings {
		if r.Figure == figure && s.Err == nil {
			values = append(values, r.Value)
		}
	}
	slices.Sort(values)
	return values
}

// figures returns the names of the side's figures, in the order first read.
func (s Side) figures() []string {
	var names []string
	for _, r := range s.Readings {
		if !slices.Contains(names, r.Figure) {
			names = append(names, r.Figure)
		}
	}
	return names
}

func median(sorted []float64) float64 {
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Bound says on which side of a target Weir must be, and so which peer is the best.
type Bound string

// The bounds, as the table prints them.
const (
	AtLeast Bound = "≥"
	AtMost  Bound = "≤"
	Below   Bound = "<"
)

// Target bounds one of Weir's figures by Times × the best of Peers + Plus.
// With no peers the bound is Plus alone.
type Target struct {
	Figure string
	Bound  Bound
	Times  float64
	Peers  []string
	Plus   float64
	// PeerFigure, if set, is read from the peers in place of Figure.
	PeerFigure string
}

// Fixed returns a target that depends on no peer.
func Fixed(figure string, bound Bound, value float64) Target {
	return Target{Figure: figure, Bound: bound, Plus: value}
}

// Ratio returns a target that is a multiple of the best of peers.
func Ratio(figure string, bound Bound, times float64, peers ...string) Target {
	return Target{Figure: figure, Bound: bound, Times: times, Peers: peers}
}

func (t Target) String() string {
	if len(t.Peers) == 0 {
		return fmt.Sprintf("%s %s", t.Bound, number(t.Plus))
	}
	text := t.Peers[0]
	if len(t.Peers) > 1 {
		text = "the best"
	}
	if t.Times != 1 {
		text = strconv.FormatFloat(t.Times, 'f', -1, 64) + " × " + text
	}
	if t.PeerFigure != "" {
		text += "'s " + t.PeerFigure
	}
	if t.Plus != 0 {
		text += " + " + number(t.Plus)
	}
	return fmt.Sprintf("%s %s", t.Bound, text)
}

// best returns the best median among the target's peers, or false if any of them has none.
func (t Target) best(sides []Side) (float64, bool) {
	var medians []float64
	for _, s := range sides {
		if values := s.values(cmp.Or(t.PeerFigure, t.Figure)); len(values) > 0 && slices.Contains(t.Peers, s.Name) {
			medians = append(medians, median(values))
		}
	}
	switch {
	case len(medians) < len(t.Peers):
		return 0, false
	case len(medians) == 0:
		return 0, true
	case t.Bound == AtLeast:
		return slices.Max(medians), true
	default:
		return slices.Min(medians), true
	}
}

// judge returns the table's cells for the ratio of value to the best peer, and for the verdict.
func (t Target) judge(value float64, sides []Side) (ratio, verdict string) {
	peer, measured := t.best(sides)
	if !measured || peer == 0 && len(t.Peers) > 0 {
		return "", "no peer figure"
	}
	if peer != 0 {
		ratio = strconv.FormatFloat(value/peer, 'f', 2, 64)
	}
	order := cmp.Compare(value, t.Times*peer+t.Plus)
	if t.Bound == AtLeast && order >= 0 || t.Bound == AtMost && order <= 0 || t.Bound == Below && order < 0 {
		return ratio, "met"
	}
	return ratio, "**missed**"
}
