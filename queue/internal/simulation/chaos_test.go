package simulation

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/internal/wire"
)

var seeds = flag.Uint64("seeds", 48, "how many seeded runs TestChaos makes")

var chaosQueues = []string{"a", "b", "c"}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

// TestChaos runs random limits, jobs and replies. Three runs in four also have
// crashes, failovers, and lost and late messages. The audit watches every step.
func TestChaos(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			w, faulty := newWorld(t, seed), seed%4 != 0
			w.defineAtRandom()
			for range 2 {
				for _, queue := range chaosQueues {
					w.addFickleWorker(queue)
				}
			}
			if faulty {
				w.weather = weather{lost: pick(w, 0, 0.01, 0.1), late: pick(w, 0, 0.01, 0.05), repeated: 0.01, slowWrite: pick(w, 0, 0.005)}
			}
			for w.now < time.Minute {
				w.offerAtRandom()
				w.operateAtRandom()
				if faulty {
					w.breakAtRandom()
				}
				w.run(w.between(0, 300*ms))
			}
			w.weather = weather{}
			w.settle()
			w.checkEndings(faulty)
		})
	}
}

func (w *world) defineAtRandom() {
	perKey := func() string {
		return pick(w, ``, ``, `"per_key":{"rate":"5/s"}`, `"per_key":{"concurrency":1,"capacity":30}`,
			`"per_key":{"rate":"3/s","burst":2,"concurrency":2,"overrides":{"key-0":{"rate":"30/s"}}}`)
	}
	quotas := func() string { return pick(w, ``, ``, `"quotas":["20/s"]`, `"quotas":["9/500ms","60/10s"]`) }
	join := func(settings ...string) string {
		return strings.Join(slices.DeleteFunc(settings, func(s string) bool { return s == "" }), ",")
	}
	w.defineBudget("shared", join(pick(w, ``, `"rate":"25/s"`, `"rate":"100/s","burst":10`), pick(w, ``, `"concurrency":4`), quotas(), perKey()))
	for _, queue := range chaosQueues {
		rate := pick(w, `"rate":"unlimited"`, `"rate":"10/s"`, `"rate":"40/s","burst":5`, `"rate":"300/s"`, `"rate":"50/s","ramp_up":"2s"`, `"rate":"80/s","adaptive":{"min_rate":"5/s"}`)
		feeds := ""
		if queue == "a" {
			feeds = pick(w, ``, `"feeds":"c"`)
		}
		w.define(queue, join(
			rate, feeds, quotas(), perKey(), pick(w, ``, `"budget":"shared"`),
			pick(w, ``, `"concurrency":1`, `"concurrency":5`), pick(w, `"capacity":40`, `"capacity":400`), pick(w, `"lease":"1s"`, `"lease":"5s"`),
			`"dead":{"max":10000},"retry":{"attempts":3,"backoff":"100ms","max_backoff":"2s","max_hold":"2s"}`,
		))
	}
}

func (w *world) addFickleWorker(queue string) {
	w.addWorkerWith(queue, pick(w, 1, 8, 1000), pick(w, "", jobs.ScopeKey, jobs.ScopeQueue, jobs.ScopeBudget), func(s start) wire.Outcome {
		o := wire.Outcome{Took: pick(w, 0, ms, ms, 30*ms, w.between(0, 200*ms))}
		switch {
		case s.at > 20*time.Second && s.at < 26*time.Second && queue == "b", w.chance(0.01):
			o.Result = wire.Unreachable
		case w.chance(0.1):
			o.Result = wire.Failed
		case w.chance(0.02):
			o.Result, o.RetryAfter = wire.Throttled, pick(w, 0, 300*ms, time.Hour)
		case w.chance(0.01):
			o.Result = wire.Permanent
		case w.chance(0.005):
			o.Took = 7 * time.Second
		}
		return o
	})
}

