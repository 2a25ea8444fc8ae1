package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// reference matches the escape $${, ${NAME}, ${NAME:-default}, and last any other ${.
var reference = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_][A-Za-z0-9_]*)(:-[^{}]*)?\}|\$\{`)

// expand replaces the variables in one value. It runs after parsing, so a
// variable's content is never read as YAML. The value is not complete if it
// lacks a variable that this program can do without.
func (c *converter) expand(text string, path []string) (value string, complete bool, err error) {
	var out strings.Builder
	complete = true
	for out.Len() <= maxExpanded {
		found := reference.FindStringSubmatch(text)
		if found == nil {
			return out.String() + text, complete, nil
		}
		var before string
		before, text, _ = strings.Cut(text, found[0])
		out.WriteString(before)
		name, fallback := found[1], found[2]
		switch {
		case found[0] == "$${":
			out.WriteString("${")
			continue
		case name == "":
			return "", false, errors.New("${ starts a variable: write ${NAME} or ${NAME:-default}, or $${ for the characters themselves")
		case holdsSecrets(path):
			c.secretVariables = append(c.secretVariables, name)
		}
		content := c.getenv(name)
		if content == "" && fallback == "" {
			within := partOf(path)
			if c.needs.include(within) {
				return "", false, fmt.Errorf("${%[1]s} is unset or empty: export %[1]s, or write $${%[1]s} to keep that text as it is", name)
			}
			c.incomplete[within], complete = true, false
		}
		out.WriteString(cmp.Or(content, strings.TrimPrefix(fallback, ":-")))
	}
	return "", false, errors.New("its variables expand to more than 16 MiB: use fewer")
}

// part is a piece of the file that only some programs need. The zero value is all the rest.
type part struct {
	tokens   bool
	targetOf string
}

func partOf(path []string) part {
	switch {
	case len(path) >= 1 && strings.EqualFold(path[0], "tokens"):
		return part{tokens: true}
	case len(path) >= 3 && strings.EqualFold(path[0], "queues") && strings.EqualFold(path[2], "target"):
		return part{targetOf: path[1]}
	default:
		return part{}
	}
}

func (n Needs) include(p part) bool {
	return p == part{} || p.tokens && n.Tokens || p.targetOf != "" && n.Targets
}

// holdsSecrets reports whether the variables in a setting are to be kept from exec targets.
func holdsSecrets(path []string) bool {
	within := partOf(path)
	if within.targetOf != "" && len(path) > 3 {
		return slices.Contains([]string{"url", "secret", "headers"}, strings.ToLower(path[3]))
	}
	return within.tokens
}
