package wide

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/loadtest/measure"
	"github.com/weirq/weir/loadtest/peers/internal/rig"
	"github.com/weirq/weir/loadtest/peers/internal/stamp"
	"github.com/weirq/weir/loadtest/peers/internal/system"
	"github.com/weirq/weir/loadtest/peers/internal/trial"
	"github.com/weirq/weir/queue"
)

// repeats is how often a cheap call is timed, for its median.
const repeats = 9

// operation is one operator's call, as each door spells it.
type operation struct {
	name        string
	viaGo       func() error
	method, url string
	args        []string
	// check, if set, proves afterwards that the call did its work.
	check func() error
}

type operator struct {
	r *rig.Rig
	w *system.Weir
}

// time notes the median time of an operation through each door. Before every
// call, prepare makes what it needs and says what to call.
func (o operator) time(ctx context.Context, times int, prepare func() (operation, error)) error {
	for _, door := range []string{"Go", "HTTP", "CLI"} {
		var name string
		var took []time.Duration
		for range times {
			op, err := prepare()
			if err != nil {
				return err
			}
			d, err := o.call(ctx, door, op)
			if err == nil && op.check != nil {
				err = op.check()
			}
			if err != nil {
				return fmt.Errorf("%s by %s: %w", op.name, door, err)
			}
			name, took = op.name, append(took, d)
		}
		slices.Sort(took)
		o.r.Note(fmt.Sprintf("%s by %s, ms", name, door), rig.Millis(measure.Percentile(took, 50)))
	}
	return nil
}

func (o operator) call(ctx context.Context, door string, op operation) (time.Duration, error) {
	switch door {
	case "Go":
		return timed(op.viaGo)
	case "HTTP":
		return timed(func() error { return errorOf(request(ctx, op.method, op.url, "")) })
	default:
		return cli(ctx, o.r, o.w, op.args...)
	}
}

// operate times the operator's calls on a queue of so many waiting jobs, and then of a tenth as many dead ones.
func operate(size int) scenario {
	return func(ctx context.Context, r *rig.Rig, w *system.Weir) error {
		o, waiting := operator{r, w}, r.Count(size)
		return inTurn(
			func() error { return o.onWaiting(ctx, waiting) },
			func() error { return o.purges(ctx, waiting) },
			func() error { return o.onDead(ctx, max(1, waiting/10)) },
		)
	}
}

// onWaiting leaves so many jobs waiting. Those that it looks up and cancels lie in the middle.
func (o operator) onWaiting(ctx context.Context, size int) error {
	w, client := o.w, o.w.Client
	if err := w.Fill(ctx, size/2); err != nil {
		return err
	}
	var ids []string
	for range 3 * repeats {
		id, err := client.Submit(ctx, bench, jobs.Request{Payload: stamp.Payload(stamp.Size, 0)})
		if err != nil {
			return err
		}
		ids = append(ids, id)
	}
	if err := w.Fill(ctx, size-size/2); err != nil {
		return err
	}
	stats := func() (operation, error) {
		return operation{
			name: "stats", method: http.MethodGet, url: w.URL(bench, ""), args: []string{"queues", bench},
			viaGo: func() error { return errorOf(client.Queue(ctx, bench)) },
		}, nil
	}
	status := func() (operation, error) {
		return operation{
			name: "status", method: http.MethodGet, url: w.URL(bench, "/jobs/"+ids[0]), args: []string{"job", bench, "--", ids[0]},
			viaGo: func() error { return errorOf(client.Job(ctx, bench, ids[0])) },
		}, nil
	}
	cancel := func() (operation, error) {
		id := ids[0]
		ids = ids[1:]
		return operation{
			name: "cancel", method: http.MethodDelete, url: w.URL(bench, "/jobs/"+id), args: []string{"cancel", bench, "--", id},
			viaGo: func() error { return client.Cancel(ctx, bench, id) },
			check: func() error { return system.ExpectDepth(ctx, w, size+len(ids)) },
		}, nil
	}
	for _, prepare := range []func() (operation, error){stats, status, cancel} {
		if err := o.time(ctx, repeats, prepare); err != nil {
			return err
		}
	}
	return nil
}

func (o operator) purges(ctx context.Context, size int) error {
	w := o.w
	return o.time(ctx, 1, func() (operation, error) {
		depth, err := w.Depth(ctx)
		return operation{
			name: "purge", method: http.MethodPost, url: w.URL(bench, "/purge"), args: []string{"purge", bench, "--yes"},
			viaGo: func() error { return purge(ctx, w, size) },
			check: func() error { return system.ExpectDepth(ctx, w, 0) },
		}, errors.Join(err, w.Fill(ctx, size-depth))
	})
}

func (o operator) onDead(ctx context.Context, size int) error {
	w, client := o.w, o.w.Client
	list := func() (operation, error) {
		return operation{
			name: "list 100 dead", method: http.MethodGet, url: w.URL(bench, "/dead?limit=100"), args: []string{"dead", "list", bench},
			viaGo: func() error { return errorOf(client.Dead(ctx, bench, "", 100)) },
		}, nil
	}
	replay := func() (operation, error) {
		return operation{
			name: "replay all dead", method: http.MethodPost, url: w.URL(bench, "/dead/replay"), args: []string{"dead", "replay", bench},
			viaGo: func() error { return errorOf(client.ReplayAll(ctx, bench)) },
			check: func() error { return system.ExpectDepth(ctx, w, size) },
		}, o.killAll(ctx, size)
	}
	return inTurn(
		func() error { return w.Fill(ctx, size) },
		func() error { return o.killAll(ctx, size) },
		func() error { return o.time(ctx, repeats, list) },
		func() error { return o.time(ctx, 1, replay) },
	)
}

// killAll fails every waiting job for good, and checks that so many are then dead.
func (o operator) killAll(ctx context.Context, want int) error {
	working, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() {
		stopped <- o.w.Client.Work(working, bench, func(context.Context, jobs.Job) error {
			return jobs.Permanent(errors.New("refused by the benchmark"))
		}, queue.Grace(time.Second))
	}()
	err := trial.AwaitDrained(ctx, o.w)
	stop()
	if err := errors.Join(err, <-stopped); err != nil {
		return err
	}
	stats, err := o.w.Stats(ctx, bench)
	if err == nil && int(stats.Dead) != want {
		return fmt.Errorf("%d jobs are dead, want %d", stats.Dead, want)
	}
	return err
}
