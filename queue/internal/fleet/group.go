package fleet

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirq/weir/queue/internal/host"
	"github.com/weirq/weir/queue/internal/wire"
)

// lateReplies is how long the replies of a keeper that has been replaced may still come.
const lateReplies = 250 * time.Millisecond

// Group is what this process knows of one group's keeper.
type Group struct {
	Name  string
	fleet *Fleet
	view  atomic.Pointer[view]
	// doubted wakes the election before the keeper's silence would.
	doubted chan struct{}

	mu sync.Mutex
	// heard is when anyone last claimed the group, and healthy when they could also store jobs.
	heard, healthy time.Time
	// trouble is why the keeper cannot store jobs, or why this process could not become it.
	trouble string
	// term is set while this process keeps the group.
	term *term
	// This process does not ask the keeper to make way before nextAsk.
	nextAsk  time.Time
	askAfter time.Duration
}

// view is one keeper in one phase. It never changes, but is replaced.
type view struct {
	epoch uint64
	phase wire.Phase
	// local is set if the keeper runs in this process.
	local    *host.Host
	replaced chan struct{}
	// answering ends when no more replies can come.
	answering context.Context
	stop      context.CancelFunc
}

func newGroup(f *Fleet, name string) *Group {
	now := time.Now()
	g := &Group{Name: name, fleet: f, doubted: make(chan struct{}, 1), heard: now, healthy: now, askAfter: 2 * time.Second}
	g.show(0, wire.Unknown, nil)
	g.doubt()
	return g
}

// show replaces the view. The caller holds the lock.
func (g *Group) show(epoch uint64, phase wire.Phase, local *host.Host) {
	v := &view{epoch: epoch, phase: phase, local: local, replaced: make(chan struct{})}
	v.answering, v.stop = context.WithCancel(context.Background())
	if old := g.view.Swap(v); old != nil {
		close(old.replaced)
		time.AfterFunc(lateReplies, old.stop)
	}
}

func (v *view) isVacant() bool { return v.phase == wire.Unknown || v.phase == wire.Gone }

// subject names the epoch, so that a keeper that has been replaced gets no requests.
func (g *Group) subject(epoch uint64, lane lane) string {
	return fmt.Sprintf("%s%s.%d.%s", keeperSubject, g.Name, epoch, lane)
}

// Changed is closed when the keeper changes, or messages to it may have been lost.
func (g *Group) Changed() <-chan struct{} { return g.view.Load().replaced }

func (g *Group) doubt() {
	select {
	case g.doubted <- struct{}{}:
	default:
	}
}

// lose forgets a keeper in another process, until it is heard again.
func (g *Group) lose() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if v := g.view.Load(); g.term == nil && !v.isVacant() {
		g.show(v.epoch, wire.Unknown, nil)
	}
}

func (g *Group) hear(b *wire.Beacon) {
	g.mu.Lock()
	defer g.mu.Unlock()
	v := g.view.Load()
	switch {
	case g.term != nil:
		g.term.hear(b)
	case b.Phase == wire.Gone && b.Epoch >= v.epoch:
		g.heard = time.Time{}
		g.show(b.Epoch, wire.Gone, nil)
		g.doubt()
	case b.Phase != wire.Loading && b.Phase != wire.Serving:
	case b.Epoch == 0:
		// A claim that may yet fail.
		g.heard = time.Now()
	case b.Epoch > v.epoch || b.Epoch == v.epoch && v.phase != wire.Gone || b.Epoch < v.epoch && v.isVacant():
		// The epoch goes back only if the log has been restored from a backup.
		g.follow(v, b)
	}
}

func (g *Group) follow(v *view, b *wire.Beacon) {
	g.heard = time.Now()
	g.noteTrouble(b.Trouble)
	if b.Epoch != v.epoch || b.Phase > v.phase {
		g.show(b.Epoch, b.Phase, nil)
	}
	f := g.fleet
	if score := f.score(1); b.Phase == wire.Serving && b.Trouble == "" && score < b.Score && g.heard.After(g.nextAsk) && f.ctx.Err() == nil && f.claims.Allow() {
		// A process that keeps failing to take over must not keep unseating one that works.
		g.nextAsk, g.askAfter = g.heard.Add(g.askAfter), min(2*g.askAfter, time.Minute)
		g.announce(&wire.Beacon{Group: g.Name, Phase: wire.Yield, Epoch: b.Epoch, Score: score})
	}
}

func (g *Group) noteTrouble(trouble string) {
	if g.trouble = trouble; trouble == "" {
		g.healthy = time.Now()
	}
}

// outage is how long word of a keeper that can store jobs has been overdue.
func (g *Group) outage() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Since(g.healthy) - beaconEvery
}

func (g *Group) announce(b *wire.Beacon) {
	g.fleet.conn.Publish(beaconSubject+g.Name, "", wire.Append(nil, b))
}
