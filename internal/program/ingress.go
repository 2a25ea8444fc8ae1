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

const ingressHelp = `Take jobs over HTTP into bounded, durable queues, and serve the dashboard and metrics.

Examples:
  ingress --config weir.yaml --data ./weir-data
  ingress --config weir.yaml --nats nats://a:4222,nats://b:4222,nats://c:4222`

// Ingress is the program of that name.
func Ingress(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	return run[ingressCommand](ctx, "ingress", ingressHelp, args, &cli.IO{In: stdin, Out: stdout, Err: stderr})
}

type ingressCommand struct {
	Version kong.VersionFlag `help:"Print the version."`
	Queues  queueFlags       `embed:"" group:"Queues"`

	Listen string      `group:"HTTP" env:"WEIR_LISTEN" default:"127.0.0.1:8080" help:"Address of the API and the dashboard."`
	HTTP   listenFlags `group:"HTTP" embed:""`

	NATS       string        `group:"Broker" name:"nats" env:"WEIR_NATS" placeholder:"URL[,URL]" help:"The broker to connect to."`
	Data       string        `group:"Broker" env:"WEIR_DATA" placeholder:"DIR" help:"Embed the broker instead, and keep the jobs here."`
	NATSListen string        `group:"Broker" name:"nats-listen" env:"WEIR_NATS_LISTEN" default:"127.0.0.1:4222" help:"Where the embedded broker listens for workers."`
	Access     brokerAccess  `group:"Broker" embed:""`
	External   externalFlags `group:"Broker" embed:""`

	Process processFlags `group:"Process" embed:""`
}

func (c *ingressCommand) Run(ctx context.Context, streams *cli.IO) (err error) {
	n := c.Process.node("ingress", queue.Ingress, streams.Err)
	if n.file, err = c.Queues.load("", config.Needs{Tokens: true}); err != nil {
		return err
	}
	if n.open, err = c.broker(); err != nil {
		return err
	}
	if n.listener, err = c.HTTP.listen(c.Listen, len(n.file.Tokens) > 0); err != nil {
		return err
	}
	return n.run(ctx)
}

func (c *ingressCommand) broker() (opener, error) {
	switch {
	case c.NATS == "" && c.Data == "":
		return nil, errors.New("no broker is given: pass --nats URL to join one, or --data DIR to embed one in this process")
	case c.NATS != "" && c.Data != "":
		return nil, errors.New("--nats joins a broker and --data embeds one: keep one of the two")
	case c.NATS != "":
		return c.Access.external(c.NATS, c.External)
	default:
		return c.Access.embedded(c.Data, c.NATSListen, c.HTTP.Insecure, c.External)
	}
}
