package fleet

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"golang.org/x/time/rate"

	"github.com/weirq/weir/queue/internal/broker"
	"github.com/weirq/weir/queue/internal/keeper"
	"github.com/weirq/weir/queue/internal/wire"
)

const (
	beaconEvery = 500 * time.Millisecond
	// After doubtAfter with no beacon the keeper is asked, and after silentFor it is taken to be frozen or cut off.
	doubtAfter, silentFor = 750 * time.Millisecond, 3 * time.Second
	// A keeper gets this long to reconnect, after the broker's restart or the loss of its own node.
	restartGrace, reconnectGrace = time.Second, 200 * time.Millisecond
	staggerStep                  = 10 * time.Millisecond
	callTimeout                  = 2 * time.Second
)

// stand takes over the group whenever it has no keeper.
func (g *Group) stand(ctx context.Context) {
	complaints := rate.Sometimes{Interval: 10 * time.Second}
	for g.awaitDoubt(ctx) {
		err := g.contend(ctx)
		if err == nil || ctx.Err() != nil {
			continue
		}
		_, unreadable := errors.AsType[*loadError](err)
		// A first try often fails on a cluster, while a new log has no leader yet.
		if unreadable || g.outage() >= time.Second {
			complaints.Do(func() { g.fleet.Logger.Warn("cannot take over the group", "group", g.Name, "error", err) })
		}
		g.mu.Lock()
		if g.view.Load().isVacant() {
			g.trouble = "no process could open the log: " + err.Error()
		}
		g.mu.Unlock()
		if unreadable {
			Sleep(ctx, 5*time.Second)
		}
	}
}

func (g *Group) silence() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Since(g.heard)
}

func (g *Group) awaitDoubt(ctx context.Context) bool {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-g.doubted:
			return true
		case <-time.After(max(doubtAfter-g.silence(), doubtAfter/5)):
			if g.silence() >= doubtAfter {
				return true
			}
		}
	}
	return false
}

// contend returns when someone else keeps the group, or when this process no longer does.
func (g *Group) contend(ctx context.Context) error {
	f := g.fleet
	if g.isClaimed(ctx) || time.Since(*f.brokeAt.Load()) < restartGrace {
		return nil
	}
	// The best placed process goes first.
	wait := staggerStep * time.Duration(min(f.score(0), 8))
	if v := g.view.Load(); v.epoch > 0 && v.phase != wire.Gone {
		wait += reconnectGrace
	}
	if !Sleep(ctx, wait) {
		return nil
	}
	opening, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	log, state, err := f.conn.OpenLog(opening, g.Name)
	// A rival answers before it writes its marker. So if nobody answers now, any
	// marker that it writes comes after state was read, and this claim fails.
	if err != nil || g.isClaimed(ctx) {
		return err
	}
	t := newTerm(ctx, g)
	defer t.end(nil)
	stopAnswering, err := f.conn.Subscribe(whoSubject+g.Name, func(from broker.Address, _ []byte) { from.Send(wire.Append(nil, t.beacon())) })
	if err != nil {
		return err
	}
	defer stopAnswering()
	marking, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := log.Append(marking, state.Last+1, keeper.Marker(rand.Uint64())); errors.Is(err, broker.ErrOvertaken) {
		return nil
	} else if err != nil {
		return err
	}
	return t.serve(log, state.Last+1, stopAnswering)
}

// isClaimed asks who keeps the group. It errs on the side of yes.
func (g *Group) isClaimed(ctx context.Context) bool {
	asking, cancel := context.WithTimeout(ctx, beaconEvery)
	defer cancel()
	reply, err := g.fleet.conn.Request(asking, whoSubject+g.Name, nil)
	if b := decodeBeacon(reply); b != nil {
		g.hear(b)
		return b.Phase != wire.Gone
	}
	if errors.Is(err, broker.ErrNoResponders) || errors.Is(err, context.DeadlineExceeded) && g.silence() >= silentFor {
		g.lose()
		return false
	}
	return true
}
