package cli

import (
	"math"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/weirq/weir/internal/cli/screen"
	"github.com/weirq/weir/queue/spec"
)

// nothing fills an empty cell, so that columns can still be told apart.
const nothing = "-"

// report prints reply for a script, or the formatted line for a person.
func report[Reply any](c *Common, std *IO, reply Reply, format string, args ...any) error {
	if c.JSON {
		return screen.JSON(std.Out, reply)
	}
	return screen.Line(std.Out, format, args...)
}

func count(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}

// span prints seconds as a duration, less exactly the longer it is.
func span(seconds float64) string {
	const day = 24 * 60 * 60
	switch {
	case seconds <= 0:
		return nothing
	case seconds >= 2*day:
		return humanize.Commaf(math.Round(seconds/day)) + "d"
	case seconds >= 60*60:
		return spec.Duration(time.Duration(math.Round(seconds/60)) * time.Minute).String()
	}
	return spec.Duration(time.Duration(math.Ceil(seconds)) * time.Second).String()
}

func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.RFC3339)
}

// limit says what holds jobs back, and for how long if that is worth knowing.
func limit(by spec.Limit, resumesAt *time.Time) string {
	if by == "" {
		return nothing
	}
	if resumesAt != nil && time.Until(*resumesAt) > time.Second {
		return string(by) + " for " + span(time.Until(*resumesAt).Seconds())
	}
	return string(by)
}
