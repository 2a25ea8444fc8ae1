package broker

import (
	"context"
	"sync"
	"time"
)

// The pause before each further try doubles, up to the longest.
const shortestPause, usualPause, longestPause = 3 * time.Millisecond, 100 * time.Millisecond, 400 * time.Millisecond

// hedge makes a call that is safe to repeat, and repeats it alongside for as
// long as it has no answer. A cluster goes on sending requests to a node that is
// frozen or cut off, and only a new request can reach another node or a new leader.
//
// It returns the first success, or else the first try's error, once every try has ended.
func hedge[T any](ctx context.Context, pause time.Duration, try func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithCancel(ctx)
	won := make(chan T, 1)
	var others sync.WaitGroup
	others.Go(func() {
		for ; ; pause = min(2*pause, longestPause) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
			others.Go(func() {
				if result, err := try(ctx); err == nil {
					select {
					case won <- result:
						cancel()
					default:
					}
				}
			})
		}
	})
	result, err := try(ctx)
	cancel()
	others.Wait()
	if len(won) > 0 {
		return <-won, nil
	}
	return result, err
}
