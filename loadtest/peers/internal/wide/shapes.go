package wide

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/loadtest/peers/internal/load"
	"github.com/weirq/weir/loadtest/peers/internal/rig"
	"github.com/weirq/weir/loadtest/peers/internal/stamp"
	"github.com/weirq/weir/loadtest/peers/internal/system"
	"github.com/weirq/weir/loadtest/peers/internal/trial"
)

// manyQueues spreads the same jobs over so many queues, all worked by one process.
func manyQueues(count int) scenario {
	return func(ctx context.Context, r *rig.Rig, w *system.Weir) error {
		w.Queues = nil
		var urls []string
		for i := range count {
			name := fmt.Sprint("q", i)
			w.Queues, urls = append(w.Queues, name), append(urls, w.URL(name, "/jobs"))
		}
		declared, err := load.Loop{Callers: 1, Calls: count}.Run(ctx, everyCaller(func(ctx context.Context, n int) error {
			return w.Client.Declare(ctx, w.Queues[n], system.Roomy())
		}))
		if err != nil {
			return err
		}
		r.Note("declare, ms a queue", 1000/declared.PerSecond())

		half := r.Count(60_000)
		loop := load.Loop{Callers: callers, Calls: half}
		viaGo, err := trial.Submit(ctx, w, loop, 1, everyCaller(func(ctx context.Context, n int) error {
			_, err := w.Client.Submit(ctx, w.Queues[n%count], jobs.Request{Payload: stamp.Payload(stamp.Size, int64(n))})
			return err
		}))
		if err != nil {
			return err
		}
		r.Note("Go submit in, jobs/s", viaGo.PerSecond())
		post := trial.Singles(loop, stamp.Size, urls...)
		post.First = half
		viaHTTP, err := trial.Post(ctx, w, post, 1)
		if err != nil {
			return err
		}
		r.Note("HTTP submit in, jobs/s", viaHTTP.PerSecond())

		list := operation{
			name: "list queues", method: http.MethodGet, url: w.Fleet.Ingresses[0].URL + "/v1/queues", args: []string{"queues"},
			viaGo: func() error { return errorOf(w.Client.Queues(ctx)) },
		}
		if err := (operator{r, w}).time(ctx, repeats, func() (operation, error) { return list, nil }); err != nil {
			return err
		}
		out, err := trial.Drain(ctx, w, noOp, 2*half)
		if err != nil {
			return err
		}
		r.Note("Go handler out, jobs/s", out.PerSecond)
		cpu, memory, err := idle(ctx, r, w, shortRest)
		r.Note("idle CPU, % of a core", cpu)
		r.Note("resident MiB", memory)
		return err
	}
}

func everyCaller(call load.Call) func(int) load.Call { return func(int) load.Call { return call } }

// manyWorkers gives so many processes the same work: a free drain, and then a paced one.
func manyWorkers(count int) rig.Run {
	drain := system.OpenWeir(0).Then(func(ctx context.Context, r *rig.Rig, w *system.Weir) error {
		crew := noOp
		crew.Processes = count
		_, out, err := fillAndDrain(ctx, w, crew, r.Count(300_000))
		r.Note("Go handler out, jobs/s", out)
		return err
	})
	pace := system.OpenWeir(0).Then(func(ctx context.Context, r *rig.Rig, w *system.Weir) error {
		crew := system.Crew{Processes: count, Concurrency: 256, Post: true, Rate: 1000}
		pacing, err := trial.Pace(ctx, w, crew, trial.Span{WarmUp: r.Time(time.Second), Length: r.Time(3 * time.Second)})
		r.Note("HTTP target at 1,000/s, % of the rate", pacing.Achieved)
		r.Note("worst 100 ms, % of ideal", pacing.Worst100ms)
		return err
	})
	return func(ctx context.Context, r *rig.Rig) error {
		if err := r.Apart(ctx, drain); err != nil {
			return err
		}
		return r.Apart(ctx, pace)
	}
}

// backlog builds a backlog, adds to it over HTTP, and works it off.
func backlog(size int) scenario {
	return func(ctx context.Context, r *rig.Rig, w *system.Weir) error {
		size := r.Count(size)
		in, err := system.Fill(ctx, w.SubmitBatch, stamp.Size, size)
		if err != nil {
			return err
		}
		r.Note("Go batch in, jobs/s", in)
		cpu, memory, err := idle(ctx, r, w, shortRest)
		if err != nil {
			return err
		}
		r.Note("idle CPU, % of a core", cpu)
		r.Note("resident MiB", memory)
		r.Note("disk MiB", float64(w.Fleet.Disk())/rig.MiB)

		post := trial.Singles(load.Loop{Callers: callers, Calls: r.Count(30_000)}, stamp.Size, w.SubmitURL())
		post.First = size
		more, err := trial.Post(ctx, w, post, 1)
		if err != nil {
			return err
		}
		r.Note("HTTP submit on top, jobs/s", more.PerSecond())
		out, err := trial.Drain(ctx, w, noOp, size+post.Calls)
		if err != nil {
			return err
		}
		r.Note("Go handler out, jobs/s", out.PerSecond)
		err = rig.Sleep(ctx, r.Time(3*time.Second))
		r.Note("disk MiB afterwards", float64(w.Fleet.Disk())/rig.MiB)
		return err
	}
}

// restart stops the ingress gently and then not, with a million jobs waiting, and then runs them all.
func restart(ctx context.Context, r *rig.Rig, w *system.Weir) error {
	size, ingress := r.Count(1_000_000), w.Fleet.Ingresses[0]
	comeBack := func(figure string) error {
		took, err := timed(func() error { return proctest.Start(ctx, ingress) })
		if err != nil {
			return err
		}
		r.Note(figure, took.Seconds())
		return system.ExpectDepth(ctx, w, size)
	}
	return inTurn(
		func() error { return w.Fill(ctx, size) },
		func() error {
			took, err := timed(func() error { return ingress.Stop(ctx) })
			r.Note("stop on SIGTERM, s", took.Seconds())
			return err
		},
		func() error { return comeBack("start to ready after SIGTERM, s") },
		func() error {
			proctest.Kill(ingress)
			return comeBack("start to ready after SIGKILL, s")
		},
		func() error {
			usage, err := rig.UsageOf(ingress)
			r.Note("peak MiB while starting", usage.PeakMiB)
			return err
		},
		func() error {
			out, err := trial.Drain(ctx, w, noOp, size)
			r.Note("Go handler out, jobs/s", out.PerSecond)
			return err
		},
	)
}
