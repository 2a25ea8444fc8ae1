package wide

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/loadtest/peers/internal/load"
	"github.com/weirq/weir/loadtest/peers/internal/rig"
	"github.com/weirq/weir/loadtest/peers/internal/stamp"
	"github.com/weirq/weir/loadtest/peers/internal/system"
)

const (
	leaseLength = 10
	leaseWait   = 100 * time.Millisecond
)

// pull leases a few jobs, passes each to record, and settles them one by one.
type pull func(ctx context.Context, w *system.Weir, record func(payload []byte)) error

func leases(ctx context.Context, r *rig.Rig, w *system.Weir) error {
	return inTurn(
		func() error { return w.Set(ctx, `{"concurrency": %d}`, callers*leaseLength) },
		func() error { return pullAll(ctx, r, w, "Go lease and settle, jobs/s", pullInGo) },
		func() error { return pullAll(ctx, r, w, "HTTP lease and done, jobs/s", pullOverHTTP) },
	)
}

func pullAll(ctx context.Context, r *rig.Rig, w *system.Weir, figure string, pull pull) error {
	jobs := r.Count(40_000)
	if err := w.Fill(ctx, jobs); err != nil {
		return err
	}
	var log stamp.Log
	var settled, took atomic.Int64
	began := time.Now()
	_, err := load.Loop{Callers: callers, Calls: callers}.Run(ctx, everyCaller(func(ctx context.Context, _ int) error {
		for settled.Load() < int64(jobs) {
			var got int64
			if err := pull(ctx, w, func(payload []byte) { log.Record(payload); got++ }); err != nil {
				return err
			}
			if got > 0 && settled.Add(got) == int64(jobs) {
				took.Store(int64(time.Since(began)))
			}
		}
		return nil
	}))
	if err != nil {
		return err
	}
	r.Note(figure, float64(jobs)/time.Duration(took.Load()).Seconds())
	return errors.Join(log.Starts().Once(jobs), system.ExpectDepth(ctx, w, 0))
}

func pullInGo(ctx context.Context, w *system.Weir, record func([]byte)) error {
	leased, err := w.Client.Lease(ctx, bench, leaseLength, leaseWait)
	for _, job := range leased {
		record(job.Payload)
		err = errors.Join(err, w.Client.Settle(ctx, bench, job.Lease, nil))
	}
	return err
}

func pullOverHTTP(ctx context.Context, w *system.Weir, record func([]byte)) error {
	reply, err := request(ctx, http.MethodPost, w.URL(bench, "/leases"), fmt.Sprintf(`{"max": %d, "wait": %q}`, leaseLength, leaseWait))
	if err != nil {
		return err
	}
	var leased body.Leases
	err = json.Unmarshal(reply, &leased)
	for _, job := range leased.Jobs {
		record(job.Payload)
		err = errors.Join(err, errorOf(request(ctx, http.MethodPost, w.URL(bench, "/leases/"+job.Lease+"/done"), "")))
	}
	return err
}
