package program

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"

	"github.com/weirq/weir/internal/config"
)

var programs = map[string]Program{"weir": Weir, "ingress": Ingress, "worker": Worker}

// execute runs a command line in this process. One that wrongly starts a server is stopped after a while.
func execute(t *testing.T, line string) (code int, stdout, stderr string) {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	var out, errs strings.Builder
	words := strings.Fields(line)
	code = programs[words[0]](ctx, words[1:], strings.NewReader(""), &out, &errs)
	return code, out.String(), errs.String()
}

func write(t *testing.T, path, content string) {
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestAWrongFlagIsRefusedWithItsCure(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("WEIR_LISTEN", "127.0.0.1:0")
	t.Setenv("WEIR_NATS_LISTEN", "127.0.0.1:0")
	write(t, "exec.yaml", "queues: {q: {rate: 1/s, target: {exec: [no-such-program]}}}")
	const worker = "worker --queue q --to http://127.0.0.1:9000 "
	for line, cure := range map[string]string{
		"weir serve --lisen x":                          `did you mean "--listen"`,
		"weir serve --rate 5/s":                         "name it with --queue",
		"weir serve --queue q":                          "add --rate",
		"weir serve --queue q --to http://h":            "add --rate",
		"weir serve --queue q --rate 5/s --to h:9000":   "--to is not an http or https address",
		"weir serve --config exec.yaml":                 "name an executable file",
		"weir serve --listen 8080":                      "write host:port",
		"weir serve --listen :0":                        "add tokens",
		"weir serve --nats-listen :0":                   "--nats-token",
		"weir serve --nats h:4222":                      "run `ingress` and `worker`",
		"weir serve --nats-creds a.creds":               "use --nats-token",
		"weir serve --replicas 3":                       "drop --replicas",
		"weir serve --data=":                            "name a directory",
		"weir serve --grace 5":                          "a number and a unit",
		"weir serve --grace=-5s":                        "such as 25s",
		"weir serve --slots=-1":                         "use 1 to",
		"weir serve --log-level loud":                   `"debug","info"`,
		"weir serve --tls-cert exec.yaml":               "give both",
		"weir serve --tls-cert exec.yaml --tls-key k":   "a PEM certificate and its key",
		"weir demo --listen :0":                         "--insecure",
		"weir check":                                    "weir check weir.yaml",
		"ingress --nats h --data d":                     "keep one",
		"worker":                                        "--queue NAME --to URL",
		worker + "--listen :0":                          "add tokens",
		worker + "--replicas 9":                         "use 1 to 5",
		worker + "--nats http://me:hunter2@h":           "such as nats://",
		worker + "--nats me:hunter2@h --nats-token two": "keep one",
		worker + "--nats-ca exec.yaml":                  "holds no PEM certificate",
		worker + "--nats-creds missing.creds":           "missing.creds",
	} {
		if code, stdout, stderr := execute(t, line); code == 0 || stdout != "" || !strings.Contains(stderr, cure) || strings.Contains(stderr, "hunter2") {
			t.Errorf("%s: exit code %d with %s%s\nwant %s", line, code, stdout, stderr, cure)
		}
	}
	if _, err := os.Stat("weir-data"); err == nil {
		t.Error("a refused start made a data directory")
	}
}

func TestFlagsGoOverTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "weir.yaml")
	write(t, path, `queues: {q: {rate: 1/s, capacity: 7, target: {url: "http://old", headers: {Authorization: old}}}}`)
	file, err := queueFlags{Config: path, Queue: "q", Rate: "5/s"}.load("http://new", config.Needs{Targets: true})
	if err != nil {
		t.Fatal(err)
	}
	if q := file.Queues["q"]; q.Rate.String() != "5/s" || q.Capacity != 7 || q.Target.URL != "http://new" || q.Target.Headers != nil {
		t.Errorf("got %+v with %#v", q.Settings, q.Target)
	}
}

func TestCheckShowsDefaultsAndNoSecret(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "weir.yaml", `
queues: {sms: {rate: 100/s, target: {url: "http://me:hunter2@h/hunter2?hunter2"}}}
tokens: [{name: shop, secret: "${CHECKED_TOKEN}", scopes: [submit]}]`)
	if code, _, stderr := execute(t, "weir check weir.yaml"); code == 0 || !strings.Contains(stderr, "line 3: tokens.0.secret: ${CHECKED_TOKEN} is unset") {
		t.Errorf("with the variable unset: %d, %s", code, stderr)
	}
	if code, stdout, _ := execute(t, "weir check weir.yaml --for worker"); code != 0 || !strings.HasSuffix(stdout, "http://h\n\nOK: 1 queue, 0 budgets.\n") {
		t.Errorf("for a worker: %d, %s", code, stdout)
	}
	t.Setenv("CHECKED_TOKEN", "hunter2")
	_, stdout, _ := execute(t, "weir check --config weir.yaml --json")
	var got checked
	if err := json.Unmarshal([]byte(stdout), &got); err != nil || got.Queues[0].Capacity != 100_000 || got.Tokens[0] != "shop" || strings.Contains(stdout, "hunter2") {
		t.Errorf("as JSON: %s, %v", stdout, err)
	}
}

func readDocs(t *testing.T, name string) string {
	page, err := os.ReadFile("../../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestEveryFlagHasItsVariableAndIsDocumented(t *testing.T) {
	page := readDocs(t, "configuration.md")
	for _, parser := range []*kong.Kong{kong.Must(&serveCommand{}), kong.Must(&ingressCommand{}), kong.Must(&workerCommand{}), kong.Must(&demoCommand{})} {
		for _, flag := range parser.Model.Flags {
			if flag.Hidden || flag.Name == "help" || flag.Name == "version" {
				continue
			}
			variable := "WEIR_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
			if strings.Join(flag.Envs, " ") != variable || !regexp.MustCompile("`--"+flag.Name+"[ `]").MatchString(page) {
				t.Errorf("--%s needs the variable %s, and a place in the docs", flag.Name, variable)
			}
		}
	}
}

func TestTheDocumentedFilesAreValid(t *testing.T) {
	pages := readDocs(t, "configuration.md") + readDocs(t, "targets.md")
	for _, variable := range regexp.MustCompile(`\$\{([A-Z]+_[A-Z_]+)}`).FindAllStringSubmatch(pages, -1) {
		t.Setenv(variable[1], "whsec_c2VjcmV0")
	}
	t.Chdir(t.TempDir())
	for _, rest := range strings.Split(pages, "```yaml\n")[1:] {
		example, _, _ := strings.Cut(rest, "```")
		write(t, "weir.yaml", example)
		if code, _, stderr := execute(t, "weir check weir.yaml"); code != 0 {
			t.Errorf("%s%s", example, stderr)
		}
	}
}
