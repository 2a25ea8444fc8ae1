// Package trial holds the measurements. Each works on any system, and fails
// unless the system's own counts agree with what was sent and received.
package trial

import (
	"bytes"
	"context"
	"fmt"
	"net/http"

	"github.com/weirq/weir/loadtest/peers/internal/load"
	"github.com/weirq/weir/loadtest/peers/internal/stamp"
	"github.com/weirq/weir/loadtest/peers/internal/system"
)

// Stores runs submit, and checks that the system then holds as many more jobs as submit reports.
func Stores(ctx context.Context, c system.Counter, submit func() (jobs int, err error)) error {
	before, err := c.Depth(ctx)
	if err != nil {
		return err
	}
	added, err := submit()
	if err != nil {
		return err
	}
	return system.ExpectDepth(ctx, c, before+added)
}

// Submit runs a loop of calls from Go that each submit so many jobs.
func Submit(ctx context.Context, c system.Counter, loop load.Loop, jobsEach int, calls func(int) load.Call) (result load.Result, err error) {
	err = Stores(ctx, c, func() (int, error) {
		result, err = loop.Run(ctx, calls)
		return len(result.Timings) * jobsEach, err
	})
	return result, err
}

// Post runs a loop of requests that each submit so many jobs.
func Post(ctx context.Context, c system.Counter, post load.Post, jobsEach int) (result load.Result, err error) {
	err = Stores(ctx, c, func() (int, error) {
		replies, err := post.Run(ctx)
		if err != nil {
			return 0, err
		}
		result = replies.Result
		return len(result.Timings) * jobsEach, nil
	})
	return result, err
}

// Singles describes requests that each submit one job.
func Singles(loop load.Loop, size int, urls ...string) load.Post {
	return load.Post{
		Loop: loop, URLs: urls, ContentType: "application/json", Body: stamp.Payload(size, 0),
		Numbered: true, Accept: []int{http.StatusAccepted},
	}
}

// Batches describes requests to Weir's batch route, of [system.BatchLength] jobs each.
func Batches(loop load.Loop, size int, url string) load.Post {
	line := fmt.Appendf(nil, "{\"payload\":%s}\n", stamp.Payload(size, 0))
	return load.Post{
		Loop: loop, URLs: []string{url}, ContentType: "application/jsonl", Body: bytes.Repeat(line, system.BatchLength(size)),
		Accept: []int{http.StatusOK},
	}
}
