package demo

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

// traffic is what a producer offers to one queue.
type traffic struct {
	// perSecond is the rate of offers at a time, in seconds from the start.
	perSecond func(t float64) float64
	// job returns the nth job.
	job func(n int) body.BatchLine
}

// scene is a queue of --stay, with its producer and its receiver. Each shows a different limit at work.
type scene struct {
	queue, about string
	settings     spec.Settings
	traffic
	receive http.HandlerFunc
}

var campaigns = traffic{
	perSecond: func(t float64) float64 { return wave(t, 45, 15) + during(t+25, 30, 4, 260) },
	job: func(n int) body.BatchLine {
		line := textMessage(n)
		if n%10 == 0 {
			line.Payload, line.Priority, line.TTL = fmt.Appendf(nil, `{"text":"Your code is %06d"}`, n%1e6), "high", "30s"
		}
		return line
	},
}

var tenants = []string{"acme", "acme", "acme", "acme", "globex", "globex", "initech", "umbrella", "hooli", "stark"}

var scenes = []scene{{
	queue: "webhooks", about: "each tenant has its own rate, and one of them throttles",
	settings: spec.Settings{Rate: shaper.PerSecond(60), Capacity: 2000, PerKey: &spec.PerKey{
		Rate: shaper.PerSecond(12), Capacity: 300,
	}},
	perSecond: func(t float64) float64 { return wave(t, 32, 14) },
	job: func(n int) body.BatchLine {
		return body.BatchLine{Key: tenants[rand.N(len(tenants))], Payload: fmt.Appendf(nil, `{"event":"invoice.paid","invoice":%d}`, n)}
	},
	receive: func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Weir-Key") == "globex" && rand.N(100) == 0 {
			w.Header().Set("Retry-After", "8")
			http.Error(w, "slow down", http.StatusTooManyRequests)
		}
	},
}, {
	queue: "email", about: "a door limit refuses floods; some jobs are retried, and a few die",
	settings: spec.Settings{
		Rate: shaper.PerSecond(25), Capacity: 5000, Retry: spec.Retry{Attempts: 4},
		Admit: []spec.Admit{{Algorithm: shaper.TokenBucket, Rate: shaper.PerSecond(40), Burst: 100}},
	},
	perSecond: func(t float64) float64 { return wave(t, 12, 5) + during(t, 45, 5, 70) },
	job: func(n int) body.BatchLine {
		domain := "example.com"
		if n%200 == 7 {
			domain = "example.invalid"
		}
		return body.BatchLine{Payload: fmt.Appendf(nil, `{"to":"customer%d@%s","template":"receipt"}`, n, domain)}
	},
	receive: func(w http.ResponseWriter, r *http.Request) {
		switch payload, _ := io.ReadAll(r.Body); {
		case strings.Contains(string(payload), ".invalid"):
			http.Error(w, "no such mail domain", http.StatusUnprocessableEntity)
		case rand.N(20) == 0:
			http.Error(w, "the mail relay is busy", http.StatusInternalServerError)
		}
	},
}, {
	queue: "reports", about: "slow jobs, four at a time",
	settings:  spec.Settings{Rate: shaper.Unlimited, Concurrency: 4, Capacity: 200},
	perSecond: func(t float64) float64 { return 1 + during(t, 60, 6, 20) },
	job:       func(n int) body.BatchLine { return body.BatchLine{Payload: fmt.Appendf(nil, `{"report":%d}`, n)} },
	receive: func(_ http.ResponseWriter, r *http.Request) {
		_ = sleepUntil(r.Context(), time.Now().Add(time.Second/2+rand.N(time.Second)))
	},
}}

// wave swings around mean by up to swing.
func wave(t, mean, swing float64) float64 { return mean + swing*math.Sin(t/7) }

// during is rate for the first length seconds of each period, and zero otherwise.
func during(t, period, length, rate float64) float64 {
	if math.Mod(t, period) < length {
		return rate
	}
	return 0
}

// live runs the scenes beside the burst, and then keeps all the queues busy until ctx ends.
func (d *Demo) live(ctx context.Context, url string) error {
	d.chart.dashboard(url)
	group, ctx := errgroup.WithContext(ctx)
	for _, s := range scenes {
		group.Go(func() error { return d.produce(ctx, s.queue, s.traffic) })
	}
	group.Go(func() error {
		// A visitor may pause the queue or add jobs meanwhile. That upsets the totals, and ends nothing.
		if err := d.burst(ctx); err != nil && ctx.Err() == nil {
			d.chart.printf("%v", err)
		}
		if ctx.Err() == nil {
			d.chart.staying(url)
		}
		return d.produce(ctx, burstQueue, campaigns)
	})
	return group.Wait()
}

func (d *Demo) produce(ctx context.Context, queue string, t traffic) error {
	start, owed, n := time.Now(), 0.0, 0
	for sleepUntil(ctx, time.Now().Add(step)) == nil {
		var lines []body.BatchLine
		for owed += t.perSecond(time.Since(start).Seconds()) * step.Seconds() * (0.5 + rand.Float64()); owed >= 1; owed-- {
			n++
			lines = append(lines, t.job(n))
		}
		_, _ = d.submit(ctx, queue, lines) // refusals are part of the show, as is a queue that a visitor deleted
	}
	return ctx.Err()
}
