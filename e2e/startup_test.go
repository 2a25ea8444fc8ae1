//go:build unix

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirq/weir/internal/proctest"
)

// expectRefusal runs a program that must exit with one short error, which holds each of the phrases.
func (w *world) expectRefusal(program proctest.Program, args []string, phrases ...string) {
	w.t.Helper()
	result, err := w.lab.Run(w.t.Context(), proctest.Command{Program: program, Args: args})
	w.check(err)
	if result.Code <= 0 || strings.Contains(result.Stderr, "goroutine ") {
		w.t.Errorf("%v: want a plain refusal, got %+v", args, result)
	}
	for _, phrase := range phrases {
		if !strings.Contains(result.Stderr, phrase) {
			w.t.Errorf("%v: the error does not mention %q:\n%s", args, phrase, result.Stderr)
		}
	}
}

// withNode returns a world in which only a NATS server runs, and the flags of an ingress that uses it.
func withNode(t *testing.T, storage proctest.Storage) (w *world, node *proctest.Node, args []string) {
	t.Helper()
	w = prepare(t, proctest.Shape{}, oneQueue("rate: 1/s"))
	node, err := w.lab.AddNode("nats", storage)
	w.check(err)
	w.check(proctest.Start(t.Context(), node.Process))
	return w, node, []string{"--config", w.fleet.ConfigPath, "--nats", "nats://" + node.Addr}
}

func (w *world) startIngress(args ...string) *proctest.Process {
	w.t.Helper()
	addr := w.lab.Addr()
	p := w.lab.Add(proctest.Command{Program: proctest.Ingress, Args: append(args, "--listen", addr), URL: "http://" + addr, Probe: "/readyz"})
	w.check(proctest.Start(w.t.Context(), p))
	return p
}

func TestABrokerWithNoJetStreamIsRefused(t *testing.T) {
	w, _, args := withNode(t, proctest.NoJetStream)
	w.expectRefusal(proctest.Ingress, append(args, "--listen", w.lab.Addr()), "JetStream")
	w.expectRefusal(proctest.Worker, args, "JetStream")
}

func TestABrokerThatDoesNotSyncIsRefusedUnlessAllowed(t *testing.T) {
	w, node, args := withNode(t, proctest.Unsynced)
	w.check(w.startIngress(args...).WaitLog(t.Context(), "sync_interval")) // With no monitor it cannot tell, and says so.

	args = append(args, "--nats-monitor", node.URL)
	w.expectRefusal(proctest.Ingress, append(args, "--listen", w.lab.Addr()), "sync_interval", "--allow-unsynced")
	w.startIngress(append(args, "--allow-unsynced")...)
}

func TestABrokerThatSyncsDrawsNoWarning(t *testing.T) {
	w, node, args := withNode(t, proctest.Synced)
	if log := w.startIngress(append(args, "--nats-monitor", node.URL)...).Log(); strings.Contains(log, "sync_interval") {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestBadInputToAProgramGetsOneClearErrorAndLosesNothing(t *testing.T) {
	w := start(t, embedded, "rate: 100/s")
	w.weir("pause", "q")
	w.preload(10)

	file := func(name, content string) string {
		path, err := w.lab.WriteFile(name, content)
		w.check(err)
		return path
	}
	ingress := func(args ...string) []string {
		// A later flag replaces an earlier one.
		return append([]string{"--listen", w.lab.Addr(), "--nats-listen", w.lab.Addr(), "--data", t.TempDir()}, args...)
	}
	running := w.fleet.Ingresses[0]
	usedPort := strings.TrimPrefix(running.URL, "http://")
	for _, c := range []struct {
		program proctest.Program
		args    []string
		phrases []string
	}{
		{proctest.Ingress, []string{"--listen", w.lab.Addr()}, []string{"--nats", "--data"}},
		{proctest.Ingress, ingress("--listen", usedPort), []string{"in use", "--listen"}},
		{proctest.Ingress, ingress("--nats-listen", usedPort), []string{"in use"}},
		{proctest.Ingress, ingress("--data", filepath.Join(w.lab.Dir, "weir-data")), []string{"weir-data", "in use"}},
		{proctest.Ingress, ingress("--data", filepath.Join(file("plain-file", ""), "data")), []string{"plain-file"}},
		{proctest.Ingress, ingress("--config", "missing.yaml"), []string{"missing.yaml"}},
		{proctest.Ingress, ingress("--config", file("typo.yaml", "queues:\n  q:\n    rate: 1/s\n    capacty: 5\n")), []string{"4", "capacty", "capacity"}},
		{proctest.Ingress, ingress("--queue", "q", "--rate", "fast"), []string{"fast", "100/s"}},
		{proctest.Worker, []string{"--nats", "nats://" + w.lab.Addr(), "--queue", "a.b", "--to", w.url}, []string{"a.b", "letters"}},
		{proctest.Worker, []string{"--nats", "nats://" + w.lab.Addr(), "--config", file("unset.yaml", "queues:\n  q: {rate: 1/s, target: {url: \"${NOT_SET_ANYWHERE}\"}}\n")}, []string{"NOT_SET_ANYWHERE"}},
		{proctest.Weir, []string{"check", file("bad-rate.yaml", "queues:\n  q: {rate: 0/s}\n")}, []string{"2", "rate"}},
		{proctest.Weir, []string{"pause", "nowhere", "--server", running.URL}, []string{"nowhere"}},
		{proctest.Weir, []string{"set", "q", "rate=-1/s", "--server", running.URL}, []string{"rate"}},
		{proctest.Weir, []string{"queues", "--server", "http://" + w.lab.Addr()}, []string{"--server"}},
	} {
		w.expectRefusal(c.program, c.args, c.phrases...)
	}

	w.weir("resume", "q")
	w.keepsItsPromises(withNoFault)
}

func TestServeNeedsNoFileAndKeepsItsJobsAcrossRestarts(t *testing.T) {
	w := prepare(t, proctest.Shape{}, "")
	addr := w.lab.Addr()
	serve := w.lab.Add(proctest.Command{
		Program: proctest.Weir,
		Args:    []string{"serve", "--queue", "q", "--rate", "30/s", "--to", w.url, "--listen", addr},
		URL:     "http://" + addr,
		Probe:   "/readyz",
	})
	w.fleet.Ingresses = append(w.fleet.Ingresses, serve)
	w.restart()
	w.preload(40)
	w.awaitDeliveries(5)
	w.check(serve.Stop(t.Context()))
	w.restart()
	w.keepsItsPromises(withNoFault)
}
