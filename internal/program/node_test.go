//go:build unix

package program_test

import (
	"net/http"
	"syscall"
	"testing"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/jobs"
)

func TestProbesAnswerWhileTheBrokerIsAway(t *testing.T) {
	s := newStage(t)
	url, _ := s.receiver(nil)
	broker := s.lab.Addr()
	ingress := s.launch(proctest.Ingress, nil, "--nats", broker)
	worker := s.launch(proctest.Worker, nil, "--nats", broker, "--queue", "q", "--to", url)
	for _, p := range []*proctest.Process{ingress, worker} {
		s.must(p.WaitLog(t.Context(), "check --nats"))
		s.expect(p.URL+"/healthz", http.StatusOK, "ok")
		s.expect(p.URL+"/readyz", http.StatusServiceUnavailable, "start the broker")
	}
	s.must(worker.Stop(t.Context()))
	s.expect(ingress.URL+"/v1/queues", http.StatusServiceUnavailable, "start the broker")

	weir := s.start(proctest.Weir, nil, "serve", "--nats-listen", broker, "--queue", "q", "--rate", "5/s", "--to", url)
	s.must(ingress.WaitLog(t.Context(), "msg=ready"))
	s.awaitState(weir, "q", s.submit(ingress, "q", ""), jobs.Done)
}

// stopWhileDelivering signals `weir serve` while its one job waits for a reply, which comes once answer is closed.
func stopWhileDelivering(s *stage, grace string) (weir *proctest.Process, id string, got chan request, answer chan struct{}) {
	answer = make(chan struct{})
	url, got := s.receiver(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-answer:
		case <-r.Context().Done():
		}
	})
	config := s.file("weir.yaml", `queues: {q: {rate: 100/s, lease: 1h, target: {url: "`+url+`", timeout: 1h}}}`)
	weir = s.start(proctest.Weir, nil, "serve", "--config", config, "--grace", grace)
	id = s.submit(weir, "q", "first")
	s.next(got)
	s.must(weir.Signal(syscall.SIGTERM))
	s.must(weir.WaitLog(s.Context(), "stopping"))
	return weir, id, got, answer
}

func (s *stage) expectExit(p *proctest.Process, want int) {
	s.Helper()
	if code, err := p.Wait(s.Context()); err != nil || code != want {
		s.Fatalf("exit code %d, %v; want %d", code, err, want)
	}
}

func TestStoppingFailsReadinessAndLetsARunningJobFinish(t *testing.T) {
	s := newStage(t)
	weir, id, got, answer := stopWhileDelivering(s, "1h")
	s.expect(weir.URL+"/readyz", http.StatusServiceUnavailable, "shutting down")
	s.expect(weir.URL+"/healthz", http.StatusOK, "")
	s.submit(weir, "q", "second") // as a pipeline's handler would
	close(answer)
	s.expectExit(weir, 0)

	weir = s.start(proctest.Weir, nil, weir.Args...)
	s.awaitState(weir, "q", id, jobs.Done)
	if r := s.next(got); r.body != "second" {
		t.Errorf("the next delivery is %q", r.body)
	}
}

func TestAJobThatOutlastsTheGraceIsHandedBackAtNoCost(t *testing.T) {
	s := newStage(t)
	weir, id, got, _ := stopWhileDelivering(s, "100ms")
	s.expectExit(weir, 0)
	s.must(weir.Launch())
	if r := s.next(got); r.header.Get("Weir-Job-Id") != id || r.header.Get("Weir-Attempt") != "1" {
		t.Errorf("the next delivery is %v", r.header)
	}
}

func TestASecondSignalExitsAtOnce(t *testing.T) {
	s := newStage(t)
	weir, _, _, _ := stopWhileDelivering(s, "1h")
	s.must(weir.Signal(syscall.SIGINT))
	s.expectExit(weir, 130)
}
