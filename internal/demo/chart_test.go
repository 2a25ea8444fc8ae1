package demo

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestTheChartFitsEightyColumnsAndShowsTheSmallestCount(t *testing.T) {
	var out strings.Builder
	c := chart{out: &out}
	c.heading()
	c.row(lastSecond, second{accepted: 500, refused: 200, delivered: 700, depth: burstCapacity})
	c.row(1, second{accepted: 699, refused: 1})
	r := faultlessRun()
	c.verdict(r.book.check(r.arrived, r.counted))
	c.staying("http://127.0.0.1:8080")
	for line := range strings.SplitSeq(out.String(), "\n") {
		if utf8.RuneCountInString(line) > 80 {
			t.Errorf("too wide: %s", line)
		}
		if strings.Contains(line, "  700") && !strings.Contains(line, "░") {
			t.Errorf("the refusals do not show: %s", line)
		}
	}
}
