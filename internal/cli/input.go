package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/internal/api/jobtext"
	"github.com/weirq/weir/internal/cli/rows"
	"github.com/weirq/weir/internal/cli/upload"
	"github.com/weirq/weir/jobs"
)

// FileFlags say how to read a file of jobs. It is exported so that kong can fill it.
type FileFlags struct {
	KeyColumn  string    `xor:"key" placeholder:"NAME" help:"The column, or JSON field, that holds each job's key."`
	IDColumn   string    `name:"id-column" placeholder:"NAME" help:"The column, or JSON field, that holds each job's idempotency key."`
	Columns    []string  `placeholder:"NAME" help:"The CSV columns to put in the payload, spelt as given here (default: all)."`
	Delimiter  delimiter `placeholder:"CHAR" help:"What separates CSV cells, or the word tab (default: found from the file)."`
	HeaderLine uint16    `placeholder:"N" help:"The line of the CSV header (default: found from the file)."`
	Encoding   charset   `placeholder:"NAME" help:"Such as windows-1252 (default: UTF-8, or what a byte order mark says)."`
}

// format is how input divides into jobs.
type format string

const (
	formatRaw   format = "raw"
	formatCSV   format = "csv"
	formatJSONL format = "jsonl"
	formatBatch format = "batch"
)

var formatOfExtension = map[string]format{".csv": formatCSV, ".tsv": formatCSV, ".jsonl": formatJSONL, ".ndjson": formatJSONL}

func (f *format) UnmarshalText(text []byte) error {
	name := strings.ToLower(string(text))
	*f = cmp.Or(formatOfExtension["."+name], format(name))
	if !slices.Contains([]format{formatRaw, formatCSV, formatJSONL, formatBatch}, *f) {
		return fmt.Errorf("%.40q is unknown: use raw, csv, jsonl or batch", text)
	}
	return nil
}

type delimiter rune

func (d *delimiter) UnmarshalText(text []byte) error {
	if strings.EqualFold(string(text), "tab") || string(text) == `\t` {
		text = []byte("\t")
	}
	r, size := utf8.DecodeRune(text)
	if size != len(text) || r == utf8.RuneError || r == '"' || r != '\t' && !unicode.IsPrint(r) {
		return fmt.Errorf("%.40q cannot separate cells: give one character, or the word tab", text)
	}
	*d = delimiter(r)
	return nil
}

type charset struct{ encoding encoding.Encoding }

func (c *charset) UnmarshalText(text []byte) (err error) {
	if c.encoding, err = htmlindex.Get(string(text)); err != nil {
		return fmt.Errorf("%.40q is unknown: use a name such as windows-1252, shift_jis or utf-16le", text)
	}
	return nil
}

// format returns "" if nothing says what the input is.
func (c *submitCommand) format() (format, error) {
	f := cmp.Or(c.Format, formatOfExtension[strings.ToLower(filepath.Ext(c.File))])
	forCSV := len(c.Columns) > 0 || c.Delimiter != 0 || c.HeaderLine != 0
	forRows := c.KeyColumn != "" || c.IDColumn != ""
	switch {
	case f == "" && (forCSV || forRows):
		return formatCSV, nil
	case forCSV && f != formatCSV:
		return f, errors.New("--columns, --delimiter and --header-line are for CSV alone")
	case forRows && f != formatCSV && f != formatJSONL:
		return f, errors.New("--key-column and --id-column are for CSV and JSON Lines alone")
	case c.Encoding.encoding != nil && (f == formatRaw || f == ""):
		return f, errors.New("--encoding is for files of many jobs: one payload is sent byte for byte")
	}
	return f, nil
}

// checkOne refuses to take for one job what may well be many, or the output of a command that failed.
func (c *submitCommand) checkOne(payload []byte) error {
	if c.Format == "" && c.Data == nil {
		text := bytes.TrimSpace(payload)
		if len(text) == 0 {
			return usagef("the input is empty: for an empty job, add --format raw")
		}
		if bytes.ContainsAny(text, "\r\n") && !json.Valid(text) {
			return usagef("the input has several lines: add --format csv or jsonl for a job from each, or --format raw for one job")
		}
	}
	if len(payload) > jobs.MaxPayload {
		return exitWith(exitBadData, errors.New("the payload is over 512 KiB: store it elsewhere and submit a reference"))
	}
	return nil
}

func contentType(payload []byte) string {
	if json.Valid(payload) {
		return "application/json"
	}
	return http.DetectContentType(payload)
}

// jobs reads a file of many jobs.
func (c *submitCommand) jobs(f format, in io.Reader, fields body.BatchLine, onTitle func(int)) iter.Seq2[upload.Job, error] {
	options := rows.Options{
		Encoding: c.Encoding.encoding, KeyColumn: c.KeyColumn, IDColumn: c.IDColumn, Columns: c.Columns,
		Delimiter: rune(c.Delimiter), HeaderLine: int(c.HeaderLine), OnTitle: onTitle,
	}
	read := rows.JSONLines
	if f == formatCSV {
		read = rows.CSV
	}
	return func(yield func(upload.Job, error) bool) {
		unsure := f == formatJSONL && c.Format == ""
		for row, err := range read(in, options) {
			if unsure && err == nil && row.Problem == nil {
				unsure, err = false, refuseBatchLine(row)
			}
			if !yield(c.job(f, row, fields), err) {
				return
			}
		}
	}
}

func refuseBatchLine(row rows.Row) error {
	if jobtext.ParseLine(row.Payload, new(jobs.Request)) != nil {
		return nil
	}
	return &rows.FileError{Line: row.Line, Problem: "this looks like a line for the batch API: add --format batch, or --format jsonl if the whole line is the payload"}
}

func (c *submitCommand) job(f format, row rows.Row, fields body.BatchLine) upload.Job {
	fields.Key = cmp.Or(row.Key, fields.Key)
	fields.IdempotencyKey = row.ID
	if c.ID != "" {
		fields.IdempotencyKey = c.ID + ":" + cmp.Or(row.ID, strconv.Itoa(row.Line))
	}
	problem := row.Problem
	if f != formatBatch {
		fields.Payload = row.Payload
	} else if problem == nil {
		fields, problem = jobtext.OverDefaults(row.Payload, fields)
	}
	return upload.Job{Line: row.Line, BatchLine: fields, Problem: exitWith(exitBadData, problem)}
}
