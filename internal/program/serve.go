package program

import (
	"context"
	"errors"

	"github.com/weirq/weir/internal/cli"
	"github.com/weirq/weir/internal/config"
	"github.com/weirq/weir/queue"
)

type serveCommand struct {
	Queues queueFlags  `embed:"" group:"Queues"`
	Target targetFlags `embed:"" group:"Queues"`

	Listen string      `group:"HTTP" env:"WEIR_LISTEN" default:"127.0.0.1:8080" help:"Address of the API and the dashboard."`
	HTTP   listenFlags `group:"HTTP" embed:""`

	Data       string       `group:"Broker" env:"WEIR_DATA" default:"./weir-data" help:"Directory that keeps the jobs."`
	NATSListen string       `group:"Broker" name:"nats-listen" env:"WEIR_NATS_LISTEN" placeholder:"HOST:PORT" help:"Where the broker listens for more workers. Off unless given."`
	Access     brokerAccess `group:"Broker" embed:""`

	// These cannot apply here. They are taken so that each gets its reason.
	NATS      string `hidden:"" name:"nats"`
	NATSCreds string `hidden:"" name:"nats-creds"`
	Replicas  int    `hidden:"" env:"WEIR_REPLICAS"`

	Process processFlags `group:"Process" embed:""`
}

func (*serveCommand) Help() string {
	return `Examples:
  weir serve --queue sms --rate 5/s --to http://127.0.0.1:9000/send
  weir serve --config weir.yaml --data /var/lib/weir`
}

func (c *serveCommand) Run(ctx context.Context, streams *cli.IO) (err error) {
	if c.NATS != "" {
		return errors.New("serve embeds its own broker: to join the one at --nats, run `ingress` and `worker` instead")
	}
	n := c.Process.node("serve", queue.Ingress, streams.Err)
	n.slots = c.Target.Slots
	if n.file, err = c.Queues.load(c.Target.To, config.Needs{Targets: true, Tokens: true}); err != nil {
		return err
	}
	if q, given := n.file.Queues[c.Queues.Queue]; given && q.Rate.IsZero() {
		return errors.New("the queue needs a rate: add --rate, such as --rate 5/s")
	}
	if n.deliveries, err = deliveriesOf(n.file); err != nil {
		return err
	}
	if n.open, err = c.Access.embedded(c.Data, c.NATSListen, c.HTTP.Insecure, externalFlags{NATSCreds: c.NATSCreds, Replicas: c.Replicas}); err != nil {
		return err
	}
	if n.listener, err = c.HTTP.listen(c.Listen, len(n.file.Tokens) > 0); err != nil {
		return err
	}
	if len(n.deliveries) == 0 {
		n.log.Info("no queue has a target, so jobs wait for a worker or a pull; to deliver them from here, add --to or a target")
	}
	return n.run(ctx)
}
