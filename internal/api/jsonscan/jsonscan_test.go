package jsonscan_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/weirq/weir/internal/api/jsonscan"
)

// scan returns each member's decoded name, followed by its value as written.
func scan(text []byte) (parts []string, err error) {
	members := jsonscan.Object(text)
	for members.Next() {
		var name string
		if json.Unmarshal(members.Name, &name) != nil {
			name = "not a JSON string: " + string(members.Name)
		}
		parts = append(parts, name, string(members.Value))
	}
	return parts, members.Err()
}

// reference is scan by way of encoding/json.
func reference(t *testing.T, text []byte) (parts []string, isObject bool) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if first, _ := decoder.Token(); first != json.Delim('{') || !json.Valid(text) {
		return nil, false
	}
	for decoder.More() {
		var value json.RawMessage
		name, err := decoder.Token()
		if err != nil || decoder.Decode(&value) != nil {
			t.Fatalf("encoding/json cannot walk %q", text)
		}
		parts = append(parts, name.(string), string(value))
	}
	return parts, true
}

func FuzzObject(f *testing.F) {
	for _, text := range []string{``, `{}`, " {\t}\r\n", `[]`, `null`, `{`, `{,}`, `{"a"}`, `{a:1}`, `{"a":1,}`, `{"a":1 "b":2}`, `{}{}`, "{}\x00", "{}\v", `{"\u0061" : 1 , "a" : 2}`} {
		f.Add([]byte(text))
	}
	for value := range strings.SplitSeq(`0|-0|01|-|+1|1.|.5|1.5e+10|1E|1e-|9223372036854775809|true|tru|falsey|null|NaN||`+
		`""|"|"\"|"\\"|"\/\b\f\n\r\t"|"\x"|"\u00e9"|"\u00g9"|"\u12|"\ud800"|'a'|`+"\"\t\"|\"\xff\x7f\"|"+
		`[]|[ 1 , [ ] ]|[1,]|[,]|[1 2]|[1}|{ }|{"b":{"c":[{}]}}|{"b":1,}|{"b"}|{1:1}|{"b":1]`, "|") {
		f.Add([]byte(`{"a":` + value + `}`))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > jsonscan.MaxDepth {
			t.Skip("encoding/json allows deeper nesting")
		}
		got, err := scan(text)
		want, isObject := reference(t, text)
		if isObject != (err == nil) || isObject && !slices.Equal(got, want) {
			t.Errorf("%q: got %q, %v; encoding/json gives %q, %t", text, got, err, want, isObject)
		}
	})
}

func TestNestingIsLimited(t *testing.T) {
	nested := func(depth int) []byte {
		return []byte(`{"a":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + "}")
	}
	if _, err := scan(nested(jsonscan.MaxDepth)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if _, err := scan(nested(jsonscan.MaxDepth + 1)); err == nil || !strings.Contains(err.Error(), "nesting") {
		t.Errorf("past the limit: %v", err)
	}
}
