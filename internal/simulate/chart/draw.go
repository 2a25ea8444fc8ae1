package chart

import (
	"embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weirq/weir/internal/cli/screen"
	"github.com/weirq/weir/queue/spec"
)

// The layout, in pixels. Each row has a plot of the flow, and one of what waits.
const (
	width, top, rowHeight     = 960, 76, 168
	plotHeight                = 104
	flowLeft, flowWidth       = 64, 530
	waitingLeft, waitingWidth = 666, 266
)

var (
	//go:embed chart.svg page.html
	files     embed.FS
	templates = template.Must(template.ParseFS(files, "*"))
)

// Text is what a page says above its chart.
type Text struct {
	Headline string
	// Table starts with its header.
	Table [][]string
	Notes []string
}

// SVG writes the chart as an image.
func (c *Chart) SVG(w io.Writer) error { return templates.ExecuteTemplate(w, "chart.svg", c.draw()) }

// HTML writes a page that holds the text and the chart.
func (c *Chart) HTML(w io.Writer, text Text) error {
	return templates.ExecuteTemplate(w, "page.html", struct {
		Text
		Drawing drawing
	}{text, c.draw()})
}

type drawing struct {
	Width, Height int
	Step          string
	Rows          []row
}

type row struct {
	Name  string
	Top   int
	Plots []plot
}

type plot struct {
	Left, Width, Height int
	Across, Up          []tick
	Shapes              []shape
}

type tick struct {
	At    int
	Label string
}

type shape struct{ Class, Path string }

// draw gives all rows the same scales, so that they can be compared by eye.
func (c *Chart) draw() drawing {
	tl := c.timeline()
	offered := tl.count(c.offered)
	started, waiting := make([][]int, len(c.rows)), make([][]int, len(c.rows))
	mostFlow, mostWaiting := slices.Max(offered), 0
	for i, o := range c.rows {
		started[i], waiting[i] = tl.count(o.started), tl.mostWaiting(o)
		mostFlow, mostWaiting = max(mostFlow, slices.Max(started[i])), max(mostWaiting, slices.Max(waiting[i]))
	}
	flow, backlog := newFrame(tl, flowLeft, flowWidth, mostFlow), newFrame(tl, waitingLeft, waitingWidth, mostWaiting)
	d := drawing{Width: width, Height: top + rowHeight*len(c.rows) - 10, Step: spanLabel(tl.step)}
	for i, o := range c.rows {
		d.Rows = append(d.Rows, row{Name: screen.Shorten(o.name, 110), Top: top + i*rowHeight, Plots: []plot{
			flow.with(flow.shape("offered", offered), flow.shape("refused", tl.count(o.refused)), flow.shape("started", started[i])),
			backlog.with(backlog.shape("waiting", waiting[i])),
		}})
	}
	return d
}

// frame is a plot with its axes, and nothing in it yet.
type frame struct {
	plot
	ceiling int64
}

func newFrame(tl timeline, left, width, most int) frame {
	const labelWidth, lines = 80, 3
	gap := roundCount(int64(most+lines-1) / lines)
	f := frame{plot{Left: left, Width: width, Height: plotHeight}, max((int64(most)+gap-1)/gap, 1) * gap}
	for n := int64(0); n <= f.ceiling; n += gap {
		f.Up = append(f.Up, tick{int(f.y(n)), humanize.Comma(n)})
	}
	length := float64(tl.step) * float64(tl.steps)
	every := roundSpan(time.Duration(length * labelWidth / float64(width)))
	for at := time.Duration(0); at >= 0 && float64(at) <= length; at += every {
		f.Across = append(f.Across, tick{int(float64(at) / length * float64(width)), spanLabel(at)})
	}
	return f
}

func (f frame) y(count int64) float64 { return plotHeight * (1 - float64(count)/float64(f.ceiling)) }

func (f frame) with(shapes ...shape) plot {
	f.Shapes = shapes
	return f.plot
}

// shape outlines the counts as stairs, and leaves out the stretches that are zero.
func (f frame) shape(class string, counts []int) shape {
	var path strings.Builder
	previous := 0
	for step, count := range append(slices.Clip(counts), 0) {
		x := float64(f.Width*step) / float64(len(counts))
		switch {
		case count == previous:
		case previous == 0:
			fmt.Fprintf(&path, "M%.1f %dV%.1f", x, plotHeight, f.y(int64(count)))
		default:
			fmt.Fprintf(&path, "H%.1fV%.1f", x, f.y(int64(count)))
		}
		previous = count
	}
	return shape{class, path.String()}
}

func spanLabel(d time.Duration) string {
	if d > 0 && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	return spec.Duration(d).String()
}
