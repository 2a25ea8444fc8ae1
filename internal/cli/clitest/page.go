// Package clitest follows the manual as a reader would: it runs a page's own
// command lines, and stands in for the server that receives jobs.
package clitest

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/queue/spec"
)

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Page runs the commands of one Markdown file in a lab's directory, with weir on the PATH.
type Page struct {
	Lab *proctest.Lab
	// Env is added to every command's environment. A later entry wins.
	Env []string

	t     testing.TB
	text  string
	shell string
	url   string
}

// Open reads the page at path. Its commands find Weir on a port of their own.
func Open(t testing.TB, path string, env ...string) *Page {
	t.Helper()
	text, err := os.ReadFile(path)
	Must(t, err)
	weir, err := proctest.Build(proctest.Weir)
	Must(t, err)
	p := &Page{Lab: proctest.New(t), t: t, text: string(text), shell: proctest.Need(t, "sh")}
	listen := p.Lab.Addr()
	p.url = "http://" + listen
	search := filepath.Dir(weir) + string(os.PathListSeparator) + os.Getenv("PATH")
	p.Env = append([]string{"PATH=" + search, "WEIR_LISTEN=" + listen, "WEIR_SERVER=" + p.url}, env...)
	return p
}

// Line returns the page's first line that starts with prefix.
func (p *Page) Line(prefix string) string {
	p.t.Helper()
	for line := range strings.Lines(p.text) {
		if strings.HasPrefix(line, prefix) {
			return strings.TrimSpace(line)
		}
	}
	p.t.Fatalf("no line of the page starts with %q", prefix)
	return ""
}

func (p *Page) command(line string) proctest.Command {
	return proctest.Command{Name: line, Executable: p.shell, Args: []string{"-ec", line}, Env: p.Env}
}

// Run runs a command line, which must succeed, and returns its output.
func (p *Page) Run(line string) string {
	p.t.Helper()
	result, err := p.Lab.Run(p.t.Context(), p.command(line))
	if err != nil || result.Code != 0 {
		p.t.Fatalf("%s: exit code %d, error %v\n%s", line, result.Code, err, result.Stderr)
	}
	return strings.TrimSpace(result.Stdout)
}

// Start runs one program in the background. Signals reach it directly.
func (p *Page) Start(line string) *proctest.Process {
	p.t.Helper()
	process := p.Lab.Add(p.command("exec " + line))
	Must(p.t, process.Launch())
	return process
}

// Serve starts a program that serves the API, and waits until it is ready.
func (p *Page) Serve(line string) *proctest.Process {
	p.t.Helper()
	process := p.Start(line)
	process.URL, process.Probe = p.url, "/readyz"
	Must(p.t, process.WaitReady(p.t.Context()))
	return process
}

// Queue asks the CLI about a queue.
func (p *Page) Queue(name string) spec.Queue {
	p.t.Helper()
	return p.Await(name, func(spec.Stats) bool { return true })
}

// Await waits until a queue's stats satisfy the condition, through any failover.
func (p *Page) Await(name string, condition func(spec.Stats) bool) (q spec.Queue) {
	p.t.Helper()
	Must(p.t, proctest.Eventually(p.t.Context(), func() error {
		result, err := p.Lab.Run(p.t.Context(), p.command("weir queues --json "+name))
		if q = (spec.Queue{}); err != nil || json.Unmarshal([]byte(result.Stdout), &q) != nil || !condition(q.Stats) {
			return errors.Join(err, fmt.Errorf("queue %s is %s%s", name, result.Stdout, result.Stderr))
		}
		return nil
	}))
	return q
}
