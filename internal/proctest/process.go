package proctest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Command says what to run.
type Command struct {
	// Name labels the process in logs and errors. The default is the program's name.
	Name    string
	Program Program
	// Executable is the path of something to run instead of a Program.
	Executable string
	Args       []string
	// Env is added to this process's environment, less its WEIR_ and OTEL_ variables.
	Env   []string
	Stdin string
	// URL is the process's HTTP address, if it has one, and Probe the path
	// there that answers 200 once it is ready.
	URL, Probe string
}

// Process is a command that can be started again and again. Its log spans all its runs.
type Process struct {
	Command
	lab            *Lab
	stdout, stderr output

	mu   sync.Mutex
	last *run
}

type run struct {
	process *os.Process
	exited  chan struct{}
	code    int // valid once exited is closed
}

// Add returns a process that is not started yet.
func (l *Lab) Add(c Command) *Process {
	c.Name = cmp.Or(c.Name, c.Program.name())
	p := &Process{Command: c, lab: l}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.processes = append(l.processes, p)
	return p
}

// Result is what a finished command left.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs a command to its end. An exit code other than 0 is no error.
func (l *Lab) Run(ctx context.Context, c Command) (Result, error) {
	p := l.Add(c)
	if err := p.Launch(); err != nil {
		return Result{}, err
	}
	code, err := p.Wait(ctx)
	return Result{Stdout: p.stdout.String(), Stderr: p.stderr.String(), Code: code}, err
}

// Start launches all the processes, then waits until each is ready.
func Start(ctx context.Context, processes ...*Process) error {
	for _, p := range processes {
		if err := p.Launch(); err != nil {
			return err
		}
	}
	for _, p := range processes {
		if err := p.WaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Kill sends SIGKILL to those of the processes that run, then waits until all are gone.
func Kill(processes ...*Process) {
	for _, p := range processes {
		_ = p.Signal(os.Kill) // It fails only if the process is gone already.
	}
	for _, p := range processes {
		if r := p.lastRun(); r != nil {
			<-r.exited
		}
	}
}

// Launch starts the process, and does not wait for it to be ready.
func (p *Process) Launch() error {
	executable, err := p.executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(executable, p.Args...)
	cmd.Dir = p.lab.Dir
	cmd.Env = append(slices.DeleteFunc(os.Environ(), configuresWeir), p.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(p.Stdin), &p.stdout, &p.stderr
	cmd.SysProcAttr = dieWithParent()
	cmd.WaitDelay = time.Second // An exec target's child may hold the pipes open.

	// Holding the lab's lock means that Close either sees this run or prevents it.
	p.lab.mu.Lock()
	defer p.lab.mu.Unlock()
	if p.lab.closed || p.Running() {
		return fmt.Errorf("cannot start %s: it runs already, or its lab is closed", p.Name)
	}
	r, err := spawn(cmd)
	if err != nil {
		return fmt.Errorf("starting %s: %w", p.Name, err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last = r
	return nil
}

func (c Command) executable() (string, error) {
	if c.Executable != "" {
		return c.Executable, nil
	}
	return Build(c.Program)
}

func configuresWeir(variable string) bool {
	return strings.HasPrefix(variable, "WEIR_") || strings.HasPrefix(variable, "OTEL_")
}

func spawn(cmd *exec.Cmd) (*run, error) {
	r := &run{exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The child dies with the thread that started it, so that thread must stay.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		r.process = cmd.Process
		started <- err
		if err == nil {
			_ = cmd.Wait() // The exit code says all that callers need.
			r.code = cmd.ProcessState.ExitCode()
			close(r.exited)
		}
	}()
	return r, <-started
}

func (p *Process) lastRun() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.last
}

// Running reports whether the process has started and not exited.
func (p *Process) Running() bool {
	r := p.lastRun()
	if r == nil {
		return false
	}
	select {
	case <-r.exited:
		return false
	default:
		return true
	}
}

// PID is the id of the latest run, or 0 if there was none.
func (p *Process) PID() int {
	if r := p.lastRun(); r != nil {
		return r.process.Pid
	}
	return 0
}

var probeClient = &http.Client{Timeout: 15 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// Ready asks the process's probe once. A process with no probe is always ready.
func (p *Process) Ready() error {
	if p.Probe == "" {
		return nil
	}
	resp, err := probeClient.Get(p.URL + p.Probe)
	if err != nil {
		return fmt.Errorf("%s is not ready: %w", p.Name, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(resp.Body) // The status is the error; the body only explains it.
		return fmt.Errorf("%s is not ready: %s: %s", p.Name, resp.Status, bytes.TrimSpace(body))
	}
	return nil
}

// WaitReady waits until the probe passes. It fails at once if the process exits.
func (p *Process) WaitReady(ctx context.Context) error { return p.waitFor(ctx, p.Ready) }

// WaitLog waits until the log holds text. It fails at once if the process exits.
func (p *Process) WaitLog(ctx context.Context, text string) error {
	return p.waitFor(ctx, func() error {
		if !strings.Contains(p.Log(), text) {
			return fmt.Errorf("%s has not logged %q", p.Name, text)
		}
		return nil
	})
}

func (p *Process) waitFor(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err := Eventually(ctx, func() error {
		running := p.Running()
		err := check()
		if err != nil && !running {
			cancel()
			return fmt.Errorf("%s is not running", p.Name)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%w; its log ends:\n%s", err, lastLines(p.Log()))
	}
	return nil
}

// Wait waits for the process to exit, and returns its exit code: -1 if a signal ended it.
func (p *Process) Wait(ctx context.Context) (int, error) {
	r := p.lastRun()
	if r == nil {
		return 0, fmt.Errorf("%s was never started", p.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	select {
	case <-r.exited:
		return r.code, nil
	case <-ctx.Done():
		return 0, fmt.Errorf("%s has not exited: %w; its log ends:\n%s", p.Name, ctx.Err(), lastLines(p.Log()))
	}
}

// Signal sends a signal to the process alone.
func (p *Process) Signal(s os.Signal) error {
	r := p.lastRun()
	if r == nil {
		return os.ErrProcessDone
	}
	if s == nil {
		return errors.ErrUnsupported
	}
	return r.process.Signal(s)
}

// Stop sends SIGTERM and waits. Any exit code but 0 is an error.
func (p *Process) Stop(ctx context.Context) error {
	if err := p.Signal(syscall.SIGTERM); err != nil {
		return fmt.Errorf("stopping %s: %w", p.Name, err)
	}
	code, err := p.Wait(ctx)
	if err == nil && code != 0 {
		return fmt.Errorf("%s exited with code %d after SIGTERM; its log ends:\n%s", p.Name, code, lastLines(p.Log()))
	}
	return err
}

// Freeze halts the process where it is, with its connections open.
func (p *Process) Freeze() error { return p.Signal(freezeSignal) }

// Thaw lets a frozen process run on.
func (p *Process) Thaw() error { return p.Signal(thawSignal) }

// Log returns all that the process has written: standard output, then standard error.
func (p *Process) Log() string { return p.stdout.String() + p.stderr.String() }

// output is a buffer that can be read while a process writes to it.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(b []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(b)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
