package queue

import (
	"context"
	"slices"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/internal/fleet"
	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/internal/worker"
	"github.com/weirq/weir/queue/spec"
)

// pullWait is the longest that one pull waits at the keeper.
const pullWait = 2 * time.Second

// Leased is a job that its holder must settle, or extend, before ExpiresAt.
type Leased struct {
	jobs.Job
	Lease     string
	ExpiresAt time.Time
}

// Lease takes up to most jobs, within the queue's limits, and waits up to wait
// for the first. It is for callers that pull at their own pace; [Client.Work] does it all for you.
func (c *Client) Lease(ctx context.Context, queue string, most int, wait time.Duration) ([]Leased, error) {
	if most < 1 {
		return nil, spec.Errorf(spec.Invalid, "a lease must ask for at least one job")
	}
	until := time.Now().Add(wait)
	return route(ctx, c, queueEntry(queue), func(g *group) ([]Leased, error) {
		// Permits that came too late do not mean that there are no jobs, even to a caller who will not wait.
		for late := 0; ; {
			grant, err := c.pull(ctx, g, &wire.Pull{Queue: queue, Max: min(most, worker.MaxSlots), Wait: min(max(time.Until(until), 0), pullWait)})
			if err != nil {
				return nil, err
			}
			leased := c.handOver(ctx, g, queue, grant)
			if len(grant.Permits) > 0 {
				late++
			}
			if len(leased) > 0 || time.Until(until) <= 0 && (len(grant.Permits) == 0 || late > 5) {
				return leased, nil
			}
		}
	})
}

// pull gives back whatever the keeper grants after ctx has ended.
func (c *Client) pull(ctx context.Context, g *group, p *wire.Pull) (*wire.Grant, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	type pulled struct {
		grant *wire.Grant
		err   error
	}
	result := make(chan pulled)
	go func() {
		g.pullMu.Lock()
		p.Sent, p.RoundTrip, p.Transit = c.now(), g.pullClock.RoundTrip(), g.pullClock.Transit()
		g.pullMu.Unlock()
		grant, err := fleet.Call[*wire.Grant](c.closing, g.Group, fleet.Request{Message: p, Wait: p.Wait})
		if c.closing.Err() != nil {
			err = fleet.ErrClosed
		}
		select {
		case result <- pulled{grant, err}:
		case <-ctx.Done():
			if err == nil {
				g.giveBack(p.Queue, grant, grant.Permits)
			}
		}
	}()
	select {
	case r := <-result:
		return r.grant, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// handOver waits for the permits' slots, and gives back those whose time, or half of whose lease, has passed.
func (c *Client) handOver(ctx context.Context, g *group, queue string, grant *wire.Grant) []Leased {
	if len(grant.Permits) == 0 {
		return nil
	}
	g.pullMu.Lock()
	g.pullClock.Observe(c.now(), grant)
	clock := g.pullClock
	g.pullMu.Unlock()
	last, _ := clock.Window(grant.Permits[len(grant.Permits)-1].Slot, grant.Window)
	fleet.Sleep(ctx, last-c.now())

	var leased []Leased
	var unused []wire.Permit
	for i, now := 0, c.now(); i < len(grant.Permits); i++ {
		p := &grant.Permits[i]
		from, until := clock.Window(p.Slot, grant.Window)
		if now < from || now > min(until, from+grant.Lease/2) || ctx.Err() != nil {
			unused = append(unused, *p)
			continue
		}
		leased = append(leased, Leased{
			Job: jobOf(queue, grant.Queue, p), Lease: wire.ID{Queue: grant.Queue, Seq: p.Seq}.LeaseID(p.Token),
			ExpiresAt: time.Now().Add(from - now + grant.Lease),
		})
	}
	if len(leased) == 0 {
		g.giveBack(queue, grant, unused)
	} else if len(unused) > 0 {
		go g.giveBack(queue, grant, unused)
	}
	return leased
}

// giveBack may fail: then the leases lapse.
func (g *group) giveBack(queue string, grant *wire.Grant, permits []wire.Permit) {
	var unused []wire.Settlement
	// Limits give the most back if the latest use goes first.
	for _, permit := range slices.Backward(permits) {
		unused = append(unused, wire.Settlement{Queue: queue, Incarnation: grant.Queue, Run: permit.Run, Result: wire.Unused})
	}
	if len(unused) > 0 {
		_, _ = g.settles.do(context.Background(), len(unused)*(len(queue)+settlementOverhead), unused...)
	}
}

// Settle ends a leased job, as a handler that returned outcome would. It fails with [ErrConflict] if the lease has lapsed.
func (c *Client) Settle(ctx context.Context, queue, lease string, outcome error) error {
	_, err := c.settle(ctx, queue, lease, outcomeOf(wire.Run{}, outcome))
	return err
}

// Extend gives a leased job a whole new lease.
func (c *Client) Extend(ctx context.Context, queue, lease string) (expiresAt time.Time, err error) {
	asked := time.Now()
	a, err := c.settle(ctx, queue, lease, wire.Outcome{Result: wire.Extend})
	if err != nil {
		return time.Time{}, err
	}
	return asked.Add(a.Wait), nil
}

// settlementOverhead is more than the fixed fields of a settlement can take.
const settlementOverhead = 56

func (c *Client) settle(ctx context.Context, queue, lease string, o wire.Outcome) (wire.Answer, error) {
	id, token, ok := wire.ParseLeaseID(lease)
	if !ok {
		return wire.Answer{}, spec.Errorf(spec.NoJob, "there is no such lease: use the lease that came with the job, not the job's id")
	}
	o.Run = wire.Run{Seq: id.Seq, Token: token}
	return route(ctx, c, queueEntry(queue), func(g *group) (wire.Answer, error) {
		answers, err := g.settles.do(ctx, len(queue)+len(o.Error)+settlementOverhead, wire.Settlement{Queue: queue, Incarnation: id.Queue, Outcome: o})
		if err != nil {
			return wire.Answer{}, err
		}
		return answers[0].result()
	})
}

func (g *group) sendSettlements(items []wire.Settlement, size int) ([]answer, error) {
	return g.answers(fleet.Request{Message: &wire.Settle{Items: items}, Size: size})
}
