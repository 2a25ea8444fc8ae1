package score

import (
	"errors"
	"strings"
	"testing"
)

func side(name string, values ...float64) Side {
	s := Side{Name: name}
	for _, v := range values {
		s.Readings = append(s.Readings, Reading{"x", v})
	}
	return s
}

func TestTargetsAreJudgedAgainstTheBestPeer(t *testing.T) {
	broken := side("broken", 1)
	broken.Err = errors.New("lost a job")
	peers := []Side{side("low", 10, 90, 9), side("high", 10, 30), broken}
	for _, c := range []struct {
		target         Target
		weir           float64
		ratio, verdict string
	}{
		{Ratio("x", AtLeast, 2, "low"), 20, "2.00", "met"},
		{Ratio("x", AtLeast, 2, "low", "high"), 39, "1.95", "**missed**"},
		{Ratio("x", AtMost, 0.5, "low", "high"), 5, "0.50", "met"},
		{Ratio("x", AtMost, 0.5, "low", "high"), 6, "0.60", "**missed**"},
		{Ratio("x", Below, 1, "low"), 10, "1.00", "**missed**"},
		{Target{Figure: "x", Bound: AtMost, Times: 1, Peers: []string{"low"}, Plus: 2}, 12, "1.20", "met"},
		{Fixed("x", AtLeast, 99.5), 99.499, "", "**missed**"},
		{Ratio("x", AtLeast, 2, "high", "absent"), 1000, "", "no peer figure"},
		{Ratio("x", AtLeast, 2, "broken"), 1000, "", "no peer figure"},
	} {
		if ratio, verdict := c.target.judge(c.weir, peers); ratio != c.ratio || verdict != c.verdict {
			t.Errorf("%v %s: got %q, %q; want %q, %q", c.weir, c.target, ratio, verdict, c.ratio, c.verdict)
		}
	}
}

func TestRowShowsMedianRangeAndFailures(t *testing.T) {
	var out strings.Builder
	sides := []Side{side("weir", 90_000, 100_000, 70_000), {Name: "weir-embedded", Err: errors.New("down")}, side("river", 20_000)}
	Table{Out: &out}.Row("drain", sides, []Target{Ratio("x", AtLeast, 4, "river")})
	const want = "| drain | x | 90,000 (70,000 to 100,000) | river 20,000 | 4.50 | ≥ 4 × river | met |\n" +
		"| drain (weir-embedded) |  |  |  |  |  | **failed** |\n"
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}
