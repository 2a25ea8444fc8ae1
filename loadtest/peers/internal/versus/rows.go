// Package versus is the side-by-side table: Weir and its peers at the same work.
package versus

import (
	"fmt"
	"time"

	"github.com/weirq/weir/loadtest/peers/internal/rig"
	"github.com/weirq/weir/loadtest/peers/internal/score"
	"github.com/weirq/weir/loadtest/peers/internal/system"
)

// The figures.
const (
	jobRate     = "jobs/s"
	noLimitRate = "jobs/s with no limit"
	ofRate      = "% of the rate"
	worst100ms  = "worst 100 ms, % of ideal"
	p50         = "p50 ms"
	p99         = "p99 ms"
	answerRate  = "refusals/s"
	memoryMiB   = "resident MiB"
	decisions   = "decisions/s"
	ofLimit     = "fullest window, % of the limit"
)

// Each system's best settings for a kind of work.
var (
	weirNoOp  = system.Crew{Processes: 1, Concurrency: 10_000}
	weirPosts = system.Crew{Processes: 1, Concurrency: 256, Post: true}
	weirFleet = system.Crew{Processes: 3, Concurrency: 10_000}

	riverNoOp  = system.Crew{Processes: 1, Concurrency: 2000, Interval: 2 * time.Millisecond}
	riverPosts = system.Crew{Processes: 1, Concurrency: 1000, Interval: 2 * time.Millisecond, Post: true}

	// A long window makes BullMQ fast and uneven, and a short one even and slow.
	// Further processes would each spend the run compiling the same JavaScript.
	bullNoOp = system.Crew{Processes: 1, Concurrency: 300, Interval: time.Second}

	// A millisecond is River's shortest cooldown.
	eager = system.Crew{Processes: 1, Concurrency: 16, Interval: time.Millisecond}
)

