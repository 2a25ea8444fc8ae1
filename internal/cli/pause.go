package cli

import (
	"context"
	"net/http"

	"github.com/weirq/weir/internal/cli/remote"
	"github.com/weirq/weir/queue/spec"
)

// Scope is a queue, or one key in it. It is exported so that kong can fill it.
type Scope struct {
	Queue string `arg:"" help:"The queue."`
	Key   key    `placeholder:"KEY" help:"Only this key."`
	Common
}

func (s *Scope) post(ctx context.Context, action string) (spec.Queue, error) {
	client, err := s.connect(s.Queue)
	if err != nil {
		return spec.Queue{}, err
	}
	return remote.Call[spec.Queue](ctx, client, s.Key.narrow(onQueue(http.MethodPost, s.Queue, action)))
}

type pauseCommand struct{ Scope }

func (*pauseCommand) Help() string {
	return `Running jobs finish, and new ones are still accepted. Examples:

  weir pause sms
  weir pause sms --key acme`
}

func (c *pauseCommand) Run(ctx context.Context, std *IO) error {
	q, err := c.post(ctx, "pause")
	if err != nil {
		return err
	}
	return report(&c.Common, std, q, "Paused %s. It still accepts jobs.", c.Key.of(c.Queue))
}

type resumeCommand struct{ Scope }

func (*resumeCommand) Help() string {
	return `Examples:

  weir resume sms
  weir resume sms --key acme`
}

func (c *resumeCommand) Run(ctx context.Context, std *IO) error {
	q, err := c.post(ctx, "resume")
	if err != nil {
		return err
	}
	note := ""
	if q.Paused {
		note = " The queue as a whole is still paused."
	}
	return report(&c.Common, std, q, "Resumed %s.%s", c.Key.of(c.Queue), note)
}
