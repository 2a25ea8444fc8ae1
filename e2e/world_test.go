//go:build unix

package e2e

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/loadtest/traffic"
	"github.com/weirq/weir/queue/spec"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so the number of cores is no guide. The command line still decides.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	m.Run()
}

// world is one test's deployment, with its producer and its receiver.
type world struct {
	t     *testing.T
	lab   *proctest.Lab
	fleet *proctest.Fleet
	// trial numbers the jobs that the world makes up, and accounts for them.
	trial *traffic.Trial
	*receiver
}

// Deployments that many tests use. In the first, the ingress is also the broker and the keeper.
var (
	embedded  = proctest.Shape{Ingresses: 1, Workers: 1}
	redundant = proctest.Shape{Nodes: 1, Ingresses: 2, Workers: 2}
)

// start runs a deployment with one queue, q, whose settings are the inside of a YAML flow mapping.
func start(t *testing.T, shape proctest.Shape, settings string) *world {
	t.Helper()
	w := prepare(t, shape, oneQueue(settings))
	w.restart()
	return w
}

func oneQueue(settings string) string { return "queues:\n  q: {" + settings + ", $TARGET}\n" }

// prepare lays out a deployment and starts none of it. $TARGET in config is a target that leads to the receiver.
func prepare(t *testing.T, shape proctest.Shape, config string) *world {
	t.Helper()
	t.Parallel()
	w := &world{t: t, trial: traffic.NewTrial(0)}
	w.receiver = newReceiver(t, w.trial)
	w.lab = proctest.New(t)
	shape.Config = w.withTarget(config)
	var err error
	w.fleet, err = w.lab.AddFleet(shape)
	w.check(err)
	return w
}

