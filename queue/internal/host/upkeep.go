package host

import (
	"context"
	"errors"
	"time"

	"github.com/weirq/weir/queue/internal/broker"
	"github.com/weirq/weir/queue/internal/keeper"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

const (
	// headroom is how far the log's bound is kept ahead of what it needs, at least.
	headroom = 16 << 20
	// An idle keeper checks this often that it could still write.
	checkEvery = 2 * time.Second
)

// upkeep moves the log's bound with its size, and checks on the log while nothing is written.
// Only the loop touches its fields.
type upkeep struct {
	requests chan upkeepRequest
	results  chan upkeepResult
	busy     bool

	room             keeper.Room
	checked, resized shaper.Time
	problem          *spec.Error
}

// upkeepRequest asks for a bound of want, or as near as the broker allows. With no want it asks for a check.
type upkeepRequest struct{ have, want int64 }

type upkeepResult struct {
	room keeper.Room
	err  error
}

func newUpkeep(bound int64) upkeep {
	return upkeep{requests: make(chan upkeepRequest, 1), results: make(chan upkeepResult, 1), room: keeper.Room{Bytes: bound}}
}

func (l *loop) askForUpkeep() {
	u := &l.upkeep
	if u.busy {
		return
	}
	need := l.machine.RoomNeeded()
	margin := headroom + need/8
	want, rested := need+2*margin, l.now.Sub(u.resized) >= checkEvery
	switch {
	case u.room.Bytes < need+margin && (rested || !u.room.Final && u.problem == nil):
	case u.room.Bytes > 2*want && rested:
		// The machine must keep to the lower bound before the broker does.
		u.room = keeper.Room{Bytes: want}
		l.machine.SetRoom(u.room)
	case l.writing == nil && l.now.Sub(u.checked) >= checkEvery:
		want = 0
	default:
		return
	}
	if u.busy, u.checked = true, l.now; want > 0 {
		u.resized = l.now
	}
	u.requests <- upkeepRequest{have: u.room.Bytes, want: want}
}

func (l *loop) keptUp(result upkeepResult) {
	u := &l.upkeep
	if u.busy, u.problem = false, nil; result.err != nil {
		u.problem = cannotStore(result.err)
		// A keeper on the wrong side of a partition must stop renewing leases.
		l.machine.Affirm()
	} else if result.room.Bytes > 0 {
		u.room = result.room
		l.machine.SetRoom(u.room)
	}
}

func (h *Host) keepUp(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case r := <-h.upkeep.requests:
			trying, cancel := context.WithTimeout(ctx, callTimeout)
			var result upkeepResult
			if r.want > 0 {
				result.room, result.err = h.resize(trying, r)
			} else {
				result.err = h.check(trying)
			}
			cancel()
			if errors.Is(result.err, broker.ErrOvertaken) {
				return result.err
			}
			h.upkeep.results <- result
		}
	}
}

func (h *Host) resize(ctx context.Context, r upkeepRequest) (keeper.Room, error) {
	const leastStep = 1 << 20
	for want := r.want; ; want = r.have + (want-r.have)/2 {
		switch bound, err := h.Log.Resize(ctx, want); {
		case err == nil:
			return keeper.Room{Bytes: bound}, nil
		case !errors.Is(err, broker.ErrNoRoom):
			return keeper.Room{}, err
		case want-r.have <= leastStep:
			return keeper.Room{Bytes: r.have, Final: true}, nil
		}
	}
}

// check notices a log that has no leader, or that another keeper has claimed.
func (h *Host) check(ctx context.Context) error {
	state, err := h.Log.State(ctx)
	if err == nil && state.Last > h.begun.Load() {
		return broker.ErrOvertaken
	}
	return err
}
