package rows

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// CSV reads a table with a header. Each row's payload is a JSON object of the
// header's names and the row's cells, all as text. Empty rows are skipped.
func CSV(r io.Reader, o Options) Rows {
	return func(yield func(Row, error) bool) {
		t, err := openTable(r, o)
		for err == nil {
			var row Row
			if row, err = t.next(); err == nil && !yield(row, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(Row{}, err)
		}
	}
}

// table reads the rows below a header.
type table struct {
	Options
	columns
	reader *csv.Reader
	// allowance is renewed for each row, so that an open quote cannot swallow all memory.
	allowance *io.LimitedReader
	// above counts the lines that the reader never saw.
	above    int
	lastLine int
}

func openTable(r io.Reader, o Options) (*table, error) {
	top, rest, err := readTop(o.text(r), o.HeaderLine)
	if err != nil {
		return nil, err
	}
	l, err := findLayout(top, o)
	if err != nil {
		return nil, err
	}
	t := &table{Options: o, above: l.header.line - 1, lastLine: l.header.line}
	if t.columns, err = nameColumns(l.header, o); err != nil {
		return nil, err
	}
	if l.titled && o.OnTitle != nil {
		o.OnTitle(l.header.line)
	}
	fromHeader := strings.NewReader(strings.Join(top[t.above:], ""))
	t.allowance = &io.LimitedReader{R: io.MultiReader(fromHeader, rest), N: maxRow}
	t.reader = newReader(t.allowance, l.delimiter)
	t.reader.ReuseRecord = true
	t.reader.TrimLeadingSpace = l.spaced(top)
	if _, err := t.reader.Read(); err != nil {
		return nil, faultAt(l.header.line, "the header cannot be read: look for a space before a quote")
	}
	return t, nil
}

func newReader(r io.Reader, delimiter rune) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma = delimiter
	reader.FieldsPerRecord = -1
	return reader
}

func (t *table) next() (Row, error) {
	for {
		t.allowance.N = maxRow
		cells, err := t.reader.Read()
		if t.allowance.N == 0 {
			return Row{}, faultAt(t.lastLine+1, "a row from here on is over 1 MiB: look for a quote that is never closed")
		}
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return t.badQuote(bad)
		}
		if err != nil {
			return Row{}, err
		}
		line, _ := t.reader.FieldPos(0)
		t.lastLine = t.above + line
		// Files that were joined end to end repeat their header.
		if filled(cells) == 0 || slices.EqualFunc(cells, t.names, sameName) {
			continue
		}
		row := Row{Line: t.lastLine}
		row.Problem = t.fill(&row, cells)
		return row, nil
	}
}

// badQuote gives up once a quote has run over a line's end, since the start of the next row is then unknown.
func (t *table) badQuote(bad *csv.ParseError) (Row, error) {
	const cure = `put the whole cell in quotes, and write a quote inside it as ""`
	t.lastLine = t.above + bad.StartLine
	if bad.Line > bad.StartLine {
		return Row{}, faultAt(t.lastLine, "a quote opens here and is not properly closed by line %d: %s", t.above+bad.Line, cure)
	}
	return Row{Line: t.lastLine, Problem: errors.New("a quote is out of place: " + cure)}, nil
}

func (t *table) fill(row *Row, cells []string) error {
	if len(cells) < t.width || extent(cells) > len(t.names) {
		return fmt.Errorf("the header has %d columns and this row has %d: give each column one cell, and quote a cell that holds %q",
			t.width, len(cells), t.reader.Comma)
	}
	for i, cell := range cells {
		if !utf8.ValidString(cell) {
			return errNotUTF8
		}
		if len(t.Columns) == 0 && !blank(cell) && t.names[i] == "" {
			return fmt.Errorf("column %d has no name: name it in the header, or leave it out with --columns", i+1)
		}
	}
	if t.key >= 0 {
		row.Key = strings.TrimSpace(cells[t.key])
	}
	if t.id >= 0 {
		row.ID = strings.TrimSpace(cells[t.id])
	}
	row.Payload = t.payload(cells)
	return t.checkID(row.ID)
}

func (t *table) payload(cells []string) []byte {
	size := len("}")
	for _, f := range t.fields {
		size += len(f.opening) + len(cells[f.column]) + len(`""`)
	}
	payload := make([]byte, 0, size)
	for _, f := range t.fields {
		payload = appendString(append(payload, f.opening...), cells[f.column])
	}
	return append(payload, '}')
}

// appendString appends text as a JSON string. Most cells need no escaping, and skip the encoder.
func appendString(to []byte, text string) []byte {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' }) {
		quoted, _ := json.Marshal(text) // a string always marshals
		return append(to, quoted...)
	}
	return append(append(append(to, '"'), text...), '"')
}

func blank(cell string) bool { return strings.TrimSpace(cell) == "" }

// filled counts the cells that hold text.
func filled(cells []string) (n int) {
	for _, cell := range cells {
		if !blank(cell) {
			n++
		}
	}
	return n
}

// extent counts the cells up to the last that holds text.
func extent(cells []string) int {
	n := len(cells)
	for n > 0 && blank(cells[n-1]) {
		n--
	}
	return n
}
