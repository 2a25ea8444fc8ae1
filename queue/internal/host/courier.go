package host

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/weirq/weir/queue/internal/broker"
	"github.com/weirq/weir/queue/internal/keeper"
	"github.com/weirq/weir/queue/internal/wire"
)

const (
	cacheSize = 16 << 20
	// The cache is emptied when nothing has been written or read for this long.
	cacheIdle = 3 * time.Second
	// Jobs mostly start in the order written, so a miss also fetches the small frames that follow.
	readAheadFrames, readAheadSize = 128, 96 << 10
)

// courier puts job bodies into replies, and carries out the sweep's requests.
// It goes in the order of the commits, so no frame is trimmed before it has been read.
type courier struct {
	*Host
	cache  *simplelru.LRU[uint64, []byte]
	cached int
	buffer []byte
}

func (h *Host) deliver(ctx context.Context) (err error) {
	c := &courier{Host: h}
	if c.cache, err = simplelru.NewLRU(math.MaxInt, func(_ uint64, frame []byte) { c.cached -= cacheCost(frame) }); err != nil {
		return err
	}
	idle := time.NewTicker(cacheIdle)
	defer idle.Stop()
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
		case <-idle.C:
			// During an election, reads may go to a node that is down.
			if !busy && h.Trouble() == nil {
				c.cache.Purge()
				c.buffer = nil
			}
			busy = false
		}
	}
}

func (c *courier) carry(ctx context.Context, commit keeper.Commit) error {
	if commit.HasJobs {
		c.keep(commit.Seq, commit.Frame)
	}
	for _, reply := range commit.Replies {
		for body := range reply.Bodies {
			if err := c.fill(ctx, body); err != nil {
				return err
			}
		}
		if grant, ok := reply.Message.(*wire.Grant); ok {
			grant.Sent = c.clock.now()
		}
		c.buffer = wire.Append(c.buffer[:0], reply.Message)
		reply.To.Send(c.buffer)
	}
	if commit.Trim > 0 || commit.Reread != (keeper.Span{}) {
		select {
		case c.sweeps <- keeper.Commit{Trim: commit.Trim, Reread: commit.Reread}:
		case <-ctx.Done():
		}
	}
	return nil
}

func cacheCost(frame []byte) int { return len(frame) + 128 }

func (c *courier) keep(seq uint64, frame []byte) {
	if c.cache.Contains(seq) {
		return
	}
	c.cache.Add(seq, frame)
	for c.cached += cacheCost(frame); c.cached > cacheSize; {
		c.cache.RemoveOldest()
	}
}

func (c *courier) fill(ctx context.Context, body *wire.Stored) error {
	frame, cached := c.cache.Get(body.Frame)
	if !cached {
		frames, err := c.read(ctx, body.Frame, readAheadFrames, readAheadSize)
		if err != nil {
			return err
		}
		for _, f := range frames {
			c.keep(f.Seq, f.Data)
		}
		frame = frames[0].Data
	}
	end := uint64(body.Offset) + uint64(body.Length)
	if end > uint64(len(frame)) {
		return errors.New("a job's body lies outside its frame: the log has been replaced")
	}
	body.Data = frame[body.Offset:end]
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
