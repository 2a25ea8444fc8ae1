// Pipeline passes documents through three stages. The last is slow, and sets
// the pace of the other two and of the producer.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue"
	"github.com/weirq/weir/shaper"
)

const (
	documents = 200
	capacity  = 10
)

var stages = []struct {
	name     string
	settings queue.Settings
}{
	{"parse", queue.Settings{Rate: shaper.Unlimited, Capacity: capacity, Feeds: "render"}},
	{"render", queue.Settings{Rate: shaper.Unlimited, Capacity: capacity, Feeds: "publish"}},
	{"publish", queue.Settings{Rate: shaper.PerSecond(50), Capacity: capacity}},
}

func main() {
	if err := embedAndRun(); err != nil {
		log.Fatal(err)
	}
}

func embedAndRun() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	dir, err := os.MkdirTemp("", "weir-pipeline-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	client, err := queue.Embed(ctx, dir, queue.Options{})
	if err != nil {
		return err
	}
	defer client.Close()
	return run(ctx, client, os.Stdout)
}

func run(ctx context.Context, client *queue.Client, out io.Writer) error {
	for _, stage := range stages {
		if err := client.Declare(ctx, stage.name, stage.settings); err != nil {
			return err
		}
	}
	ctx, finish := context.WithCancel(ctx)
	defer finish()
	group, ctx := errgroup.WithContext(ctx)

	var published atomic.Int64
	allPublished := make(chan struct{})
	publish := func(context.Context, jobs.Job) error {
		if published.Add(1) == documents {
			close(allPublished)
		}
		return nil
	}
	group.Go(func() error { return client.Work(ctx, "parse", passOn(client, "render")) })
	group.Go(func() error { return client.Work(ctx, "render", passOn(client, "publish")) })
	group.Go(func() error { return client.Work(ctx, "publish", publish) })
	group.Go(func() error {
		for n := 1; n <= documents; n++ {
			if _, err := client.SubmitWait(ctx, "parse", jobs.Request{Payload: fmt.Appendf(nil, "document %d", n)}); err != nil {
				return err
			}
			if n%50 == 0 {
				fmt.Fprintf(out, "submitted %d, published %d\n", n, published.Load())
			}
		}
		select {
		case <-allPublished:
			finish()
		case <-ctx.Done():
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	_, err := fmt.Fprintf(out, "published %d\n", published.Load())
	return err
}

// passOn stands for a stage's work. Feeds has kept room for its result, and
// the job's id keeps a retry from handing that result on twice.
func passOn(client *queue.Client, next string) jobs.Handler {
	return func(ctx context.Context, job jobs.Job) error {
		_, err := client.Submit(ctx, next, jobs.Request{Payload: job.Payload, IdempotencyKey: job.ID})
		return err
	}
}
