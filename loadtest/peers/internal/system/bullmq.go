package system

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/loadtest/peers/internal/rig"
)

// BullMQ is BullMQ on Redis, with its producer and workers in Node.js.
type BullMQ struct {
	rig          *rig.Rig
	redis        *redisServer
	node, script string
}

// installBullMQ installs the packages of the lockfile if they are missing, and returns the script's path.
var installBullMQ = sync.OnceValues(func() (string, error) {
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/weirq/weir/loadtest/peers").Output()
	if err != nil {
		return "", fmt.Errorf("finding bullmq/main.js: run this in loadtest/peers: %w", err)
	}
	dir := filepath.Join(strings.TrimSpace(string(module)), "bullmq")
	if _, err := os.Stat(filepath.Join(dir, "node_modules", ".package-lock.json")); err != nil {
		npm, err := find("npm", "npm")
		if err != nil {
			return "", err
		}
		if output, err := exec.Command(npm, "ci", "--ignore-scripts", "--no-audit", "--prefix", dir).CombinedOutput(); err != nil {
			return "", fmt.Errorf("installing BullMQ: %w\n%s", err, output)
		}
	}
	return filepath.Join(dir, "main.js"), nil
})

// OpenBullMQ starts Redis.
func OpenBullMQ(ctx context.Context, r *rig.Rig) (b *BullMQ, err error) {
	b = &BullMQ{rig: r}
	if b.node, err = find("node", "nodejs"); err != nil {
		return nil, err
	}
	if b.script, err = installBullMQ(); err != nil {
		return nil, err
	}
	b.redis, err = startRedis(ctx, r)
	return b, err
}

func (b *BullMQ) command(name string, flags ...string) proctest.Command {
	args := append([]string{b.script, name, "--redis", b.redis.addr}, flags...)
	return proctest.Command{Name: "bullmq-" + name, Executable: b.node, Args: args}
}

// Fill implements [Backlogged].
func (b *BullMQ) Fill(ctx context.Context, jobs int) error {
	_, err := Finish(ctx, b.rig, b.command("fill", "--jobs", strconv.Itoa(jobs)))
	return err
}

// Trickle implements [Queue].
func (b *BullMQ) Trickle(ctx context.Context, jobs int, meanGap time.Duration) error {
	_, err := Finish(ctx, b.rig, b.command("trickle", "--jobs", strconv.Itoa(jobs), "--gap", fmt.Sprint(rig.Millis(meanGap))))
	return err
}

// Depth implements [Counter].
func (b *BullMQ) Depth(ctx context.Context) (int, error) {
	return b.redis.length(ctx, "bull:bench:wait", "bull:bench:active")
}

// Drained implements [Queue].
func (b *BullMQ) Drained(ctx context.Context) (bool, error) { return isEmpty(b.Depth(ctx)) }

// Work implements [Queue]. The rate must come to a whole number of jobs in the crew's interval.
func (b *BullMQ) Work(ctx context.Context, crew Crew) (*Workers, error) {
	window := crew.Interval.Milliseconds()
	limiter := []string{"--max", fmt.Sprint(int64(crew.Rate) * window / 1000), "--window", fmt.Sprint(window)}
	w, err := hire(ctx, b.rig, crew, func(flags []string) (*proctest.Process, error) {
		return b.rig.Add(b.command("work", append(flags, limiter...)...)), nil
	})
	if err != nil {
		return nil, err
	}
	return w, w.each(func(p *proctest.Process) error { return p.Signal(syscall.SIGUSR2) })
}
