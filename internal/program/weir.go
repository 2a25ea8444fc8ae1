package program

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/weirq/weir/internal/cli"
	"github.com/weirq/weir/internal/simulate"
	"github.com/weirq/weir/internal/version"
)

const weirHelp = `Weir takes bursts of jobs into a bounded, durable queue, and lets them out at the pace that your server can take.

Start with:
  weir demo
  weir serve --queue sms --rate 5/s --to http://127.0.0.1:9000/send`

// Weir is the program of that name.
func Weir(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	if len(args) == 0 || args[0] == "help" {
		args = slices.Concat(args[min(len(args), 1):], []string{"--help"})
	}
	return run[weirCommands](ctx, "weir", weirHelp, args, &cli.IO{In: stdin, Out: stdout, Err: stderr})
}

type weirCommands struct {
	VersionFlag kong.VersionFlag `name:"version" hidden:""`

	Demo  demoCommand  `cmd:"" group:"Run" help:"Fire a burst at a sample server, and watch it leave at an even pace."`
	Serve serveCommand `cmd:"" group:"Run" help:"Run the ingress, a worker and the broker in one process."`

	Operator cli.Commands `embed:"" group:"Operate a running Weir"`

	Check    checkCommand     `cmd:"" group:"Offline" help:"Check a config file, and show what it sets up."`
	Simulate simulate.Command `cmd:"" group:"Offline" help:"Run a pattern of arrivals through limits, on fake time."`
	Version  versionCommand   `cmd:"" group:"Offline" help:"Print the version."`
}

type versionCommand struct {
	JSON bool `help:"Print JSON."`
}

func (c versionCommand) Run(out io.Writer) error {
	if c.JSON {
		return json.NewEncoder(out).Encode(map[string]string{"version": version.String()})
	}
	_, err := fmt.Fprintln(out, "weir", version.String())
	return err
}
