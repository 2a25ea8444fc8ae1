package screen

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		"Grüße 日本":       "Grüße 日本",
		"\x1b[2J\r\n\t":  `\x1b[2J\r\n\t`,
		"\u009b\x9b\x7f": `\u009b\x9b\x7f`,
		"a\u202eb":       `a\u202eb`,
	} {
		if got := Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestTableAlignsWideCharacters(t *testing.T) {
	var out strings.Builder
	if err := Table(&out, [][]string{{"KEY", "N"}, {"日本語", "1"}, {"\n", "2"}}); err != nil {
		t.Fatal(err)
	}
	if want := "KEY     N\n日本語  1\n\\n      2\n"; out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func FuzzOutputIsInert(f *testing.F) {
	f.Add("\x1b]0;title\a\u009b\u2066\x7f\xff")
	f.Add("\x1b]0;title\a\u009b\u2066\x7f")
	f.Fuzz(func(t *testing.T, text string) {
		var out strings.Builder
		if err := JSON(&out, text); err != nil {
			t.Fatal(err)
		}
		if all := Text(text) + strings.TrimSuffix(out.String(), "\n"); !utf8.ValidString(all) || strings.ContainsFunc(all, unsafe) {
			t.Errorf("%q came out as %q", text, all)
		}
		var back string
		if err := json.Unmarshal([]byte(out.String()), &back); err != nil || utf8.ValidString(text) && back != text {
			t.Errorf("%q came back from JSON as %q: %v", text, back, err)
		}
	})
}
