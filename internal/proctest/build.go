package proctest

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const module = "github.com/weirq/weir"

// Program is the import path of a main package.
type Program string

// The programs that this module builds.
const (
	Ingress  Program = module + "/cmd/ingress"
	Worker   Program = module + "/cmd/worker"
	Weir     Program = module + "/cmd/weir"
	Loadtest Program = module + "/loadtest"
	NATS     Program = "github.com/nats-io/nats-server/v2"
)

func (p Program) name() string { return path.Base(strings.TrimSuffix(string(p), "/v2")) }

var builds sync.Map // Program to func() (string, error)

// Build compiles p, at most once in this process, and returns the executable's
// path. Executables stay in the user's cache directory, where the go command
// finds them up to date, so that test packages do not each link their own.
func Build(p Program) (string, error) {
	once, _ := builds.LoadOrStore(p, sync.OnceValues(func() (string, error) { return build(p) }))
	return once.(func() (string, error))()
}

func build(p Program) (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "weir-proctest", fmt.Sprintf("%.6x", sha256.Sum256([]byte(root))))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, p.name()+".lock"))
	if _, err := lock.TryLockContext(context.Background(), 100*time.Millisecond); err != nil {
		return "", err
	}
	defer lock.Close()

	// Without a VCS stamp, a commit that changes no code needs no new link.
	executable := filepath.Join(dir, p.name()+executableSuffix)
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", executable, string(p))
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", p, err, output)
	}
	return executable, nil
}

var moduleRoot = sync.OnceValues(func() (string, error) {
	output, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return "", errors.New("cannot find Weir's source, which starting its programs needs: run this inside a checkout, with go on the PATH")
	}
	root := strings.TrimSpace(string(output))
	return root, noteSources(root)
})

// noteSources lists the source directories. go test sees that, and so does not
// reuse a cached result after a change to a program that the test only runs.
func noteSources(root string) error {
	for _, dir := range []string{"cmd", "internal", "jobs", "queue", "shaper"} {
		if err := filepath.WalkDir(filepath.Join(root, dir), func(string, fs.DirEntry, error) error { return nil }); err != nil {
			return err
		}
	}
	return nil
}
