package queue

import (
	"context"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/spec"
)

// Pause stops a queue from starting jobs or, if key is not empty, only that key's. It still accepts them.
func (c *Client) Pause(ctx context.Context, queue, key string) error {
	_, err := c.forKey(ctx, wire.OpPause, queue, key)
	return err
}

// Resume undoes [Client.Pause], and clears any hold.
func (c *Client) Resume(ctx context.Context, queue, key string) error {
	_, err := c.forKey(ctx, wire.OpResume, queue, key)
	return err
}

// Purge cancels the waiting and scheduled jobs of a queue or, if key is not empty, of that key.
func (c *Client) Purge(ctx context.Context, queue, key string) (cancelled int64, err error) {
	return c.forKey(ctx, wire.OpPurge, queue, key)
}

// Cancel ends a job that has not started, or fails with [ErrConflict].
func (c *Client) Cancel(ctx context.Context, queue, id string) error {
	_, err := c.command(ctx, &wire.Command{Op: wire.OpCancel, Name: queue, IDs: knownIDs([]string{id})})
	return err
}

func (c *Client) forKey(ctx context.Context, op wire.Op, queue, key string) (int64, error) {
	if err := jobs.ValidateKey(key); err != nil {
		return 0, spec.Errorf(spec.Invalid, "%v", err)
	}
	changed, _, err := c.inSteps(ctx, &wire.Command{Op: op, Name: queue, Key: key})
	return changed, err
}

// inSteps repeats a command until the keeper has been through the whole queue.
func (c *Client) inSteps(ctx context.Context, command *wire.Command) (changed, left int64, err error) {
	for {
		reply, err := c.command(ctx, command)
		if err != nil {
			return changed, left, err
		}
		if changed, left = changed+reply.Count, left+reply.Left; !reply.More {
			return changed, left, nil
		}
		command.After, command.Before = reply.After, reply.Before
	}
}
