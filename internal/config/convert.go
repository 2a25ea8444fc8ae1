package config

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// converter turns YAML into the JSON that [spec.Decode] reads. The Go type of a
// setting decides whether its value is a number, not YAML's guess: so 007 and
// true stay text in a command's arguments, and "${CAPACITY}" can be a number.
type converter struct {
	needs  Needs
	getenv func(string) string

	json   []byte
	values int
	// incomplete holds the unneeded parts in which a variable was unset.
	incomplete      map[part]bool
	secretVariables []string
}

var textType = reflect.TypeFor[string]()

func (c *converter) convert(n *yaml.Node, t reflect.Type, path []string) error {
	if c.values++; c.values > maxValues || len(c.json) > maxExpanded || len(path) > maxDepth {
		return tooBig(n)
	}
	n = resolve(n)
	if tag := n.ShortTag(); !strings.HasPrefix(tag, "!!") || tag == "!!binary" {
		return errorAt(n.Line, path, "YAML tags are not supported: put text that starts with ! in quotes")
	}
	switch n.Kind {
	case yaml.MappingNode:
		return c.mapping(n, t, path)
	case yaml.SequenceNode:
		return c.list(n, t, path)
	default:
		return c.scalar(n, t, path)
	}
}

func (c *converter) mapping(n *yaml.Node, t reflect.Type, path []string) error {
	all, err := members(n, 0, &c.values)
	if err != nil {
		return err
	}
	c.json = append(c.json, '{')
	for _, m := range all {
		key := m.key.Value
		if len(path) == 0 && strings.HasPrefix(key, "x-") {
			continue // a place for anchors
		}
		if problem := typography(m.key); problem != "" {
			return errorAt(m.key.Line, nil, problem)
		}
		c.separate()
		c.text(key)
		c.json = append(c.json, ':')
		if err := c.convert(m.value, memberType(t, key), append(path, key)); err != nil {
			return err
		}
	}
	c.json = append(c.json, '}')
	return nil
}

func (c *converter) list(n *yaml.Node, t reflect.Type, path []string) error {
	c.json = append(c.json, '[')
	for i, item := range n.Content {
		c.separate()
		itemType := memberType(t, "")
		if word := resolve(item); isNull(word) && word.Value != "" && itemType == textType {
			c.text(word.Value) // an argument such as ~ or null
		} else if err := c.convert(item, itemType, append(path, strconv.Itoa(i))); err != nil {
			return err
		}
	}
	c.json = append(c.json, ']')
	return nil
}

func (c *converter) separate() {
	if last := c.json[len(c.json)-1]; last != '{' && last != '[' {
		c.json = append(c.json, ',')
	}
}

func (c *converter) scalar(n *yaml.Node, t reflect.Type, path []string) error {
	if problem := typography(n); problem != "" {
		return errorAt(n.Line, path, problem)
	}
	value, complete, err := c.expand(n.Value, path)
	if err != nil {
		return errorAt(n.Line, path, err.Error())
	}
	zero := reflect.Zero(t)
	switch {
	case isNull(n) || !complete:
		c.json = append(c.json, "null"...)
	case zero.CanInt() && wholeNumber.MatchString(value):
		c.json = append(c.json, plainDigits(value)...)
	case zero.CanFloat() && decimalNumber.MatchString(value):
		number, _ := strconv.ParseFloat(value, 64)
		c.json = strconv.AppendFloat(c.json, number, 'g', -1, 64)
	default:
		c.text(value)
	}
	return nil
}

func (c *converter) text(s string) {
	quoted, _ := json.Marshal(s) // a string always marshals
	c.json = append(c.json, quoted...)
}

var (
	// 1.000 and 1,000 mean different things in different countries, and 010 in different versions of YAML.
	wholeNumber   = regexp.MustCompile(`^[-+]?(0|[1-9][0-9_]*)(\.00?)?$`)
	decimalNumber = regexp.MustCompile(`^[-+]?([0-9]{1,20}\.?[0-9]*|\.[0-9]+)([eE]-?[0-9]{1,2})?$`)
)

func plainDigits(whole string) string {
	whole, _, _ = strings.Cut(strings.TrimPrefix(whole, "+"), ".")
	return strings.ReplaceAll(whole, "_", "")
}

// typography names what a word processor or a web page did to an unquoted scalar.
// YAML would take those characters for part of the text.
func typography(n *yaml.Node) string {
	first, _ := utf8.DecodeRuneInString(n.Value)
	switch {
	case n.Style != 0:
		return ""
	case strings.ContainsRune("“”„‘’", first):
		return `curly quotes are not quotes in YAML: type " instead`
	case strings.TrimSpace(n.Value) != n.Value || strings.Contains(n.Value, ":\u00a0"):
		return "this line holds a no-break space: type plain spaces instead"
	}
	return ""
}

// memberType returns the type of what t holds under key. It is text for an
// unknown key, which [spec.Decode] goes on to refuse.
func memberType(t reflect.Type, key string) reflect.Type {
	switch t.Kind() {
	case reflect.Map, reflect.Slice:
		return pointee(t.Elem())
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(t) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && strings.EqualFold(name, key) {
				return pointee(field.Type)
			}
		}
	}
	return textType
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
