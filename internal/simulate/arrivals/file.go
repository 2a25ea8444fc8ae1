package arrivals

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weirq/weir/internal/cli/rows"
	"github.com/weirq/weir/shaper"
)

const (
	maxFileSize = 256 << 20
	// maxHeading is how many lines with text may stand above a list's first time.
	maxHeading = 6
)

// Layout holds the flags that say what a file leaves open.
type Layout struct {
	Column     []string `placeholder:"NAME" help:"The CSV column of the times, or two with a date and a time (default: found by name)."`
	Unit       string   `enum:",s,ms,us,ns,excel" default:"" placeholder:"UNIT" help:"What numbers count: s, ms, us, ns, or excel for serial dates (default: s, or what the header or a Unix time shows)."`
	DateOrder  string   `enum:",dmy,mdy" default:"" placeholder:"ORDER" help:"How to read a date such as 05/01/2027: dmy or mdy."`
	Delimiter  string   `placeholder:"CHAR" help:"What separates CSV cells (default: found from the file)."`
	HeaderLine uint16   `placeholder:"N" help:"The line of the CSV header (default: found from the file)."`
}

// IsSet reports whether any flag is given.
func (l Layout) IsSet() bool { return l.isTable() || l.Unit != "" || l.DateOrder != "" }

func (l Layout) isTable() bool { return len(l.Column) > 0 || l.Delimiter != "" || l.HeaderLine != 0 }

// cell is the text of one time.
type cell struct {
	line int
	text string
}

// column is the times of a file, with the header above them, if any.
type column struct {
	header string
	cells  iter.Seq2[cell, error]
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Read returns the times in a file, in order. The file is a list with one on
// each line, a web server's access log, or a CSV table with a header.
func Read(r io.Reader, layout Layout) ([]shaper.Time, error) {
	var content strings.Builder
	decoded := transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	if _, err := io.Copy(&content, io.LimitReader(decoded, maxFileSize+1)); err != nil {
		return nil, err
	}
	text := lineEnds.Replace(content.String())
	switch {
	case content.Len() > maxFileSize:
		return nil, errors.New("the file is over 256 MiB: keep only the times, or a shorter stretch")
	case strings.Contains(text, "\x00"):
		return nil, faultAt(1, "this is not plain text: export a workbook as CSV, unpack an archive, or save the file as UTF-8")
	}
	times, isList := findList(text)
	if !isList || layout.isTable() {
		var err error
		if times, err = findColumn(text, layout); err != nil {
			return nil, err
		}
	}
	return times.parse(layout)
}

func faultAt(line int, format string, args ...any) error {
	return &rows.FileError{Line: line, Problem: fmt.Sprintf(format, args...)}
}

// logTime is the time in a line of the Common Log Format.
var logTime = regexp.MustCompile(`\[(\d\d/[A-Za-z]{3}/\d{4}:[^\]]+)\]`)

// listed yields each line that is neither empty nor a comment, without what a spreadsheet puts around a lone cell.
func listed(text string) iter.Seq[cell] {
	return func(yield func(cell) bool) {
		number := 0
		for line := range strings.Lines(text) {
			number++
			line = strings.TrimSpace(strings.Trim(line, " \t\n,;|\"'"))
			if strings.Contains(line, "[") {
				if logged := logTime.FindStringSubmatch(line); logged != nil {
					line = logged[1]
				}
			}
			if line != "" && line[0] != '#' && !yield(cell{number, line}) {
				return
			}
		}
	}
}

// findList looks for lines that each hold a time and no more, below any title and header.
func findList(text string) (list column, found bool) {
	first, above := 0, 0
	for c := range listed(text) {
		// "0,5" is two cells, unless a header shows that there is one column.
		twoCells := strings.Contains(c.text, ",") && numberSyntax.MatchString(c.text) && (above == 0 || strings.Contains(list.header, ","))
		if twoCells || above > maxHeading {
			return list, false
		}
		if isTime(c.text) {
			first = c.line
			break
		}
		// A line that starts with a digit is a faulty time or a table's row, and must not pass for a title.
		if c.text[0] >= '0' && c.text[0] <= '9' {
			if first = c.line; strings.ContainsAny(c.text, ",;\t|") {
				return list, false
			}
			break
		}
		list.header = c.text
		above++
	}
	list.cells = func(yield func(cell, error) bool) {
		for c := range listed(text) {
			// Files that were joined end to end repeat their header.
			if c.line >= first && c.text != list.header && !yield(c, nil) {
				return
			}
		}
	}
	return list, first > 0
}

// unitInName finds the unit in a header such as time_ms or "Elapsed (seconds)".
var unitInName = regexp.MustCompile(`\b(?:(s|secs?|seconds)|(ms|msec|millis|milliseconds)|(us|usec|micros|microseconds)|(ns|nanos|nanoseconds)|(mins?|minutes)|(hours))$`)

func unitOf(header string) string {
	if found := unitInName.FindStringSubmatch(words(header)); found != nil {
		return []string{"s", "ms", "us", "ns", "m", "h"}[slices.Index(found[1:], found[0])]
	}
	return ""
}

func (col column) parse(layout Layout) ([]shaper.Time, error) {
	reader := clock{unit: cmp.Or(layout.Unit, unitOf(col.header)), dateOrder: layout.DateOrder}
	var (
		times     []shaper.Time
		first     cell
		firstForm form
	)
	for c, err := range col.cells {
		if err != nil {
			return nil, err
		}
		at, f, err := reader.parse(c.text)
		switch {
		case strings.TrimSpace(c.text) == "":
			return nil, faultAt(c.line, "the time is empty: fill it in, or remove the row")
		case err != nil:
			return nil, faultAt(c.line, "%.60q %v", c.text, err)
		case len(times) == 0:
			first, firstForm = c, f
		case f != firstForm:
			return nil, faultAt(c.line, "%.60q is %s, but line %d is %s: write them all one way", c.text, f, first.line, firstForm)
		case f == asTimeOfDay && times[len(times)-1].Sub(at) > day/2:
			return nil, faultAt(c.line, "%.60q could be on the next day: add the dates", c.text)
		case len(times) == Max:
			return nil, faultAt(c.line, "the file has over 5,000,000 arrivals: keep a shorter stretch")
		}
		times = append(times, at)
	}
	slices.Sort(times)
	if reader.unit == "" && numberSyntax.MatchString(first.text) && couldBeSerialDates(times) {
		return nil, faultAt(first.line, "%.60q could be seconds or a spreadsheet's serial date: add --unit s or --unit excel", first.text)
	}
	return times, nil
}

// couldBeSerialDates reports whether the times, as numbers, all lie where a spreadsheet puts the years 2000 to 2099.
func couldBeSerialDates(sorted []shaper.Time) bool {
	return sorted[0] >= shaper.Time(36526*time.Second) && sorted[len(sorted)-1] < shaper.Time(73051*time.Second)
}
