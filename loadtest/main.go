// Command loadtest puts Weir under open-loop load, and checks its promises from
// the outside: at the producer and at the receiver.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

const (
	exitBroken   = 1
	exitNoResult = 2
)

type grammar struct {
	JSON bool `help:"Print the report as JSON."`

	Run      runCommand      `cmd:"" default:"withargs" help:"Send a pattern of load, and account for every job. This is the default."`
	Pace     paceCommand     `cmd:"" help:"Drain a backlog, and measure how even the pace is at the receiver."`
	Faults   faultsCommand   `cmd:"" help:"Kill, freeze and cut off the processes of a three-node cluster under load."`
	Adaptive adaptiveCommand `cmd:"" help:"Deliver to a receiver whose limit is secret and changes."`
	Soak     soakCommand     `cmd:"" help:"Hold a steady load, and follow memory and disk."`
	Receive  receiveCommand  `cmd:"" help:"Only be a receiver, and print what arrives."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	var flags grammar
	parser := kong.Must(&flags, kong.Name("loadtest"), kong.Writers(stdout, stderr),
		kong.Description("Load Weir and check its promises. The exit code is 1 if one was broken, and 2 if there is no result."),
		kong.Vars{"faults": faultNames()}, kong.BindTo(ctx, (*context.Context)(nil)))
	command, err := parser.Parse(args)
	if err == nil {
		err = command.Run(&console{out: stdout, progress: stderr, json: flags.JSON})
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errBroken):
		return exitBroken
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "loadtest: interrupted")
	default:
		fmt.Fprintln(stderr, "loadtest:", err)
	}
	return exitNoResult
}
