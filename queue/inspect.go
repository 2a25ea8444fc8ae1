package queue

import (
	"cmp"
	"context"
	"slices"

	"github.com/weirq/weir/queue/internal/fleet"
	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/spec"
)

// Queue returns a queue's settings and stats.
func (c *Client) Queue(ctx context.Context, name string) (spec.Queue, error) {
	reply, err := c.command(ctx, &wire.Command{Op: wire.OpGet, Name: name})
	if err != nil {
		return spec.Queue{}, err
	}
	return only(reply.Queues)
}

// Queues returns every queue, by name.
func (c *Client) Queues(ctx context.Context) ([]spec.Queue, error) {
	if c.closing.Err() != nil {
		return nil, fleet.ErrClosed
	}
	c.group(spec.DefaultGroup)
	groups, err := c.fleet.All(ctx)
	if err != nil {
		return nil, err
	}
	queues := []spec.Queue{}
	for _, g := range groups {
		for command, more := (&wire.Command{Op: wire.OpList}), true; more; {
			reply, err := c.group(g.Name).command(ctx, command)
			if err != nil {
				return nil, err
			}
			queues = append(queues, reply.Queues...)
			if more = reply.More; more {
				command.Name = queues[len(queues)-1].Name
			}
		}
	}
	slices.SortFunc(queues, func(a, b spec.Queue) int { return cmp.Compare(a.Name, b.Name) })
	return queues, nil
}

// History returns a queue's last [spec.HistoryLength], by the second, oldest first.
func (c *Client) History(ctx context.Context, queue string) ([]spec.Second, error) {
	reply, err := c.command(ctx, &wire.Command{Op: wire.OpHistory, Name: queue})
	if err != nil {
		return nil, err
	}
	return reply.History, nil
}

// Keys lists up to limit of a queue's deepest keys, and of its held ones. Zero means 20, and the most is 500.
func (c *Client) Keys(ctx context.Context, queue string, limit int) (spec.Keys, error) {
	reply, err := c.command(ctx, &wire.Command{Op: wire.OpKeys, Name: queue, Limit: limit})
	if err != nil {
		return spec.Keys{}, err
	}
	return reply.Keys, nil
}

// Job returns a job's state. A finished job is known for 24 hours, and among its queue's last million.
func (c *Client) Job(ctx context.Context, queue, id string) (spec.Status, error) {
	reply, err := c.command(ctx, &wire.Command{Op: wire.OpJob, Name: queue, IDs: knownIDs([]string{id})})
	if err != nil {
		return spec.Status{}, err
	}
	return only(reply.Jobs)
}

// knownIDs leaves out what could never be an id, and so bounds the size of each.
func knownIDs(ids []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		_, ok := wire.ParseID(id)
		return !ok
	})
}
