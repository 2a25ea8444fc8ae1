package queue

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/spec"
)

// Declare creates a queue, or applies the settings that differ from what this
// kind of program last declared. Call it at every start: it never undoes an
// operator's pause or lowered rate.
func (c *Client) Declare(ctx context.Context, name string, s Settings) error {
	document, err := documentOf(s)
	if err == nil && s.Budget != "" {
		err = c.checkBudget(ctx, s.Budget, cmp.Or(s.Group, spec.DefaultGroup))
	}
	if err == nil {
		_, _, err = c.define(ctx, &wire.Command{Op: wire.OpDeclare, Name: name, Kind: c.kind, Document: document})
	}
	return err
}

// checkBudget keeps a queue from leaving its group for one that would refuse it.
func (c *Client) checkBudget(ctx context.Context, budget, group string) error {
	_, err := c.group(group).command(ctx, &wire.Command{Op: wire.OpGetBudget, Name: budget})
	if isElsewhere(err) {
		return spec.Errorf(spec.Invalid, "budget: group %q has no budget %q: declare it first, and keep its queues in its group", group, budget)
	}
	return err
}

// Put creates a queue, or replaces all of its settings.
func (c *Client) Put(ctx context.Context, name string, s Settings) (q spec.Queue, created bool, err error) {
	document, err := documentOf(s)
	if err != nil {
		return q, false, err
	}
	return c.define(ctx, &wire.Command{Op: wire.OpPut, Name: name, Document: document})
}

// Patch changes a queue's settings by a JSON merge patch, such as {"rate": "50/s"}.
func (c *Client) Patch(ctx context.Context, name string, patch []byte) (spec.Queue, error) {
	patch, err := checkPatch[Settings](patch)
	if err != nil {
		return spec.Queue{}, err
	}
	q, _, err := c.define(ctx, &wire.Command{Op: wire.OpPatch, Name: name, Document: patch})
	return q, err
}

// Delete removes a queue. One that holds jobs is refused with [ErrConflict], unless force is set.
func (c *Client) Delete(ctx context.Context, name string, force bool) error {
	_, err := c.command(ctx, &wire.Command{Op: wire.OpDelete, Name: name, Force: force})
	return err
}

// define asks the directory first, since a guess could create the queue in a second group.
func (c *Client) define(ctx context.Context, command *wire.Command) (q spec.Queue, created bool, err error) {
	entry := queueEntry(command.Name)
	if err := spec.ValidateName(entry.Kind, entry.Name); err != nil {
		return q, false, err
	}
	g, err := c.locate(ctx, entry)
	if err != nil {
		return q, false, err
	}
	reply, err := g.command(ctx, command)
	if err != nil {
		return q, false, err
	}
	if created = reply.Created; reply.Moved != nil {
		// The queue is in no group now, so the move goes on even if the caller gives up.
		if reply, err = c.move(context.WithoutCancel(ctx), command, *reply.Moved); err != nil {
			return q, false, err
		}
	}
	q, err = only(reply.Queues)
	return q, created, err
}

// move defines a queue in its new group, after the old one has let it go.
func (c *Client) move(ctx context.Context, command *wire.Command, to wire.Move) (*wire.Reply, error) {
	g, err := c.place(ctx, queueEntry(command.Name), to.Group)
	if err != nil {
		return nil, err
	}
	if to.Definition != nil {
		command = &wire.Command{Op: wire.OpAdopt, Name: command.Name, Document: to.Definition}
	}
	return g.command(ctx, command)
}

// DeclareBudget is [Client.Declare] for a budget. Declare it before the queues that share it.
func (c *Client) DeclareBudget(ctx context.Context, name string, b spec.Budget) error {
	entry, home := budgetEntry(name), cmp.Or(b.Group, spec.DefaultGroup)
	document, err := documentOf(b)
	if err = cmp.Or(spec.ValidateName(entry.Kind, name), err); err != nil {
		return err
	}
	g, err := c.locate(ctx, entry)
	if err == nil && g.Name != home {
		g, err = c.place(ctx, entry, home)
	}
	if err == nil {
		_, err = g.command(ctx, &wire.Command{Op: wire.OpDeclareBudget, Name: name, Kind: c.kind, Document: document})
	}
	return err
}

// Budget returns a budget's settings.
func (c *Client) Budget(ctx context.Context, name string) (spec.Budget, error) {
	return c.budget(ctx, &wire.Command{Op: wire.OpGetBudget, Name: name})
}

// PatchBudget changes a budget by a JSON merge patch.
func (c *Client) PatchBudget(ctx context.Context, name string, patch []byte) (spec.Budget, error) {
	patch, err := checkPatch[spec.Budget](patch)
	if err != nil {
		return spec.Budget{}, err
	}
	return c.budget(ctx, &wire.Command{Op: wire.OpPatchBudget, Name: name, Document: patch})
}

func (c *Client) budget(ctx context.Context, command *wire.Command) (spec.Budget, error) {
	if err := spec.ValidateName("budget", command.Name); err != nil {
		return spec.Budget{}, err
	}
	// A budget that has changed group leaves a copy behind, so a guess could find the wrong one.
	g, err := c.locate(ctx, budgetEntry(command.Name))
	if err != nil {
		return spec.Budget{}, err
	}
	reply, err := g.command(ctx, command)
	if err != nil {
		return spec.Budget{}, err
	}
	return reply.Budget, nil
}

func documentOf(settings interface{ Validate() error }) ([]byte, error) {
	err := settings.Validate()
	var document []byte
	if err == nil {
		document, err = json.Marshal(settings)
	}
	if err != nil {
		return nil, spec.Errorf(spec.Invalid, "%v", err)
	}
	return document, checkSize(document)
}

func checkPatch[T Settings | spec.Budget](patch []byte) ([]byte, error) {
	if err := checkSize(patch); err != nil {
		return nil, err
	}
	patch, err := spec.CheckPatch[T](patch)
	if err != nil {
		return nil, spec.Errorf(spec.Invalid, "%v", err)
	}
	return patch, nil
}

func checkSize(document []byte) error {
	if len(document) > spec.MaxSettingsSize {
		return spec.Errorf(spec.Invalid, "the settings are over 128 KiB: use fewer overrides")
	}
	return nil
}

// only returns the one item that a reply should hold.
func only[T any](items []T) (item T, err error) {
	if len(items) != 1 {
		return item, spec.Errorf(spec.Unavailable, "the queue changed group meanwhile: try again").After(retrySoon)
	}
	return items[0], nil
}
