package arrivals

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/weirq/weir/shaper"
)

// form is a way to write a time. Times of different forms cannot be compared.
type form string

const (
	asOffset    form = "an offset"
	asDate      form = "a date and time"
	asTimeOfDay form = "a time of day"

	day = 24 * time.Hour
	// excel is the unit of a spreadsheet's serial dates: days, with 1970 beginning at excelEpoch.
	excel      = "excel"
	excelEpoch = 25569
)

var (
	errNotTime = errors.New("is not a time: write seconds (12.5), a duration (500ms), Unix time, or a date and time (2027-01-05 12:00:00.250)")

	numberSyntax = regexp.MustCompile(`^\+?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?$`)
	thousands    = regexp.MustCompile(`^[1-9]\d{0,2},\d{3}$`)
	// dayAndMonth matches dates such as 05/01/2027, which differ between countries.
	dayAndMonth = regexp.MustCompile(`^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d),? +(\d\d?:.*)$`)

	dateLayouts = layouts("2006-1-2T", "2006-1-2 ", "2006/1/2 ", "2/Jan/2006:", "2-Jan-2006 ", "2 Jan 2006 ", "Jan 2, 2006 ", "Mon, 2 Jan 2006 ")
	dayLayouts  = layouts("")
)

// layouts returns each way to write a time of day and a zone after the dates. Fractions of a second need no layout.
func layouts(dates ...string) (all []string) {
	for _, date := range dates {
		for _, clock := range []string{"15:04:05", "3:04:05 PM", "15:04", "3:04 PM"} {
			for _, zone := range []string{"Z07:00", "", "Z0700", "Z07", " Z07:00", " Z0700", " UTC", " GMT", " -0700 MST"} {
				all = append(all, date+clock+zone)
			}
		}
	}
	return all
}

// clock reads the times of one file.
type clock struct {
	unit, dateOrder string
	// decimalComma is set once a number has shown that a comma starts a fraction.
	decimalComma bool
	// layout is the one that fitted last, and so is tried first.
	layout string
}

// isTime reports whether text is meant as a time, even one that cannot be used.
func isTime(text string) bool {
	_, _, err := new(clock).parse(text)
	return !errors.Is(err, errNotTime)
}

// parse reads one time. One with no zone is in UTC.
func (c *clock) parse(text string) (shaper.Time, form, error) {
	if numberSyntax.MatchString(text) {
		return c.number(text)
	}
	if strings.Contains(text, ":") {
		return c.calendar(strings.ToUpper(text))
	}
	offset, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if err != nil || offset < 0 {
		return 0, "", errNotTime
	}
	return shaper.Time(offset), asOffset, nil
}

func (c *clock) number(text string) (shaper.Time, form, error) {
	if thousands.MatchString(text) && !c.decimalComma {
		return 0, "", errors.New("could be a fraction or thousands: write fractions with a point, and no thousands separator")
	}
	c.decimalComma = c.decimalComma || strings.Contains(text, ",")
	text = strings.Replace(text, ",", ".", 1)
	value, _ := strconv.ParseFloat(text, 64) // Its syntax is known, and an infinity is out of range below.
	if strings.ContainsAny(text, "eE") {
		if value >= 1e6 {
			return 0, "", errors.New("may have lost digits, as it does in a spreadsheet: export the column with all its digits")
		}
		text = strconv.FormatFloat(value, 'f', -1, 64)
	}
	if c.unit == excel {
		const perDay = float64(day / time.Millisecond)
		at, err := instant(time.UnixMilli(int64(math.Round((min(value, 1e6) - excelEpoch) * perDay))))
		return at, asDate, err
	}
	// ParseDuration keeps every digit, which a float does not.
	since, err := time.ParseDuration(text + cmp.Or(c.unit, unitOfUnixTime(value)))
	if err != nil {
		return 0, "", errors.New("is too large for a time: name its unit with --unit")
	}
	if since > 20*365*day {
		return shaper.Time(since), asDate, nil
	}
	return shaper.Time(since), asOffset, nil
}

// unitOfUnixTime is the unit that makes value a recent date. Small values are offsets in seconds.
func unitOfUnixTime(value float64) string {
	switch {
	case value >= 1e17:
		return "ns"
	case value >= 1e14:
		return "us"
	case value >= 1e11:
		return "ms"
	}
	return "s"
}

func (c *clock) calendar(text string) (shaper.Time, form, error) {
	if parts := dayAndMonth.FindStringSubmatch(text); parts != nil {
		month, dayOfMonth, year := parts[1], parts[2], parts[3]
		// The first date settles the order for the rest, if it can.
		c.dateOrder = cmp.Or(c.dateOrder, orderShown(parts[1], parts[2]))
		switch c.dateOrder {
		case "":
			return 0, "", errors.New("could have the day or the month first: add --date-order dmy or mdy")
		case "dmy":
			month, dayOfMonth = dayOfMonth, month
		}
		if len(year) == 2 {
			year = "20" + year
		}
		text = fmt.Sprintf("%s-%s-%s %s", year, month, dayOfMonth, parts[4])
	}
	for _, candidates := range [...][]string{{c.layout}, dateLayouts, dayLayouts} {
		for _, layout := range candidates {
			t, err := time.Parse(layout, text)
			if err != nil {
				continue
			}
			if c.layout = layout; !strings.Contains(layout, "2006") {
				// On 2 January, no zone can put the time before 1970.
				return shaper.At(t.AddDate(1970, 0, 1)), asTimeOfDay, nil
			}
			at, err := instant(t)
			return at, asDate, err
		}
	}
	return 0, "", errNotTime
}

// orderShown is the order of a date's first two numbers, if one is too large for a month.
func orderShown(first, second string) string {
	switch {
	case len(first) == 2 && first > "12":
		return "dmy"
	case len(second) == 2 && second > "12":
		return "mdy"
	}
	return ""
}

func instant(t time.Time) (shaper.Time, error) {
	if t.Year() < 1970 || t.Year() > 2200 {
		return 0, errors.New("is out of range: use the years 1970 to 2200")
	}
	return shaper.At(t), nil
}
