package api

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"github.com/weirq/weir/internal/auth"
	"github.com/weirq/weir/queue/spec"
)

// scrapeTimeout keeps a scrape short while the broker is away, when it matters most.
const scrapeTimeout = 2 * time.Second

const queueLabel = "queue"

// These describe one ingress. Sum them over the fleet.
var (
	jobsOffered  = perQueue("weir_jobs_offered_total", "Jobs submitted to this ingress. The queue is empty where it is not known to exist.")
	jobsAccepted = perQueue("weir_jobs_accepted_total", "Jobs that this ingress answered with 202, repeats of an idempotency key included.")
	jobsRefused  = perQueue("weir_jobs_refused_total", "Jobs that this ingress refused.", "reason")

	httpDenied      = prometheus.NewDesc("weir_http_denied_total", "Requests refused with 401 or 403.", []string{"reason"}, nil)
	httpConnections = prometheus.NewDesc("weir_http_connections", "Open connections.", nil, nil)
	httpWaiting     = prometheus.NewDesc("weir_http_waiting_requests", "Requests that wait for room or for a job.", nil, nil)
	httpBodyBytes   = prometheus.NewDesc("weir_http_body_bytes", "Memory held for large request bodies.", nil, nil)
	statsUp         = prometheus.NewDesc("weir_queue_stats_up", "1 if this scrape could read the queues' stats, else 0.", nil, nil)
)

// These describe the whole fleet, so every ingress reports the same. Take their max, not their sum.
var (
	queueDepth       = perQueue("weir_queue_depth", "Unfinished jobs: waiting, running or scheduled.", "state")
	queueCapacity    = perQueue("weir_queue_capacity", "The most unfinished jobs that the queue holds.")
	queueBytes       = perQueue("weir_queue_bytes", "Bytes that count against max_bytes.")
	queueMaxBytes    = perQueue("weir_queue_max_bytes", "The most bytes that the queue holds.")
	queueDead        = perQueue("weir_queue_dead", "Dead jobs kept.")
	queueOldest      = perQueue("weir_queue_oldest_seconds", "Time since the oldest waiting job was accepted.")
	queueDrain       = perQueue("weir_queue_drain_seconds", "Estimated time until every waiting job has started.")
	queueRate        = perQueue("weir_queue_rate", "The set rate, per second. Absent if unlimited.")
	queueRateInForce = perQueue("weir_queue_rate_in_force", "The rate per second after budget, ramp_up and adaptive. Absent if unlimited.")
	queueWorkers     = perQueue("weir_queue_workers", "Workers that take jobs from the queue.")
	queueKeys        = perQueue("weir_queue_keys", "Keys with unfinished jobs, a hold or a pause.")
	queuePaused      = perQueue("weir_queue_paused", "1 while the queue is paused, else 0.")
	queueLimitedBy   = perQueue("weir_queue_limited_by", "1 for the limit that holds jobs back now. Absent if none does.", "limit")

	queueOffered  = perQueue("weir_queue_offered_total", "Jobs offered, through every ingress and Go producer.")
	queueAccepted = perQueue("weir_queue_accepted_total", "Jobs stored.")
	queueRepeated = perQueue("weir_queue_repeated_total", "Submits that an idempotency key answered.")
	queueRefused  = perQueue("weir_queue_refused_total", "Jobs refused.", "reason")
	queueStarted  = perQueue("weir_queue_started_total", "Jobs started, retries and replays included.")
	queueOutcomes = perQueue("weir_queue_outcomes_total", "How runs and jobs ended: done, failed, throttled, lapsed, dead, expired or cancelled.", "outcome")
)

func perQueue(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{queueLabel}, labels...), nil)
}

// collector builds every series at scrape time, so that a submit only adds to an integer.
type collector struct{ server *Server }

// Describe sends nothing, which tells the registry that the set of series varies.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(ch chan<- prometheus.Metric) {
	s, out := c.server, series(ch)
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()

	known := s.tallies.names()
	queues, err := s.client.Queues(ctx)
	out.gauge(statsUp, oneIf(err == nil))
	if err == nil {
		s.tallies.reconcile(known, queues)
	}
	for i := range queues {
		out.state(&queues[i])
		out.totals(queues[i].Name, queues[i].Stats.Totals)
	}
	for name, t := range s.tallies.all {
		out.tally(name, t)
	}
	out.counter(httpDenied, s.unauthorized.Load(), string(unauthorized))
	out.counter(httpDenied, s.forbidden.Load(), string(forbidden))
	out.gauge(httpConnections, float64(s.connections.used.Load()))
	out.gauge(httpWaiting, float64(s.producers.used.Load()+s.pullers.used.Load()))
	out.gauge(httpBodyBytes, float64(s.memory.used.Load()))
}

