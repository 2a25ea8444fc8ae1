// Peers measures Weir side by side with asynq, River, BullMQ, nginx and
// redis_rate, and alone across sizes and shapes. README.md has the method.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/weirq/weir/loadtest/peers/internal/rig"
	"github.com/weirq/weir/loadtest/peers/internal/score"
	"github.com/weirq/weir/loadtest/peers/internal/system"
	"github.com/weirq/weir/loadtest/peers/internal/versus"
	"github.com/weirq/weir/loadtest/peers/internal/wide"
)

type commands struct {
	Versus versusCommand `cmd:"" default:"withargs" set:"runs=3" help:"Run Weir and its peers in turn (the default)."`
	Wide   wideCommand   `cmd:"" set:"runs=1" help:"Time Weir alone across sizes, shapes and features."`

	Work  system.WorkCommand  `cmd:"" hidden:""`
	Front system.FrontCommand `cmd:"" hidden:""`
}

type versusCommand struct{ rig.Plan }

func (c *versusCommand) Run(ctx context.Context) error {
	return c.Execute(ctx, versus.Rows(), score.Table{Out: os.Stdout}, os.Stderr)
}

type wideCommand struct{ rig.Plan }

func (c *wideCommand) Run(ctx context.Context) error {
	return c.Execute(ctx, wide.Rows(), score.Table{Out: os.Stdout, WeirOnly: true}, os.Stderr)
}

func main() {
	// Producers, handlers and fronts of every side run in this program, with
	// heaps so small that the default would collect them all the time.
	debug.SetGCPercent(400)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	command := kong.Parse(new(commands), kong.Name("peers"), kong.BindTo(ctx, (*context.Context)(nil)))
	command.FatalIfErrorf(command.Run())
}
