package cli

import (
	"context"
	"fmt"
	"net/http"

	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/internal/cli/remote"
	"github.com/weirq/weir/queue/spec"
)

type purgeCommand struct {
	Scope
	Confirmation
}

func (*purgeCommand) Help() string {
	return `Running and dead jobs are left alone. Examples:

  weir purge sms
  weir purge sms --key acme --yes`
}

func (c *purgeCommand) Run(ctx context.Context, std *IO) error {
	client, err := c.connect(c.Queue)
	if err != nil {
		return err
	}
	err = c.confirm(ctx, std, client, c.Queue, func(s spec.Stats) string {
		if c.Key != "" {
			return fmt.Sprintf("Cancel every job that waits for %s?", c.Key.of(c.Queue))
		}
		return fmt.Sprintf("Cancel %s in queue %s?", count(s.Waiting+s.Scheduled, "waiting job"), c.Queue)
	})
	if err != nil {
		return err
	}
	reply, err := remote.Call[body.Purged](ctx, client, c.Key.narrow(onQueue(http.MethodPost, c.Queue, "purge")))
	if err != nil {
		return err
	}
	return report(&c.Common, std, reply, "Cancelled %s.", count(reply.Cancelled, "job"))
}

type deleteCommand struct {
	Queue string `arg:"" help:"The queue."`
	Common
	Confirmation
}

func (*deleteCommand) Help() string {
	return `Example:

  weir delete old-sms`
}

func (c *deleteCommand) Run(ctx context.Context, std *IO) error {
	client, err := c.connect(c.Queue)
	if err != nil {
		return err
	}
	err = c.confirm(ctx, std, client, c.Queue, func(s spec.Stats) string {
		return fmt.Sprintf("Delete queue %s, with %s and %s?", c.Queue, count(s.Depth, "unfinished job"), count(s.Dead, "dead job"))
	})
	if err != nil {
		return err
	}
	request := onQueue(http.MethodDelete, c.Queue)
	request.Query.Set("force", "true")
	if _, err := remote.Call[struct{}](ctx, client, request); err != nil {
		return err
	}
	reply := struct {
		Deleted string `json:"deleted"`
	}{c.Queue}
	return report(&c.Common, std, reply, "Deleted queue %s.", c.Queue)
}
