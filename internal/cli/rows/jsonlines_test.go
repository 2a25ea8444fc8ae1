package rows

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func TestJSONLinesKeepsBytes(t *testing.T) {
	want := []string{`0`, `null`, `9223372036854775809`, `{ "a" : "<é>" }`}
	for name, file := range map[string]string{
		"clean":          strings.Join(want, "\n"),
		"from a Mac":     strings.Join(want, "\r"),
		"from Notepad":   "\ufeff" + strings.Join(want, "\r\n\r\n") + "\r\n",
		"via PowerShell": encode(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), strings.Join(want, "\r\n")),
	} {
		if diff := cmp.Diff(want, collect(JSONLines(strings.NewReader(file), Options{}))); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestJSONLinesRefusesADocumentWhole(t *testing.T) {
	for _, file := range []string{"[\n\"a\",\n\"b\"\n]\n", "\n[{\"a\": 1},\n{\"a\": 2}\n]", "{\n  \"a\": [\n1\n]}"} {
		if got := collect(JSONLines(strings.NewReader(file), Options{})); len(got) != 1 || !strings.Contains(got[0], "does not end on this line") {
			t.Errorf("%q gives %q", file, got)
		}
	}
}

func TestJSONLinesTakesKeysAndIDs(t *testing.T) {
	lines := []struct{ text, want string }{
		{`{"k": "acme", "id": 9223372036854775809}`, "acme 9223372036854775809 <nil>"},
		{`{"K": null, "ID": "007"}`, " 007 <nil>"},
		{`{"k": "a"}`, `there is no field "id"`},
		{`{"k": "a", "id": ""}`, `"id" is empty`},
		{`{"k": [], "id": 1}`, "must be text or a number"},
		{`{"k": "a", "Id": 1, "ID": 2}`, "two fields match"},
		{`[1]`, "not a JSON object"},
		{`{"k":`, "not JSON"},
		{"\"\xff\"", "not UTF-8"},
		{strings.Repeat("1", 3*maxRow), "over 1 MiB"},
		{`{"k": "last", "id": 1}`, "last 1 <nil>"},
	}
	var file strings.Builder
	for _, line := range lines {
		file.WriteString(line.text + "\n")
	}
	seen := 0
	for row, err := range JSONLines(strings.NewReader(file.String()), Options{KeyColumn: "k", IDColumn: "id"}) {
		if got := fmt.Sprint(row.Key, " ", row.ID, " ", row.Problem); err != nil || !strings.Contains(got, lines[row.Line-1].want) {
			t.Errorf("line %d: got %q and error %v", row.Line, got, err)
		}
		seen++
	}
	if seen != len(lines) {
		t.Errorf("got %d rows, want %d", seen, len(lines))
	}
}

func FuzzJSONLines(f *testing.F) {
	for _, seed := range []string{"{\"id\": 1}\r\n\n0", "\xff\xfe1\x00", "{\"ID\":\"a\",\"Id\":{}}", "["} {
		f.Add(seed, "id")
	}
	f.Fuzz(func(t *testing.T, file, field string) {
		checkRows(t, JSONLines(strings.NewReader(file), Options{IDColumn: field}))
	})
}
