package shaper

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day         = 24 * time.Hour
	maxPeriod   = 3660 * day
	maxCount    = 1_000_000_000_000_000
	maxRateText = 100

	rateExamples = "write a count and a period, such as 100/s, 30/m or 5/500ms, or unlimited"
)

// Rate is a count of units per period. The period is also the length of a
// window, so 60/m and 1/s differ there. The zero Rate means "not set".
type Rate struct {
	Count float64
	Per   time.Duration
}

// Unlimited lets everything through.
var Unlimited = Rate{Count: math.Inf(1), Per: time.Second}

// PerSecond returns the rate n/s.
func PerSecond(n float64) Rate { return Rate{n, time.Second} }

// PerMinute returns the rate n/m.
func PerMinute(n float64) Rate { return Rate{n, time.Minute} }

// PerHour returns the rate n/h.
func PerHour(n float64) Rate { return Rate{n, time.Hour} }

var (
	rateSyntax   = regexp.MustCompile(`^(-?[0-9]*\.?[0-9]+(?:e[-+]?[0-9]+)?) ?(?:/|per) ?(.+)$`)
	periodSyntax = regexp.MustCompile(`^([0-9]*\.?[0-9]+)? ?([a-z]+)$`)

	periodUnits = map[string]time.Duration{
		"ms": time.Millisecond, "msec": time.Millisecond, "millisecond": time.Millisecond, "milliseconds": time.Millisecond,
		"s": time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
		"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
		"d": day, "day": day, "days": day,
		"w": 7 * day, "week": 7 * day, "weeks": 7 * day,
	}
)

// ParseRate reads a rate such as "100/s", "2.5/s", "5/500ms", "50000/day",
// "30 per minute" or "unlimited", in any letter case. The result is valid.
func ParseRate(text string) (Rate, error) {
	if len(text) > maxRateText {
		return Rate{}, fmt.Errorf("%.40q… is too long for a rate: %s", text, rateExamples)
	}
	plain := strings.ToLower(strings.Join(strings.Fields(text), " "))
	if plain == "unlimited" {
		return Unlimited, nil
	}
	parts := rateSyntax.FindStringSubmatch(plain)
	if parts == nil {
		return Rate{}, fmt.Errorf("%q is not a rate: %s", text, rateExamples)
	}
	count, err := strconv.ParseFloat(parts[1], 64)
	if err != nil {
		return Rate{}, fmt.Errorf("%q is too large: use a count of at most 1e15, or unlimited", text)
	}
	per, ok := parsePeriod(parts[2])
	if !ok {
		return Rate{}, fmt.Errorf("%q has an unknown period: use s, m, h or d, or a length such as 500ms or 24h", text)
	}
	r := Rate{count, per}
	if err := r.check(); err != nil {
		return Rate{}, fmt.Errorf("%q %w", text, err)
	}
	return r, nil
}

func parsePeriod(text string) (time.Duration, bool) {
	if d, err := time.ParseDuration(strings.ReplaceAll(text, " ", "")); err == nil {
		return d, true
	}
	parts := periodSyntax.FindStringSubmatch(text)
	if parts == nil {
		return 0, false
	}
	unit, known := periodUnits[parts[2]]
	if parts[1] == "" {
		return unit, known
	}
	n, err := strconv.ParseFloat(parts[1], 64)
	return time.Duration(math.Round(min(n*float64(unit), float64(2*maxPeriod)))), known && err == nil
}

// Validate reports why r cannot be enforced, if it cannot.
func (r Rate) Validate() error {
	if r.IsZero() {
		return errors.New("is required: " + rateExamples)
	}
	if err := r.check(); err != nil {
		return fmt.Errorf("%v %w", r, err)
	}
	return nil
}

func (r Rate) check() error {
	switch {
	case r.IsUnlimited():
		return nil
	case r.Count <= 0 || math.IsNaN(r.Count):
		return errors.New("lets nothing through: use a count above zero")
	case r.Count > maxCount:
		return errors.New("is too large: use a count of at most 1e15, or unlimited")
	case r.Per <= 0 || r.Per > maxPeriod:
		return errors.New("has a period out of range: use one above zero and at most ten years")
	case float64(r.Per)/r.Count > float64(maxPeriod):
		return errors.New("is too slow: allow at least one in ten years")
	}
	return nil
}

// IsZero reports whether r is not set.
func (r Rate) IsZero() bool { return r == Rate{} }

// IsUnlimited reports whether r lets everything through.
func (r Rate) IsUnlimited() bool { return math.IsInf(r.Count, 1) }

// PerSecond returns r in units a second: +Inf if it is unlimited, 0 if it is not set.
func (r Rate) PerSecond() float64 {
	switch {
	case r.IsUnlimited():
		return r.Count
	case r.isClosed():
		return 0
	}
	return r.Count * float64(time.Second) / float64(r.Per)
}

// Interval is the time between evenly spaced units, rounded up: 0 if r is
// unlimited, [Forever] if it is not set.
func (r Rate) Interval() time.Duration { return time.Duration(r.interval().ceil()) }

func (r Rate) isClosed() bool { return r.Count <= 0 || math.IsNaN(r.Count) || r.Per <= 0 }

func (r Rate) isWhole() bool { return r.Count == math.Trunc(r.Count) }

func (r Rate) interval() fine {
	switch {
	case r.IsUnlimited():
		return fine{}
	case r.isClosed():
		return fineNever
	case r.isWhole() && r.Count <= maxCount:
		count := uint64(r.Count)
		part, _ := bits.Div64(uint64(r.Per)%count, 0, count)
		return fine{Time(uint64(r.Per) / count), part}
	}
	whole, part := math.Modf(float64(r.Per) / r.Count)
	if whole >= float64(Never) {
		return fineNever
	}
	return fine{Time(whole), uint64(part * 0x1p64)}
}

// String returns r as [ParseRate] reads it, or "" if it is not set.
func (r Rate) String() string {
	switch {
	case r.IsZero():
		return ""
	case r.IsUnlimited():
		return "unlimited"
	}
	return strconv.FormatFloat(r.Count, 'f', -1, 64) + "/" + formatPeriod(r.Per)
}

func formatPeriod(d time.Duration) string {
	text := d.String()
	if d != 0 && d%time.Minute == 0 {
		text = strings.TrimSuffix(text, "0s")
	}
	if d != 0 && d%time.Hour == 0 {
		text = strings.TrimSuffix(text, "0m")
	}
	if d == time.Second || d == time.Minute || d == time.Hour {
		return text[1:]
	}
	return text
}

// MarshalText implements [encoding.TextMarshaler].
func (r Rate) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler] with [ParseRate].
func (r *Rate) UnmarshalText(text []byte) error {
	parsed, err := ParseRate(string(text))
	if err == nil {
		*r = parsed
	}
	return err
}
