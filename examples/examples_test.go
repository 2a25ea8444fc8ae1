package examples

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weirq/weir/internal/cli/clitest"
	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/queue/spec"
)

// serve copies an example's files, and starts Weir as its README says.
func serve(t *testing.T, example string, files []string, env ...string) *clitest.Page {
	t.Helper()
	page := clitest.Open(t, filepath.Join(example, "README.md"), env...)
	for _, name := range files {
		content, err := os.ReadFile(filepath.Join(example, name))
		clitest.Must(t, err)
		_, err = page.Lab.WriteFile(name, string(content))
		clitest.Must(t, err)
	}
	page.Serve(page.Line("weir serve"))
	return page
}

func drained(s spec.Stats) bool { return s.Depth == 0 }

func TestCampaign(t *testing.T) {
	rows, err := strconv.Atoi(cmp.Or(os.Getenv("ROWS"), "12000"))
	clitest.Must(t, err)
	gateway := clitest.NewReceiver(t)
	page := serve(t, "campaign", []string{"weir.yaml"}, "GATEWAY="+gateway.URL, fmt.Sprint("ROWS=", rows))
	page.Run(page.Line("seq "))

	// A slow gateway keeps the queue full, however long the next steps take.
	page.Run("weir set gateway --budget rate=20/s")
	upload := page.Start(page.Line("weir submit campaign"))
	page.Await("campaign", func(s spec.Stats) bool { return s.Depth > 4900 && s.Totals.Done > 0 })
	clitest.Must(t, upload.Signal(os.Interrupt))
	if code, err := upload.Wait(t.Context()); err != nil || code != 130 {
		t.Fatalf("the interrupted upload ended with code %d: %v", code, err)
	}

	page.Run(page.Line("weir submit codes"))
	page.Await("codes", drained)
	if waiting := page.Queue("campaign").Stats.Waiting; waiting < 1000 {
		t.Errorf("the code left with only %d of the campaign's jobs behind it", waiting)
	}
	page.Run("weir pause codes && weir submit codes --priority high --ttl 50ms --data stale")
	page.Await("codes", func(s spec.Stats) bool { return s.Totals.Expired == 1 })
	page.Run("weir resume codes")

	page.Run(page.Line("weir set gateway"))
	if summary := page.Run(page.Line("weir submit campaign")); !strings.Contains(summary, "already submitted") {
		t.Errorf("the rerun says %q", summary)
	}
	page.Await("campaign", drained)

	var want []string
	for id := 1; id <= rows; id++ {
		want = append(want, fmt.Sprintf(`{"id":"%07d","phone":"+4420%08d","text":"Spring sale"}`, id, id))
	}
	want = append(want, `{"phone": "+442079460000", "text": "Your code is 042317"}`)
	if got := slices.Sorted(slices.Values(gateway.Payloads())); !slices.Equal(got, want) {
		t.Errorf("the gateway did not get each row and the fresh code once: %d messages, want %d", len(got), len(want))
	}
}

func TestPull(t *testing.T) {
	proctest.Need(t, "python3")
	page := serve(t, "pull", []string{"weir.yaml", "server.py", "invoices.jsonl"})
	page.Run(page.Line("weir submit"))
	server := page.Start(page.Line("python3"))
	page.Await("invoices", drained)

	want := "sent invoice \"2030-001\"\nsent invoice \"2030-002\"\nsent invoice \"2030-004\"\n"
	clitest.Must(t, server.WaitLog(t.Context(), want))
	if dead := page.Run(page.Line("weir dead")); !strings.Contains(dead, "KeyError('number')") {
		t.Errorf("the dead jobs are:\n%s", dead)
	}
}
