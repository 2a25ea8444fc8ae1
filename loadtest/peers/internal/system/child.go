package system

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/weirq/weir/loadtest/peers/internal/stamp"
)

// readyLine is what a child prints once it is at work.
const readyLine = "ready"

func sayReady() { fmt.Fprintln(os.Stderr, readyLine) }

// handler does one job, the same for every system.
type handler func(ctx context.Context, payload []byte) error

// WorkCommand is a worker process that runs a Go handler.
type WorkCommand struct {
	System      string   `arg:"" enum:"weir,river,asynq"`
	Broker      string   `arg:""`
	Queues      []string `arg:"" optional:""`
	Concurrency int
	Interval    time.Duration
	To          string `help:"Post each job here instead of logging it."`
	Log         string `help:"Where to save the starts at exit."`
}

// Run works until ctx ends.
func (c *WorkCommand) Run(ctx context.Context) error {
	var log stamp.Log
	handle := func(_ context.Context, payload []byte) error {
		log.Record(payload)
		return nil
	}
	if c.To != "" {
		handle = c.poster()
	}
	work := map[string]func(context.Context, handler) error{"weir": c.workWeir, "river": c.workRiver, "asynq": c.workAsynq}[c.System]
	if err := work(ctx, handle); err != nil {
		return err
	}
	return log.Save(c.Log)
}

func (c *WorkCommand) poster() handler {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: c.Concurrency, DisableCompression: true}}
	return func(ctx context.Context, payload []byte) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.To, bytes.NewReader(payload))
		if err != nil {
			return err
		}
		reply, err := client.Do(request)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		if reply.StatusCode != http.StatusOK {
			return errors.New(reply.Status)
		}
		return nil
	}
}

// FrontCommand is a net/http server that answers 202 to every POST, and to a GET how many it has taken.
type FrontCommand struct {
	Listen string `arg:""`
	Redis  string `help:"Enqueue each body with asynq before answering."`
}

// Run serves until the process is killed.
func (c *FrontCommand) Run() error {
	var taken atomic.Int64
	take := func(r *http.Request) error {
		_, err := io.Copy(io.Discard, r.Body)
		return err
	}
	if c.Redis != "" {
		queue := connectAsynq(c.Redis)
		take = func(r *http.Request) error {
			payload, err := io.ReadAll(r.Body)
			if err != nil {
				return err
			}
			return queue.Submit(r.Context(), payload)
		}
	}
	listener, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return err
	}
	sayReady()
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			fmt.Fprint(w, taken.Load())
		} else if err := take(r); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		} else {
			taken.Add(1)
			w.WriteHeader(http.StatusAccepted)
		}
	}))
}
