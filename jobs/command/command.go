// Package command delivers each job to a new process: the payload on standard
// input, the job's facts in WEIR_ variables, and the outcome in the exit code.
// No shell is involved, and nothing from a job reaches the arguments.
package command

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/jobs/internal/failure"
)

// DefaultTimeout is the Timeout of a [Target] that sets none.
const DefaultTimeout = 30 * time.Second

// Exit codes with a meaning, from sysexits.h.
const (
	exitPermanent = 65 // EX_DATAERR
	exitThrottled = 75 // EX_TEMPFAIL
)

// pipeDelay bounds the wait for a pipe that a child of the command keeps open.
const pipeDelay = time.Second

// Target is a program to run for each job. Only Args is required.
type Target struct {
	// Args is the program and its arguments.
	Args []string
	// Timeout bounds one run. Then the program and its process group are killed.
	Timeout time.Duration
	// Env adds variables to those inherited from this process.
	Env map[string]string
	// Hide names variables that are not inherited. Weir's own never are, except WEIR_SERVER.
	Hide []string
}

// New returns a handler that runs t. It fails if the program cannot be found.
func New(t Target) (jobs.Handler, error) {
	if len(t.Args) == 0 {
		return nil, errors.New("no program is named")
	}
	if _, err := exec.LookPath(t.Args[0]); err != nil {
		return nil, fmt.Errorf("%w; name an executable file first and each argument separately, since no shell splits them", err)
	}
	t.Timeout = cmp.Or(t.Timeout, DefaultTimeout)
	inherited := t.environment(os.Environ())
	return func(ctx context.Context, job jobs.Job) error {
		return t.run(ctx, withFacts(inherited, job), job.Payload)
	}, nil
}

func (t Target) run(ctx context.Context, env []string, payload []byte) error {
	limited, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()
	var stderr tail
	cmd := exec.CommandContext(limited, t.Args[0], t.Args[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stderr, cmd.WaitDelay = env, bytes.NewReader(payload), &stderr, pipeDelay
	err := runInGroup(cmd)

	state := cmd.ProcessState
	switch {
	case state != nil && state.Success():
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case limited.Err() != nil:
		return jobs.Unreachable(failure.New(fmt.Sprintf("timeout: the command was killed after %s", t.Timeout), stderr))
	case state == nil:
		return jobs.Unreachable(fmt.Errorf("the command did not start: %w", err))
	}
	cause := failure.New("the command ended with "+state.String(), stderr)
	switch state.ExitCode() {
	case exitPermanent:
		return jobs.Permanent(cause)
	case exitThrottled:
		return jobs.Throttled(0, cause)
	default:
		return cause
	}
}

// tail keeps the end of what is written to it, which is where programs say why they failed.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	kept := append(*t, p[max(len(p)-failure.MaxQuote, 0):]...)
	*t = kept[max(len(kept)-failure.MaxQuote, 0):]
	return len(p), nil
}
