package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/loadtest/measure"
)

// rememberedIDs is how far back a repeat is noticed. The receiver may run for ever.
const rememberedIDs = 100_000

type receiveCommand struct {
	Listen string        `default:"127.0.0.1:9000" help:"Where to take a POST to any path. GET /healthz is a probe."`
	Every  time.Duration `default:"1s" help:"How often to print a line, if anything arrived."`
	Delay  time.Duration `default:"0s" help:"How long to take over each job."`
}

// interval is one line of output.
type interval struct {
	Time     time.Time `json:"time"`
	Jobs     int       `json:"jobs"`
	Repeated int       `json:"repeated"`
	Total    int       `json:"total"`
	flow
}

// sink takes any job, and remembers only the present interval.
type sink struct {
	delay time.Duration
	seen  *lru.Cache[string, struct{}]

	mu       sync.Mutex
	arrivals *measure.Recorder
	repeated int
	total    int
}

func (cmd *receiveCommand) Run(ctx context.Context, c *console) error {
	if err := cmp.Or(between("every", cmd.Every, 100*time.Millisecond, time.Hour), between("delay", cmd.Delay, 0, time.Hour)); err != nil {
		return err
	}
	seen, err := lru.New[string, struct{}](rememberedIDs)
	if err != nil {
		return err
	}
	s := &sink{delay: cmd.Delay, seen: seen, arrivals: measure.NewRecorder()}
	routes := http.NewServeMux()
	routes.Handle("POST /", s)
	routes.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	url, stop, err := serve(cmd.Listen, routes)
	if err != nil {
		return err
	}
	defer stop()
	c.say("Receiving on %s", url)

	for ticks := time.Tick(cmd.Every); ctx.Err() == nil; {
		select {
		case <-ticks:
		case <-ctx.Done():
		}
		if err := s.closeInterval().print(c); err != nil {
			return err
		}
	}
	return nil
}

func (s *sink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, err := io.Copy(io.Discard, http.MaxBytesReader(w, r.Body, jobs.MaxPayload)); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	s.record(r.Header.Get("Weir-Job-Id"))
	select {
	case <-time.After(s.delay):
	case <-r.Context().Done():
	}
}

func (s *sink) record(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.arrivals.Record(0)
	s.total++
	if id == "" || len(id) > jobs.MaxKey {
		return
	}
	if repeat, _ := s.seen.ContainsOrAdd(id, struct{}{}); repeat {
		s.repeated++
	}
}

func (s *sink) closeInterval() interval {
	s.mu.Lock()
	defer s.mu.Unlock()
	arrivals := s.arrivals.Timeline()
	closed := interval{Time: time.Now(), Jobs: len(arrivals), Repeated: s.repeated, Total: s.total, flow: flowOf(arrivals)}
	s.arrivals, s.repeated = measure.NewRecorder(), 0
	return closed
}

func (i interval) print(c *console) (err error) {
	switch {
	case i.Jobs == 0:
	case c.json:
		err = json.NewEncoder(c.out).Encode(i)
	default:
		_, err = fmt.Fprintf(c.out, "%s  %d jobs, at most %d in 100 ms, %d repeated; %d in all\n",
			i.Time.Format(time.TimeOnly), i.Jobs, i.Busiest100ms, i.Repeated, i.Total)
	}
	return err
}
