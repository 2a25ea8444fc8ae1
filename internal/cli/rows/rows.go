// Package rows turns the files that people submit into jobs, one row at a time
// and in constant memory.
package rows

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weirq/weir/jobs"
)

// maxRow bounds the text of one row. It leaves room for the largest payload in base64.
const maxRow = 2 * jobs.MaxPayload

var errNotUTF8 = errors.New("the text is not UTF-8: save the file as UTF-8, or name its encoding, as in --encoding windows-1252")

// Row is one job from a file.
type Row struct {
	// Line is where the row starts, counting from 1.
	Line int
	// Payload is one JSON value.
	Payload []byte
	Key, ID string
	// Problem says why the row cannot be a job. The rows after it are unaffected.
	Problem error
}

// Rows yields the rows of a file. An error means that the rest cannot be read.
type Rows = iter.Seq2[Row, error]

// Options say how to read a file. Column names match in any letter case.
type Options struct {
	// Encoding is that of a file with no byte order mark. Nil means UTF-8.
	Encoding            encoding.Encoding
	KeyColumn, IDColumn string
	// Columns picks and spells the fields of a CSV row's payload. Empty means all, as written.
	Columns []string
	// Delimiter and HeaderLine are worked out from a CSV file's first lines if they are zero.
	Delimiter  rune
	HeaderLine int
	// OnTitle is told the header's line when text above it is left out.
	OnTitle func(headerLine int)
}

// FileError is a fault in a file as a whole.
type FileError struct {
	Line    int
	Problem string
}

func (e *FileError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Problem) }

func faultAt(line int, format string, args ...any) error {
	return &FileError{Line: line, Problem: fmt.Sprintf(format, args...)}
}

// text decodes r. Invalid UTF-8 passes through, to be refused rather than replaced.
func (o Options) text(r io.Reader) *bufio.Reader {
	from := o.Encoding
	if from == nil || from == unicode.UTF8 {
		from = encoding.Nop
	}
	return bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(from.NewDecoder())), maxRow)
}

func notText(line int) error {
	return faultAt(line, "this is not plain text: export a workbook as CSV, unpack an archive, or name the encoding, as in --encoding utf-16le")
}

// checkID refuses an empty id, since a rerun would then repeat the row.
func (o Options) checkID(id string) error {
	if o.IDColumn != "" && id == "" {
		return fmt.Errorf("%q is empty: give every row an id", o.IDColumn)
	}
	return nil
}
