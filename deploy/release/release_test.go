package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/weirq/weir/internal/cli/clitest"
	"github.com/weirq/weir/internal/proctest"
)

const checkout = "../.."

// slow skips a test that compiles every dependency again, with a release's flags.
func slow(t *testing.T) {
	if os.Getenv("WEIR_TEST_ALL") != "1" {
		t.Skip("a release build takes minutes: set WEIR_TEST_ALL=1")
	}
}

// command runs a program in dir, which must succeed, and returns its output.
func command(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	var stderr strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", args, err, &stderr)
	}
	return strings.TrimSpace(string(output))
}

// checkMainJob has the weir at path take a job and deliver it, far from the checkout.
func checkMainJob(t *testing.T, weir, version string) {
	t.Helper()
	lab, receiver := proctest.New(t), clitest.NewReceiver(t)
	if got := command(t, lab.Dir, nil, weir, "version"); got != "weir "+version {
		t.Errorf("the version is %q, want %s", got, version)
	}
	listen := lab.Addr()
	clitest.Must(t, proctest.Start(t.Context(), lab.Add(proctest.Command{
		Name: "weir", Executable: weir, URL: "http://" + listen, Probe: "/readyz",
		Args: []string{"serve", "--listen", listen, "--queue", "sms", "--rate", "5/s", "--to", receiver.URL},
	})))
	command(t, lab.Dir, nil, weir, "submit", "sms", "--data", "hello", "--server", listen)
	if got := receiver.Await(1); got[0] != "hello" {
		t.Errorf("the receiver got %q", got)
	}
}

func TestArchiveRunsTheMainJob(t *testing.T) {
	slow(t)
	tar := proctest.Need(t, "tar")
	r := release{Version: "v1.2.3", Out: t.TempDir(), Platforms: []string{runtime.GOOS + "/" + runtime.GOARCH}}
	var out strings.Builder
	clitest.Must(t, r.run(checkout, &out))

	path := strings.TrimSpace(out.String())
	data, err := os.ReadFile(path)
	clitest.Must(t, err)
	sums, err := os.ReadFile(filepath.Join(r.Out, "SHA256SUMS"))
	if want := fmt.Sprintf("%x  %s\n", sha256.Sum256(data), filepath.Base(path)); err != nil || string(sums) != want {
		t.Errorf("SHA256SUMS holds %q, want %q: %v", sums, want, err)
	}

	command(t, r.Out, nil, tar, "-xf", path)
	top := filepath.Join(r.Out, "weir_1.2.3_"+runtime.GOOS+"_"+runtime.GOARCH)
	for _, name := range []string{"docs/cli.md", "deploy/prometheus/alerts.yml", "licenses/github.com/nats-io/nats-server/v2/LICENSE"} {
		_, err := os.Stat(filepath.Join(top, name))
		clitest.Must(t, err)
	}
	for _, name := range []string{"ingress", "worker", "weir"} {
		info, err := buildinfo.ReadFile(filepath.Join(top, name))
		if err != nil || !strings.Contains(info.String(), "CGO_ENABLED=0") {
			t.Errorf("%s is not a static build: %v", name, err)
		}
	}
	checkMainJob(t, filepath.Join(top, "weir"), r.Version)
}

func TestZip(t *testing.T) {
	a := archive{top: "weir"}
	clitest.Must(t, a.add("source", ".", 0o755, "main.go"))
	data, err := a.zip()
	clitest.Must(t, err)
	unzipped, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	clitest.Must(t, err)
	if content, err := fs.ReadFile(unzipped, "weir/source/main.go"); err != nil || !bytes.Contains(content, []byte("package main")) {
		t.Errorf("got %.40q, error %v", content, err)
	}
}

func TestBadNamesAreRefused(t *testing.T) {
	for _, r := range []release{{Version: "1.0"}, {Version: "v1.0.0 -X a=b"}, {Version: "v1.0.0", Platforms: []string{"linux"}}} {
		r.Out = t.TempDir()
		if err := r.run(checkout, io.Discard); err == nil || !strings.Contains(err.Error(), "write one such as") {
			t.Errorf("%+v: got %v", r, err)
		}
	}
}

// publish makes a git repository of the source with the given tag, and returns
// an environment in which the go command fetches the module from it.
//
// The module cache is a new one, which keeps the made-up version out of the
// user's. It is filled from the user's, and -trimpath lets the two share compiled packages.
func publish(t *testing.T, tag string) (env []string) {
	git, repository := proctest.Need(t, "git"), t.TempDir()
	source, err := filepath.Abs(checkout)
	clitest.Must(t, err)
	env = []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file"}
	for _, args := range [][]string{
		{"init", "--quiet"},
		{"--work-tree", source, "add", "--all"},
		{"-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message", tag},
		{"tag", tag},
	} {
		command(t, repository, env, slices.Concat([]string{git}, args)...)
	}
	// Installing reads the go.mod of modules that no build of the checkout needs.
	command(t, checkout, nil, "go", "mod", "graph")
	downloads := filepath.Join(command(t, checkout, nil, "go", "env", "GOMODCACHE"), "cache", "download")
	return append(env,
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
		"GOMODCACHE="+t.TempDir(), "GOPROXY=file://"+filepath.ToSlash(downloads), "GONOPROXY="+module, "GOSUMDB=off",
		"GOFLAGS=-trimpath -modcacherw -ldflags=-w", "CGO_ENABLED=0", "GOWORK=off", "GOTOOLCHAIN=local",
	)
}

func TestTheModuleFromGit(t *testing.T) {
	slow(t)
	const tag = "v1.2.3"
	env, dir := publish(t, tag), t.TempDir()

	t.Run("installs", func(t *testing.T) {
		command(t, dir, append(env, "GOBIN="+dir), "go", "install", module+"/cmd/weir@"+tag)
		checkMainJob(t, filepath.Join(dir, "weir"), tag)
	})

	// The pipeline example imports queue, jobs and shaper.
	t.Run("is imported", func(t *testing.T) {
		example, err := os.ReadFile(filepath.Join(checkout, "examples/pipeline/main.go"))
		clitest.Must(t, err)
		clitest.Must(t, os.WriteFile(filepath.Join(dir, "main.go"), example, 0o600))
		command(t, dir, env, "go", "mod", "init", "example.com/shop")
		command(t, dir, env, "go", "mod", "edit", "-require", module+"@"+tag)
		if output := command(t, dir, env, "go", "run", "-mod=mod", "."); !strings.HasSuffix(output, "\npublished 200") {
			t.Errorf("the output is\n%s", output)
		}
	})
}
