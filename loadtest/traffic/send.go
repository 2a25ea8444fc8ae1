package traffic

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// MaxConnections is the most connections to one ingress that are kept for reuse.
const MaxConnections = 4096

// Send submits jobs on a schedule that starts now, to the doors in turn, until
// the schedule or ctx ends. Submits that are under way then still finish.
//
// The loop is open: a slow answer does not move the schedule. Each door has its
// own connections, and if all of them are busy, the wait for one counts as latency.
func (t *Trial) Send(ctx context.Context, doors []Door, schedule Schedule, connections int) {
	origin := t.Now()
	var senders sync.WaitGroup
	for lane, door := range doors {
		var turns atomic.Int64
		for range connections {
			senders.Go(func() {
				for {
					at, ok := schedule.At(int(turns.Add(1)-1)*len(doors) + lane)
					if !ok || t.SleepUntil(ctx, origin+at) != nil {
						return
					}
					_, _ = t.submit(context.WithoutCancel(ctx), door, origin+at) // The tally has the outcome.
				}
			})
		}
	}
	senders.Wait()
}

// SendMeanwhile runs [Trial.Send] in the background. Calling stop ends it, and waits for the last answers.
func (t *Trial) SendMeanwhile(ctx context.Context, doors []Door, schedule Schedule, connections int) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var sender sync.WaitGroup
	sender.Go(func() { t.Send(ctx, doors, schedule, connections) })
	return func() {
		cancel()
		sender.Wait()
	}
}

// SleepUntil waits for a time on the trial's clock, or for ctx to end.
func (t *Trial) SleepUntil(ctx context.Context, at time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(at - t.Now()):
	}
	return ctx.Err()
}

// Submit sends one job now. Headers are pairs of name and value.
func (t *Trial) Submit(ctx context.Context, door Door, headers ...string) (Reply, error) {
	return t.submit(ctx, door, t.Now(), headers...)
}

func (t *Trial) submit(ctx context.Context, door Door, scheduled time.Duration, headers ...string) (Reply, error) {
	job := t.number(scheduled)
	reply, err := door.Call(ctx, http.MethodPost, "/jobs", t.payload(job), append([]string{"Content-Type", contentType}, headers...)...)
	t.answered(job, reply)
	return reply, err
}

// Preload submits count jobs in batches. It is an error if any is not accepted.
func (t *Trial) Preload(ctx context.Context, door Door, count int) error {
	const mostLines, mostBytes = 2000, 4 << 20
	for count > 0 {
		var numbers []int
		var lines []byte
		for ; count > 0 && len(numbers) < mostLines && len(lines) < mostBytes; count-- {
			job := t.number(t.Now())
			numbers = append(numbers, job)
			lines = fmt.Appendf(lines, "{\"payload\":%s}\n", t.payload(job))
		}
		reply, err := door.Call(ctx, http.MethodPost, "/batch", lines, "Content-Type", "application/jsonl")
		if err != nil {
			return err
		}
		if reply.Status != http.StatusOK {
			return fmt.Errorf("a batch of %d jobs was not accepted whole: %v", len(numbers), reply)
		}
		for _, job := range numbers {
			t.answered(job, Reply{Status: http.StatusAccepted})
		}
	}
	return nil
}