func (w *world) offerAtRandom() {
	batch := make([]*job, pick(w, 1, 1, 3, 20))
	for i := range batch {
		batch[i] = w.newJob(wire.Offer{
			Queue: pick(w, chaosQueues...), Key: pick(w, "", keyName(0), keyName(w.random.IntN(6))),
			Priority: pick(w, jobs.Normal, jobs.Normal, jobs.High, jobs.Low), Cost: pick[int64](w, 1, 1, 1, 5),
			Delay: pick(w, 0, 0, 0, w.between(0, 15*time.Second)), TTL: pick(w, 0, 0, 0, w.between(ms, 10*time.Second)),
			Body: make([]byte, pick(w, 0, 200, 4000, 100_000)),
		})
	}
	w.offer(batch...)
}

func (w *world) operateAtRandom() {
	ignore := func(wire.Message) {}
	queue, key := pick(w, chaosQueues...), pick(w, "", keyName(0))
	switch j := pick(w, w.jobs...); {
	case w.chance(0.01):
		w.call(&wire.Command{Op: wire.OpPause, Name: queue, Key: key}, ignore)
	case w.chance(0.1):
		w.call(&wire.Command{Op: wire.OpResume, Name: queue, Key: key}, ignore)
	case w.chance(0.01):
		w.call(&wire.Command{Op: wire.OpReplay, Name: queue}, ignore)
	case w.chance(0.1):
		w.call(&wire.Command{Op: pick(w, wire.OpGet, wire.OpKeys, wire.OpDead), Name: queue}, ignore)
	case w.chance(0.2) && j.accepted:
		delete(w.queues[j.Queue].unstarted, j)
		w.call(&wire.Command{Op: wire.OpCancel, Name: j.Queue, IDs: []string{j.id.String()}}, func(reply wire.Message) {
			_, cancelled := reply.(*wire.Reply)
			j.cancelled = j.cancelled || cancelled
		})
	}
}

func (w *world) breakAtRandom() {
	switch victim := pick(w, w.workers...); {
	case w.chance(0.01):
		w.failOver(pick(w, 0, 20*ms, 4*time.Second))
	case w.chance(0.01):
		// The old keeper does not know that it has been replaced.
		w.elect()
	case victim.dead:
	case w.chance(0.03):
		pick(w, victim.kill, victim.stop)()
		w.addFickleWorker(victim.queue)
	case w.chance(0.02):
		victim.freeze(w.between(10*ms, 7*time.Second))
	}
}

// settle lets late messages land, lifts every pause, and waits for the queues to empty.
func (w *world) settle() {
	w.run(10 * time.Second)
	for _, queue := range chaosQueues {
		w.command(wire.Command{Op: wire.OpResume, Name: queue})
		w.command(wire.Command{Op: wire.OpResume, Name: queue, Key: keyName(0)})
	}
	for _, queue := range chaosQueues {
		w.drain(queue, time.Hour)
	}
	w.run(time.Minute)
	w.failOver(0)
}

func (w *world) checkEndings(faulty bool) {
	accepted, kept := 0, 0
	for _, j := range w.jobs {
		if !j.accepted {
			if j.refusal == nil || !faulty && j.starts > 0 {
				w.t.Fatalf("a job with the answer %v started %d times", j.refusal, j.starts)
			}
			continue
		}
		accepted++
		status := w.status(j)
		explained := map[jobs.State]bool{
			jobs.Done:      j.successes == 1 || faulty && j.successes > 1,
			jobs.Dead:      j.failures > 0 || faulty && strings.Contains(status.LastError, "lapsed"),
			jobs.Expired:   j.TTL > 0,
			jobs.Cancelled: j.cancelled,
		}
		if !explained[status.State] {
			w.t.Fatalf("job %d of %s is %s (%s) after %d starts, %d successes and %d failures", j.id.Seq, j.Queue, status.State, status.LastError, j.starts, j.successes, j.failures)
		}
		if status.State == jobs.Dead {
			kept += len(j.Body)
		}
	}
	w.expect("accepted jobs", accepted, 100, len(w.jobs))
	w.expect("bytes in the idle log", w.log.size(), kept, 2*kept+1<<20)
}
