//go:build unix

package command_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/jobs/command"
)

func run(ctx context.Context, t *testing.T, target command.Target, job jobs.Job) error {
	t.Helper()
	handler, err := command.New(target)
	if err != nil {
		t.Fatal(err)
	}
	return handler(ctx, job)
}

func shell(script string, args ...string) command.Target {
	return command.Target{Args: append([]string{"/bin/sh", "-c", script, "sh"}, args...)}
}

// output returns what script writes to standard output.
func output(t *testing.T, target command.Target, job jobs.Job) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "out")
	target.Args[2] = "exec >'" + file + "'; " + target.Args[2]
	if err := run(t.Context(), t, target, job); err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestExitCodes(t *testing.T) {
	unread := jobs.Job{Payload: make([]byte, jobs.MaxPayload)}
	if err := run(t.Context(), t, shell("exit 0"), unread); err != nil {
		t.Errorf("exit 0: %v", err)
	}
	for script, want := range map[string]error{"exit 65": jobs.ErrPermanent, "exit 75": jobs.ErrThrottled, "exit 1": nil, "exit 127": nil, "kill -9 $$": nil} {
		err := run(t.Context(), t, shell(script), unread)
		var kind error
		if classed, ok := errors.AsType[*jobs.Error](err); ok {
			kind = classed.Kind
		}
		if err == nil || !errors.Is(kind, want) {
			t.Errorf("%s: got %v of kind %v, want kind %v", script, err, kind, want)
		}
	}
}

func TestPayloadAndArgumentsArriveUnchanged(t *testing.T) {
	payload := "\xff\x00$(echo no)\r\n" + strings.Repeat("x", 200<<10)
	got := output(t, shell(`printf '%s|' "$@"; cat`, "a b", "$HOME; *"), jobs.Job{Payload: []byte(payload)})
	if want := "a b|$HOME; *|" + payload; got != want {
		t.Errorf("got %.60q, want %.60q", got, want)
	}
}

func TestEnvironment(t *testing.T) {
	for _, name := range []string{"WEIR_NATS", "WEIR_NATS_TOKEN", "WEIR_TOKEN", "WEIR_TO", "WEIR_KEY", "SHOP_TOKEN", "OTEL_EXPORTER_OTLP_HEADERS"} {
		t.Setenv(name, "hunter2")
	}
	t.Setenv("WEIR_SERVER", "http://ingress")
	t.Setenv("REGION", "north")
	target := shell("env")
	target.Hide, target.Env = []string{"SHOP_TOKEN"}, map[string]string{"WEIR_TOKEN": "granted"}
	env := output(t, target, jobs.Job{ID: "j1", Queue: "sms", Attempt: 2, Key: "$(x) y", ContentType: "text/plain", Headers: []jobs.Header{
		{Name: "traceparent", Value: "00-1"}, {Name: "ce-type", Value: "paid"}, {Name: "LD_PRELOAD", Value: "hunter2"},
	}})
	for _, want := range []string{
		"WEIR_JOB_ID=j1", "WEIR_QUEUE=sms", "WEIR_ATTEMPT=2", "WEIR_KEY=$(x) y", "WEIR_CONTENT_TYPE=text/plain",
		"TRACEPARENT=00-1", "WEIR_CE_TYPE=paid", "WEIR_SERVER=http://ingress", "WEIR_TOKEN=granted", "REGION=north",
	} {
		if !slices.Contains(strings.Split(env, "\n"), want) {
			t.Errorf("%s is missing", want)
		}
	}
	for line := range strings.Lines(env) {
		if strings.Contains(line, "hunter2") {
			t.Errorf("leaked %s", line)
		}
	}
}

func TestErrorKeepsTheEndOfStandardError(t *testing.T) {
	err := run(t.Context(), t, shell(`cat >&2; echo "the cause" >&2; exit 3`), jobs.Job{Payload: []byte(strings.Repeat("noise ", 80_000))})
	if err == nil || !strings.Contains(err.Error(), "exit status 3") || !strings.HasSuffix(err.Error(), "the cause") || len(err.Error()) > 400 {
		t.Errorf("got %.500q", err)
	}
}

func TestEndingKillsTheWholeGroup(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	handler, err := command.New(shell(`sleep 600 >"$1" & wait`, fifo))
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() { result <- handler(ctx, jobs.Job{}) }()
	grandchild, err := os.Open(fifo) // returns once the grandchild has the other end
	if err != nil {
		t.Fatal(err)
	}
	defer grandchild.Close()
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	_ = grandchild.SetReadDeadline(time.Now().Add(time.Minute))
	if _, err := io.ReadAll(grandchild); err != nil {
		t.Errorf("the grandchild lives on: %v", err)
	}
}

func TestTimeout(t *testing.T) {
	target := shell("sleep 600")
	target.Timeout = 50 * time.Millisecond
	if err := run(t.Context(), t, target, jobs.Job{}); !errors.Is(err, jobs.ErrUnreachable) || !strings.Contains(err.Error(), "after 50ms") {
		t.Errorf("got %v", err)
	}
}

func TestAMissingProgram(t *testing.T) {
	if _, err := command.New(command.Target{Args: []string{"echo hello"}}); err == nil || !strings.Contains(err.Error(), "no shell") {
		t.Errorf("at the start: %v", err)
	}
	program := filepath.Join(t.TempDir(), "program")
	if err := os.WriteFile(program, nil, 0o700); err != nil {
		t.Fatal(err)
	}
	handler, err := command.New(command.Target{Args: []string{program}})
	if err = errors.Join(err, os.Remove(program)); err != nil {
		t.Fatal(err)
	}
	if err := handler(t.Context(), jobs.Job{}); !errors.Is(err, jobs.ErrUnreachable) {
		t.Errorf("later: %v", err)
	}
}
