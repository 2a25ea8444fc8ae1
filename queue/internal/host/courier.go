package host

import (
	"context"
	"errors"
	"time"

	"github.com/weirq/weir/queue/internal/broker"
	"github.com/weirq/weir/queue/internal/keeper"
	"github.com/weirq/weir/queue/internal/wire"
)

const (
	// The cache is emptied when nothing has been written for this long.
	cacheIdle = 3 * time.Second
	// What the cache knows of a frame lasts for one or two generations after its last use.
	cacheGeneration = 10 * time.Second
	// Jobs mostly start in the order written, so a miss also fetches the small frames that follow.
	readAheadFrames, readAheadSize = 128, 96 << 10
)

// courier puts job bodies into replies, and carries out the sweep's requests.
// It goes in the order of the commits, so no frame is trimmed before it has been read.
type courier struct {
	*Host
	cache  *cache
	buffer []byte
}

func (h *Host) deliver(ctx context.Context) (err error) {
	c := &courier{Host: h}
	if c.cache, err = newCache(); err != nil {
		return err
	}
	idle, generations := time.NewTicker(cacheIdle), time.NewTicker(cacheGeneration)
	defer idle.Stop()
	defer generations.Stop()
	for busy := false; ; {
		select {
		case commit, open := <-h.deliveries:
			if !open {
				return nil
			}
			if err := c.carry(ctx, commit); err != nil {
				return err
			}
			busy = busy || len(commit.Frame) > 0
		case <-generations.C:
			c.cache.age()
		case <-idle.C:
			// During an election, reads may go to a node that is down.
			if !busy && h.Trouble() == nil {
				c.cache.empty()
				c.buffer = nil
			}
			busy = false
		}
	}
}

func (c *courier) carry(ctx context.Context, commit keeper.Commit) error {
	if commit.HasJobs {
		c.cache.add(broker.Frame{Seq: commit.Seq, Data: commit.Frame})
	}
	for i, reply := range commit.Replies {
		grant, isGrant := reply.Message.(*wire.Grant)
		if isGrant {
			c.carrying.Store(int64(grant.Sent))
		}
		for body := range reply.Bodies {
			if err := c.fill(ctx, body); err != nil {
				return err
			}
		}
		if isGrant {
			grant.Sent = c.clock.now()
		}
		c.buffer = wire.Append(c.buffer[:0], reply.Message)
		reply.To.Send(c.buffer)
		// Each body holds on to its whole frame.
		commit.Replies[i] = keeper.Reply{}
	}
	c.carrying.Store(0)
	if commit.Trim > 0 || commit.Reread != (keeper.Span{}) {
		select {
		case c.sweeps <- keeper.Commit{Trim: commit.Trim, Reread: commit.Reread}:
		case <-ctx.Done():
		}
	}
	return nil
}

func (c *courier) fill(ctx context.Context, body *wire.Stored) error {
	if c.cache.fill(body) {
		return nil
	}
	frames, err := c.read(ctx, body.Frame, readAheadFrames, readAheadSize)
	if err != nil {
		return err
	}
	if !(excerpt{data: frames[0].Data}).fill(body) {
		return errors.New("a job's body lies outside its frame: the log has been replaced")
	}
	c.cache.addRead(frames[0], *body)
	for _, f := range frames[1:] {
		c.cache.addRead(f, wire.Stored{Length: body.Length})
	}
	return nil
}

// sweep trims the log and rereads its oldest frames, away from the path that starts jobs.
func (h *Host) sweep(ctx context.Context) error {
	for {
		var commit keeper.Commit
		select {
		case <-ctx.Done():
			return nil
		case commit = <-h.sweeps:
		}
		err := persist(ctx, func(ctx context.Context) error { return h.Log.Trim(ctx, commit.Trim) })
		var frames []broker.Frame
		if err == nil {
			err = h.readSpan(ctx, commit.Reread, func(f broker.Frame) error {
				frames = append(frames, f)
				return nil
			})
		}
		if err != nil {
			return err
		}
		if len(frames) > 0 {
			// The machine asks for no more until it has these, so this never blocks.
			h.reread <- frames
		}
	}
}
