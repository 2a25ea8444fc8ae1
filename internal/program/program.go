// Package program wires Weir's parts into its three programs: flags, start-up
// and staged shutdown. The mains in cmd only call it.
package program

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/weirq/weir/internal/cli"
	"github.com/weirq/weir/internal/version"
)

// Program runs until its work is done or ctx ends, and returns its exit code.
type Program func(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int

// echoTime is how long a repeat of a signal counts as the same one. Wrappers
// such as timeout(1) signal both their child and its process group.
const echoTime = 50 * time.Millisecond

// Main runs p as this process. The first signal asks it to stop; a second exits at once.
func Main(p Program) {
	dropEmptyVariables()
	ctx, stop := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		time.Sleep(echoTime)
		for len(signals) > 0 {
			<-signals
		}
		stop()
		second, _ := (<-signals).(syscall.Signal)
		os.Exit(128 + int(second))
	}()
	os.Exit(p(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// dropEmptyVariables lets WEIR_GRACE= mean the default, as it does where a template has no value for it.
func dropEmptyVariables() {
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); value == "" && strings.HasPrefix(name, "WEIR_") {
			_ = os.Unsetenv(name) // it fails only for a name that could not have been set
		}
	}
}

// exit carries kong's wish to end the process, after --help, up to run.
type exit int

// run parses args into grammar and runs the command that they choose.
func run[G any](ctx context.Context, name, description string, args []string, streams *cli.IO) (code int) {
	defer func() {
		switch stopped := recover().(type) {
		case nil:
		case exit:
			code = int(stopped)
		default:
			panic(stopped)
		}
	}()
	parser := kong.Must(new(G),
		kong.Name(name), kong.Description(description),
		kong.Vars{"version": name + " " + version.String()},
		kong.Writers(streams.Out, streams.Err),
		kong.Exit(func(code int) { panic(exit(code)) }),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true, WrapUpperBound: 120}),
		kong.BindFor(ctx), kong.BindFor(streams.Out), kong.Bind(streams))
	command, err := parser.Parse(args)
	if err != nil {
		problem := err.Error()
		if failed, ok := errors.AsType[*kong.ParseError](err); ok && failed.Context.Selected() != nil {
			selected := failed.Context.Selected()
			name, problem = selected.FullPath(), strings.TrimPrefix(problem, selected.Path()+": ")
		}
		fmt.Fprintf(streams.Err, "%s: %v\nRun `%[1]s --help` for usage.\n", name, problem)
		return cli.ExitUsage
	}
	if err := command.Run(); err != nil {
		fmt.Fprintf(streams.Err, "%s: %v\n", name, err)
		return cli.ExitCode(err)
	}
	return 0
}
