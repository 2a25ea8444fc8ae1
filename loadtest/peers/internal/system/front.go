package system

import (
	"context"
	"fmt"
	"net/http"

	"github.com/weirq/weir/loadtest/peers/internal/rig"
)

// Bare is a net/http server that answers 202 and stores nothing.
type Bare struct{ url string }

// OpenBare starts a bare server.
func OpenBare(ctx context.Context, r *rig.Rig) (Bare, error) { return startFront(ctx, r) }

func startFront(ctx context.Context, r *rig.Rig, flags ...string) (Bare, error) {
	addr := r.Addr()
	p, err := r.Self("front", append([]string{"front", addr}, flags...)...)
	if err != nil {
		return Bare{}, err
	}
	return Bare{"http://" + addr}, rig.Launch(ctx, p, readyLine)
}

// SubmitURL implements [Front].
func (b Bare) SubmitURL() string { return b.url + "/jobs" }

// Depth is the number of requests that the server has taken.
func (b Bare) Depth(ctx context.Context) (taken int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, b.url, nil)
	if err != nil {
		return 0, err
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer reply.Body.Close()
	_, err = fmt.Fscan(reply.Body, &taken)
	return taken, err
}

// AsynqFront is asynq behind net/http.
type AsynqFront struct {
	Counter
	server Bare
}

// OpenAsynqFront starts Redis, and a server that enqueues each request's body.
func OpenAsynqFront(ctx context.Context, r *rig.Rig) (AsynqFront, error) {
	queue, err := OpenAsynq(ctx, r)
	if err != nil {
		return AsynqFront{}, err
	}
	server, err := startFront(ctx, r, "--redis", queue.redis.addr)
	return AsynqFront{queue, server}, err
}

// SubmitURL implements [Front].
func (f AsynqFront) SubmitURL() string { return f.server.SubmitURL() }
