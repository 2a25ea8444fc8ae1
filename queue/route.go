package queue

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/weirq/weir/queue/internal/broker"
	"github.com/weirq/weir/queue/internal/fleet"
	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/internal/worker"
	"github.com/weirq/weir/queue/spec"
)

// group is the way to one keeper.
type group struct {
	*fleet.Group
	submits *batcher[wire.Offer, answer]
	settles *batcher[wire.Settlement, answer]

	pullMu    sync.Mutex
	pullClock worker.Clock
}

func queueEntry(name string) broker.Entry  { return broker.Entry{Kind: "queue", Name: name} }
func budgetEntry(name string) broker.Entry { return broker.Entry{Kind: "budget", Name: name} }

func (c *Client) group(name string) *group {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.groups[name]
	if g == nil {
		g = &group{Group: c.fleet.Group(name)}
		g.submits, g.settles = newBatcher(g.sendOffers), newBatcher(g.sendSettlements)
		c.groups[name] = g
	}
	return g
}

// guess returns the group in which e was last seen.
func (c *Client) guess(e broker.Entry) *group {
	c.mu.RLock()
	g := cmp.Or(c.placed[e], c.groups[spec.DefaultGroup])
	c.mu.RUnlock()
	if g == nil {
		return c.group(spec.DefaultGroup)
	}
	return g
}

// locate asks the directory for the group of e.
func (c *Client) locate(ctx context.Context, e broker.Entry) (*group, error) {
	var name string
	err := c.useDirectory(ctx, func(ctx context.Context) (err error) {
		name, err = c.conn.GroupOf(ctx, e)
		return err
	})
	if err != nil {
		return nil, err
	}
	return c.remember(e, name), nil
}

// place tells the directory the group of e.
func (c *Client) place(ctx context.Context, e broker.Entry, name string) (*group, error) {
	if err := c.useDirectory(ctx, func(ctx context.Context) error { return c.conn.SetGroup(ctx, e, name) }); err != nil {
		return nil, err
	}
	return c.remember(e, name), nil
}

func (c *Client) remember(e broker.Entry, name string) *group {
	g := c.group(cmp.Or(name, spec.DefaultGroup))
	c.mu.Lock()
	defer c.mu.Unlock()
	if g.Name == spec.DefaultGroup {
		delete(c.placed, e)
	} else {
		c.placed[e] = g
	}
	return g
}

// useDirectory rides out a cluster that is choosing its leader.
func (c *Client) useDirectory(ctx context.Context, call func(context.Context) error) error {
	const patience, perTry, pause = 10 * time.Second, 2 * time.Second, 100 * time.Millisecond
	for began := time.Now(); ; {
		trying, cancel := context.WithTimeout(ctx, perTry)
		err := call(trying)
		cancel()
		switch {
		case err == nil:
			return nil
		case c.closing.Err() != nil:
			return fleet.ErrClosed
		case !fleet.Sleep(ctx, pause):
			return ctx.Err()
		case time.Since(began) > patience:
			return spec.Errorf(spec.Unavailable, "the broker does not answer: %v: check that it runs, and that most of its nodes are up", err).After(perTry)
		}
	}
}

// route makes a call to the group of e, and again if e turns out to be in another.
func route[T any](ctx context.Context, c *Client, e broker.Entry, call func(*group) (T, error)) (result T, err error) {
	if err := spec.ValidateName(e.Kind, e.Name); err != nil {
		return result, err
	}
	guessed := c.guess(e)
	if result, err = call(guessed); !isElsewhere(err) {
		return result, err
	}
	switch g, lost := c.locate(ctx, e); {
	case lost != nil:
		return result, lost
	case g != guessed:
		return call(g)
	}
	return result, err
}

func isElsewhere(err error) bool {
	refusal, ok := errors.AsType[*spec.Error](err)
	return ok && (refusal.Reason == spec.NoQueue || refusal.Reason == spec.NoBudget)
}

func (g *group) command(ctx context.Context, command *wire.Command) (*wire.Reply, error) {
	return fleet.Call[*wire.Reply](ctx, g.Group, fleet.Request{Message: command, Repeatable: command.Op.Repeatable()})
}

// command sends an operator's call to the keeper of the queue that it names.
func (c *Client) command(ctx context.Context, command *wire.Command) (*wire.Reply, error) {
	return route(ctx, c, queueEntry(command.Name), func(g *group) (*wire.Reply, error) { return g.command(ctx, command) })
}

// answer is what became of one item of a submit or a settlement.
type answer struct {
	wire.Answer
	err *spec.Error
}

// result keeps a nil *spec.Error from becoming an error that is not nil.
func (a answer) result() (wire.Answer, error) {
	if a.err != nil {
		return a.Answer, a.err
	}
	return a.Answer, nil
}

func (g *group) answers(r fleet.Request) ([]answer, error) {
	reply, err := fleet.Call[*wire.Answers](context.Background(), g.Group, r)
	if err != nil {
		return nil, err
	}
	answers := make([]answer, len(reply.Items))
	for i := range answers {
		answers[i] = answer{reply.Items[i], reply.Err(i)}
	}
	return answers, nil
}
