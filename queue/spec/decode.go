package spec

import (
	"bytes"
	"encoding"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// FieldError is a problem with one setting.
type FieldError struct {
	// Path leads to the setting, such as admit, 0, rate.
	Path    []string
	Problem string
}

func (e *FieldError) Error() string {
	if len(e.Path) == 0 {
		return e.Problem
	}
	return strings.Join(e.Path, ".") + ": " + e.Problem
}

// problem returns a [FieldError] at a dotted path.
func problem(path, format string, args ...any) error {
	e := &FieldError{Problem: fmt.Sprintf(format, args...)}
	if path != "" {
		e.Path = strings.Split(path, ".")
	}
	return e
}

// within places err, if any, below the given path.
func within(err error, path ...string) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*FieldError](err); ok {
		return &FieldError{Path: slices.Concat(path, inner.Path), Problem: inner.Problem}
	}
	return &FieldError{Path: path, Problem: err.Error()}
}

// ParseSettings reads and validates a queue's settings. It fills in no defaults.
func ParseSettings(data []byte) (Settings, error) {
	var s Settings
	if err := Decode(data, &s); err != nil {
		return s, err
	}
	return s, s.Validate()
}

// ParseBudget reads and validates a budget.
func ParseBudget(data []byte) (Budget, error) {
	var b Budget
	if err := Decode(data, &b); err != nil {
		return b, err
	}
	return b, b.Validate()
}

// Decode is a strict [json.Unmarshal] whose errors are a [*FieldError]. It
// refuses unknown and repeated keys, and a written zero in a field tagged weir:"positive",
// which would otherwise turn into the default unnoticed.
func Decode[T any](data []byte, into *T) error {
	var whole json.RawMessage
	err := jsonv2.Unmarshal(data, &whole, jsontext.AllowInvalidUTF8(true))
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && errors.Is(err, jsontext.ErrDuplicateName) {
		return within(errors.New("given twice: keep one"), slices.Collect(syntax.JSONPointer.Tokens())...)
	} else if err != nil {
		return problem("", "not valid JSON: %v", err)
	}
	return decode(whole, reflect.ValueOf(into).Elem())
}

func decode(data json.RawMessage, v reflect.Value) error {
	if isNull(data) {
		return nil
	}
	if decodesItself(v) {
		return decodeLeaf(data, v)
	}
	switch v.Kind() {
	case reflect.Pointer:
		if v.Type().Elem().Kind() == reflect.Struct && isOff(data) {
			return nil
		}
		v.Set(reflect.New(v.Type().Elem()))
		return decode(data, v.Elem())
	case reflect.Struct, reflect.Map:
		var members map[string]json.RawMessage
		if json.Unmarshal(data, &members) != nil {
			return problem("", "expected keys and values, as in {key: value}")
		}
		if v.Kind() == reflect.Map {
			return decodeMap(members, v)
		}
		return decodeStruct(members, v)
	case reflect.Slice:
		return decodeList(data, v)
	default:
		return decodeLeaf(data, v)
	}
}

func isNull(data []byte) bool { return bytes.Equal(data, []byte("null")) }

func isOff(data []byte) bool {
	return slices.Contains([]string{"off", "none", "false"}, strings.ToLower(string(scalarText(data))))
}

func decodesItself(v reflect.Value) bool {
	switch v.Addr().Interface().(type) {
	case json.Unmarshaler, encoding.TextUnmarshaler:
		return true
	}
	return false
}

func fieldsOf(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && name != "-" {
			fields[name] = f
		}
	}
	return fields
}

func decodeStruct(members map[string]json.RawMessage, v reflect.Value) error {
	fields, seen := fieldsOf(v.Type()), map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		name := strings.ToLower(key)
		f, known := fields[name]
		if !known {
			return within(unknownKey(name, slices.Sorted(maps.Keys(fields))), key)
		}
		if seen[name] {
			return within(errors.New("given twice, in different letter case: keep one"), key)
		}
		seen[name] = true
		field := v.FieldByIndex(f.Index)
		if err := decode(members[key], field); err != nil {
			return within(err, key)
		}
		if f.Tag.Get("weir") == "positive" && field.IsZero() && !isNull(members[key]) {
			return within(errors.New("must be above zero; leave it out for the default"), key)
		}
	}
	return nil
}

func decodeMap(members map[string]json.RawMessage, v reflect.Value) error {
	v.Set(reflect.MakeMapWithSize(v.Type(), len(members)))
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if strings.ContainsRune(key, utf8.RuneError) {
			return within(errors.New("the name is not UTF-8: send it as UTF-8"), key)
		}
		item := reflect.New(v.Type().Elem()).Elem()
		if err := decode(members[key], item); err != nil {
			return within(err, key)
		}
		v.SetMapIndex(reflect.ValueOf(key).Convert(v.Type().Key()), item)
	}
	return nil
}

func decodeList(data []byte, v reflect.Value) error {
	var items []json.RawMessage
	if json.Unmarshal(data, &items) != nil {
		return problem("", "expected a list, as in [a, b]")
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if err := decode(item, v.Index(i)); err != nil {
			return within(err, strconv.Itoa(i))
		}
	}
	return nil
}

// decodeLeaf leaves the value out of a type error, since it may be a secret.
func decodeLeaf(data []byte, v reflect.Value) error {
	err := json.Unmarshal(data, v.Addr().Interface())
	if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); !wrongType {
		return within(err)
	}
	switch fromText, readsText := v.Addr().Interface().(encoding.TextUnmarshaler); {
	case readsText && jsontext.Value(data).Kind() == '0':
		// Quotes would not mend a rate with no period, and the type knows what would.
		return within(fromText.UnmarshalText(data))
	case v.CanInt() && !decodesItself(v):
		return problem("", "expected a whole number in plain digits, such as 1000")
	case v.CanFloat():
		return problem("", "expected a number, such as 2.5")
	case v.Kind() == reflect.Bool:
		return problem("", "expected true or false")
	default:
		return problem("", "expected text; put it in quotes")
	}
}

func unknownKey(key string, known []string) error {
	if key == "target" {
		return errors.New("unknown key here: a target is set in a worker's config file, under its queue")
	}
	for _, name := range known {
		if looksLike(key, name) {
			return fmt.Errorf("unknown key; did you mean %q?", name)
		}
	}
	return fmt.Errorf("unknown key; the keys here are %s", strings.Join(known, ", "))
}

// looksLike reports whether a and b differ only in one stretch of two letters or fewer.
func looksLike(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return max(len(a), len(b)) <= 2
}
