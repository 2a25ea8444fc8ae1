// Package fleet finds the keeper of each group, and stands in when there is
// none. Beacons only say where to send and when to try: the log alone decides
// who the keeper is, since it takes a frame only from whoever wrote the last.
package fleet

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/weirq/weir/queue/internal/broker"
	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/spec"
)

// Rank says how well placed a process is to keep a group. Lower is better.
type Rank int

// An ingress saves its submits a trip. A producer may be gone in a moment, so it keeps only what nobody else will.
const (
	Ingress  Rank = 0
	Worker   Rank = 1
	Producer Rank = 1000

	// groupWeight spreads groups over processes before rank is heard.
	groupWeight = 3
)

const (
	beaconSubject = "weir.beacon."
	whoSubject    = "weir.who."
	keeperSubject = "weir.keeper."
)

// Config describes this process.
type Config struct {
	Rank    Rank
	Process string
	Logger  *slog.Logger
}

// Fleet is one process's part in the fleet.
type Fleet struct {
	Config
	conn *broker.Conn

	ctx        context.Context
	leave      context.CancelFunc
	running    sync.WaitGroup
	stopBeacon func()

	mu sync.Mutex
	// groups holds nil for a group that a producer has only heard of.
	groups map[string]*Group
	listed atomic.Bool

	// kept counts the groups that this process keeps, and has not begun to give up.
	kept    atomic.Int64
	brokeAt atomic.Pointer[time.Time]
	// claims lets groups move one at a time, so that each move sees the result of the last.
	claims *rate.Limiter
}

// Join starts to listen for keepers. The connection must outlive the fleet.
func Join(conn *broker.Conn, c Config) (f *Fleet, err error) {
	f = &Fleet{Config: c, conn: conn, groups: map[string]*Group{}, claims: rate.NewLimiter(rate.Every(time.Second), 1)}
	f.ctx, f.leave = context.WithCancel(context.Background())
	f.brokeAt.Store(new(time.Time))
	if f.stopBeacon, err = conn.Subscribe(beaconSubject+"*", f.hear); err != nil {
		f.leave()
		return nil, err
	}
	conn.OnBreak(f.broke)
	f.running.Go(f.escapeIsolation)
	if c.Rank != Producer {
		f.Group(spec.DefaultGroup)
		f.running.Go(func() {
			for f.list(f.ctx) != nil && f.ctx.Err() == nil {
				Sleep(f.ctx, time.Second)
			}
		})
	}
	return f, nil
}

// Leave hands over the groups that this process keeps.
func (f *Fleet) Leave() {
	f.mu.Lock()
	f.leave()
	f.mu.Unlock()
	f.running.Wait()
	f.stopBeacon()
}

// Group returns the named group, for which this process stands from now on.
func (f *Fleet) Group(name string) *Group {
	f.mu.Lock()
	defer f.mu.Unlock()
	g := f.groups[name]
	if g == nil {
		g = newGroup(f, name)
		f.groups[name] = g
		if f.ctx.Err() == nil {
			f.running.Go(func() { g.stand(f.ctx) })
		}
	}
	return g
}

// All returns every group.
func (f *Fleet) All(ctx context.Context) ([]*Group, error) {
	if err := f.list(ctx); err != nil {
		return nil, errBrokerAway
	}
	f.mu.Lock()
	names := slices.Sorted(maps.Keys(f.groups))
	f.mu.Unlock()
	groups := make([]*Group, len(names))
	for i, name := range names {
		groups[i] = f.Group(name)
	}
	return groups, nil
}

// Joined returns the groups for which this process stands.
func (f *Fleet) Joined() []*Group {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(f.groups)), func(g *Group) bool { return g == nil })
}

// list asks the broker once. Groups that come later announce themselves.
func (f *Fleet) list(ctx context.Context) error {
	if f.listed.Load() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	names, err := f.conn.Groups(ctx)
	for _, name := range names {
		f.learnOf(name)
	}
	if err == nil {
		f.listed.Store(true)
	}
	return err
}

// learnOf returns nil if this process has no part in the group.
func (f *Fleet) learnOf(name string) *Group {
	if spec.ValidateName("group", name) != nil {
		return nil
	}
	if f.Rank != Producer {
		return f.Group(name)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	g := f.groups[name]
	f.groups[name] = g
	return g
}

func (f *Fleet) hear(_ broker.Address, data []byte) {
	if b := decodeBeacon(data); b != nil {
		if g := f.learnOf(b.Group); g != nil {
			g.hear(b)
		}
	}
}

func decodeBeacon(data []byte) *wire.Beacon {
	message, err := wire.Decode(data)
	if b, ok := message.(*wire.Beacon); ok && err == nil {
		return b
	}
	return nil
}

func (f *Fleet) broke() {
	f.brokeAt.Store(new(time.Now()))
	for _, g := range f.Joined() {
		g.lose()
		g.doubt()
	}
}

// escapeIsolation looks for a better node of the cluster while any group has no working keeper.
func (f *Fleet) escapeIsolation() {
	for Sleep(f.ctx, beaconEvery) {
		if !slices.ContainsFunc(f.Joined(), func(g *Group) bool { return g.outage() >= 2*beaconEvery }) {
			continue
		}
		if f.conn.LeaveIsolatedNode(f.ctx) {
			f.Logger.Warn("this node of the broker is cut off from the rest; moving to another")
		}
		// Each look costs every node a connection.
		Sleep(f.ctx, 2*beaconEvery)
	}
}

// score is that of this process if it kept so many more groups. Lower is better.
func (f *Fleet) score(more int) int { return (int(f.kept.Load())+more)*groupWeight + int(f.Rank) }

// Sleep reports whether the whole time went by.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return true
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
