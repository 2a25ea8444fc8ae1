package arrivals

import (
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/weirq/weir/shaper"
)

var noon = shaper.At(time.Date(2027, 1, 15, 12, 0, 0, 0, time.UTC))

// savedFile holds three times: the first, one 1.5 s later, and one 3 s later.
type savedFile struct {
	text   string
	layout Layout
	first  shaper.Time
}

var savedFiles = map[string]savedFile{
	"seconds":              {text: "0\n1.5\n3\n"},
	"out of order":         {text: "3\n0\n1.5"},
	"durations":            {text: "0s\n1500 ms\n3S\n"},
	"Notepad":              {text: "\ufeff0\r\n\r\n 1.5 \r\n3\r\n"},
	"old Mac":              {text: "0\r1.5\r3\r"},
	"UTF-16":               {text: utf16("Zeit\r\n0\r\n1.5\r\n3\r\n")},
	"title and comments":   {text: "Monday's arrivals\n\n# from the proxy\ntime\n0\n1.5\n3\n"},
	"joined files":         {text: "time\n0\ntime\n1.5\n3\n"},
	"lone cells":           {text: "\"time\";;\n\"0\";;\n;;\n1,5;;\n3;;\n"},
	"decimal commas":       {text: "Zeit\n0,0\n1,500\n3,000\n"},
	"unit in the header":   {text: "Elapsed (ms)\n0\n1500\n3000\n"},
	"unit by flag":         {text: "0\n1500000\n3000000\n", layout: Layout{Unit: "us"}},
	"only a column":        {text: "n,x\n7,0\n8,1.5\n9,3\n", layout: Layout{Column: []string{"X"}}},
	"beside a latency":     {text: "response_time\tsentAt\n9\t0\n9\t1.5\n9\t3\n"},
	"delimiter by flag":    {text: "id!time\n1!0\n2!1.5\n3!3\n", layout: Layout{Delimiter: "!"}},
	"Unix seconds":         {text: "1800014400\n1800014401.5\n1800014403\n", first: noon},
	"Unix milliseconds":    {text: "1800014400000\n1800014401500\n1800014403000\n", first: noon},
	"Unix nanoseconds":     {text: "1800014400000000001\n1800014401500000001\n1800014403000000001\n", first: noon + 1},
	"zones":                {text: "2027-01-15T12:00:00Z\n2027-01-15 13:00:01.5+01\n2027-01-15t07:00:03-05:00\n", first: noon},
	"serial dates":         {text: "46402.5\n46402.50001736\n46402.50003472\n", layout: Layout{Unit: "excel"}, first: noon},
	"month first":          {text: "1/15/27 12:00 PM\n1/15/27 12:00:01.5 PM\n1/15/27 12:00:03 PM\n", first: noon},
	"times of day":         {text: "00:00:00\n00:00:01.5\n0:00:03\n", first: shaper.Time(day)},
	"a German spreadsheet": {text: "Export;\n\nKunde;Eingang\na;15.01.2027 12:00:00\n;\nb;15.01.2027 12:00:01,5\nc;15.01.2027 12:00:03\n", first: noon},
	"date and time apart":  {text: "Date,Time,User\n2027-01-15,12:00:00,a\n2027-01-15,12:00:01.5,b\n2027-01-15,12:00:03,c\n", first: noon},
	"order by flag": {
		text:   "05/01/2027 12:00\n05/01/2027 12:00:01.5\n05/01/2027 12:00:03\n",
		layout: Layout{DateOrder: "dmy"}, first: noon.Add(-10 * day),
	},
	"access log": {text: `::1 - - [15/Jan/2027:12:00:00 +0000] "GET /?a[]=1,2 HTTP/1.1" 200 5
127.0.0.1 - - [15/Jan/2027:13:00:01.5 +0100] "POST /send HTTP/1.1" 202 0 "-" "curl"
127.0.0.1 - shop [15/Jan/2027:12:00:03 +0000] "GET / HTTP/1.1" 200 5`, first: noon},
}

func utf16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func TestReadsFilesAsPeopleSaveThem(t *testing.T) {
	for name, file := range savedFiles {
		want := []shaper.Time{file.first, file.first.Add(1500 * time.Millisecond), file.first.Add(3 * time.Second)}
		if got, err := Read(strings.NewReader(file.text), file.layout); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, want)
		}
	}
}

// faultyFiles maps a file to what its error must say.
var faultyFiles = map[string]string{
	"1\nsoon\n":                            `line 2: "soon" is not a time`,
	"1\n-2\n":                              `line 2: "-2" is not a time`,
	"12x\n1\n2\n":                          `line 1: "12x" is not a time`,
	"time,id\n1,a\n,b\n":                   "line 3: the time is empty",
	"time\n1,500\n":                        `line 2: "1,500" could be a fraction or thousands`,
	"1.80001E+12\n":                        "may have lost digits",
	"46402.5\n46402.6\n":                   "add --unit s or --unit excel",
	"05/01/2027 12:00\n":                   "add --date-order",
	"15/01/2027 12:00\n01/16/2027 12:00\n": "line 2:",
	"1\n2027-01-15 12:00\n":                "is a date and time, but line 1 is an offset",
	"23:59:59\n00:00:01\n":                 "could be on the next day",
	"1969-12-31 12:00\n":                   "out of range",
	"99999999999999999999\n":               "too large",
	"sent_at,done_at\n1,2\n":               `name one of ["done_at" "sent_at"] with --column`,
	"PK\x03\x04\x00\x00":                   "not plain text",
}

func TestFaultsNameTheirCause(t *testing.T) {
	for text, cause := range faultyFiles {
		if got, err := Read(strings.NewReader(text), Layout{}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, %v; want an error with %q", text, got, err, cause)
		}
	}
}

// FuzzRead checks that times come out in order and in range, and that line ends make no difference.
func FuzzRead(f *testing.F) {
	for _, file := range savedFiles {
		f.Add(file.text)
	}
	for text := range faultyFiles {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		times, err := Read(strings.NewReader(text), Layout{})
		if !slices.IsSorted(times) || len(times) > 0 && (err != nil || times[0] < 0) {
			t.Fatalf("got %v, %v", times, err)
		}
		if strings.Contains(text, "\r") || !utf8.ValidString(text) {
			return
		}
		if again, _ := Read(strings.NewReader(strings.ReplaceAll(text, "\n", "\r\n")), Layout{}); !slices.Equal(again, times) {
			t.Fatalf("got %v, but %v with CRLF", times, again)
		}
	})
}
