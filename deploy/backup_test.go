package deploy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirq/weir/internal/cli/clitest"
	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/queue/spec"
)

const operations = "../docs/operations.md"

// site is a deployment whose operator follows the operations page.
type site struct {
	*clitest.Page
	t        *testing.T
	receiver *clitest.Receiver
	// finished is the id of a job that was done before the backup.
	finished string
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{t: t, receiver: clitest.NewReceiver(t)}
	s.Page = clitest.Open(t, operations, "WEIR_QUEUE=sms", "WEIR_RATE=500/s", "WEIR_TO="+s.receiver.URL)
	// The page's nats commands must not pick up the user's own contexts.
	s.Env = append(s.Env, "XDG_CONFIG_HOME="+s.Lab.Dir, "NATS_CONTEXT=")
	return s
}

// fill leaves a done, a dead, a delayed and three waiting jobs, a changed setting and a pause.
func (s *site) fill() {
	s.finished = s.Run("weir submit sms --data done --id first")
	s.Run("weir submit sms --data bad")
	s.Await("sms", func(s spec.Stats) bool { return s.Depth == 0 && s.Dead == 1 })
	s.Run("weir pause sms && weir set sms capacity=77 && weir submit sms --data later --delay 1h")
	s.Run("seq 3 | weir submit sms --format jsonl")
}

// checkRestored expects all that fill left.
func (s *site) checkRestored() {
	if q := s.Queue("sms"); !q.Paused || q.Capacity != 77 || q.Stats.Waiting != 3 || q.Stats.Scheduled != 1 || q.Stats.Dead != 1 {
		s.t.Fatalf("the restored queue is %+v", q)
	}
	if id := s.Run("weir submit sms --data done --id first"); id != s.finished {
		s.t.Errorf("the idempotency key gives %s, and gave %s", id, s.finished)
	}
	s.Run("weir resume sms && weir submit sms --data new")
	s.Await("sms", func(s spec.Stats) bool { return s.Depth == 1 })
	if got := slices.Sorted(slices.Values(s.receiver.Payloads())); !slices.Equal(got, []string{"1", "2", "3", "done", "new"}) {
		s.t.Errorf("the receiver got %q", got)
	}
}

func (s *site) useBroker(url string) { s.Env = append(s.Env, "NATS_URL="+url, "WEIR_NATS="+url) }

// openDirectory serves the data directory of a stopped Weir, as a plain NATS server.
func (s *site) openDirectory() *proctest.Process {
	_, err := proctest.Build(proctest.NATS)
	clitest.Must(s.t, err)
	address := s.Lab.Addr()
	_, port, _ := strings.Cut(address, ":")
	s.useBroker("nats://" + address)
	server := s.Start(s.Line("nats-server") + " --port " + port)
	clitest.Must(s.t, server.WaitLog(s.t.Context(), "Server is ready"))
	return server
}

// startCluster returns the nodes of a new, empty cluster.
func (s *site) startCluster() []*proctest.Process {
	fleet, err := proctest.New(s.t).StartFleet(s.t.Context(), proctest.Shape{Nodes: 3})
	clitest.Must(s.t, err)
	s.useBroker("nats://" + fleet.Nodes[0].Addr)
	return fleet.Brokers()
}

// startPrograms starts an ingress and a worker on the present broker.
func (s *site) startPrograms() []*proctest.Process {
	for _, program := range []proctest.Program{proctest.Ingress, proctest.Worker} {
		_, err := proctest.Build(program)
		clitest.Must(s.t, err)
	}
	return []*proctest.Process{s.Serve("ingress"), s.Start("env -u WEIR_LISTEN worker")}
}

func TestBackupOfTheDataDirectory(t *testing.T) {
	s := newSite(t)
	proctest.Need(t, "tar")
	weir := s.Serve("weir serve")
	s.fill()
	clitest.Must(t, weir.Stop(t.Context()))
	s.Run(s.Line("tar -c"))
	clitest.Must(t, os.RemoveAll(filepath.Join(s.Lab.Dir, "weir-data")))
	s.Run(s.Line("tar -x"))
	s.Serve("weir serve")
	s.checkRestored()
}

// The cluster is itself then lost, and restored from a backup taken while it ran.
func TestMoveToAClusterAndRestoreIt(t *testing.T) {
	s := newSite(t)
	proctest.Need(t, "nats")
	proctest.Need(t, "jq")
	weir := s.Serve("weir serve")
	s.fill()
	clitest.Must(t, weir.Stop(t.Context()))
	server := s.openDirectory()
	s.Run(s.Line("nats backup account"))
	proctest.Kill(server)

	nodes := s.startCluster()
	s.Run(s.Line("for stream in backup/*/; do nats backup restore"))
	programs := s.startPrograms()
	if info := s.Run("nats stream info WEIR_default --json"); !strings.Contains(info, `"num_replicas": 3`) {
		t.Errorf("the moved stream is not replicated:\n%s", info)
	}
	clitest.Must(t, os.RemoveAll(filepath.Join(s.Lab.Dir, "backup")))
	s.Run(s.Line("nats backup account"))
	if got := s.Run(s.Line("for stream in backup/*/; do nats backup info")); got != "true" {
		t.Errorf("the check of the backup says %q", got)
	}
	proctest.Kill(append(programs, nodes...)...)

	s.startCluster()
	s.Run(s.Line("nats backup restore account"))
	s.startPrograms()
	s.checkRestored()
}
