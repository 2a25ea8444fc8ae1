//go:build unix

package e2e

import (
	"syscall"
	"testing"
	"time"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/queue/spec"
)

func TestKillUnderLoad(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		shape proctest.Shape
		kill  func(*world)
	}{
		"broker": {redundant, func(w *world) {
			proctest.Kill(w.fleet.Brokers()...)
			w.restart()
		}},
		"ingress that embeds the broker": {embedded, func(w *world) {
			proctest.Kill(w.fleet.Ingresses[0])
			w.restart()
		}},
		"keeper": {redundant, func(w *world) { proctest.Kill(w.keeper("q")) }},
		"worker": {redundant, func(w *world) { proctest.Kill(w.fleet.Workers[0]) }},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, c.shape, "rate: 100/s, concurrency: 10, capacity: 150, lease: 2s")
			w.preload(150)
			stop := w.load(300)
			w.awaitMore(50)
			c.kill(w)

			// More than the queue holds, so jobs must have come in since.
			w.awaitMore(200)
			stop()
			w.keepsItsPromises(afterFaults)
		})
	}
}

func TestParkedJobsDrainAfterARestartWithNothingNewSubmitted(t *testing.T) {
	w := start(t, embedded, "rate: 200/s, concurrency: 10, retry: {backoff: 2s, max_backoff: 2s}")
	w.answerAll(failed)
	w.preload(10)
	for range 10 {
		_, err := w.trial.Submit(t.Context(), w.door("q"), "Weir-Delay", "3s")
		w.check(err)
	}
	w.await("every job parked", func(s spec.Stats) bool { return s.Scheduled == 20 })
	proctest.Kill(w.fleet.All()...)
	w.answerAll(done)
	w.restart()
	w.keepsItsPromises(afterFaults)
}

func TestAPauseHoldsWhatFallsDueAndNoHerdFollows(t *testing.T) {
	w := start(t, embedded, "rate: 30/s, concurrency: 4, retry: {backoff: 1s, max_backoff: 1s}")
	w.answerAll(failed)
	w.preload(10)
	w.awaitDeliveries(10)
	w.weir("pause", "q")
	for range 40 {
		_, err := w.trial.Submit(t.Context(), w.door("q"), "Weir-Delay", "1s")
		w.check(err)
	}
	w.await("nothing running", func(s spec.Stats) bool { return s.Running == 0 })
	w.answerAll(done)
	before := len(w.deliveries())
	w.await("every job due", func(s spec.Stats) bool { return s.Waiting == 50 })

	w.powerCut()
	w.awaitLimit(spec.ByPause)
	w.staysAt(before)
	w.weir("resume", "q")
	w.keepsItsPromises(withNoFault)
}

// staysAt checks that there are, and for a while remain, exactly count deliveries.
// A slow machine can hide a fault here, but cannot fail the test.
func (w *world) staysAt(count int) {
	w.t.Helper()
	time.Sleep(500 * time.Millisecond)
	if got := len(w.deliveries()); got != count {
		w.t.Errorf("%d deliveries, want %d", got, count)
	}
}

// busyWorker returns a world whose only worker is in the middle of five jobs, each with one attempt.
func busyWorker(t *testing.T, settings string, workerArgs ...string) (w *world, release func()) {
	t.Helper()
	w = start(t, proctest.Shape{Ingresses: 1, Workers: 1, WorkerArgs: workerArgs}, "rate: 100/s, concurrency: 5, retry: {attempts: 1}, "+settings)
	release = w.hang(t)
	w.preload(20)
	w.awaitDeliveries(5)
	return w, release
}

func (w *world) expectOnlyFirstAttempts() {
	w.t.Helper()
	for _, d := range w.deliveries() {
		if d.Attempt != 1 {
			w.t.Errorf("job %s came as attempt %d", d.ID, d.Attempt)
		}
	}
}

func TestSIGTERMLetsRunningJobsFinish(t *testing.T) {
	w, release := busyWorker(t, "lease: 1h", "--grace", "5m")
	worker := w.fleet.Workers[0]
	w.check(worker.Signal(syscall.SIGTERM))
	w.awaitUnready(worker)
	release()
	if code, err := worker.Wait(t.Context()); code != 0 || err != nil {
		t.Fatalf("the worker ended with code %d, %v", code, err)
	}
	w.restart()
	w.keepsItsPromises(withNoFault)
	w.expectOnlyFirstAttempts()
}

// With a lease of an hour, the jobs can come back only by being handed back.
func TestSIGTERMHandsBackWhatOutlastsTheGraceTime(t *testing.T) {
	w, _ := busyWorker(t, "lease: 1h", "--grace", "200ms")
	w.check(w.fleet.Workers[0].Stop(t.Context()))
	w.answerAll(done)
	w.restart()
	w.keepsItsPromises(afterFaults)
	w.expectOnlyFirstAttempts()
}

func TestAKilledWorkersJobsReturnWhenTheirLeaseLapses(t *testing.T) {
	w, _ := busyWorker(t, "lease: 2s")
	proctest.Kill(w.fleet.Workers[0])
	w.answerAll(done)
	w.restart()
	w.keepsItsPromises(afterFaults)
	w.expectOnlyFirstAttempts()
	if lapsed := w.describe().Stats.Totals.Lapsed; lapsed < 5 {
		t.Errorf("%d leases lapsed, want those of the 5 running jobs", lapsed)
	}
}

func TestALiveWorkerKeepsItsJobsPastTheLease(t *testing.T) {
	w, release := busyWorker(t, "lease: 3s")
	time.Sleep(4 * time.Second) // The jobs run this long.
	w.staysAt(5)
	release()
	w.keepsItsPromises(withNoFault)
}
