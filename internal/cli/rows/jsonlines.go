package rows

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// JSONLines reads one JSON value a line, byte for byte. Empty lines are skipped.
// The key and id columns name top-level fields.
func JSONLines(r io.Reader, o Options) Rows {
	return func(yield func(Row, error) bool) {
		in, first := withLineFeeds(o.text(r)), true
		for line := 1; ; line++ {
			text, tooLong, err := readLine(in)
			if err != nil && !errors.Is(err, io.EOF) {
				yield(Row{}, err)
				return
			}
			row := Row{Line: line, Payload: bytes.Clone(bytes.Trim(text, " \t\r\n"))}
			if first && len(row.Payload) > 0 {
				first = false
				if err := checkFirst(row); err != nil {
					yield(Row{}, err)
					return
				}
			}
			switch {
			case tooLong:
				row.Problem = errors.New("the line is over 1 MiB: store the data elsewhere and submit a reference")
			case len(row.Payload) > 0:
				row.Problem = o.describe(&row)
			}
			if (row.Problem != nil || len(row.Payload) > 0) && !yield(row, nil) || err != nil {
				return
			}
		}
	}
}

// checkFirst refuses a file of another kind, some of whose lines could pass for jobs.
func checkFirst(row Row) error {
	if bytes.IndexByte(row.Payload, 0) >= 0 {
		return notText(row.Line)
	}
	if err := json.NewDecoder(bytes.NewReader(row.Payload)).Decode(new(json.RawMessage)); errors.Is(err, io.ErrUnexpectedEOF) {
		return faultAt(row.Line, "the JSON value does not end on this line: write one on each line, as `jq -c '.[]'` does for an array")
	}
	return nil
}

// readLine returns the next line, or skips it if it overflows the buffer.
func readLine(in *bufio.Reader) (text []byte, tooLong bool, err error) {
	text, err = in.ReadSlice('\n')
	for errors.Is(err, bufio.ErrBufferFull) {
		text, tooLong = nil, true
		_, err = in.ReadSlice('\n')
	}
	return text, tooLong, err
}

// describe checks a row's payload, and fills in its key and id.
func (o Options) describe(row *Row) (err error) {
	if !utf8.Valid(row.Payload) {
		return errNotUTF8
	}
	if !json.Valid(row.Payload) {
		return fmt.Errorf("not JSON (%w): write one whole value on each line", json.Unmarshal(row.Payload, new(json.RawMessage)))
	}
	if o.KeyColumn == "" && o.IDColumn == "" {
		return nil
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(row.Payload, &fields) != nil {
		return errors.New("not a JSON object, so it has no fields to take a key or an id from")
	}
	if row.Key, err = fieldText(fields, o.KeyColumn); err != nil {
		return err
	}
	if row.ID, err = fieldText(fields, o.IDColumn); err != nil {
		return err
	}
	return o.checkID(row.ID)
}

// fieldText returns a string's content or a number's digits, as written.
func fieldText(fields map[string]json.RawMessage, name string) (text string, err error) {
	if name == "" {
		return "", nil
	}
	value, exact := fields[name]
	if !exact {
		for other, otherValue := range fields {
			if !strings.EqualFold(other, name) {
				continue
			}
			if value != nil {
				return "", fmt.Errorf("two fields match %q: spell the one that you mean exactly", name)
			}
			value = otherValue
		}
	}
	switch {
	case value == nil:
		return "", fmt.Errorf("there is no field %q", name)
	case json.Unmarshal(value, &text) == nil:
		return text, nil
	case json.Unmarshal(value, new(json.Number)) == nil:
		return string(value), nil
	}
	return "", fmt.Errorf("field %q must be text or a number", name)
}