func (w *world) withTarget(config string) string {
	return strings.ReplaceAll(config, "$TARGET", fmt.Sprintf("target: {url: %q, timeout: 5m}", w.url))
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// restart starts whatever is not running, and waits until every ingress is ready.
func (w *world) restart() {
	w.t.Helper()
	w.check(w.fleet.Start(w.t.Context()))
	for _, p := range w.fleet.Ingresses {
		w.check(p.WaitReady(w.t.Context()))
	}
}

// powerCut kills every process at once, and starts them again.
func (w *world) powerCut() {
	w.t.Helper()
	proctest.Kill(w.fleet.All()...)
	w.restart()
}

func (w *world) doors() []traffic.Door { return traffic.Doors(w.fleet.URLs(), "q", "") }

// door leads to the named queue through an ingress that runs.
func (w *world) door(queue string) traffic.Door {
	for _, p := range w.fleet.Ingresses {
		if p.Running() {
			return traffic.Door{Server: p.URL, Queue: queue}
		}
	}
	return traffic.Door{}
}

// expect calls a path below the queue q, and ends the test unless the answer has the given status.
func (w *world) expect(status int, method, path, body string, headers ...string) traffic.Reply {
	w.t.Helper()
	reply, err := w.door("q").Call(w.t.Context(), method, path, []byte(body), headers...)
	w.check(err)
	if reply.Status != status {
		w.t.Fatalf("%s %s gave %v, want %d", method, path, reply, status)
	}
	return reply
}

// submit sends a job that must be accepted, and returns its id.
func (w *world) submit(payload string, headers ...string) string {
	w.t.Helper()
	return w.expect(http.StatusAccepted, http.MethodPost, "/jobs", payload, headers...).ID
}

// preload adds numbered jobs, which keepsItsPromises accounts for.
func (w *world) preload(count int) {
	w.t.Helper()
	w.check(w.trial.Preload(w.t.Context(), w.door("q"), count))
}

// flood sends numbered jobs all at once, over every ingress.
func (w *world) flood(count int) traffic.Tally {
	doors := w.doors()
	w.trial.Send(w.t.Context(), doors, traffic.Schedule{Pattern: traffic.Burst, Rate: float64(count), For: time.Second}, count/len(doors))
	return w.trial.Tally()
}

// load sends numbered jobs steadily over every ingress, until stop is called.
func (w *world) load(perSecond float64) (stop func()) {
	stop = w.trial.SendMeanwhile(w.t.Context(), w.doors(), traffic.Schedule{Rate: perSecond, For: 5 * time.Minute}, 16)
	w.t.Cleanup(stop)
	return stop
}

// weir runs a command of the CLI that must succeed, and returns its output.
func (w *world) weir(args ...string) string {
	w.t.Helper()
	result, err := w.lab.Run(w.t.Context(), proctest.Command{Program: proctest.Weir, Args: args, Env: []string{"WEIR_SERVER=" + w.door("").Server}})
	w.check(err)
	if result.Code != 0 {
		w.t.Fatalf("weir %s: %+v", strings.Join(args, " "), result)
	}
	return result.Stdout
}

func (w *world) eventually(check func(context.Context) error) {
	w.t.Helper()
	w.check(proctest.Eventually(w.t.Context(), func() error { return check(w.t.Context()) }))
}

// await waits until the stats of the queue q are as described.
func (w *world) await(description string, holds func(spec.Stats) bool) (q spec.Queue) {
	w.t.Helper()
	w.eventually(func(ctx context.Context) (err error) {
		if q, err = w.door("q").Describe(ctx); err == nil && !holds(q.Stats) {
			return fmt.Errorf("want %s, have %+v", description, q.Stats)
		}
		return err
	})
	return q
}

func (w *world) describe() spec.Queue {
	w.t.Helper()
	return w.await("an answer", func(spec.Stats) bool { return true })
}

func (w *world) awaitEmpty() spec.Queue {
	w.t.Helper()
	return w.await("an empty queue", func(s spec.Stats) bool { return s.Depth == 0 })
}

// awaitLimit waits until every worker has joined, nothing runs, and the given limit is the reason.
func (w *world) awaitLimit(limit spec.Limit) spec.Queue {
	w.t.Helper()
	return w.await("a queue held by "+string(limit), func(s spec.Stats) bool {
		return s.LimitedBy == limit && s.Running == 0 && s.Workers >= len(w.fleet.Workers)
	})
}

// awaitMore waits for count further deliveries.
func (w *world) awaitMore(count int) {
	w.t.Helper()
	w.awaitDeliveries(len(w.deliveries()) + count)
}

func (w *world) awaitDeliveries(count int) []delivery {
	w.t.Helper()
	w.eventually(func(context.Context) error {
		if have := len(w.deliveries()); have < count {
			return fmt.Errorf("%d of %d deliveries have come", have, count)
		}
		return nil
	})
	return w.deliveries()
}

func (w *world) status(id string) spec.Status {
	w.t.Helper()
	status, err := traffic.Ask[spec.Status](w.t.Context(), w.door("q"), http.MethodGet, "/jobs/"+id, nil)
	w.check(err)
	return status
}

// keeper returns the process that coordinates the named queue.
func (w *world) keeper(queue string) (p *proctest.Process) {
	w.t.Helper()
	w.eventually(func(ctx context.Context) error {
		q, err := w.door(queue).Describe(ctx)
		if err == nil {
			p, err = w.fleet.Named(q.Stats.Keeper)
		}
		return err
	})
	return p
}

// Whether something was made to fail, which excuses repeats.
const (
	afterFaults = true
	withNoFault = false
)

// keepsItsPromises drains the queue q, and checks the numbered jobs for loss,
// change and repeats, and every delivery against the capacity and the rate.
func (w *world) keepsItsPromises(faults bool) {
	w.t.Helper()
	q := w.awaitEmpty()
	for _, broken := range w.trial.Tally().Broken(q, w.arrivals(), faults) {
		w.t.Error(broken)
	}
	if q.Stats.Dead > 0 {
		w.t.Errorf("%d jobs are dead; the last error is %q", q.Stats.Dead, q.Stats.LastError)
	}
}

// together runs call count times at once, and returns the replies in order.
func (w *world) together(count int, call func(i int) (traffic.Reply, error)) []traffic.Reply {
	w.t.Helper()
	replies, errs := make([]traffic.Reply, count), make([]error, count)
	var callers sync.WaitGroup
	for i := range count {
		callers.Go(func() { replies[i], errs[i] = call(i) })
	}
	callers.Wait()
	for _, err := range errs {
		w.check(err)
	}
	return replies
}
