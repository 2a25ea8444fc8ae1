package program

import (
	"context"
	"errors"
	"io"

	"github.com/alecthomas/kong"

	"github.com/weirq/weir/internal/cli"
	"github.com/weirq/weir/internal/config"
	"github.com/weirq/weir/queue"
)

const workerHelp = `Deliver the jobs of every queue that has a target. All workers together keep the queue's rate.

Examples:
  worker --config weir.yaml
  worker --queue sms --rate 5/s --to http://127.0.0.1:9000/send`

// Worker is the program of that name.
func Worker(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	return run[workerCommand](ctx, "worker", workerHelp, args, &cli.IO{In: stdin, Out: stdout, Err: stderr})
}

type workerCommand struct {
	Version kong.VersionFlag `help:"Print the version."`
	Queues  queueFlags       `embed:"" group:"Queues"`
	Target  targetFlags      `embed:"" group:"Queues"`

	NATS     string        `group:"Broker" name:"nats" env:"WEIR_NATS" default:"nats://127.0.0.1:4222" help:"The broker to connect to; commas separate the nodes of a cluster."`
	Access   brokerAccess  `group:"Broker" embed:""`
	External externalFlags `group:"Broker" embed:""`

	Listen string      `group:"HTTP" env:"WEIR_LISTEN" placeholder:"HOST:PORT" help:"Address of the probes and metrics. Off unless given."`
	HTTP   listenFlags `group:"HTTP" embed:""`

	Process processFlags `group:"Process" embed:""`
}

func (c *workerCommand) Run(ctx context.Context, streams *cli.IO) (err error) {
	n := c.Process.node("worker", queue.Worker, streams.Err)
	n.slots = c.Target.Slots
	if n.file, err = c.Queues.load(c.Target.To, config.Needs{Targets: true, Tokens: c.Listen != ""}); err != nil {
		return err
	}
	if n.deliveries, err = deliveriesOf(n.file); err != nil {
		return err
	}
	if len(n.deliveries) == 0 {
		return errors.New("no queue has a target, so there is nothing to deliver: pass --config with a target under a queue, or --queue NAME --to URL")
	}
	if n.open, err = c.Access.external(c.NATS, c.External); err != nil {
		return err
	}
	if c.Listen != "" {
		if n.listener, err = c.HTTP.listen(c.Listen, len(n.file.Tokens) > 0); err != nil {
			return err
		}
	}
	return n.run(ctx)
}
