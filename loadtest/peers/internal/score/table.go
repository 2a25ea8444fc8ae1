package score

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Table prints rows as they finish.
type Table struct {
	Out io.Writer
	// WeirOnly leaves out the columns that are about peers.
	WeirOnly bool
}

type line struct{ row, figure, weir, peers, ratio, target, verdict string }

// Header prints the names of the columns.
func (t Table) Header() {
	t.print(line{"Row", "Figure", "Weir", "Peers", "Ratio", "Target", "Result"})
	t.print(line{"---", "---", "---", "---", "---", "---", "---"})
}

// Row prints a line for each target on each of Weir's figures, and one for a figure that has no target.
func (t Table) Row(name string, sides []Side, targets []Target) {
	for _, side := range sides {
		label := name
		if side.Name != "weir" {
			label += " (" + side.Name + ")"
		}
		switch {
		case side.Err != nil:
			t.print(line{row: label, verdict: "**failed**"})
		case side.IsWeir():
			for _, figure := range side.figures() {
				t.figure(line{row: label, figure: figure, peers: peerCell(sides, figure)}, side, sides, targets)
			}
		case !slices.ContainsFunc(sides, func(s Side) bool { return s.IsWeir() && s.Err == nil }):
			for _, figure := range side.figures() {
				t.print(line{row: name, figure: figure, peers: peerCell([]Side{side}, figure)})
			}
		}
	}
}

func (t Table) figure(l line, weir Side, sides []Side, targets []Target) {
	values := weir.values(l.figure)
	l.weir = number(median(values))
	if least, most := number(values[0]), number(values[len(values)-1]); least != most {
		l.weir += " (" + least + " to " + most + ")"
	}
	for _, target := range targets {
		if target.Figure == l.figure {
			l.target = target.String()
			l.ratio, l.verdict = target.judge(median(values), sides)
			t.print(l)
		}
	}
	if l.target == "" {
		t.print(l)
	}
}

func (t Table) print(l line) {
	cells := []string{l.row, l.figure, l.weir, l.peers, l.ratio, l.target, l.verdict}
	if t.WeirOnly {
		cells = []string{l.row, l.figure, l.weir, l.target, l.verdict}
	}
	fmt.Fprintf(t.Out, "| %s |\n", strings.Join(cells, " | "))
}

func peerCell(sides []Side, figure string) string {
	var parts []string
	for _, s := range sides {
		if values := s.values(figure); len(values) > 0 && !s.IsWeir() {
			parts = append(parts, s.Name+" "+number(median(values)))
		}
	}
	return strings.Join(parts, ", ")
}

// number keeps two decimals of a small value, and none from a thousand up.
func number(v float64) string {
	if math.Abs(v) >= 1000 {
		return humanize.Comma(int64(math.Round(v)))
	}
	return strconv.FormatFloat(math.Round(v*100)/100, 'f', -1, 64)
}
