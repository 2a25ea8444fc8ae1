package config

import (
	"errors"
	"os"
	"reflect"

	"go.yaml.in/yaml/v4"
)

// Setting returns as JSON one value that is written as in the file. The path
// leads to it from a T, such as a queue's settings. An empty value is null.
func Setting[T any](path []string, text string) ([]byte, error) {
	var document yaml.Node
	if yaml.Unmarshal([]byte(text), &document) != nil {
		return nil, errors.New("the value must be written as in the config file, such as 50/s, [a, b] or {a: b}")
	}
	if len(document.Content) == 0 {
		return []byte("null"), nil
	}
	t := reflect.TypeFor[T]()
	for _, key := range path {
		t = memberType(t, key)
	}
	c := converter{getenv: os.Getenv}
	err := c.convert(document.Content[0], t, nil)
	return c.json, err
}
