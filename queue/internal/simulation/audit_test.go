package simulation

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"sync"
	"time"

	"github.com/weirq/weir/queue/internal/keeper"
	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/spec"
)

// audit checks the promises at every start and every acceptance. It sees only
// what producers and receivers see, and shares no arithmetic with the keeper.
type audit struct {
	jobs   []*job
	starts []start
	queues map[string]*watchedQueue
	scopes map[string]*watchedScope
}

type start struct {
	at      time.Duration
	job     *job
	attempt int
}

type watchedQueue struct {
	spec.Settings
	// unstarted are the accepted jobs that must still be in the queue.
	unstarted map[*job]bool
}

// watchedScope is a queue, a budget, or one key of either.
type watchedScope struct {
	name string
	spec.Budget
	keys    map[string]*watchedScope
	running int64
	// cost is that of all starts so far. slack is the lowest that it has been, less what the rate allowed by then.
	cost, largestCost int64
	slack             float64
	windows           []window
}

// window is the starts that count against one quota.
type window struct {
	starts []start
	cost   int64
}

func newAudit() audit {
	return audit{queues: map[string]*watchedQueue{}, scopes: map[string]*watchedScope{}}
}

func newScope(name string, limits spec.Budget) *watchedScope {
	return &watchedScope{name: name, Budget: limits, keys: map[string]*watchedScope{}, slack: math.Inf(1), windows: make([]window, len(limits.Quotas))}
}

func (a *audit) watchQueue(q spec.Queue) {
	a.queues[q.Name] = &watchedQueue{Settings: q.Settings, unstarted: map[*job]bool{}}
	a.scopes["queue "+q.Name] = newScope("queue "+q.Name, spec.Budget{Rate: q.Rate, Burst: q.Burst, Quotas: q.Quotas, Concurrency: q.Concurrency, PerKey: q.PerKey})
}

func (a *audit) watchBudget(name string, b spec.Budget) {
	a.scopes["budget "+name] = newScope("budget "+name, b)
}

func (a *audit) scopesOf(j *job) (scopes []*watchedScope) {
	for _, s := range []*watchedScope{a.scopes["queue "+j.Queue], a.scopes["budget "+a.queues[j.Queue].Budget]} {
		if s == nil {
			continue
		}
		if scopes = append(scopes, s); s.PerKey != nil && j.Key != "" {
			if l := s.PerKey.For(j.Key); s.keys[j.Key] == nil {
				s.keys[j.Key] = newScope(s.name+", "+j.Key, spec.Budget{Rate: l.Rate, Burst: l.Burst, Concurrency: l.Concurrency})
			}
			scopes = append(scopes, s.keys[j.Key])
		}
	}
	return scopes
}

func (w *world) auditAccepted(j *job) {
	q := w.queues[j.Queue]
	if j.starts == 0 && j.TTL == 0 {
		q.unstarted[j] = true
	}
	if int64(len(q.unstarted)) > q.Capacity {
		w.t.Fatalf("at %v, %s holds %d jobs, and its capacity is %d", w.now, j.Queue, len(q.unstarted), q.Capacity)
	}
}

// auditStart also returns a function to call when the job is no longer running.
func (w *world) auditStart(queue string, p *wire.Permit, roundTrip time.Duration) (s start, halt func()) {
	j := w.jobs[binary.BigEndian.Uint64(p.Body.Data)]
	q := w.queues[queue]
	tolerance := time.Duration(q.Tolerance) + roundTrip
	switch {
	case !bytes.Equal(p.Body.Data, j.Body) || queue != j.Queue || p.Key != j.Key || p.Cost != j.Cost:
		w.t.Fatalf("at %v, job %d is not what was submitted", w.now, p.Seq)
	case j.accepted && j.id.Seq != p.Seq:
		w.t.Fatalf("at %v, job %d was also stored as %d", w.now, j.id.Seq, p.Seq)
	case j.cancelled && j.starts == 0:
		w.t.Fatalf("at %v, job %d started after it was cancelled", w.now, p.Seq)
	case w.now < j.offeredAt+j.Delay-keeper.ClockDoubt:
		w.t.Fatalf("at %v, job %d started before its delay of %v from %v", w.now, p.Seq, j.Delay, j.offeredAt)
	case p.Attempt > j.failures+1:
		w.t.Fatalf("at %v, job %d is on attempt %d after %d failures", w.now, p.Seq, p.Attempt, j.failures)
	}
	j.starts++
	delete(q.unstarted, j)
	s = start{at: w.now, job: j, attempt: p.Attempt}
	w.starts = append(w.starts, s)
	scopes := w.scopesOf(j)
	for _, scope := range scopes {
		w.auditRate(scope, s, tolerance)
		w.auditQuotas(scope, s)
		if scope.running++; scope.Concurrency > 0 && scope.running > scope.Concurrency {
			w.t.Fatalf("at %v, %s runs %d jobs, and its concurrency is %d", w.now, scope.name, scope.running, scope.Concurrency)
		}
	}
	return s, sync.OnceFunc(func() {
		for _, scope := range scopes {
			scope.running--
		}
	})
}

// auditRate checks every window that ends now against burst + rate × (W + tolerance) + the largest cost less one.
func (w *world) auditRate(scope *watchedScope, s start, tolerance time.Duration) {
	if scope.Rate.IsZero() || scope.Rate.IsUnlimited() {
		return
	}
	rate := scope.Rate.Count / scope.Rate.Per.Seconds()
	scope.slack = min(scope.slack, float64(scope.cost)-rate*(s.at-tolerance).Seconds())
	scope.cost, scope.largestCost = scope.cost+s.job.Cost, max(scope.largestCost, s.job.Cost)
	const rounding = 1e-3
	if over := float64(scope.cost) - rate*s.at.Seconds() - scope.slack - float64(cmp.Or(scope.Burst, 1)+scope.largestCost-1); over > rounding {
		w.t.Fatalf("at %v, %s is %.3f over its rate of %v", w.now, scope.name, over, scope.Rate)
	}
}

func (w *world) auditQuotas(scope *watchedScope, s start) {
	for i := range scope.windows {
		window, quota := &scope.windows[i], scope.Quotas[i]
		window.starts, window.cost = append(window.starts, s), window.cost+s.job.Cost
		for window.starts[0].at <= s.at-quota.Per {
			window.starts, window.cost = window.starts[1:], window.cost-window.starts[0].job.Cost
		}
		if window.cost > int64(quota.Count) {
			w.t.Fatalf("at %v, %s has used %d of its quota of %v", w.now, scope.name, window.cost, quota)
		}
	}
}

func (w *world) auditOutcome(s start, o wire.Outcome) {
	switch o.Result {
	case wire.Done:
		s.job.successes++
	case wire.Failed, wire.Permanent, wire.Unreachable:
		s.job.failures++
	}
}
