package deploy

import (
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/weirq/weir/internal/cli/clitest"
	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/queue/spec"
)

const composePath = "../docker-compose.yml"

// compose is as much of a Compose file as it takes to run it without containers.
type compose struct {
	Services map[string]service
	Configs  map[string]struct{ File, Content string }
}

type service struct {
	Image       string
	Command     []string
	Environment map[string]string
	Configs     []struct{ Source, Target string }
	Volumes     []string
	Ports       []string
	Healthcheck struct{ Test []string }
	Deploy      struct{ Replicas int }
}

var programs = map[string]proctest.Program{
	"nats-server": proctest.NATS, "ingress": proctest.Ingress, "worker": proctest.Worker, "loadtest": proctest.Loadtest,
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	clitest.Must(t, err)
	return string(content)
}

// loadCompose reads the file with every variable unset.
func loadCompose(t *testing.T) (c compose) {
	t.Helper()
	text := regexp.MustCompile(`\$\{\w+:-([^}]*)\}`).ReplaceAllString(read(t, composePath), "$1")
	clitest.Must(t, yaml.Unmarshal([]byte(text), &c))
	return c
}

// stack stands in for Docker: each container's ports become ports on loopback,
// and its mounts become paths in the lab. Nothing else is changed.
type stack struct {
	compose
	t         *testing.T
	lab       *proctest.Lab
	addresses map[string]string
}

var hostAndPort = regexp.MustCompile(`\b(0\.0\.0\.0|127\.0\.0\.1|[a-z][a-z0-9-]*):(\d{4})\b`)

// translate rewrites the addresses in text, as the named container would resolve them.
func (s *stack) translate(container, text string) string {
	return hostAndPort.ReplaceAllStringFunc(text, func(address string) string {
		host, port, _ := strings.Cut(address, ":")
		if net.ParseIP(host) != nil {
			host = container
		} else if _, known := s.Services[host]; !known {
			s.t.Fatalf("%s refers to %s, which is no service", container, address)
		}
		if address = host + ":" + port; s.addresses[address] == "" {
			s.addresses[address] = s.lab.Addr()
		}
		return s.addresses[address]
	})
}

// mount writes a container's configs, and returns what turns its paths into the lab's.
func (s *stack) mount(container string, svc service) *strings.Replacer {
	var paths []string
	for _, c := range svc.Configs {
		source := s.Configs[c.Source]
		if source.File != "" {
			source.Content = read(s.t, filepath.Join("..", source.File))
		}
		path := filepath.Join(s.lab.Dir, container, c.Target)
		clitest.Must(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
		clitest.Must(s.t, os.WriteFile(path, []byte(s.translate(container, source.Content)), 0o600))
		paths = append(paths, c.Target, path)
	}
	for _, volume := range svc.Volumes {
		name, target, _ := strings.Cut(volume, ":")
		paths = append(paths, target, filepath.Join(s.lab.Dir, "volumes", name))
	}
	return strings.NewReplacer(paths...)
}

// add returns a process that is ready when the service's health check passes.
func (s *stack) add(container string, svc service) *proctest.Process {
	mounts := s.mount(container, svc)
	local := func(text string) string { return s.translate(container, mounts.Replace(text)) }
	command := proctest.Command{Name: container, Program: programs[svc.Command[0]]}
	for _, arg := range svc.Command[1:] {
		command.Args = append(command.Args, local(arg))
	}
	for name, value := range svc.Environment {
		command.Env = append(command.Env, name+"="+local(value))
	}
	check := local(svc.Healthcheck.Test[len(svc.Healthcheck.Test)-1])
	url, probe, _ := strings.CutLast(check, "/")
	command.URL, command.Probe = url, "/"+probe
	return s.lab.Add(command)
}

func newStack(t *testing.T, lab *proctest.Lab) *stack {
	return &stack{compose: loadCompose(t), t: t, lab: lab, addresses: map[string]string{}}
}

// up starts every service at once, as Compose does, but for Prometheus.
func (s *stack) up() map[string]*proctest.Process {
	byName := map[string]*proctest.Process{}
	for name, svc := range s.Services {
		if name == "prometheus" {
			continue
		}
		for replica := range max(svc.Deploy.Replicas, 1) {
			container := name + strings.Repeat("'", replica)
			byName[container] = s.add(container, svc)
		}
	}
	clitest.Must(s.t, proctest.Start(s.t.Context(), slices.Collect(maps.Values(byName))...))
	return byName
}

func TestComposeAcceptsTheFile(t *testing.T) {
	command := proctest.Command{Name: "compose", Executable: proctest.Need(t, "docker-compose")}
	path, err := filepath.Abs(composePath)
	clitest.Must(t, err)
	command.Args = []string{"--file", path, "config", "--quiet"}
	if result, err := proctest.New(t).Run(t.Context(), command); err != nil || result.Code != 0 || result.Stderr != "" {
		t.Errorf("%+v, error %v", result, err)
	}
}

func TestComposeIsSafeAndTested(t *testing.T) {
	testedNATS := regexp.MustCompile(`nats-server/v2 v(\S+)`).FindStringSubmatch(read(t, "../go.mod"))[1]
	for name, svc := range loadCompose(t).Services {
		for _, port := range svc.Ports {
			if !strings.HasPrefix(port, "127.0.0.1:") {
				t.Errorf("%s publishes %s beyond loopback", name, port)
			}
		}
		if len(svc.Healthcheck.Test) == 0 {
			t.Errorf("%s has no health check", name)
		}
		if version, ok := strings.CutPrefix(svc.Image, "nats:"); ok && !strings.HasPrefix(version, testedNATS+"-") {
			t.Errorf("%s runs %s, and the tests run %s", name, version, testedNATS)
		}
	}
}

func TestComposeAsPlainProcesses(t *testing.T) {
	page := clitest.Open(t, operations)
	s := newStack(t, page.Lab)
	running := s.up()
	page.Env = append(page.Env, "WEIR_TOKEN=local-admin", "WEIR_SERVER="+running["ingress-1"].URL)
	done := func(n int64) func(spec.Stats) bool {
		return func(s spec.Stats) bool { return s.Depth == 0 && s.Workers == 2 && s.Totals.Done >= n }
	}
	page.Run(page.Line("WEIR_TOKEN=local-admin weir submit"))
	page.Run("seq 20 | weir submit sms --format jsonl --server " + running["ingress-2"].URL)
	page.Await("sms", done(21))

	// Only a queue that something holds back has a limited_by series.
	page.Run("weir pause sms && weir submit sms --data held")
	checkMetrics(t, s.Configs["metrics-token"].Content, running["ingress-2"].URL, running["worker"].URL)
	page.Run("weir resume sms")

	proctest.Kill(running["nats-1"], running["ingress-2"])
	page.Run("seq 20 | weir submit sms --format jsonl")
	page.Await("sms", done(20))
}
