//go:build unix

package proctest

import (
	"encoding/json"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAProcessComesBackOnItsPortAndEndsWithItsLab(t *testing.T) {
	t.Parallel()
	lab := New(t)
	node, err := lab.AddNode("nats", Synced)
	check(t, err)
	check(t, Start(t.Context(), node.Process))
	first := node.PID()

	Kill(node.Process)
	if node.Running() || node.Ready() == nil {
		t.Fatal("a killed process still runs")
	}
	check(t, Start(t.Context(), node.Process))
	if node.PID() == first || strings.Count(node.Log(), "Starting nats-server") != 2 {
		t.Errorf("want a new process, and a log of both runs; got:\n%s", node.Log())
	}

	check(t, node.Freeze())
	check(t, lab.Close())
	if node.Running() || node.Launch() == nil {
		t.Error("a process outlived its lab")
	}
}

func TestWaitingForAProcessThatExitedShowsItsLog(t *testing.T) {
	t.Parallel()
	lab := New(t)
	p := lab.Add(Command{Program: NATS, Args: []string{"--config", "missing.conf"}, URL: "http://" + lab.Addr(), Probe: "/healthz"})
	if err := Start(t.Context(), p); err == nil || !strings.Contains(err.Error(), "missing.conf") {
		t.Errorf("got %v, want the server's complaint", err)
	}
}

func TestACutLinkHoldsBytesUntilMended(t *testing.T) {
	t.Parallel()
	lab := New(t)
	node, err := lab.AddNode("nats", NoJetStream)
	check(t, err)
	check(t, Start(t.Context(), node.Process))
	link, err := lab.Link(node.Addr)
	check(t, err)

	link.SetCut(true)
	conn, err := net.Dial("tcp", link.Addr)
	check(t, err)
	defer conn.Close()
	greeting := make([]byte, 4)
	check(t, conn.SetReadDeadline(time.Now().Add(200*time.Millisecond)))
	if n, _ := conn.Read(greeting); n > 0 {
		t.Fatal("bytes crossed a cut link")
	}

	link.SetCut(false)
	check(t, conn.SetReadDeadline(time.Now().Add(Patience)))
	if _, err := conn.Read(greeting); err != nil || string(greeting) != "INFO" {
		t.Errorf("after mending, read %q, %v", greeting, err)
	}
}

func TestAClusterFormsThroughLinksWithSyncOn(t *testing.T) {
	t.Parallel()
	fleet, err := New(t).StartFleet(t.Context(), Shape{Nodes: 3, Links: true})
	check(t, err)
	for _, node := range fleet.Nodes {
		check(t, Eventually(t.Context(), func() error {
			resp, err := probeClient.Get(node.URL + "/varz")
			if err != nil {
				return err
			}
			defer resp.Body.Close()
			var varz struct {
				Remotes   int
				JetStream struct {
					Config struct {
						SyncAlways bool `json:"sync_always"`
					}
				}
			}
			if err := json.NewDecoder(resp.Body).Decode(&varz); err != nil {
				return err
			}
			if varz.Remotes != 2 || !varz.JetStream.Config.SyncAlways {
				return fmt.Errorf("%s reports %+v", node.Name, varz)
			}
			return nil
		}))
	}
}
