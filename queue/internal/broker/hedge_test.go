package broker

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestHedge(t *testing.T) {
	errRefused := errors.New("refused")
	type reply struct {
		after time.Duration
		err   error
	}
	silent := reply{after: time.Hour}
	for name, c := range map[string]struct {
		// replies are those to the first tries. Later tries get none.
		replies []reply
		winner  int
		err     error
		took    time.Duration
	}{
		"a quick answer needs one try":        {replies: []reply{{after: time.Millisecond}}, winner: 1, took: time.Millisecond},
		"a slow first try is not given up":    {replies: []reply{{after: time.Second}}, winner: 1, took: time.Second},
		"a later try makes up for lost ones":  {replies: []reply{silent, silent, {}}, winner: 3, took: 3 * usualPause},
		"the first try's error ends the call": {replies: []reply{{err: errRefused}}, err: errRefused},
		"a later try's error does not":        {replies: []reply{{after: time.Second}, {err: errRefused}}, winner: 1, took: time.Second},
		"silence lasts until the deadline":    {err: context.DeadlineExceeded, took: 2 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
				defer cancel()
				var tries atomic.Int64
				began := time.Now()
				winner, err := hedge(ctx, usualPause, func(ctx context.Context) (int, error) {
					try, r := int(tries.Add(1)), silent
					if try <= len(c.replies) {
						r = c.replies[try-1]
					}
					select {
					case <-time.After(r.after):
						return try, r.err
					case <-ctx.Done():
						return 0, ctx.Err()
					}
				})
				if took := time.Since(began); !errors.Is(err, c.err) || err == nil && winner != c.winner || took != c.took {
					t.Errorf("got try %d and %v after %v, want try %d and %v after %v", winner, err, took, c.winner, c.err, c.took)
				}
			})
		})
	}
}
