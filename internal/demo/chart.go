package demo

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

// chart only ever appends lines of at most 80 columns, so a terminal and a pipe show the same.
type chart struct {
	out    io.Writer
	colour bool
}

// Parameters of the terminal's Select Graphic Rendition sequence.
const (
	bold  = "1"
	faint = "2"
	red   = "31"
	green = "32"
	blue  = "36"
)

// Both bars have the same scale: the largest offer fills inWidth.
const (
	inWidth  = 35
	outWidth = 8
)

func (c chart) paint(style, text string) string {
	if !c.colour || text == "" {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

func (c chart) printf(format string, args ...any) { fmt.Fprintf(c.out, format+"\n", args...) }

func (c chart) heading() {
	c.printf("%s", c.paint(bold, fmt.Sprintf("A burst hits a queue that holds %d jobs and lets out %d a second.", burstCapacity, burstRate)))
	c.printf("The API, the broker, the disk and the worker are real.\n")
	legend := c.paint(blue, "█") + " accepted  " + c.paint(red, "░") + " refused"
	c.printf("%s  %s%s  %s", c.paint(faint, "sec    in  refused"), legend, strings.Repeat(" ", inWidth-21), c.paint(faint, "queued   out"))
}

func (c chart) row(n int, s second) {
	refused, delivered := cells(s.refused), min(cells(s.delivered), outWidth)
	accepted := min(cells(s.accepted), inWidth-refused)
	in := c.paint(blue, strings.Repeat("█", accepted)) + c.paint(red, strings.Repeat("░", refused)) + strings.Repeat(" ", inWidth-accepted-refused)
	line := fmt.Sprintf("%3d %5d %8d  %s  %6d %5d %s", n, s.accepted+s.refused, s.refused, in, s.depth, s.delivered, c.paint(green, strings.Repeat("█", delivered)))
	c.printf("%s", strings.TrimRight(line, " "))
}

// cells is the length of a bar. Anything above zero shows.
func cells(jobs int) int {
	return max(int(math.Round(float64(jobs*inWidth)/float64(slices.Max(offers)))), min(jobs, 1))
}

func (c chart) verdict(checks []check) {
	c.printf("")
	for _, check := range checks {
		mark := c.paint(green, "ok  ")
		if !check.passed {
			mark = c.paint(red, "FAIL")
		}
		c.printf("%s %s", mark, check.text)
	}
}

func (c chart) nextSteps() {
	c.printf("\n%s  weir demo --stay", c.paint(faint, "See the dashboard:"))
	c.printf("%s  weir serve --queue sms --rate 5/s --to URL", c.paint(faint, "Pace your server: "))
}

func (c chart) dashboard(url string) {
	c.printf("%s %s\n", c.paint(bold, "Dashboard:"), url)
}

func (c chart) staying(url string) {
	c.printf("\nTraffic keeps flowing at %s until you press Ctrl-C.", c.paint(bold, url))
	c.printf("  %-9s %s", burstQueue, c.paint(faint, "a campaign every 30 s overflows it; login codes go first"))
	for _, s := range scenes {
		c.printf("  %-9s %s", s.queue, c.paint(faint, s.about))
	}
}
