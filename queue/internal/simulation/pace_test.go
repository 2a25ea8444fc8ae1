package simulation

import (
	"fmt"
	"testing"
	"time"

	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/spec"
)

// In every test, the audit also fails the first start that breaks a rate, a quota or a concurrency.

func TestRateIsTheFleets(t *testing.T) {
	for _, workers := range []int{1, 3, 8} {
		t.Run(fmt.Sprint(workers), func(t *testing.T) {
			w := newWorld(t, 1)
			w.define("q", `"rate":"20/s"`)
			w.fill("q", 2000)
			for range workers {
				w.addWorker("q", succeed)
			}
			for i := range 6 {
				w.run(10 * time.Second)
				// Until it is missed, a dead worker takes a few permits with it.
				w.expect("starts in 10 s", w.started(10*time.Second, nil), 190, 201)
				pick(w, w.workers[i].kill, w.workers[i].stop)()
				w.addWorker("q", succeed)
			}
			w.expectLimit("q", spec.ByRate)
			w.drain("q", time.Minute)
		})
	}
}

func TestBacklogReachesTheRate(t *testing.T) {
	for _, rate := range []int{1, 100, 5000} {
		w := newWorld(t, 1)
		w.define("q", fmt.Sprintf(`"rate":"%d/s"`, rate))
		w.fill("q", 6*rate+5)
		for range 3 {
			w.addWorker("q", succeed)
		}
		w.run(5500 * ms)
		w.expect("starts in 5 s", w.started(5*time.Second, nil), 5*rate*995/1000, 5*rate+1+rate/200)
	}
}

func TestIdleTimeIsNotMadeUp(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"10/s"`)
	w.addWorker("q", succeed)
	w.fill("q", 1)
	w.run(950 * ms)
	w.fill("q", 30)
	w.run(time.Second)
	w.expect("starts in the second after the burst", w.started(time.Second, nil), 10, 11)
}

func TestBurstLeavesAtOnce(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"1/s","burst":50`)
	w.addWorker("q", succeed)
	w.run(time.Second)
	w.fill("q", 100)
	w.run(100 * ms)
	w.expect("starts", len(w.starts), 50, 50)
}

func TestFailoverRefillsNoQuota(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"20/s","quotas":["300/24h"]`)
	w.fill("q", 1000)
	w.addWorker("q", succeed)
	for range 20 {
		w.run(1100 * ms)
		w.failOver(pick(w, 0, 4*time.Second))
	}
	w.run(time.Hour)
	// Each keeper forfeits the permits that were on their way when it died.
	w.expect("starts", len(w.starts), 260, 300)
	stats := w.expectLimit("q", spec.ByQuota)
	w.expect("hours until it resumes", int(stats.ResumesAt.Sub(genesis.Std()).Hours()), 24, 24)
}

func TestConcurrencyBinds(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"10/s","concurrency":3`)
	w.fill("q", 100)
	w.addWorker("q", taking(2*time.Second))
	w.addWorker("q", taking(2*time.Second))
	w.run(21 * time.Second)
	w.expect("starts", len(w.starts), 33, 33)
	stats := w.expectLimit("q", spec.ByConcurrency)
	w.expect("seconds to drain", int(stats.DrainSeconds), 42, 47)
}

func TestFreeSlotsAreRefilled(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"unlimited","concurrency":40`)
	w.fill("q", 10_000)
	for range 4 {
		w.addWorker("q", taking(50*ms))
	}
	w.run(10 * time.Second)
	w.expect("starts", len(w.starts), 8000*95/100, 8000)
}

func TestStackedQuotas(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"unlimited","quotas":["3/s","20/10s"]`)
	w.fill("q", 200)
	w.addWorker("q", succeed)
	w.run(59 * time.Second)
	w.expect("starts", len(w.starts), 120, 120)
}

