// Release builds an archive of Weir's programs for each platform, and their checksums.
// Run it from the top of a checkout:
//
//	go run ./deploy/release v1.0.0
package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

const module = "github.com/weirq/weir"

var (
	versionPattern  = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)
	platformPattern = regexp.MustCompile(`^[a-z0-9]+/[a-z0-9]+$`)
)

type release struct {
	Version   string   `arg:"" help:"The version to stamp, such as v1.0.0."`
	Out       string   `default:"dist" help:"Where to put the archives."`
	Platforms []string `default:"linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64" help:"The platforms to build for."`
}

func main() {
	var r release
	command := kong.Parse(&r, kong.Name("release"))
	command.FatalIfErrorf(r.run(".", os.Stdout))
}

// run builds from the checkout at root, and prints each archive's path.
func (r release) run(root string, out io.Writer) error {
	if !versionPattern.MatchString(r.Version) {
		return fmt.Errorf("%q is not a version: write one such as v1.0.0 or v1.0.0-rc.1", r.Version)
	}
	for _, platform := range r.Platforms {
		if !platformPattern.MatchString(platform) {
			return fmt.Errorf("%q is not a platform: write one such as linux/amd64", platform)
		}
	}
	if err := os.MkdirAll(r.Out, 0o755); err != nil {
		return err
	}
	var sums strings.Builder
	for _, platform := range r.Platforms {
		name, data, err := r.build(root, platform)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		path := filepath.Join(r.Out, name)
		if err := os.WriteFile(path, data, 0o644); err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(data), name)
		fmt.Fprintln(out, path)
	}
	return os.WriteFile(filepath.Join(r.Out, "SHA256SUMS"), []byte(sums.String()), 0o644)
}

// build returns the name and the content of one platform's archive.
func (r release) build(root, platform string) (name string, data []byte, err error) {
	goos, goarch, _ := strings.Cut(platform, "/")
	bin, err := os.MkdirTemp("", "weir-release-")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(bin)
	tool := goTool{root: root, env: []string{"CGO_ENABLED=0", "GOOS=" + goos, "GOARCH=" + goarch}}
	stamp := fmt.Sprintf("-ldflags=-s -w -X %s/internal/version.Stamp=%s", module, r.Version)
	if _, err := tool.run("build", "-trimpath", "-buildvcs=false", stamp, "-o", bin, "./cmd/..."); err != nil {
		return "", nil, err
	}
	a := archive{top: fmt.Sprintf("weir_%s_%s_%s", strings.TrimPrefix(r.Version, "v"), goos, goarch)}
	err = errors.Join(
		a.add("", bin, 0o755, "*"),
		a.add("", root, 0o644, "*.md", "LICENSE*", "docs/*.*", "docs/*/*.*", "deploy/nats.conf", "deploy/grafana/*", "deploy/prometheus/alerts.yml"),
		addLicences(&a, tool),
	)
	if err != nil {
		return "", nil, err
	}
	if goos == "windows" {
		data, err = a.zip()
		return a.top + ".zip", data, err
	}
	data, err = a.tarGz()
	return a.top + ".tar.gz", data, err
}

// addLicences adds those of every module that is linked in, as they require.
func addLicences(a *archive, tool goTool) error {
	modules, err := tool.run("list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}\n{{end}}{{end}}", "./cmd/...")
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(modules))) {
		if path, dir, ok := strings.Cut(strings.TrimSpace(line), " "); ok {
			err = errors.Join(err, a.add("licenses/"+path, dir, 0o644, "LICEN[CS]E*", "NOTICE*", "COPYING*"))
		}
	}
	return err
}

type goTool struct {
	root string
	env  []string
}

func (g goTool) run(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = g.root, append(os.Environ(), g.env...), os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w", args[0], err)
	}
	return string(output), nil
}
