package host

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/weirq/weir/queue/internal/broker"
	"github.com/weirq/weir/queue/internal/keeper"
)

const (
	callTimeout = 2 * time.Second
	retryPause  = 50 * time.Millisecond
)

// persist repeats a call to the broker until it succeeds, the log is lost, or ctx ends.
func persist(ctx context.Context, call func(context.Context) error) error {
	for {
		trying, cancel := context.WithTimeout(ctx, callTimeout)
		err := call(trying)
		cancel()
		if err == nil || errors.Is(err, broker.ErrOvertaken) {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(retryPause):
		}
	}
}

// write never gives up on a frame: the machine has acted on it, so it is that frame or a new keeper.
func (h *Host) write(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case c := <-h.writes:
			h.written <- persist(ctx, func(ctx context.Context) error {
				err := h.Log.Append(ctx, c.Seq, c.Frame)
				h.writeError.Store(&err)
				return err
			})
		}
	}
}

var errLagging = errors.New("the replica does not have the frame yet")

// read returns at least the frame seq, which must be in the log, and perhaps some that follow.
func (h *Host) read(ctx context.Context, seq uint64, count, size int) (frames []broker.Frame, err error) {
	err = persist(ctx, func(ctx context.Context) (err error) {
		if frames, err = h.Log.Read(ctx, seq, count, size); err == nil && len(frames) > 0 && frames[0].Seq == seq {
			return nil
		}
		if state, err := h.Log.State(ctx); errors.Is(err, broker.ErrOvertaken) || err == nil && (state.First > seq || state.Last < seq) {
			return broker.ErrOvertaken
		}
		if len(frames) > 0 {
			h.gapLog.Do(func() {
				h.Logger.Error("a frame is missing from the log: restore the broker's data from a backup or a replica", "group", h.Group, "frame", seq)
			})
		}
		return errLagging
	})
	return frames, err
}

// readSpan visits the frames in order, fetching the next ones meanwhile.
func (h *Host) readSpan(ctx context.Context, span keeper.Span, visit func(broker.Frame) error) error {
	ctx, cancel := context.WithCancel(ctx)
	batches := make(chan []broker.Frame, 1)
	var readErr error
	go func() {
		defer close(batches)
		for next := span.First; next < span.End; {
			var frames []broker.Frame
			if frames, readErr = h.read(ctx, next, int(min(span.End-next, broker.MaxReadFrames)), 2<<20); readErr != nil {
				return
			}
			next += uint64(len(frames))
			batches <- frames
		}
	}()
	var visitErr error
	for frames := range batches {
		for i := 0; i < len(frames) && visitErr == nil; i++ {
			if visitErr = visit(frames[i]); visitErr != nil {
				cancel()
			}
		}
	}
	cancel()
	return cmp.Or(visitErr, readErr)
}
