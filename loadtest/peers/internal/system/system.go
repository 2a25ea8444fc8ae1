// Package system starts Weir and each of its peers on loopback, tuned and with
// fsync on, and gives them one face.
package system

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/loadtest/peers/internal/load"
	"github.com/weirq/weir/loadtest/peers/internal/rig"
	"github.com/weirq/weir/loadtest/peers/internal/stamp"
)

// QueueName is the queue that every system starts with.
const QueueName = "bench"

// Settled is how long after its last write Weir's broker has dropped its caches, and given the memory back.
const Settled = 20 * time.Second

// Open starts a system, which ends with the rig.
type Open[S any] func(ctx context.Context, r *rig.Rig) (S, error)

// Then returns a run that starts the system and hands it to measure.
func (open Open[S]) Then(measure func(ctx context.Context, r *rig.Rig, s S) error) rig.Run {
	return func(ctx context.Context, r *rig.Rig) error {
		s, err := open(ctx, r)
		if err != nil {
			return err
		}
		return measure(ctx, r, s)
	}
}

// Counter knows how many jobs are stored and unfinished.
type Counter interface {
	Depth(ctx context.Context) (int, error)
}

// Queue is a system that runs jobs.
type Queue interface {
	Counter
	// Drained is Depth == 0, but cheap enough to ask while timing.
	Drained(ctx context.Context) (bool, error)
	// Trickle submits jobs one at a time, each numbered with the microsecond of its submit.
	Trickle(ctx context.Context, jobs int, meanGap time.Duration) error
	// Work starts worker processes, and returns when all are working.
	Work(ctx context.Context, crew Crew) (*Workers, error)
}

// Backlogged is a queue that can be given a backlog.
type Backlogged interface {
	Queue
	// Fill submits jobs numbered from 0 as fast as it can.
	Fill(ctx context.Context, jobs int) error
}

// Submitter takes single jobs from Go.
type Submitter interface {
	Counter
	Submit(ctx context.Context, payload []byte) error
}

// Batcher takes batches from Go.
type Batcher interface {
	Counter
	SubmitBatch(ctx context.Context, payloads [][]byte) error
}

// Front takes single jobs over HTTP.
type Front interface {
	Counter
	SubmitURL() string
}

// Limiter is a token bucket that processes share.
type Limiter func(ctx context.Context) (allowed bool, err error)

// ExpectDepth waits until the system holds exactly want unfinished jobs.
func ExpectDepth(ctx context.Context, c Counter, want int) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	return proctest.Eventually(ctx, func() error {
		depth, err := c.Depth(context.WithoutCancel(ctx))
		if err == nil && depth != want {
			return fmt.Errorf("%d jobs are unfinished, want %d", depth, want)
		}
		return err
	})
}

// Singles returns calls that each submit one job, numbered as the call is.
func Singles(s Submitter, size int) func(int) load.Call {
	return func(int) load.Call {
		payload := stamp.Payload(size, 0)
		return func(ctx context.Context, n int) error {
			stamp.Write(payload, int64(n))
			return s.Submit(ctx, payload)
		}
	}
}

// Batches returns calls that submit jobs numbered from 0, length at a time and total in all.
func Batches(submit func(context.Context, [][]byte) error, size, length, total int) func(int) load.Call {
	return func(int) load.Call {
		payloads := make([][]byte, length)
		for i := range payloads {
			payloads[i] = stamp.Payload(size, 0)
		}
		return func(ctx context.Context, n int) error {
			batch := payloads[:min(length, total-n*length)]
			for i, payload := range batch {
				stamp.Write(payload, int64(n*length+i))
			}
			return submit(ctx, batch)
		}
	}
}

// Fill submits jobs numbered from 0 in batches from four callers, and returns the jobs a second.
func Fill(ctx context.Context, submit func(context.Context, [][]byte) error, size, jobs int) (float64, error) {
	length := BatchLength(size)
	result, err := load.Loop{Callers: BatchCallers, Calls: (jobs + length - 1) / length}.Run(ctx, Batches(submit, size, length, jobs))
	return float64(jobs) / result.Elapsed.Seconds(), err
}

// BatchCallers at [BatchLength] is where River's bulk insert is fastest.
const BatchCallers = 4

// BatchLength is 5,000 jobs, or as many as fit in 4 MiB.
func BatchLength(size int) int { return min(5000, 4<<20/size) }

func trickle(ctx context.Context, s Submitter, jobs int, meanGap time.Duration) error {
	for range jobs {
		// An uneven gap keeps the submits out of step with any poll.
		if err := rig.Sleep(ctx, meanGap/2+rand.N(meanGap)); err != nil {
			return err
		}
		if err := s.Submit(ctx, stamp.Payload(stamp.Size, time.Now().UnixMicro())); err != nil {
			return err
		}
	}
	return nil
}

// find looks for a program on the PATH, and then where Debian's package puts it.
func find(program, debianPackage string) (string, error) {
	if path, err := exec.LookPath(program); err == nil {
		return path, nil
	}
	for _, dir := range []string{"/usr/sbin", "/usr/lib/postgresql/*/bin"} {
		if paths, _ := filepath.Glob(filepath.Join(dir, program)); len(paths) > 0 {
			return paths[len(paths)-1], nil
		}
	}
	return "", fmt.Errorf("%s is not installed: apt-get install %s", program, debianPackage)
}

// Finish runs a command to its end, and returns what it printed.
func Finish(ctx context.Context, r *rig.Rig, c proctest.Command) (string, error) {
	result, err := r.Run(ctx, c)
	if err == nil && result.Code != 0 {
		err = fmt.Errorf("%s exited with code %d: %.500s", c.Name, result.Code, result.Stderr)
	}
	return result.Stdout, err
}

func isEmpty(depth int, err error) (bool, error) { return depth == 0, err }
