package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
	"go.yaml.in/yaml/v4/plugin/tabindent"
)

// parseYAML returns the root of the file's only document.
func parseYAML(data []byte) (*yaml.Node, error) {
	loader, err := yaml.NewLoader(bytes.NewReader(data),
		yaml.WithPlugin(loaderlimits.New(loaderlimits.DepthValue(maxDepth))),
		yaml.WithPlugin(tabindent.New()))
	if err != nil {
		return nil, err
	}
	var root *yaml.Node
	for {
		var document yaml.Node
		switch err := loader.Load(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the file holds no settings; the least is `queues: {sms: {rate: 100/s}}`")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(err, data)
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			return nil, errorAt(document.Line, nil, "a second document starts here: remove the --- and merge the two")
		default:
			root = document.Content[0]
		}
	}
}

func syntaxError(err error, data []byte) error {
	bad, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return err
	}
	if bad.Stage == yaml.ReaderStage {
		return fmt.Errorf("the file is not UTF-8 text (%s): save it as UTF-8", bad.Message)
	}
	problem := "not valid YAML: " + bad.Message
	if bad.ContextMsg != "" && bad.ContextMark.Line > 0 && bad.ContextMark.Line != bad.Mark.Line {
		problem += fmt.Sprintf(" %s from line %d", bad.ContextMsg, bad.ContextMark.Line)
	}
	cure := "check the indentation, and put text that holds : # { or [ in quotes"
	switch near := linesUpTo(data, bad.Mark.Line); {
	case bytes.Contains(near, []byte("```")):
		cure = "remove the ``` lines, which belong to the page that this was copied from"
	case bytes.ContainsRune(near, '\u00a0'):
		cure = "this line or the one above holds a no-break space: type plain spaces instead"
	case strings.Contains(bad.Message, "indentation style"):
		cure = "tabs and spaces are mixed: indent every line with spaces"
	case strings.Contains(bad.Message, "depth"):
		cure = "nest settings less deeply"
	case strings.Contains(bad.Message, "escape"), strings.Contains(bad.Message, "hexadecimal"):
		cure = "put text that holds a backslash in single quotes"
	case strings.Contains(bad.ContextMsg, "flow") && bytes.Contains(data, []byte("${")):
		cure = `close every bracket, and inside { } or [ ] write a variable in quotes, as "${NAME}"`
	}
	return errorAt(cmp.Or(bad.Mark.Line, 1), nil, problem+"; "+cure)
}

// linesUpTo returns the numbered line and the one above it, since YAML often notices a fault a line late.
func linesUpTo(data []byte, number int) []byte {
	lines := bytes.SplitAfterN(data, []byte("\n"), number+1)
	end := min(number, len(lines))
	return bytes.Join(lines[max(end-2, 0):end], nil)
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

type member struct{ key, value *yaml.Node }

// members lists a mapping's entries, with those that << merges in. Work counts
// the entries visited, so that merges of merges cannot multiply without bound.
func members(mapping *yaml.Node, depth int, work *int) ([]member, error) {
	var own []member
	var sources []*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := resolve(pair[0]), resolve(pair[1])
		switch first, repeated := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			return nil, errorAt(key.Line, nil, "a key must be plain text; put a value that starts with { in quotes")
		case repeated:
			return nil, errorAt(key.Line, []string{key.Value}, fmt.Sprintf("duplicate key, already given on line %d: keep one", first))
		case key.ShortTag() != "!!merge":
			own = append(own, member{key, pair[1]})
		case value.Kind == yaml.SequenceNode:
			sources = value.Content
		default:
			sources = []*yaml.Node{value}
		}
		lines[key.Value] = key.Line
	}
	for _, source := range sources {
		if source = resolve(source); source.Kind != yaml.MappingNode {
			return nil, errorAt(source.Line, nil, "<< merges keys and values: give it an alias of those, as in <<: *defaults")
		}
		if *work += 1 + len(source.Content)/2; *work > maxValues || depth > maxDepth {
			return nil, tooBig(mapping)
		}
		merged, err := members(source, depth+1, work)
		if err != nil {
			return nil, err
		}
		for _, m := range merged {
			if _, set := lines[m.key.Value]; !set {
				own, lines[m.key.Value] = append(own, m), m.key.Line
			}
		}
	}
	return own, nil
}

func tooBig(n *yaml.Node) error {
	return errorAt(n.Line, nil, fmt.Sprintf(
		"with its aliases and variables expanded, the file passes the limit of %d values, 16 MiB or %d levels: use fewer, and no alias inside its own anchor",
		maxValues, maxDepth))
}

// lineOf returns the line of the setting at path, or of the nearest one above it that the file holds.
func lineOf(n *yaml.Node, path []string) int {
	line := n.Line
	for _, step := range path {
		var found *member
		switch n = resolve(n); n.Kind {
		case yaml.SequenceNode:
			if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(n.Content) {
				found = &member{n.Content[i], n.Content[i]}
			}
		case yaml.MappingNode:
			all, _ := members(n, 0, new(int))
			for _, m := range all {
				if m.key.Value == step || found == nil && strings.EqualFold(m.key.Value, step) {
					found = &m
				}
			}
		}
		if found == nil {
			break
		}
		line, n = found.key.Line, found.value
	}
	return line
}
