package spec

import (
	"encoding/json"
	"reflect"
	"strings"
)

// CheckPatch checks the names and types in a JSON merge patch for a T, even where it
// removes a value. It returns the patch with the names in lower case, which a merge needs.
func CheckPatch[T Settings | Budget](patch []byte) ([]byte, error) {
	var members map[string]json.RawMessage
	if json.Unmarshal(patch, &members) != nil || members == nil {
		return nil, problem("", `the patch must be a JSON object, such as {"rate": "100/s"}`)
	}
	if err := Decode(patch, new(T)); err != nil {
		return nil, err
	}
	return lowerNames(patch, reflect.TypeFor[T]()), nil
}

// lowerNames leaves the keys of a map, which are the user's own, as they are.
func lowerNames(data json.RawMessage, t reflect.Type) json.RawMessage {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	var members map[string]json.RawMessage
	if t.Kind() != reflect.Map && t.Kind() != reflect.Struct || json.Unmarshal(data, &members) != nil || members == nil {
		return data
	}
	lowered := make(map[string]json.RawMessage, len(members))
	for key, value := range members {
		if t.Kind() == reflect.Map {
			value = lowerNames(value, t.Elem())
		} else if f, known := fieldsOf(t)[strings.ToLower(key)]; known {
			key, value = strings.ToLower(key), lowerNames(value, f.Type)
		}
		lowered[key] = value
	}
	data, _ = json.Marshal(lowered) // It was read as JSON.
	return data
}
