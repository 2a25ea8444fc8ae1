// Package demo is the user of Weir in `weir demo`: a producer, a sample server,
// and a chart of what passes between them. It reaches Weir over HTTP alone.
package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/internal/cli/remote"
	"github.com/weirq/weir/internal/config"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

// Options choose what a [Demo] does.
type Options struct {
	// Stay adds more queues, and keeps traffic flowing after the burst.
	Stay   bool
	Colour bool
}

// Demo is one run.
type Demo struct {
	stay     bool
	chart    chart
	receiver *http.Server
	address  string
	arrivals arrivals
	weir     *remote.Client
}

// New starts the sample server on loopback. The caller must close the demo.
func New(out io.Writer, o Options) (*Demo, error) {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("the sample server cannot listen on loopback: %w", err)
	}
	d := &Demo{stay: o.Stay, chart: chart{out: out, colour: o.Colour}, address: socket.Addr().String()}
	mux := http.NewServeMux()
	mux.Handle("POST /"+burstQueue, &d.arrivals)
	for _, s := range scenes {
		mux.Handle("POST /"+s.queue, s.receive)
	}
	d.receiver = &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = d.receiver.Serve(socket) }() // if it fails, so do the checks
	return d, nil
}

// Close stops the sample server.
func (d *Demo) Close() error { return d.receiver.Close() }

// Config returns the queues that Weir must have for [Demo.Run].
func (d *Demo) Config() *config.File {
	file := &config.File{Queues: map[string]config.Queue{}}
	add := func(name string, s spec.Settings) {
		file.Queues[name] = config.Queue{Settings: s, Target: &config.Target{URL: "http://" + d.address + "/" + name}}
	}
	add(burstQueue, spec.Settings{Rate: shaper.PerSecond(burstRate), Capacity: burstCapacity})
	if d.stay {
		for _, s := range scenes {
			add(s.queue, s.settings)
		}
	}
	return file
}

// Run fires the burst at the Weir at url and checks the totals. With Stay it goes on until ctx ends.
func (d *Demo) Run(ctx context.Context, url string) (err error) {
	if d.weir, err = remote.New(url, "", nil); err != nil {
		return err
	}
	if _, err := d.stats(ctx); err != nil {
		return err
	}
	if d.stay {
		return d.live(ctx, url)
	}
	if err := d.burst(ctx); err != nil {
		return err
	}
	d.chart.nextSteps()
	return nil
}

func (d *Demo) stats(ctx context.Context) (spec.Stats, error) {
	q, err := remote.Call[spec.Queue](ctx, d.weir, remote.Request{Method: http.MethodGet, Path: []string{"queues", burstQueue}})
	return q.Stats, err
}

// submit sends one batch, and returns a result for each line.
func (d *Demo) submit(ctx context.Context, queue string, lines []body.BatchLine) ([]body.BatchResult, error) {
	if len(lines) == 0 {
		return nil, nil
	}
	var batch bytes.Buffer
	for _, line := range lines {
		if err := json.NewEncoder(&batch).Encode(line); err != nil {
			return nil, err
		}
	}
	status, data, err := d.weir.Exchange(ctx, remote.Request{Method: http.MethodPost, Path: []string{"queues", queue, "batch"}, Body: batch.Bytes()})
	if err != nil {
		return nil, err
	}
	var reply body.Batch
	if json.Unmarshal(data, &reply) != nil || len(reply.Results) != len(lines) {
		return nil, d.weir.Refusal(status, data)
	}
	return reply.Results, nil
}

// sleepUntil returns early, with its error, if ctx ends.
func sleepUntil(ctx context.Context, t time.Time) error {
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(t)):
	}
	return ctx.Err()
}
