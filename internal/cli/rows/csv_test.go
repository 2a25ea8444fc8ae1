package rows

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

const clean = "id,phone,text\n007,+442079460000,Grüße\n008,00441,1.50\n"

// collect gives each row's payload, or its line and problem, and then the error that ended the file.
func collect(all Rows) (got []string) {
	for row, err := range all {
		switch {
		case err != nil:
			got = append(got, "fatal "+err.Error())
		case row.Problem != nil:
			got = append(got, fmt.Sprintf("line %d: %v", row.Line, row.Problem))
		default:
			got = append(got, string(row.Payload))
		}
	}
	return got
}

func encode(t *testing.T, e encoding.Encoding, text string) string {
	t.Helper()
	encoded, err := e.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestCSVReadsFilesAsTheyAreSaved(t *testing.T) {
	with := func(old, replacement string) string { return strings.ReplaceAll(clean, old, replacement) }
	files := map[string]string{
		"clean":             clean,
		"byte order mark":   "\ufeff" + clean,
		"UTF-16 with tabs":  encode(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), with(",", "\t")),
		"big-endian UTF-16": encode(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), clean),
		"semicolons":        with(",", ";"),
		"bars":              with(",", "|"),
		"sep line":          "sep=;\r\n" + with(",", ";"),
		"unusual sep":       "\ufeffsep=~\n" + with(",", "~"),
		"CRLF":              with("\n", "\r\n"),
		"CR":                with("\n", "\r"),
		"no last newline":   strings.TrimSpace(clean),
		"empty lines":       "\n" + with("\n", "\n\n"),
		"empty rows":        ",,\n" + with("\n", "\n,,\n"),
		"empty columns":     with("\n", ",,\n"),
		"empty first":       strings.TrimSuffix(","+with("\n", "\n,"), ","),
		"title":             "Spring campaign\n" + clean,
		"padded title":      "Spring campaign,,\nExported:,2030-01-31,\n,,\n" + clean,
		"title with commas": "Spring, summer\n\n" + with(",", ";"),
		"typed with spaces": with(",", ", "),
		"all quoted":        `"id","phone","text"` + "\n" + `"007","+442079460000","Grüße"` + "\n" + `"008","00441","1.50"`,
		"two files joined":  with("\n008", "\n\ufeffid,phone,text\n008"),
	}
	want := []string{`{"id":"007","phone":"+442079460000","text":"Grüße"}`, `{"id":"008","phone":"00441","text":"1.50"}`}
	for name, file := range files {
		for _, o := range []Options{{}, {KeyColumn: "Phone", IDColumn: "ID"}} {
			if diff := cmp.Diff(want, collect(CSV(strings.NewReader(file), o))); diff != "" {
				t.Errorf("%s, key column %q:\n%s", name, o.KeyColumn, diff)
			}
		}
	}
}

func TestCSV(t *testing.T) {
	cases := []struct {
		name, file string
		options    Options
		// want holds the start of each result.
		want []string
	}{
		{"empty", "\n\n", Options{}, nil},
		{"header alone", "a,b\n", Options{}, nil},
		{"one column", "phone\n007\n008\n", Options{}, []string{`{"phone":"007"}`, `{"phone":"008"}`}},
		{"decimal commas", "a;b\n1,5;2,5\n3,5;4,5\n", Options{}, []string{`{"a":"1,5","b":"2,5"}`, `{"a":"3,5"`}},
		{"semicolons in text", "a,b\nx;y;z,1\nx;y;z,2\n", Options{}, []string{`{"a":"x;y;z","b":"1"}`, `{"a":"x;y;z"`}},
		{"quotes and line breaks", "a,b\n\"x \"\"y\"\"\r\nz\", \\\nshort\n", Options{}, []string{`{"a":"x \"y\"\nz","b":" \\"}`, "line 4: the header has 2"}},
		{"columns spelt by the flag", "ID,PHONE,Note\n1,2,3\n", Options{Columns: []string{"phone", "id"}}, []string{`{"phone":"2","id":"1"}`}},
		{"named encoding", "a\nGr\xfc\xdfe\n", Options{Encoding: charmap.Windows1252}, []string{`{"a":"Grüße"}`}},
		{"named header line", "x,y\n2029,2030\n1,2\n", Options{HeaderLine: 2}, []string{`{"2029":"1","2030":"2"}`}},
		{"named delimiter", "a,b;c\n1,2;3\n", Options{Delimiter: ';'}, []string{`{"a,b":"1,2","c":"3"}`}},

		{"ragged rows", "T\na,b\n1,2\n3\n4,5,6\n7,8\n9,0\n", Options{}, []string{`{`, "line 4: the header has 2 columns and this row has 1", "line 5: the header has 2 columns and this row has 3", `{`, `{`}},
		{"stray quote", "a,b\n5\" disk,1\n2,3\n", Options{}, []string{"line 2: a quote is out of place", `{"a":"2"`}},
		{"not UTF-8", "a\nGr\xfc\xdfe\nok\n", Options{}, []string{"line 2: the text is not UTF-8", `{"a":"ok"}`}},
		{"no id", "a,b\n,1\n", Options{IDColumn: "a"}, []string{`line 2: "a" is empty`}},
		{"unnamed column", ",a\n0,x\n", Options{}, []string{"line 2: column 1 has no name"}},

		{"no header", "007,+4420\n008,+4421\n", Options{}, []string{`fatal line 1: "007" looks like data`}},
		{"unknown column", "T\na,b\n1,2\n", Options{KeyColumn: "c"}, []string{`fatal line 2: there is no column "c"; the header has "a, b"`}},
		{"same name twice", "a,A\n1,2\n", Options{}, []string{`fatal line 1: two columns are named "a"`}},
		{"two delimiters", "a,b;c\n1,2;3\n", Options{}, []string{"fatal line 1: both ',' and ';'"}},
		{"narrow header", "a,b\nx,y,z\nx,y,z\n", Options{}, []string{"fatal line 1: this row has fewer cells than line 2"}},
		{"title above one column", "Title\n\nphone\n007\n", Options{}, []string{"fatal line 1: this could be a title"}},
		{"workbook", "PK\x03\x04\x14\x00", Options{}, []string{"fatal line 1: this is not plain text"}},
		{"open quote", "a,b\n1,2\n\"3,4\n5,6\n", Options{}, []string{`{`, "fatal line 3: a quote opens here"}},
		{"endless quote", "a\n1\n\"" + strings.Repeat("x\n", maxRow), Options{}, []string{`{`, "fatal line 3: a row from here on is over 1 MiB"}},
	}
	for _, c := range cases {
		got := collect(CSV(strings.NewReader(c.file), c.options))
		if !cmp.Equal(c.want, got, cmp.Comparer(func(a, b string) bool { return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) })) {
			t.Errorf("%s: got %.200q, want %q", c.name, got, c.want)
		}
	}
}

