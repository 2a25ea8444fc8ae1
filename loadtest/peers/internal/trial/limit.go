package trial

import (
	"context"
	"time"

	"github.com/weirq/weir/loadtest/peers/internal/load"
	"github.com/weirq/weir/loadtest/peers/internal/system"
)

// Decide asks a limiter in a loop. It returns the decisions a second, and the calls that were allowed.
func Decide(ctx context.Context, limiter system.Limiter, loop load.Loop) (perSecond float64, allowed []load.Timing, err error) {
	byCaller := make([][]load.Timing, loop.Callers)
	began := time.Now()
	result, err := loop.Run(ctx, func(caller int) load.Call {
		return func(ctx context.Context, _ int) error {
			sent := time.Since(began)
			ok, err := limiter(ctx)
			if ok {
				byCaller[caller] = append(byCaller[caller], load.Timing{Sent: sent, Answered: time.Since(began)})
			}
			return err
		}
	})
	for _, timings := range byCaller {
		allowed = append(allowed, timings...)
	}
	return result.PerSecond(), allowed, err
}

// FullestWindow returns the most that any window used of burst + rate × its
// length, in percent. A call was decided at some moment between its send and
// its answer, so it counts in the windows that hold both: over 100 is proof.
func FullestWindow(allowed []load.Timing, perSecond, burst int) float64 {
	const step = 20 * time.Millisecond
	steps := 0
	for _, t := range allowed {
		steps = max(steps, int(t.Answered/step)+1)
	}
	var fullest float64
	for from := range steps {
		answeredIn := make([]int, steps)
		for _, t := range allowed {
			if int(t.Sent/step) >= from {
				answeredIn[t.Answered/step]++
			}
		}
		used := 0
		for to := from; to < steps; to++ {
			used += answeredIn[to]
			bound := float64(burst) + float64(perSecond)*(time.Duration(to-from+1)*step).Seconds()
			fullest = max(fullest, 100*float64(used)/bound)
		}
	}
	return fullest
}

// Highest bisects for the highest rate up to ceiling that holds. Rates are
// multiples of 100. It makes five tries, or up to eight while none has held.
func Highest(ceiling float64, holds func(perSecond int) (bool, error)) (int, error) {
	best, tooHigh := 0, int(ceiling)
	for try := 0; try < 5 || best == 0 && try < 8; try++ {
		rate := (best + tooHigh) / 200 * 100
		if rate == best {
			break
		}
		held, err := holds(rate)
		if err != nil {
			return 0, err
		}
		if held {
			best = rate
		} else {
			tooHigh = rate
		}
	}
	return best, nil
}