// Rows returns the table. Rows in which Weir answers HTTP have a nats-server
// of their own on the side "weir", and none on "weir-embedded".
func Rows() []rig.Row {
	embedded, separate := system.OpenEmbedded, system.OpenWeir(1)
	return []rig.Row{
		paceRow(100), paceRow(1000), paceRow(5000),
		{
			Name: "top-rate",
			Sides: []rig.Side{
				{Name: "weir", Run: topRate(embedded, weirFleet, 300_000), Once: true},
				{Name: "bullmq", Run: topRate(system.OpenBullMQ, bullNoOp, 30_000), Once: true},
			},
			Targets: []score.Target{{Figure: jobRate, Bound: score.AtLeast, Times: 4, Peers: []string{"bullmq"}, PeerFigure: noLimitRate}},
		},
		{
			Name: "drain-go",
			Sides: []rig.Side{
				{Name: "weir", Run: drain(embedded, weirNoOp, 1_000_000)},
				{Name: "river", Run: drain(system.OpenRiver, riverNoOp, 60_000)},
			},
			Targets: []score.Target{score.Ratio(jobRate, score.AtLeast, 4, "river"), score.Fixed(jobRate, score.AtLeast, 45_000)},
		},
		{
			Name: "drain-http",
			Sides: []rig.Side{
				{Name: "weir", Run: drain(embedded, weirPosts, 100_000)},
				{Name: "river", Run: drain(system.OpenRiver, riverPosts, 40_000)},
			},
			Targets: []score.Target{score.Ratio(jobRate, score.AtLeast, 2, "river")},
		},
		{
			Name: "submit-http",
			Sides: []rig.Side{
				{Name: "weir", Run: submitHTTP(separate)},
				{Name: "weir-embedded", Run: submitHTTP(embedded), Once: true},
				{Name: "asynq", Run: submitHTTP(system.OpenAsynqFront)},
				{Name: "bare", Run: submitHTTP(system.OpenBare)},
			},
			Targets: []score.Target{
				score.Ratio(jobRate, score.AtLeast, 2, "asynq"),
				score.Ratio(jobRate, score.AtLeast, 0.35, "bare"),
				score.Ratio(p99, score.Below, 1, "asynq"),
			},
		},
		{
			Name:    "submit-go",
			Sides:   []rig.Side{{Name: "weir", Run: submitGo(embedded)}, {Name: "asynq", Run: submitGo(system.OpenAsynq)}},
			Targets: []score.Target{score.Ratio(jobRate, score.AtLeast, 2, "asynq")},
		},
		{
			Name:    "batch-go",
			Sides:   []rig.Side{{Name: "weir", Run: batchGo(embedded)}, {Name: "river", Run: batchGo(system.OpenRiver)}},
			Targets: []score.Target{score.Ratio(jobRate, score.AtLeast, 2, "river")},
		},
		{
			Name: "batch-http",
			Sides: []rig.Side{
				{Name: "weir", Run: batchHTTP(separate)},
				{Name: "weir-embedded", Run: batchHTTP(embedded), Once: true},
				{Name: "river", Run: batchGo(system.OpenRiver)},
			},
			Targets: []score.Target{score.Ratio(jobRate, score.AtLeast, 2, "river")},
		},
		{
			Name: "refusals",
			Sides: []rig.Side{
				{Name: "weir", Run: refusals(separate)},
				{Name: "weir-embedded", Run: refusals(embedded), Once: true},
				{Name: "bare", Run: bareAnswers},
			},
			Targets: []score.Target{score.Ratio(answerRate, score.AtLeast, 0.8, "bare"), score.Fixed(ofRate, score.AtLeast, 99)},
		},
		{
			Name: "latency",
			Sides: []rig.Side{
				{Name: "weir", Run: latency(embedded)},
				{Name: "asynq", Run: latency(system.OpenAsynq)},
				{Name: "river", Run: latency(system.OpenRiver)},
				{Name: "bullmq", Run: latency(system.OpenBullMQ)},
			},
			Targets: []score.Target{
				score.Ratio(p50, score.AtMost, 0.5, "asynq", "river", "bullmq"),
				score.Ratio(p99, score.AtMost, 0.5, "asynq", "river", "bullmq"),
			},
		},
		{
			Name: "memory",
			Sides: []rig.Side{
				{Name: "weir", Run: memory(embedded, system.Settled), Once: true},
				{Name: "asynq", Run: memory(system.OpenAsynq, time.Second), Once: true},
			},
			Targets: []score.Target{score.Ratio(memoryMiB, score.AtMost, 0.2, "asynq")},
		},
		limiterRow("limiter-open", 1_000_000, 1_000_000),
		limiterRow("limiter-tight", 5000, 100),
	}
}

func paceRow(perSecond int) rig.Row {
	crew := system.Crew{
		Processes: 3, Concurrency: 256, Post: true, Rate: perSecond,
		Interval: max(5*time.Millisecond, time.Second/time.Duration(perSecond)),
	}
	return rig.Row{
		Name: fmt.Sprint("pace-", perSecond),
		Sides: []rig.Side{
			{Name: "weir", Run: pace(system.OpenEmbedded, crew)},
			{Name: "bullmq", Run: pace(system.OpenBullMQ, crew), Once: true},
			{Name: "nginx", Run: paceNginx(perSecond)},
		},
		Targets: []score.Target{
			score.Fixed(ofRate, score.AtLeast, 99.5),
			{Figure: worst100ms, Bound: score.AtMost, Times: 1, Peers: []string{"nginx"}, Plus: 2},
		},
	}
}

func limiterRow(name string, perSecond, burst int) rig.Row {
	return rig.Row{
		Name: name,
		Sides: []rig.Side{
			{Name: "weir", Run: limiter(system.OpenWeirLimiter, perSecond, burst)},
			{Name: "redis_rate", Run: limiter(system.OpenRedisRate, perSecond, burst)},
		},
		Targets: []score.Target{score.Ratio(decisions, score.AtLeast, 2, "redis_rate"), score.Fixed(ofLimit, score.AtMost, 100)},
	}
}
