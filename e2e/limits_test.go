//go:build unix

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/loadtest/traffic"
	"github.com/weirq/weir/queue/spec"
)

func TestASlidingWindowHoldsOverTwoIngresses(t *testing.T) {
	w := start(t, redundant, "rate: unlimited, admit: [{algorithm: sliding_window, rate: 200/m}]")
	tally := w.flood(1000)
	if tally.Accepted < 190 || tally.Accepted > 200 || tally.Answers["429 sliding_window"] != 1000-tally.Accepted {
		t.Errorf("the answers were %v, want 190 to 200 accepted and the rest refused", tally.Answers)
	}
	w.keepsItsPromises(withNoFault)
}

func TestAQuotaIsNotRefilledByKillingEverything(t *testing.T) {
	w := start(t, embedded, "rate: 200/s, quotas: [60/1h]")
	w.preload(100)
	w.awaitDeliveries(60)
	w.awaitLimit(spec.ByQuota)
	w.staysAt(60)

	w.powerCut()
	stats := w.awaitLimit(spec.ByQuota).Stats
	w.staysAt(60)
	if stats.ResumesAt == nil || time.Until(*stats.ResumesAt) < 45*time.Minute {
		t.Errorf("the queue resumes at %v, want in nearly an hour", stats.ResumesAt)
	}
}

func TestRateAndQuotaHoldWhenTheKeeperDiesUnderBacklog(t *testing.T) {
	w := start(t, redundant, "rate: 40/s, concurrency: 4, lease: 2s, quotas: [120/24h]")
	w.preload(300)
	w.awaitDeliveries(30)
	proctest.Kill(w.keeper("q"))

	q := w.awaitLimit(spec.ByQuota)
	// A crash may forfeit a little of a quota, and never grants more.
	if got := len(w.deliveries()); got > 120 || got < 100 {
		t.Errorf("%d jobs started under a quota of 120", got)
	}
	if over := traffic.OverRate(q, w.arrivals(), afterFaults); over > 0 {
		t.Errorf("a window held %d jobs too many", over)
	}
}

func TestAThrottledQueueStaysHeldAcrossFailover(t *testing.T) {
	w := start(t, redundant, "rate: 100/s, concurrency: 1")
	w.answerAll(throttled("1800"))
	w.preload(10)
	w.awaitLimit(spec.ByThrottle)
	w.answerAll(done)
	w.preload(1) // Its 202 shows that all before it is on disk.
	before := len(w.deliveries())

	proctest.Kill(w.keeper("q"))
	stats := w.awaitLimit(spec.ByThrottle).Stats
	w.staysAt(before)
	if stats.ResumesAt == nil || time.Until(*stats.ResumesAt) < 20*time.Minute {
		t.Errorf("the queue resumes at %v, want in nearly half an hour", stats.ResumesAt)
	}
	w.weir("resume", "q")
	w.keepsItsPromises(afterFaults)
	w.expectOnlyFirstAttempts()
}

func TestAThrottledKeyStaysHeldAcrossFailoverAndBlocksNoOther(t *testing.T) {
	w := start(t, redundant, "rate: 100/s, per_key: {concurrency: 1}")
	w.answerAll(throttled("1800"))
	held := []string{w.submit("first", "Weir-Key", "noisy"), w.submit("second", "Weir-Key", "noisy")}
	w.awaitLimit(spec.ByKeyThrottle)
	w.answerAll(done)
	w.awaitState(w.submit("before", "Weir-Key", "quiet"), jobs.Done)

	proctest.Kill(w.keeper("q"))
	w.awaitLimit(spec.ByKeyThrottle)
	w.awaitState(w.submit("after", "Weir-Key", "quiet"), jobs.Done)
	if first, second := len(w.deliveriesOf(held[0])), len(w.deliveriesOf(held[1])); first != 1 || second != 0 {
		t.Errorf("the held key's jobs came %d and %d times, want 1 and 0", first, second)
	}
	w.expect(http.StatusOK, http.MethodPost, "/resume?key=noisy", "")
	w.awaitEmpty()
}

// Without the hold, each job would use up its attempts within a second or so.
func TestAnOutageKillsNothingAcrossFailover(t *testing.T) {
	w := start(t, redundant, "rate: 50/s, concurrency: 4, lease: 2s, retry: {attempts: 4, backoff: 100ms}")
	w.answerAll(down)
	w.preload(30)
	w.awaitLimit(spec.ByOutage)
	w.preload(1) // Its 202 shows that all before it is on disk.
	proctest.Kill(w.keeper("q"))
	w.awaitLimit(spec.ByOutage)

	w.answerAll(done)
	w.keepsItsPromises(afterFaults)
}

func (w *world) awaitState(id string, want jobs.State) {
	w.t.Helper()
	w.eventually(func(context.Context) error {
		if got := w.status(id).State; got != want {
			return fmt.Errorf("job %s is %s, want %s", id, got, want)
		}
		return nil
	})
}
