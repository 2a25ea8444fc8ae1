//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirq/weir/internal/proctest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// reportOf runs the tool, and returns its report and its exit code.
func reportOf[R any](t *testing.T, args ...string) (report R, code int) {
	t.Helper()
	var stdout, stderr strings.Builder
	logs := t.TempDir()
	code = run(t.Context(), append(args, "--json", "--logs", logs), &stdout, &stderr)
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		t.Logf("exit code %d\n%s%s", code, &stderr, &stdout)
		files, _ := filepath.Glob(filepath.Join(logs, "*"))
		for _, file := range files {
			text, _ := os.ReadFile(file)
			t.Logf("%s ends:\n%s", filepath.Base(file), text[max(0, len(text)-4000):])
		}
	})
	check(t, json.Unmarshal([]byte(stdout.String()), &report))
	return report, code
}

// The stalls are reported, not held to their target, which a busy machine can miss.
func TestAShortFaultRunLosesNothing(t *testing.T) {
	t.Parallel()
	report, code := reportOf[faultsReport](t, "faults", "--only=kill-leader,freeze-keeper,isolate-busiest,full-disk", "--rate=100/s", "--hold=3s", "--within=5m")
	if code != 0 || len(report.Faults) != 4 || report.Faults[3].Refusal == "" || report.Jobs.Refused == 0 {
		t.Error("want four faults under overload, a refusal for the full disk, and no broken promise")
	}
}

func TestRunAccountsForEveryJobOfABurst(t *testing.T) {
	t.Parallel()
	report, code := reportOf[account](t, "--offer=300/s", "--for=1s", "--rate=200/s", "--capacity=100", "--workers=2")
	if jobs := report.Jobs; code != 0 || jobs.Offered != 300 || jobs.Accepted < 100 || jobs.Delivered != jobs.Accepted {
		t.Error("want 300 jobs offered, at least the capacity accepted, and those delivered")
	}
}

func TestJobsThatGoElsewhereAreLostUnlessThatIsExpected(t *testing.T) {
	t.Parallel()
	lab := proctest.New(t)
	addr := lab.Addr()
	elsewhere := lab.Add(proctest.Command{Program: proctest.Loadtest, Args: []string{"receive", "--listen", addr}, URL: "http://" + addr, Probe: "/healthz"})
	check(t, proctest.Start(t.Context(), elsewhere))
	config := fmt.Sprintf("queues: {loadtest: {rate: 1000/s, target: {url: %q}}}", elsewhere.URL)
	fleet, err := lab.StartFleet(t.Context(), proctest.Shape{Ingresses: 1, Workers: 1, Config: config})
	check(t, err)

	args := []string{"run", "--server", fleet.URLs()[0], "--listen", lab.Addr(), "--offer=20/s", "--for=1s"}
	if report, code := reportOf[account](t, args...); code != exitBroken || report.Jobs.Lost != 20 {
		t.Error("want 20 jobs lost, and the exit code of a broken promise")
	}
	if report, code := reportOf[submitReport](t, append(args, "--submit-only")...); code != 0 || report.Jobs.Accepted != 20 {
		t.Error("want 20 jobs accepted, and no failure")
	}
	check(t, elsewhere.WaitLog(t.Context(), "0 repeated; 40 in all"))

	for range 2 {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, elsewhere.URL+"/any/path", nil)
		check(t, err)
		req.Header.Set("Weir-Job-Id", "twice")
		resp, err := http.DefaultClient.Do(req)
		check(t, err)
		resp.Body.Close()
	}
	check(t, elsewhere.WaitLog(t.Context(), "1 repeated; 42 in all"))
	check(t, elsewhere.Stop(t.Context()))
}

// These runs are too short, and the machine may be too busy, for their targets to mean anything.
func TestTheMeasuringCommandsRunThrough(t *testing.T) {
	t.Parallel()
	if report, _ := reportOf[paceReport](t, "pace", "--rates=100/s", "--for=1s"); len(report.Rates) != 1 || report.Rates[0].Jobs.Delivered != 100 {
		t.Error("pace: want 100 jobs delivered")
	}
	if report, _ := reportOf[adaptiveReport](t, "adaptive", "--limits=100/s", "--settle=0s", "--for=2s", "--workers=1"); len(report.Phases) != 1 || report.Phases[0].Used > 110 {
		t.Error("adaptive: want one phase, within the receiver's limit")
	}
	report, _ := reportOf[soakReport](t, "soak", "--offer=100/s", "--for=1s", "--workers=1")
	if len(report.Samples) != soakSamples || report.Samples[0].Bytes["worker-1"] == 0 || report.Samples[soakSamples-1].Bytes["disk"] == 0 {
		t.Error("soak: want samples of memory and disk")
	}
}

func TestBadFlagsAreRefusedBeforeAnythingStarts(t *testing.T) {
	for args, want := range map[string]string{
		"--offer=fast":                   "100/s",
		"--offer=unlimited":              "lower the rate",
		"--for=0s":                       "--for",
		"--size=1":                       "--size",
		"--workers=0":                    "--workers",
		"--nodes=2":                      "--nodes",
		"--capacity=0":                   "--capacity",
		"--pattern=wave":                 "steady",
		"--server=127.0.0.1:1":           "http://",
		"--submit-only":                  "--server",
		"pace --rates=100/s,unlimited":   "--rates",
		"faults --only=kill-keeper,fire": "kill-worker",
		"adaptive --limits=unlimited":    "--limits",
		"soak --for=48h":                 "--for",
		"receive --every=0s":             "--every",
	} {
		var stdout, stderr strings.Builder
		code := run(t.Context(), strings.Fields(args), &stdout, &stderr)
		if code != exitNoResult || !strings.Contains(stderr.String(), want) || strings.Count(stderr.String(), "\n") != 1 {
			t.Errorf("%s: exit code %d and %q; want one line that mentions %s", args, code, &stderr, want)
		}
	}
}
