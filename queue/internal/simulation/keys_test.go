package simulation

import (
	"testing"
	"time"

	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/spec"
)

func TestDeepKeyBlocksNoOther(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"1000/s","capacity":200000,"per_key":{"rate":"1/s"}`)
	w.submit(100_000, wire.Offer{Queue: "q", Key: "deep"})
	w.addWorker("q", succeed)
	w.run(5500 * ms)
	stats := w.expectLimit("q", spec.ByKeyRate)
	w.expect("seconds to drain", int(stats.DrainSeconds), 99_990, 100_000)
	other := w.submit(1, wire.Offer{Queue: "q", Key: "other"})[0]
	w.run(20 * ms)
	w.expect("starts of the other key", other.starts, 1, 1)
}

func TestLimitedKeysHoldNoSlot(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"unlimited","per_key":{"rate":"1/3s"}`)
	for key := range 20 {
		w.submit(30, wire.Offer{Queue: "q", Key: keyName(key)})
	}
	w.addWorkerWith("q", 2, "", taking(100*ms))
	w.run(time.Minute)
	for key := range 20 {
		w.expect(keyName(key), w.started(time.Minute, ofKey(keyName(key))), 20, 20)
	}
}

func TestKeysTakeTurns(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"30/s"`)
	for key, count := range []int{5000, 500, 200} {
		w.submit(count, wire.Offer{Queue: "q", Key: keyName(key)})
	}
	w.addWorker("q", succeed)
	w.run(10 * time.Second)
	for key := range 3 {
		w.expect(keyName(key), w.started(time.Hour, ofKey(keyName(key))), 99, 101)
	}
}

func TestKeyLimitsChangeForWaitingJobs(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"unlimited","per_key":{"rate":"1/h"}`)
	w.submit(100, wire.Offer{Queue: "q", Key: "vip"})
	w.submit(100, wire.Offer{Queue: "q", Key: "plain"})
	w.addWorker("q", succeed)
	w.run(time.Second)
	w.change("q", `"per_key":{"overrides":{"vip":{"rate":"10/s"}}}`)
	w.run(5 * time.Second)
	w.expect("vip", w.started(5*time.Second, ofKey("vip")), 49, 51)
	w.expect("plain", w.started(time.Hour, ofKey("plain")), 1, 1)
}

func TestOneAtATimeKeepsOrder(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"unlimited","per_key":{"concurrency":1}`)
	for range 100 {
		w.submit(1, wire.Offer{Queue: "q", Key: keyName(w.random.IntN(3))})
	}
	done := map[string]uint64{}
	for range 3 {
		w.addWorker("q", func(s start) wire.Outcome {
			if w.chance(0.1) {
				return wire.Outcome{Result: wire.Throttled, RetryAfter: 50 * ms}
			}
			if s.job.id.Seq <= done[s.job.Key] {
				t.Errorf("job %d ran after job %d", s.job.id.Seq, done[s.job.Key])
			}
			done[s.job.Key] = s.job.id.Seq
			return wire.Outcome{Took: w.between(0, 100*ms)}
		})
	}
	w.run(500 * ms)
	w.failOver(time.Second)
	w.drain("q", time.Minute)
}

func TestKeyPauseAndPurge(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"10/s"`)
	w.command(wire.Command{Op: wire.OpPause, Name: "q", Key: "held"})
	w.submit(5, wire.Offer{Queue: "q", Key: "held"})
	w.submit(5, wire.Offer{Queue: "q", Key: "free"})
	w.failOver(time.Second)
	w.addWorker("q", succeed)
	w.run(5 * time.Second)
	w.expect("starts", len(w.starts), 5, 5)
	w.expectLimit("q", spec.ByKeyPause)
	w.expect("purged", int(w.command(wire.Command{Op: wire.OpPurge, Name: "q", Key: "held"}).Count), 5, 5)
}

func TestLimitedByNamesEveryLimit(t *testing.T) {
	for want, c := range map[spec.Limit]struct {
		queue, budget string
		slots         int
		handle        handler
	}{
		spec.ByNoWorkers:         {},
		spec.ByWorkerSlots:       {slots: 1, handle: taking(time.Hour)},
		spec.ByThrottle:          {slots: 9, handle: replying(wire.Throttled)},
		spec.ByBudgetQuota:       {budget: `"quotas":["5/h"]`, slots: 9, handle: succeed},
		spec.ByBudgetConcurrency: {budget: `"concurrency":2`, slots: 9, handle: taking(time.Hour)},
		spec.ByKeyRate:           {budget: `"per_key":{"rate":"1/m"}`, slots: 9, handle: succeed},
		spec.ByKeyConcurrency:    {queue: `,"per_key":{"concurrency":2}`, slots: 9, handle: taking(time.Hour)},
		spec.ByKeyThrottle:       {queue: `,"per_key":{"rate":"5/s"}`, slots: 9, handle: replying(wire.Throttled)},
		spec.ByKeyOutage:         {queue: `,"per_key":{"rate":"5/s"}`, slots: 9, handle: replying(wire.Unreachable)},
	} {
		t.Run(string(want), func(t *testing.T) {
			w := newWorld(t, 1)
			w.defineBudget("b", c.budget)
			w.define("q", `"rate":"10/s","budget":"b"`+c.queue)
			w.submit(100, wire.Offer{Queue: "q", Key: "k"})
			if c.handle != nil {
				w.addWorkerWith("q", c.slots, "", c.handle)
			}
			w.run(20 * time.Second)
			w.expectLimit("q", want)
		})
	}
}
