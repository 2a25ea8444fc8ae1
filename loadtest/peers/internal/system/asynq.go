package system

import (
	"context"
	"time"

	"github.com/hibiken/asynq"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/loadtest/peers/internal/load"
	"github.com/weirq/weir/loadtest/peers/internal/rig"
	"github.com/weirq/weir/loadtest/peers/internal/stamp"
)

// Asynq is asynq on Redis.
type Asynq struct {
	asynqClient
	rig   *rig.Rig
	redis *redisServer
}

type asynqClient struct{ client *asynq.Client }

func connectAsynq(addr string) asynqClient {
	return asynqClient{asynq.NewClientFromRedisClient(connectRedis(addr))}
}

// OpenAsynq starts Redis.
func OpenAsynq(ctx context.Context, r *rig.Rig) (*Asynq, error) {
	server, err := startRedis(ctx, r)
	if err != nil {
		return nil, err
	}
	return &Asynq{asynqClient{asynq.NewClientFromRedisClient(server.Client)}, r, server}, nil
}

// Submit implements [Submitter].
func (c asynqClient) Submit(ctx context.Context, payload []byte) error {
	_, err := c.client.EnqueueContext(ctx, asynq.NewTask("job", payload))
	return err
}

// Fill implements [Backlogged].
func (a *Asynq) Fill(ctx context.Context, jobs int) error {
	_, err := load.Loop{Callers: 128, Calls: jobs}.Run(ctx, Singles(a, stamp.Size))
	return err
}

// Trickle implements [Queue].
func (a *Asynq) Trickle(ctx context.Context, jobs int, meanGap time.Duration) error {
	return trickle(ctx, a, jobs, meanGap)
}

// Depth implements [Counter].
func (a *Asynq) Depth(ctx context.Context) (int, error) {
	return a.redis.length(ctx, "asynq:{default}:pending", "asynq:{default}:active")
}

// Drained implements [Queue].
func (a *Asynq) Drained(ctx context.Context) (bool, error) { return isEmpty(a.Depth(ctx)) }

// Servers lists the processes that hold the jobs.
func (a *Asynq) Servers() []*proctest.Process { return []*proctest.Process{a.redis.process} }

// Work implements [Queue].
func (a *Asynq) Work(ctx context.Context, crew Crew) (*Workers, error) {
	return hireSelf(ctx, a.rig, crew, "asynq", a.redis.addr)
}

func (c *WorkCommand) workAsynq(ctx context.Context, handle handler) error {
	server := asynq.NewServerFromRedisClient(connectRedis(c.Broker), asynq.Config{
		Concurrency: c.Concurrency, TaskCheckInterval: c.Interval, LogLevel: asynq.WarnLevel,
	})
	err := server.Start(asynq.HandlerFunc(func(ctx context.Context, task *asynq.Task) error {
		return handle(ctx, task.Payload())
	}))
	if err != nil {
		return err
	}
	sayReady()
	<-ctx.Done()
	server.Shutdown()
	return nil
}
