package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/loadtest/traffic"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

const (
	ownQueue = "loadtest"
	anyPort  = "127.0.0.1:0"
	// connections is how many submits may be in flight to one ingress, unless a flag says.
	connections = 256
)

// plan describes a rig.
type plan struct {
	labFlags
	fleetFlags
	remote   remoteFlags
	settings spec.Settings
	links    bool
	// gate, if set, stands before the receiver.
	gate func(*traffic.Trial) http.Handler
}

// rig is a queue to load, and the receiver that its jobs go to.
type rig struct {
	*traffic.Trial
	console *console
	doors   []traffic.Door
	// queue is as it was before any load.
	queue spec.Queue
	// fleet is nil for a deployment that the tool did not start.
	fleet *proctest.Fleet
}

// paced returns the settings of a queue that the tool makes. Its concurrency is
// a tenth of a second's jobs, since that is also the slack in the check of the rate.
func paced(rate shaper.Rate) spec.Settings {
	s := spec.Settings{Rate: rate}
	if !rate.IsUnlimited() {
		s.Concurrency = int64(min(max(rate.PerSecond()/10, 16), 4096))
	}
	return s
}

// with builds the rig, calls use, and takes the rig down. It keeps the logs if use fails.
func (p plan) with(ctx context.Context, c *console, use func(*rig) error) (err error) {
	if err := p.validate(); err != nil {
		return err
	}
	r := &rig{Trial: traffic.NewTrial(p.Size), console: c}
	var receiver http.Handler = r.Trial
	if p.gate != nil {
		receiver = p.gate(r.Trial)
	}
	addr := anyPort
	if p.remote.given() {
		addr = p.remote.Listen
	}
	target, stop, err := serve(addr, receiver)
	if err != nil {
		return err
	}
	defer stop()

	r.doors = traffic.Doors(p.remote.Server, p.remote.Queue, p.remote.Token)
	if !p.remote.given() {
		lab, openErr := proctest.Open()
		if openErr != nil {
			return openErr
		}
		defer func() {
			failed := err != nil && ctx.Err() == nil
			err = errors.Join(err, lab.Close(), p.saveLogs(c, lab, failed))
		}()
		if err := r.start(ctx, lab, p, target); err != nil {
			return err
		}
	}
	if r.queue, err = r.doors[0].Describe(ctx); err != nil {
		return fmt.Errorf("cannot read the queue: %w", err)
	}
	return use(r)
}

// serve answers HTTP on addr until stop is called.
func serve(addr string, handler http.Handler) (url string, stop func(), err error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return "", nil, fmt.Errorf("cannot receive: %w; choose another --listen", err)
	}
	server := &http.Server{Handler: handler, ReadTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // It returns only when stopped.
	return "http://" + listener.Addr().String(), func() { _ = server.Close() }, nil
}

func (r *rig) start(ctx context.Context, lab *proctest.Lab, p plan, target string) error {
	type queue struct {
		spec.Settings
		Target map[string]string `json:"target"`
	}
	config, err := json.Marshal(map[string]map[string]queue{"queues": {ownQueue: {p.settings, map[string]string{"url": target}}}})
	if err != nil {
		return err
	}
	r.console.say("Starting Weir: NATS servers %d, ingresses %d, workers %d", p.Nodes, p.Ingresses, p.Workers)
	shape := proctest.Shape{Nodes: p.Nodes, Ingresses: p.Ingresses, Workers: p.Workers, Links: p.links, Config: string(config)}
	if r.fleet, err = lab.StartFleet(ctx, shape); err != nil {
		return err
	}
	r.doors = traffic.Doors(r.fleet.URLs(), ownQueue, "")
	return r.awaitWorkers(ctx)
}

func (r *rig) awaitWorkers(ctx context.Context) error {
	return proctest.Eventually(ctx, func() error {
		q, err := r.doors[0].Describe(ctx)
		if err == nil && q.Stats.Workers < len(r.fleet.Workers) {
			return fmt.Errorf("%d of %d workers have joined", q.Stats.Workers, len(r.fleet.Workers))
		}
		return err
	})
}

func (p plan) saveLogs(c *console, lab *proctest.Lab, failed bool) (err error) {
	dir := p.Logs
	if dir == "" {
		if !failed {
			return nil
		}
		if dir, err = os.MkdirTemp("", "weir-loadtest-logs-"); err != nil {
			return err
		}
	}
	c.say("The logs are in %s", dir)
	return lab.SaveLogs(dir)
}

// drain waits until the queue is empty, or has delivered nothing for a long time.
func (r *rig) drain(ctx context.Context) error {
	patience := time.Minute
	if r.fleet == nil {
		patience = 2*time.Duration(r.queue.Lease) + 2*r.queue.Rate.Interval()
	}
	began := r.Now()
	for turn := 0; ; turn++ {
		q, err := r.doors[turn%len(r.doors)].Describe(ctx)
		if err == nil && q.Stats.Depth == 0 {
			return nil
		}
		if now := r.Now(); now-began > patience && len(r.Timeline().Between(now-patience, now)) == 0 {
			r.console.say("Nothing has arrived for %v: depth %d, limited by %q, last error %q", patience, q.Stats.Depth, q.Stats.LimitedBy, q.Stats.LastError)
			return err
		}
		if err := r.SleepUntil(ctx, r.Now()+250*time.Millisecond); err != nil {
			return err
		}
	}
}

// account is what every command that drains its queue reports.
type account struct {
	Jobs traffic.Tally `json:"jobs"`
	Flow flow          `json:"flow"`
	verdict
}

func (a *account) table(w io.Writer) {
	writeSubmits(w, a.Jobs.Submits)
	writeDeliveries(w, a.Jobs, a.Flow)
}

// settle drains the queue and checks the promises.
func (r *rig) settle(ctx context.Context, faults bool) (account, error) {
	r.console.say("Waiting for the queue to drain")
	if err := r.drain(ctx); err != nil {
		return account{}, err
	}
	arrivals := r.Timeline()
	a := account{Jobs: r.Tally(), Flow: flowOf(arrivals)}
	a.Broken = a.Jobs.Broken(r.queue, arrivals, faults)
	a.require(a.Jobs.Accepted > 0, "no job was accepted")
	return a, nil
}

func (p plan) validate() error {
	if p.remote.given() {
		return cmp.Or(p.labFlags.validate(), p.remote.validate())
	}
	return cmp.Or(p.labFlags.validate(), p.fleetFlags.validate(), p.settings.Validate())
}
