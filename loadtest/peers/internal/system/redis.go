package system

import (
	"context"
	"net"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/loadtest/peers/internal/rig"
)

type redisServer struct {
	*redis.Client
	addr    string
	process *proctest.Process
}

// startRedis fsyncs before every reply, and spends no time on snapshots or rewrites.
func startRedis(ctx context.Context, r *rig.Rig) (*redisServer, error) {
	program, err := find("redis-server", "redis-server")
	if err != nil {
		return nil, err
	}
	addr := r.Addr()
	host, port, _ := net.SplitHostPort(addr)
	p := r.Add(proctest.Command{Name: "redis", Executable: program, Args: []string{
		"--bind", host, "--port", port, "--dir", r.Dir,
		"--appendonly", "yes", "--appendfsync", "always", "--save", "", "--auto-aof-rewrite-percentage", "0",
	}})
	if err := rig.Launch(ctx, p, "Ready to accept connections"); err != nil {
		return nil, err
	}
	server := &redisServer{connectRedis(addr), addr, p}
	r.Cleanup(func() { server.Close() })
	return server, nil
}

// connectRedis has a connection for every caller, so that all can share one fsync.
func connectRedis(addr string) *redis.Client {
	return redis.NewClient(&redis.Options{Addr: addr, PoolSize: 256, ReadTimeout: time.Minute})
}

// length adds up the lengths of lists at one moment.
func (s *redisServer) length(ctx context.Context, lists ...string) (total int, err error) {
	lengths := make([]*redis.IntCmd, len(lists))
	_, err = s.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
		for i, list := range lists {
			lengths[i] = pipe.LLen(ctx, list)
		}
		return nil
	})
	for _, length := range lengths {
		total += int(length.Val())
	}
	return total, err
}

// OpenRedisRate returns redis_rate's limiter.
func OpenRedisRate(perSecond, burst int) Open[Limiter] {
	return func(ctx context.Context, r *rig.Rig) (Limiter, error) {
		server, err := startRedis(ctx, r)
		if err != nil {
			return nil, err
		}
		limiter := redis_rate.NewLimiter(server.Client)
		limit := redis_rate.Limit{Rate: perSecond, Burst: burst, Period: time.Second}
		return func(ctx context.Context) (bool, error) {
			result, err := limiter.Allow(ctx, QueueName, limit)
			return err == nil && result.Allowed > 0, err
		}, nil
	}
}
