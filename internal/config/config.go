// Package config reads the YAML file that every Weir program shares.
package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"reflect"
	"strings"
	"unicode"

	"github.com/weirq/weir/internal/auth"
	"github.com/weirq/weir/queue/spec"
)

// Limits on a file.
const (
	maxFileSize = 4 << 20
	maxDepth    = 32
	// These two count what aliases and variables expand to.
	maxValues   = 500_000
	maxExpanded = 16 << 20
)

// File is a checked config file.
type File struct {
	Queues  map[string]Queue       `json:"queues"`
	Budgets map[string]spec.Budget `json:"budgets"`
	Tokens  []auth.Token           `json:"tokens"`

	// secretVariables are those from which the file takes tokens and credentials.
	secretVariables []string
}

// Queue is a queue's settings, which go to the broker, and its target, which does not.
type Queue struct {
	spec.Settings
	Target *Target `json:"target"`
}

// Needs names the parts that a program uses besides queues and budgets. In any
// other part a variable may be unset, and the part is left out of the [File].
type Needs struct {
	Targets bool
	Tokens  bool
}

// Load reads and checks the file at path. An error names the file and the line.
func Load(path string, needs Needs) (*File, error) {
	data, err := read(path)
	if err != nil {
		if inPath, ok := errors.AsType[*fs.PathError](err); ok {
			err = inPath.Err
		}
		return nil, fmt.Errorf("cannot read the config file %s: %w", path, err)
	}
	file, err := parse(data, needs, os.Getenv)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

func read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, errors.New("it is over the limit of 4 MiB; share settings with anchors, or create queues through the API")
	}
	return data, err
}

func parse(data []byte, needs Needs, getenv func(string) string) (*File, error) {
	root, err := parseYAML(data)
	if err != nil {
		return nil, err
	}
	c := converter{needs: needs, getenv: getenv, incomplete: map[part]bool{}}
	if err := c.convert(root, reflect.TypeFor[File](), nil); err != nil {
		return nil, err
	}
	file := &File{secretVariables: c.secretVariables}
	if err = spec.Decode(c.json, file); err == nil {
		err = file.check(c.incomplete)
	}
	if field, ok := errors.AsType[*spec.FieldError](err); ok {
		return nil, errorAt(lineOf(root, field.Path), field.Path, field.Problem)
	}
	file.keepOnly(needs)
	return file, err
}

func (f *File) keepOnly(needs Needs) {
	if !needs.Tokens {
		f.Tokens = nil
	}
	if !needs.Targets {
		for name, q := range f.Queues {
			f.Queues[name] = Queue{Settings: q.Settings}
		}
	}
}

// errorAt words a problem with the setting at path. Keys that a terminal could misread are quoted.
func errorAt(line int, path []string, problem string) error {
	if len(path) == 0 {
		return fmt.Errorf("line %d: %s", line, problem)
	}
	shown := make([]string, len(path))
	for i, key := range path {
		shown[i] = key
		if key == "" || len(key) > 70 || strings.ContainsFunc(key, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
			shown[i] = fmt.Sprintf("%.70q", key)
		}
	}
	return fmt.Errorf("line %d: %s: %s", line, strings.Join(shown, "."), problem)
}