// endless repeats a line, and counts what is read.
type endless struct {
	line string
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.line[e.read%len(e.line):])
	e.read += n
	return n, nil
}

func TestRowsAreReadAsTheyAreNeeded(t *testing.T) {
	for name, read := range map[string]func(io.Reader, Options) Rows{"CSV": CSV, "JSON Lines": JSONLines} {
		source := &endless{line: "12345\n"}
		n := 0
		for row, err := range read(io.MultiReader(strings.NewReader("\"a\"\n"), source), Options{}) {
			if err != nil || row.Problem != nil {
				t.Fatal(name, err, row.Problem)
			}
			if n++; n == 1000 {
				break
			}
		}
		if source.read > 2*n*len(source.line) {
			t.Errorf("%s: read %d bytes for %d rows", name, source.read, n)
		}
	}
}

// checkRows asserts what must hold for any input.
func checkRows(t *testing.T, all Rows) {
	last := 0
	for row, err := range all {
		if _, ok := errors.AsType[*FileError](err); ok {
			return
		}
		if err != nil || row.Line <= last {
			t.Fatalf("line %d after line %d, error %v", row.Line, last, err)
		}
		last = row.Line
		if row.Problem == nil && (!json.Valid(row.Payload) || !utf8.Valid(row.Payload) || bytes.Contains(row.Payload, []byte("\n"))) {
			t.Fatalf("line %d: payload %q is not one line of JSON", row.Line, row.Payload)
		}
	}
}

func FuzzCSV(f *testing.F) {
	for _, seed := range []string{clean, "sep=;\nT\n\na;b\r\n\"1\n\";2", "\xff\xfea\x00\t\x00", "a\rb\r", "a, \"b\"\n\"", ",\n \n"} {
		f.Add(seed, "", uint8(0))
		f.Add(seed, "a", uint8(2))
	}
	f.Fuzz(func(t *testing.T, file, column string, headerLine uint8) {
		checkRows(t, CSV(strings.NewReader(file), Options{IDColumn: column, HeaderLine: int(headerLine)}))
	})
}

func FuzzCSVCellsStayText(f *testing.F) {
	for _, seed := range []string{"+442079460000", "007", " a;b|c\t", "=1+1", "\"\\\n", ""} {
		f.Add(seed, uint8(len(seed)))
	}
	f.Fuzz(func(t *testing.T, cell string, pick uint8) {
		if !utf8.ValidString(cell) || strings.Contains(cell, "\r\n") || len(cell) > maxRow/4 {
			t.Skip()
		}
		var file bytes.Buffer
		w := csv.NewWriter(&file)
		w.Comma = delimiters[int(pick)%len(delimiters)]
		if err := w.WriteAll([][]string{{"id", "cell"}, {"1", cell}}); err != nil {
			t.Fatal(err)
		}
		got := collect(CSV(&file, Options{IDColumn: "id"}))
		var payload struct{ Cell string }
		if len(got) != 1 || json.Unmarshal([]byte(got[0]), &payload) != nil || payload.Cell != cell {
			t.Fatalf("%q came out as %q", cell, got)
		}
	})
}

func BenchmarkCSV(b *testing.B) {
	file := clean + strings.Repeat("009,+442079460001,\"Hello, the spring sale starts today\"\n", 100_000)
	b.SetBytes(int64(len(file)))
	for b.Loop() {
		for _, err := range CSV(strings.NewReader(file), Options{IDColumn: "id"}) {
			if err != nil {
				b.Fatal(err)
			}
		}
	}
}
