package queue

import (
	"context"
	"slices"
	"strconv"

	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/spec"
)

// Dead returns up to limit dead jobs, 100 if that is zero, and fewer if they are
// large. The cursor is empty for the first page, and then the last page's Next.
func (c *Client) Dead(ctx context.Context, queue, cursor string, limit int) (page spec.DeadPage, err error) {
	command := &wire.Command{Op: wire.OpDead, Name: queue, Limit: limit}
	if command.After, err = strconv.ParseUint(cursor, 10, 63); err != nil && cursor != "" {
		return page, spec.Errorf(spec.Invalid, "the cursor is not valid: use the next value of the last page, or none")
	}
	reply, err := c.command(ctx, command)
	if err != nil {
		return page, err
	}
	page = spec.DeadPage{Total: reply.Count, Jobs: make([]spec.DeadJob, min(len(reply.Jobs), len(reply.Bodies)))}
	for i := range page.Jobs {
		var body wire.Body
		body.Code(wire.Reader(reply.Bodies[i].Data))
		page.Jobs[i] = spec.DeadJob{Status: reply.Jobs[i], ContentType: body.ContentType, Payload: body.Payload}
	}
	if reply.More {
		page.Next = strconv.FormatUint(reply.After, 10)
	}
	return page, nil
}

// Replay gives the named dead jobs a fresh start, as far as capacity allows.
func (c *Client) Replay(ctx context.Context, queue string, ids []string) (spec.Replayed, error) {
	replayed, left, err := c.clearDead(ctx, wire.OpReplay, queue, ids)
	return spec.Replayed{Replayed: replayed, Remaining: left}, err
}

// ReplayAll is [Client.Replay] for every dead job.
func (c *Client) ReplayAll(ctx context.Context, queue string) (spec.Replayed, error) {
	replayed, left, err := c.inSteps(ctx, &wire.Command{Op: wire.OpReplay, Name: queue})
	return spec.Replayed{Replayed: replayed, Remaining: left}, err
}

// DeleteDead destroys the named dead jobs.
func (c *Client) DeleteDead(ctx context.Context, queue string, ids []string) (deleted int64, err error) {
	deleted, _, err = c.clearDead(ctx, wire.OpDeleteDead, queue, ids)
	return deleted, err
}

// DeleteAllDead destroys every dead job.
func (c *Client) DeleteAllDead(ctx context.Context, queue string) (deleted int64, err error) {
	deleted, _, err = c.inSteps(ctx, &wire.Command{Op: wire.OpDeleteDead, Name: queue})
	return deleted, err
}

func (c *Client) clearDead(ctx context.Context, op wire.Op, queue string, ids []string) (changed, left int64, err error) {
	const idsPerCommand = 10_000
	if ids = knownIDs(ids); len(ids) == 0 {
		// To the keeper nil means all. It is still asked, so that an unknown queue is refused.
		return c.inSteps(ctx, &wire.Command{Op: op, Name: queue, IDs: []string{}})
	}
	for some := range slices.Chunk(ids, idsPerCommand) {
		more, moreLeft, err := c.inSteps(ctx, &wire.Command{Op: op, Name: queue, IDs: some})
		if changed, left = changed+more, left+moreLeft; err != nil {
			return changed, left, err
		}
	}
	return changed, left, nil
}
