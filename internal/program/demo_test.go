//go:build unix

package program_test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/queue/spec"
)

func (s *stage) expectEmpty(dir string) {
	s.Helper()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		s.Errorf("left behind %v, %v", left, err)
	}
}

func TestTheDemoChecksItsTotalsAndLeavesNothingBehind(t *testing.T) {
	s, temporary := newStage(t), t.TempDir()
	result, err := s.lab.Run(t.Context(), proctest.Command{Program: proctest.Weir, Args: []string{"demo"}, Env: []string{"TMPDIR=" + temporary}})
	if err != nil || result.Code != 0 || result.Stderr != "" || strings.Count(result.Stdout, "\nok ") != 3 || strings.Contains(result.Stdout, "\x1b") {
		t.Errorf("got %+v, %v", result, err)
	}
	s.expectEmpty(temporary)
	s.expectEmpty(s.lab.Dir)
}

func TestTheDemoStaysWithLiveTraffic(t *testing.T) {
	s, temporary := newStage(t), t.TempDir()
	weir := s.launch(proctest.Weir, []string{"TMPDIR=" + temporary}, "demo", "--stay")
	s.must(weir.WaitLog(t.Context(), "keeps flowing at "+weir.URL))
	s.expect(weir.URL, http.StatusOK, "<html")
	for _, name := range []string{"sms", "webhooks", "email", "reports"} {
		url := weir.URL + "/v1/queues/" + name
		before := await(s, url, func(spec.Queue) bool { return true })
		await(s, url, func(q spec.Queue) bool { return q.Stats.Totals.Done > before.Stats.Totals.Done })
	}
	s.must(weir.Stop(t.Context()))
	s.expectEmpty(temporary)
}
