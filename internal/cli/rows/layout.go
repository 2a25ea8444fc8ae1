package rows

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// sampleLines is how many lines with text are read to work out the layout.
	sampleLines = 32
	// maxTitle is how many rows above a header are taken for a title unasked.
	maxTitle = 5
)

var (
	delimiters = []rune{',', ';', '\t', '|'}
	// sepLine is how Excel is told the delimiter.
	sepLine = regexp.MustCompile(`(?i)^"?sep=([^"\r\n\x00\x{FFFD}])"?[,;\t]*\r?\n?$`)
	// looksLikeData matches numbers, dates, phone numbers and mail addresses.
	looksLikeData = regexp.MustCompile(`^\s*([-+(]*\d[-\d .,:/()]*|\S+@\S+\.\S+)\s*$`)
)

// layout is how a CSV file is arranged.
type layout struct {
	delimiter rune
	header    record
	// titled means that text above the header is left out.
	titled bool
}

type record struct {
	line  int
	cells []string
}

// findLayout returns [io.EOF] for a file with no text.
func findLayout(top []string, o Options) (layout, error) {
	firstLine := max(o.HeaderLine, 1)
	if sep := sepLine.FindStringSubmatch(top[0]); sep != nil {
		declared, _ := utf8.DecodeRuneInString(sep[1])
		o.Delimiter = cmp.Or(o.Delimiter, declared)
		firstLine = max(firstLine, 2)
	}
	if o.HeaderLine > len(top) {
		return layout{}, faultAt(o.HeaderLine, "--header-line is beyond the start of the file")
	}
	candidates := delimiters
	if o.Delimiter != 0 {
		candidates = []rune{o.Delimiter}
	}
	var samples []sample
	for _, delimiter := range candidates {
		samples = append(samples, parseSample(top, firstLine, delimiter))
	}
	slices.SortStableFunc(samples, sample.compare)
	best := samples[0]
	if len(best.records) == 0 {
		return layout{}, cmp.Or(best.unreadable, io.EOF)
	}
	if o.HeaderLine == 0 && len(o.named()) > 0 {
		for _, s := range samples {
			if at := s.rowNaming(o.named()); at >= 0 {
				return s.layout(at), nil
			}
		}
	}
	if len(samples) > 1 && best.agreeing > 0 && best.compare(samples[1]) == 0 {
		return layout{}, faultAt(best.records[0].line, "both %q and %q could separate the cells: choose with --delimiter", best.delimiter, samples[1].delimiter)
	}
	if o.HeaderLine != 0 {
		return best.layout(0), best.unreadable
	}
	at, err := best.guessHeader()
	if err != nil {
		return layout{}, err
	}
	return best.layout(at), nil
}

// sample is the top of a file, as one delimiter divides it.
type sample struct {
	delimiter rune
	// records leaves out empty rows.
	records []record
	// width is the usual number of cells, and agreeing counts the rows that
	// have it. Both are zero unless the delimiter seems to be in use.
	width, agreeing int
	// unreadable is set if the first row, which may be the header, has a bad quote.
	unreadable error
}

func parseSample(top []string, firstLine int, delimiter rune) sample {
	s := sample{delimiter: delimiter}
	reader := newReader(strings.NewReader(strings.Join(top[firstLine-1:], "")), delimiter)
	reader.TrimLeadingSpace = !unicode.IsSpace(delimiter)
	for len(s.records) < sampleLines {
		cells, err := reader.Read()
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			if line := firstLine - 1 + bad.StartLine; len(s.records) == 0 && s.unreadable == nil {
				s.unreadable = faultAt(line, "a quote is out of place: mend it, or give the header's line with --header-line")
				if json.Valid([]byte(top[line-1])) {
					s.unreadable = faultAt(line, "this is JSON, where CSV is expected")
				}
			}
			continue
		}
		if err != nil {
			break
		}
		if line, _ := reader.FieldPos(0); filled(cells) > 0 {
			s.records = append(s.records, record{line: firstLine - 1 + line, cells: cells})
		}
	}
	s.measure()
	return s
}

func (s *sample) measure() {
	rowsOf := map[int]int{}
	below := 0 // rows from the first that the delimiter divides
	for _, r := range s.records {
		if n := len(r.cells); n > 1 {
			if rowsOf[n]++; rowsOf[n] > s.agreeing {
				s.width, s.agreeing = n, rowsOf[n]
			}
		}
		if len(rowsOf) > 0 {
			below++
		}
	}
	dividesFirst := below == len(s.records) && below <= 3
	if !dividesFirst && (s.agreeing < 2 || 2*s.agreeing < below) {
		s.width, s.agreeing = 0, 0
	}
}

// compare puts the likelier delimiter first.
func (s sample) compare(other sample) int {
	return cmp.Or(other.agreeing-s.agreeing, other.width-s.width, len(other.records)-len(s.records))
}

// rowNaming returns the first record that holds all the names, or -1.
func (s sample) rowNaming(names []string) int {
	return slices.IndexFunc(s.records, func(r record) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return indexOf(r.cells, name) < 0 })
	})
}

// guessHeader passes over a title: rows of one cell, or narrow rows that an empty row ends.
func (s sample) guessHeader() (int, error) {
	const cure = "give the header's line with --header-line"
	first := s.records[0]
	if s.unreadable != nil {
		return 0, s.unreadable
	}
	widest := s.usualExtent()
	at := slices.IndexFunc(s.records, func(r record) bool { return extent(r.cells) >= widest })
	header := s.records[at]
	setApart := at > 0 && header.line > s.records[at-1].line+1
	oneCellEach := !slices.ContainsFunc(s.records[:at], func(r record) bool { return filled(r.cells) > 1 })
	switch {
	case at > maxTitle || !setApart && !oneCellEach:
		return 0, faultAt(first.line, "this row has fewer cells than line %d, so either could be the header: %s", header.line, cure)
	case widest == 1 && len(s.records) > 2 && s.records[1].line > first.line+1 && s.records[2].line == s.records[1].line+1:
		return 0, faultAt(first.line, "this could be a title or the header: %s", cure)
	}
	if i := slices.IndexFunc(header.cells, looksLikeData.MatchString); i >= 0 {
		return 0, faultAt(header.line, "%.40q looks like data, not a column's name: add a header, or %s", header.cells[i], cure)
	}
	return at, nil
}

// usualExtent is how far the table's rows reach: the median, among rows of several cells.
func (s sample) usualExtent() int {
	var extents []int
	for _, r := range s.records {
		if n := extent(r.cells); n > 1 && s.width > 0 {
			extents = append(extents, n)
		}
	}
	if len(extents) == 0 {
		return 1
	}
	slices.Sort(extents)
	return extents[(len(extents)-1)/2]
}

func (s sample) layout(at int) layout {
	return layout{delimiter: s.delimiter, header: s.records[at], titled: at > 0}
}

// spaced reports whether a space follows each delimiter of the header, as when a person types it.
func (l layout) spaced(top []string) bool {
	line, delimiter := top[l.header.line-1], string(l.delimiter)
	return !unicode.IsSpace(l.delimiter) && strings.Contains(line, delimiter) &&
		strings.Count(line, delimiter+" ") == strings.Count(line, delimiter)
}
