package simulate

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weirq/weir/internal/cli/screen"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

// seconds is a number in JSON, and a rounded duration for people.
type seconds float64

func secondsOf(d time.Duration) seconds { return seconds(d.Seconds()) }

func (s seconds) String() string {
	const day = 24 * 60 * 60
	d := time.Duration(min(s, 3*day) * seconds(time.Second))
	switch {
	case s >= 3*day:
		return humanize.FtoaWithDigits(float64(s/day), 1) + "d"
	case d >= time.Minute:
		d = d.Round(time.Second)
	case d >= time.Second:
		d = d.Round(10 * time.Millisecond)
	default:
		d = d.Round(time.Microsecond)
	}
	return spec.Duration(d).String()
}

// report compares what several subjects made of the same arrivals.
type report struct {
	Source      string   `json:"source"`
	Offered     int      `json:"offered"`
	Length      seconds  `json:"length_seconds"`
	Window      seconds  `json:"window_seconds"`
	WorstWindow int      `json:"worst_window"`
	JobTime     seconds  `json:"job_seconds"`
	Results     []result `json:"results"`
}

type result struct {
	Limit     string         `json:"limit"`
	Passed    int            `json:"passed"`
	Refused   int            `json:"refused"`
	RefusedBy map[string]int `json:"refused_by"`
	Delayed   int            `json:"delayed"`
	// The waits are those of all that passed, delayed or not.
	MedianWait  seconds `json:"median_wait_seconds"`
	LongestWait seconds `json:"longest_wait_seconds"`
	MostWaiting int     `json:"most_waiting"`
	WorstWindow int     `json:"worst_window"`
	// LastStart counts from the first arrival.
	LastStart seconds  `json:"last_start_seconds"`
	LeftOut   []string `json:"not_simulated,omitempty"`
}

func summarize(s subject, t trace, first shaper.Time, window time.Duration) result {
	r := result{
		Limit: s.name, Passed: len(t.started), Refused: len(t.refused), RefusedBy: t.refusedBy,
		WorstWindow: busiest(t.started, window), LeftOut: s.leftOut,
	}
	if r.Passed == 0 {
		return r
	}
	waits := make([]time.Duration, r.Passed)
	for i, start := range t.started {
		if waits[i] = start.Sub(t.accepted[i]); waits[i] > 0 {
			r.Delayed++
		}
	}
	for _, waiting := range t.waiting {
		r.MostWaiting = max(r.MostWaiting, waiting)
	}
	slices.Sort(waits)
	r.MedianWait, r.LongestWait = secondsOf(waits[(r.Passed-1)/2]), secondsOf(waits[r.Passed-1])
	r.LastStart = secondsOf(t.started[r.Passed-1].Sub(first))
	return r
}

// waiting yields each accepted arrival, with how many wait just after it.
func (t trace) waiting(yield func(shaper.Time, int) bool) {
	gone := 0
	for i, now := range t.accepted {
		for gone <= i && t.started[gone] <= now {
			gone++
		}
		if !yield(now, i+1-gone) {
			return
		}
	}
}

// busiest is the most events in any window, wherever it lies. A window holds its start and not its end.
func busiest(times []shaper.Time, window time.Duration) (most int) {
	from := 0
	for i, at := range times {
		for at.Sub(times[from]) >= window {
			from++
		}
		most = max(most, i+1-from)
	}
	return most
}

func comma(n int) string { return humanize.Comma(int64(n)) }

// headline describes the arrivals.
func (r report) headline() string {
	return fmt.Sprintf("Offered: %s over %v (%s), at most %s in %v. Each job takes %v.",
		comma(r.Offered), r.Length, r.Source, comma(r.WorstWindow), r.Window, r.JobTime)
}

// rows is the table of results, with its header.
func (r report) rows() [][]string {
	rows := [][]string{{"LIMIT", "PASSED", "REFUSED", "DELAYED", "MEDIAN WAIT", "LONGEST WAIT", "MOST WAITING", "WORST " + r.Window.String()}}
	for _, one := range r.Results {
		refused := comma(one.Refused)
		if one.Refused > 0 {
			refused += fmt.Sprintf(" (%.1f%%)", 100*float64(one.Refused)/float64(r.Offered))
		}
		rows = append(rows, []string{
			one.Limit, comma(one.Passed), refused, comma(one.Delayed),
			one.MedianWait.String(), one.LongestWait.String(), comma(one.MostWaiting), comma(one.WorstWindow),
		})
	}
	return rows
}

// notes say what the table has no room for.
func (r report) notes() (lines []string) {
	for _, one := range r.Results {
		if len(one.RefusedBy) > 1 {
			var counts []string
			for _, reason := range slices.Sorted(maps.Keys(one.RefusedBy)) {
				counts = append(counts, comma(one.RefusedBy[reason])+" by "+reason)
			}
			lines = append(lines, fmt.Sprintf("%s: refused %s.", one.Limit, strings.Join(counts, ", ")))
		}
		if len(one.LeftOut) > 0 {
			lines = append(lines, fmt.Sprintf("%s: not simulated: %s.", one.Limit, strings.Join(one.LeftOut, ", ")))
		}
	}
	return lines
}

func (r report) print(out io.Writer) error {
	if _, err := fmt.Fprintf(out, "%s\n\n", screen.Text(r.headline())); err != nil {
		return err
	}
	if err := screen.Table(out, r.rows()); err != nil || len(r.notes()) == 0 {
		return err
	}
	_, err := fmt.Fprintf(out, "\n%s\n", strings.Join(r.notes(), "\n"))
	return err
}