func TestDailyQuota(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"14/s","quotas":["50000/24h"]`)
	w.fill("q", 60_000)
	w.addWorker("q", succeed)
	w.expect("minutes to drain", int(w.stats("q").DrainSeconds/60), 24*60+10, 24*60+13)
	w.run(time.Hour)
	w.expect("starts in the first hour", len(w.starts), 50_000, 50_000)
	w.failOver(time.Minute)
	w.run(22 * time.Hour)
	w.expect("starts in the first day", len(w.starts), 50_000, 50_000)
	w.expectLimit("q", spec.ByQuota)
	w.run(80 * time.Minute)
	w.expect("starts", len(w.starts), 60_000, 60_000)
}

func TestBigJobsDoNotStarve(t *testing.T) {
	w := newWorld(t, 1)
	w.defineBudget("b", `"rate":"20/s","quotas":["20/s"]`)
	w.define("small", `"rate":"unlimited","budget":"b"`)
	w.define("big", `"rate":"unlimited","budget":"b"`)
	w.submit(1000, wire.Offer{Queue: "small"})
	w.submit(1000, wire.Offer{Queue: "big", Cost: 5})
	w.addWorker("small", succeed)
	w.addWorker("big", succeed)
	w.run(30 * time.Second)
	small, big := w.started(time.Hour, ofQueue("small")), w.started(time.Hour, ofQueue("big"))
	w.expect("big jobs", big, small-1, small+1)
	w.expect("cost", small+5*big, 520, 605)
}

func TestBudgetIsShared(t *testing.T) {
	w := newWorld(t, 1)
	w.defineBudget("b", `"rate":"10/s"`)
	for _, queue := range []string{"x", "y"} {
		w.define(queue, `"rate":"100/s","budget":"b"`)
		w.addWorker(queue, succeed)
	}
	w.fill("x", 1000)
	w.run(10 * time.Second)
	w.expect("x alone", w.started(10*time.Second, nil), 99, 101)
	w.fill("y", 1000)
	w.run(10 * time.Second)
	w.expect("x", w.started(10*time.Second, ofQueue("x")), 49, 51)
	w.expect("y", w.started(10*time.Second, ofQueue("y")), 49, 51)
	stats := w.expectLimit("y", spec.ByBudgetRate)
	w.expect("seconds to drain y", int(stats.DrainSeconds), 175, 190)
}

func TestRateChangesLive(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"1/h"`)
	w.fill("q", 1000)
	w.addWorker("q", succeed)
	w.run(time.Second)
	for _, rate := range []int{100, 5} {
		w.change("q", fmt.Sprintf(`"rate":"%d/s"`, rate))
		w.run(2100 * ms)
		w.expect("starts in 2 s", w.started(2*time.Second, nil), 2*rate-1, 2*rate+1)
	}
}

func TestRampUp(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"100/s","ramp_up":"10s"`)
	w.addWorker("q", succeed)
	for range 2 {
		w.fill("q", 1000)
		w.run(time.Second)
		w.expect("starts in the first second", w.started(time.Second, nil), 10, 20)
		stats := w.expectLimit("q", spec.ByRampUp)
		w.expect("seconds to drain", int(stats.DrainSeconds), 12, 14)
		w.run(11 * time.Second)
		w.expect("starts once warm", w.started(time.Second, nil), 99, 101)
		w.run(time.Minute)
	}
}

func TestSlowStagePushesBack(t *testing.T) {
	w := newWorld(t, 1)
	w.define("last", `"rate":"5/s","capacity":10`)
	w.define("first", `"rate":"100/s","feeds":"last"`)
	w.fill("first", 100)
	w.addWorker("last", succeed)
	var passedOn []*job
	w.addWorker("first", func(start) wire.Outcome {
		passedOn = append(passedOn, w.newJob(wire.Offer{Queue: "last"}))
		w.offer(passedOn[len(passedOn)-1])
		return wire.Outcome{Took: 20 * ms}
	})
	w.run(5100 * ms)
	w.expectLimit("first", spec.ByFeeds)
	w.drain("first", time.Minute)
	w.expect("runs of the first stage", len(passedOn), 100, 100)
	for _, j := range passedOn {
		if j.refusal != nil {
			t.Fatal(j.refusal)
		}
	}
}

func TestRampEndsOnTime(t *testing.T) {
	for _, c := range []struct {
		settings string
		cost     int64
	}{{`"rate":"1/m","ramp_up":"2m"`, 1}, {`"rate":"100/s","ramp_up":"2m"`, 6000}} {
		w := newWorld(t, 1)
		w.define("q", c.settings)
		w.submit(10, wire.Offer{Queue: "q", Cost: c.cost})
		w.addWorker("q", succeed)
		w.run(330 * time.Second)
		w.expect("starts", len(w.starts), 5, 5)
	}
}
