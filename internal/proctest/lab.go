// Package proctest runs Weir's programs and NATS as real processes on loopback,
// for tests and for the load tool. It builds them, waits until they are ready,
// keeps their logs, and kills, freezes, cuts off and restarts them.
package proctest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Patience bounds every wait in this package. Only a fault should reach it, not a busy machine.
const Patience = 90 * time.Second

// Lab owns a temporary directory, and the processes, ports and links made through it.
// It is safe for concurrent use.
type Lab struct {
	// Dir is the working directory of every process.
	Dir string

	mu        sync.Mutex
	closed    bool
	processes []*Process
	held      []io.Closer
}

// Open returns an empty lab. The caller must close it.
func Open() (*Lab, error) {
	dir, err := os.MkdirTemp("", "weir-lab-")
	if err != nil {
		return nil, err
	}
	return &Lab{Dir: dir}, nil
}

// New returns a lab that closes when t ends, and shows its logs if t failed.
func New(t testing.TB) *Lab {
	t.Helper()
	lab, err := Open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			for _, p := range lab.Processes() {
				t.Logf("the log of %s ends:\n%s", p.Name, lastLines(p.Log()))
			}
		}
		if err := lab.Close(); err != nil {
			t.Error(err)
		}
	})
	return lab
}

// Close kills every process and removes the directory.
func (l *Lab) Close() error {
	l.mu.Lock()
	l.closed = true
	held := l.held
	l.held = nil
	l.mu.Unlock()

	Kill(l.Processes()...)
	for _, c := range held {
		c.Close()
	}
	return os.RemoveAll(l.Dir)
}

// Processes lists every process of the lab, running or not, oldest first.
func (l *Lab) Processes() []*Process {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.processes)
}

// SaveLogs writes each process's log to dir, as NAME.log.
func (l *Lab) SaveLogs(dir string) error {
	err := os.MkdirAll(dir, 0o755)
	for _, p := range l.Processes() {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, p.Name+".log"), []byte(p.Log()), 0o644))
	}
	return err
}

// WriteFile writes a file in the lab's directory and returns its path.
func (l *Lab) WriteFile(name, content string) (string, error) {
	path := filepath.Join(l.Dir, name)
	return path, os.WriteFile(path, []byte(content), 0o600)
}

// Addr reserves a loopback host:port until the lab closes, so that a process
// can stop and come back on it. It panics if the machine has no port left.
//
// The port is below the range from which systems hand out ports unasked, and a
// UDP socket of the same number keeps the labs of other processes off it.
func (l *Lab) Addr() string {
	const first, count = 20000, 12000
	for range count {
		addr := fmt.Sprintf("127.0.0.1:%d", first+rand.N(count))
		claim, err := net.ListenPacket("udp", addr)
		if err != nil {
			continue
		}
		if probe, err := net.Listen("tcp", addr); err == nil {
			probe.Close()
			l.hold(claim)
			return addr
		}
		claim.Close()
	}
	panic("proctest: no free loopback port")
}

func (l *Lab) hold(c io.Closer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held = append(l.held, c)
}

// Eventually calls check until it returns nil. If ctx ends or [Patience] runs
// out first, it returns the last error.
func Eventually(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting: %w", err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func lastLines(log string) string {
	lines := strings.Split(strings.TrimSpace(log), "\n")
	return strings.Join(lines[max(0, len(lines)-30):], "\n")
}
