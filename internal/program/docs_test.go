package program

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

var (
	// A command ends at a comment, a pipe or a redirection.
	documented = regexp.MustCompile(`(?m)^(?:go run \./cmd/)?weir ([^#|<>&\n]+)`)
	shellWord  = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)
)

func TestDocumentedCommandsParse(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		commands := documented.FindAllStringSubmatch(strings.ReplaceAll(string(text), "\\\n", ""), -1)
		if len(commands) == 0 && filepath.Base(page) == "README.md" {
			t.Error("the README has no commands")
		}
		for _, command := range commands {
			args := shellWord.FindAllString(command[1], -1)
			for i, arg := range args {
				args[i] = strings.Trim(arg, `'"`)
			}
			if _, err := kong.Must(new(weirCommands), kong.Vars{"version": ""}).Parse(args); err != nil {
				t.Errorf("%s: %s: %v", page, command[0], err)
			}
		}
	}
}