type series chan<- prometheus.Metric

func (out series) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func (out series) counter(desc *prometheus.Desc, value int64, labels ...string) {
	out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
}

func (out series) state(q *spec.Queue) {
	stats := q.Stats
	out.gauge(queueDepth, float64(stats.Waiting), q.Name, "waiting")
	out.gauge(queueDepth, float64(stats.Running), q.Name, "running")
	out.gauge(queueDepth, float64(stats.Scheduled), q.Name, "scheduled")
	out.gauge(queueCapacity, float64(q.Capacity), q.Name)
	out.gauge(queueBytes, float64(stats.Bytes), q.Name)
	out.gauge(queueMaxBytes, float64(q.MaxBytes), q.Name)
	out.gauge(queueDead, float64(stats.Dead), q.Name)
	out.gauge(queueOldest, stats.OldestSeconds, q.Name)
	out.gauge(queueDrain, stats.DrainSeconds, q.Name)
	out.gauge(queueWorkers, float64(stats.Workers), q.Name)
	out.gauge(queueKeys, float64(stats.Keys), q.Name)
	out.gauge(queuePaused, oneIf(q.Paused), q.Name)
	if !q.Rate.IsUnlimited() {
		out.gauge(queueRate, q.Rate.PerSecond(), q.Name)
	}
	if stats.RateInForce != nil {
		out.gauge(queueRateInForce, *stats.RateInForce, q.Name)
	}
	if stats.LimitedBy != "" {
		out.gauge(queueLimitedBy, 1, q.Name, string(stats.LimitedBy))
	}
}

func (out series) totals(name string, totals spec.Counts) {
	out.counter(queueOffered, totals.Offered, name)
	out.counter(queueAccepted, totals.Accepted, name)
	out.counter(queueRepeated, totals.Repeated, name)
	out.counter(queueStarted, totals.Started, name)
	for _, kind := range kinds {
		out.refused(queueRefused, totals.Refused[kind.reason], name, kind.reason)
	}
	out.counter(queueOutcomes, totals.Done, name, "done")
	out.counter(queueOutcomes, totals.Failed, name, "failed")
	out.counter(queueOutcomes, totals.Throttled, name, "throttled")
	out.counter(queueOutcomes, totals.Lapsed, name, "lapsed")
	out.counter(queueOutcomes, totals.Dead, name, "dead")
	out.counter(queueOutcomes, totals.Expired, name, "expired")
	out.counter(queueOutcomes, totals.Cancelled, name, "cancelled")
}

func (out series) tally(name string, t *tally) {
	accepted := t.accepted.Load()
	offered := accepted
	for i, kind := range kinds {
		refused := t.refused[i].Load()
		offered += refused
		out.refused(jobsRefused, refused, name, kind.reason)
	}
	if name != "" || offered > 0 {
		out.counter(jobsOffered, offered, name)
	}
	if name != "" {
		out.counter(jobsAccepted, accepted, name)
	}
}

// refused leaves out reasons that never came up, but for a queue's capacity:
// rate() sees the first overflow only if the series was there before it.
func (out series) refused(desc *prometheus.Desc, count int64, name string, reason spec.Reason) {
	if count > 0 || reason == spec.Capacity && name != "" {
		out.counter(desc, count, name, string(reason))
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func (s *Server) metrics(c *call) error {
	visible := prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		families, err := s.registry.Gather()
		return withinGrant(families, c.grant), err
	})
	promhttp.HandlerFor(visible, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(c.w, c.r)
	return nil
}

// withinGrant drops the series of queues that the caller may not see, whoever registered them.
func withinGrant(families []*dto.MetricFamily, grant *auth.Grant) []*dto.MetricFamily {
	hidden := func(label *dto.LabelPair) bool {
		return label.GetName() == queueLabel && !grant.Covers(label.GetValue())
	}
	return slices.DeleteFunc(families, func(family *dto.MetricFamily) bool {
		family.Metric = slices.DeleteFunc(family.Metric, func(m *dto.Metric) bool { return slices.ContainsFunc(m.Label, hidden) })
		return len(family.Metric) == 0
	})
}
