package broker

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// logOf returns a log that holds the frames, and a context that outlasts any sound call.
func logOf(t *testing.T, frames ...string) (context.Context, *Log) {
	t.Helper()
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	conn, err := Embed(ctx, t.TempDir(), Options{Logger: slog.New(slog.DiscardHandler)})
	check(t, err)
	t.Cleanup(conn.Close)
	log, _, err := conn.OpenLog(ctx, "test")
	check(t, err)
	for i, frame := range frames {
		check(t, log.Append(ctx, uint64(i+1), []byte(frame)))
	}
	return ctx, log
}

func expectFrames(ctx context.Context, t *testing.T, log *Log, want ...string) {
	t.Helper()
	frames, err := log.Read(ctx, 1, 100, firstBound)
	check(t, err)
	var got []string
	for _, f := range frames {
		got = append(got, string(f.Data))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the log holds %.20q, want %q", got, want)
	}
}

func TestARepeatedAppendStoresOneFrame(t *testing.T) {
	ctx, log := logOf(t, "a", "b")
	check(t, log.Append(ctx, 2, []byte("b")))
	expectFrames(ctx, t, log, "a", "b")
}

func TestOnlyWhoeverWroteLastCanAppend(t *testing.T) {
	ctx, log := logOf(t, "trimmed", "a", "b")
	check(t, log.Trim(ctx, 2))
	for _, seq := range []uint64{1, 2, 3, 5} {
		if err := log.Append(ctx, seq, []byte("rival")); !errors.Is(err, ErrOvertaken) {
			t.Errorf("at %d got %v, want ErrOvertaken", seq, err)
		}
	}
	expectFrames(ctx, t, log, "a", "b")
}

func TestTrimmingNothingKeepsEverything(t *testing.T) {
	ctx, log := logOf(t, "a", "b")
	check(t, errors.Join(log.Trim(ctx, 0), log.Trim(ctx, 1)))
	expectFrames(ctx, t, log, "a", "b")
}

func TestAFullLogRefusesAndDropsNothing(t *testing.T) {
	ctx, log := logOf(t, "a")
	large, seq := make([]byte, 900<<10), uint64(2)
	for ; seq < 2+firstBound/uint64(len(large)); seq++ {
		check(t, log.Append(ctx, seq, large))
	}
	if err := log.Append(ctx, seq, large); !errors.Is(err, ErrNoRoom) {
		t.Errorf("got %v, want ErrNoRoom", err)
	}
	_, err := log.Resize(ctx, 4*firstBound)
	check(t, err)
	// A bound below what is stored would block the very frame that lets the log be trimmed.
	_, err = log.Resize(ctx, 1<<10)
	check(t, err)
	check(t, log.Append(ctx, seq, large))
	if state, err := log.State(ctx); err != nil || state.First != 1 || state.Bound >= 4*firstBound {
		t.Errorf("got %+v, %v", state, err)
	}
}
