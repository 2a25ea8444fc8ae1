//go:build unix

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"testing"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/loadtest/traffic"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

func TestProgramsStartInAnyOrder(t *testing.T) {
	t.Parallel()
	for _, order := range [][]string{{"worker-1", "ingress-1", "nats-1"}, {"ingress-1", "nats-1", "worker-1"}, {"nats-1", "worker-1", "ingress-1"}} {
		t.Run(fmt.Sprint(order), func(t *testing.T) {
			w := prepare(t, proctest.Shape{Nodes: 1, Ingresses: 1, Workers: 1}, oneQueue("rate: 100/s"))
			all := w.fleet.All()
			for _, name := range order {
				p := all[slices.IndexFunc(all, func(p *proctest.Process) bool { return p.Name == name })]
				w.check(p.Launch())
				if w.fleet.Nodes[0].Running() {
					w.check(p.WaitReady(t.Context()))
				} else {
					w.check(p.WaitLog(t.Context(), "broker"))
				}
			}
			for _, p := range all {
				w.check(p.WaitReady(t.Context()))
			}
			w.preload(10)
			w.keepsItsPromises(withNoFault)
		})
	}
}

func (w *world) awaitUnready(p *proctest.Process) {
	w.t.Helper()
	w.eventually(func(context.Context) error {
		if p.Ready() == nil {
			return errors.New(p.Name + " is still ready")
		}
		return nil
	})
}

func TestWithTheBrokerAwayASubmitGets503AndReadinessFails(t *testing.T) {
	w := start(t, proctest.Shape{Nodes: 1, Ingresses: 1, Workers: 1}, "rate: 100/s")
	w.check(w.fleet.Nodes[0].Stop(t.Context()))
	w.awaitUnready(w.fleet.Ingresses[0])
	reply := w.expect(http.StatusServiceUnavailable, http.MethodPost, "/jobs", "charge", "Idempotency-Key", "order-7")
	if reply.Reason != spec.Unavailable || reply.Header.Get("Retry-After") == "" {
		t.Errorf("got %v with the headers %v", reply, reply.Header)
	}

	w.restart()
	w.awaitState(w.submit("charge", "Idempotency-Key", "order-7"), jobs.Done)
	w.awaitEmpty()
	w.staysAt(1)
}

func TestARestartNeverUndoesAnOperatorsChange(t *testing.T) {
	w := start(t, embedded, "rate: 100/s, capacity: 500")
	w.weir("set", "q", "rate=7/s")
	w.weir("pause", "q")
	expect := func(when string, rate float64, capacity int64) {
		t.Helper()
		if q := w.describe(); q.Rate != shaper.PerSecond(rate) || q.Capacity != capacity || !q.Paused {
			t.Errorf("%s the rate is %v, the capacity %d and paused %v; want %v/s, %d and true", when, q.Rate, q.Capacity, q.Paused, rate, capacity)
		}
	}
	redeploy := func(config string) {
		t.Helper()
		w.check(os.WriteFile(w.fleet.ConfigPath, []byte(w.withTarget(config)), 0o600))
		for _, p := range slices.Backward(w.fleet.All()) {
			w.check(p.Stop(t.Context()))
		}
		w.restart()
	}

	_, err := w.fleet.AddWorker()
	w.check(err)
	w.powerCut()
	expect("after a crash and with a new worker", 7, 500)
	redeploy(oneQueue("rate: 100/s, capacity: 600"))
	expect("after the file changed another setting", 7, 600)
	redeploy(oneQueue("rate: 50/s, capacity: 600"))
	expect("after the file changed the rate", 50, 600)
	redeploy("queues:\n  other: {rate: 1/s, $TARGET}\n")
	expect("after the queue left the file", 50, 600)
}

func TestTwoGroupsRunUnderTwoKeepers(t *testing.T) {
	w := prepare(t, redundant, oneQueue("rate: 100/s")+"  r: {rate: 100/s, group: second, $TARGET}\n")
	w.restart()
	spread := func(context.Context) error {
		if p := w.keeper("q"); p == w.keeper("r") {
			return errors.New(p.Name + " keeps both groups")
		}
		return nil
	}
	w.eventually(spread)
	proctest.Kill(w.keeper("q"))

	for _, queue := range []string{"r", "q"} {
		w.keeper(queue)
		reply, err := traffic.Ask[traffic.Reply](t.Context(), w.door(queue), http.MethodPost, "/jobs", nil)
		w.check(err)
		w.eventually(func(context.Context) error {
			if seen := w.deliveriesOf(reply.ID); len(seen) == 0 || seen[0].Queue != queue {
				return fmt.Errorf("the job of %s came as %+v", queue, seen)
			}
			return nil
		})
	}
	// The surviving keeper may win the vacant group, and then gives up either one.
	w.eventually(spread)
}

func TestAWorkerKeepsTheQueueWhileNoIngressRuns(t *testing.T) {
	w := start(t, proctest.Shape{Nodes: 1, Ingresses: 1, Workers: 1}, "rate: 50/s, concurrency: 5")
	release := w.hang(t)
	w.preload(50)
	w.awaitDeliveries(5)
	w.check(w.fleet.Ingresses[0].Stop(t.Context()))
	release()
	w.awaitDeliveries(50)
	w.restart()
	w.keepsItsPromises(afterFaults)
}
