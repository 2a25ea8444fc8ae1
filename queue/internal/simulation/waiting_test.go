package simulation

import (
	"strings"
	"testing"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/spec"
)

func replying(result wire.Result) handler {
	return func(start) wire.Outcome { return wire.Outcome{Result: result, Took: ms, Error: "no"} }
}

func failingOnce(s start) wire.Outcome {
	if s.attempt == 1 {
		return replying(wire.Failed)(s)
	}
	return succeed(s)
}

func (w *world) expectState(j *job, want jobs.State) spec.Status {
	w.t.Helper()
	status := w.status(j)
	if status.State != want {
		w.t.Fatalf("at %v, job %d is %s (%s), want %s", w.now, j.id.Seq, status.State, status.LastError, want)
	}
	return status
}

func TestRetriesAndReplaysKeepTheRate(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"100/s","retry":{"attempts":2,"backoff":"100ms"}`)
	w.fill("q", 4000)
	w.addWorker("q", func(s start) wire.Outcome { return pick(w, succeed, replying(wire.Failed))(s) })
	w.drain("q", 2*time.Minute)
	replayed := w.command(wire.Command{Op: wire.OpReplay, Name: "q"}).Count
	w.expect("jobs replayed", int(replayed), 900, 1100)
	w.fill("q", 1000)
	w.run(10 * time.Second)
	w.expect("starts in 10 s", w.started(10*time.Second, nil), 990, 1001)
}

func TestBackoffHoldsNoSlot(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"unlimited","concurrency":2,"retry":{"backoff":"1h"}`)
	w.fill("q", 5000)
	w.addWorker("q", failingOnce)
	w.run(time.Minute)
	w.expect("scheduled", int(w.expectLimit("q", spec.BySchedule).Scheduled), 5000, 5000)
	fresh := w.fill("q", 1)[0]
	w.run(2 * ms)
	w.expect("starts of a new job", fresh.starts, 1, 1)
}

func TestParkedJobsDrainAfterARestart(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"50/s","retry":{"backoff":"1m"},"per_key":{"rate":"1/m"}`)
	w.fill("q", 100)
	w.submit(100, wire.Offer{Queue: "q", Delay: 2 * time.Minute})
	w.submit(3, wire.Offer{Queue: "q", Key: "slow"})
	w.addWorker("q", failingOnce)
	w.run(10 * time.Second)
	w.workers[0].kill()
	w.failOver(time.Second)
	w.addWorker("q", failingOnce)
	w.drain("q", 10*time.Minute)
	w.expect("starts", len(w.starts), 2*203, 2*203)
}

func TestPauseOutlastsRestartAndMakesNoHerd(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"10/s","retry":{"backoff":"20s"}`)
	w.fill("q", 50)
	w.submit(50, wire.Offer{Queue: "q", Delay: 30 * time.Second})
	w.addWorker("q", failingOnce)
	w.run(6 * time.Second)
	w.command(wire.Command{Op: wire.OpPause, Name: "q"})
	w.run(time.Minute)
	w.failOver(time.Second)
	w.run(time.Minute)
	w.expect("starts while paused", w.started(2*time.Minute, nil), 0, 0)
	w.expectLimit("q", spec.ByPause)
	w.command(wire.Command{Op: wire.OpResume, Name: "q"})
	w.run(time.Second)
	w.expect("starts on resuming", w.started(time.Second, nil), 10, 11)
}

func TestLongWaitsAndRunsOutlastTheLease(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"1/10s","lease":"1s"`)
	all := append(w.fill("q", 3), w.submit(1, wire.Offer{Queue: "q", Delay: time.Minute})...)
	w.addWorker("q", taking(10*time.Second))
	w.addWorker("q", taking(10*time.Second))
	w.drain("q", 2*time.Minute)
	for _, j := range all {
		w.expect("starts", j.starts, 1, 1)
	}
}

func TestKilledWorkersJobsReturnAfterOneLease(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"unlimited","lease":"5s","retry":{"attempts":1}`)
	j := w.fill("q", 1)[0]
	doomed := w.addWorker("q", taking(time.Hour))
	w.run(time.Minute)
	doomed.kill()
	w.addWorker("q", succeed)
	w.run(4 * time.Second)
	w.expectState(j, jobs.Running)
	w.run(1100 * ms)
	w.expectState(j, jobs.Done)
}

func TestJobThatKillsItsWorkersDies(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"unlimited","lease":"1s"`)
	j := w.fill("q", 1)[0]
	for range 7 {
		p := w.addWorker("q", taking(time.Hour))
		w.run(2 * time.Second)
		p.kill()
	}
	w.expectState(j, jobs.Dead)
	w.expect("starts", j.starts, 5, 5)
}

func TestThrottlingCostsNoAttempt(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"10/s","retry":{"attempts":1,"throttled_for":"1h"}`)
	lucky := w.fill("q", 1)[0]
	w.addWorker("q", func(s start) wire.Outcome {
		if s.job == lucky && lucky.starts > 5 {
			return succeed(s)
		}
		return replying(wire.Throttled)(s)
	})
	w.run(time.Minute)
	w.expectState(lucky, jobs.Done)
	w.expect("failures", int(w.stats("q").Totals.Failed), 0, 0)

	unlucky := w.fill("q", 1)[0]
	w.run(59 * time.Minute)
	w.expectState(unlucky, jobs.Waiting)
	w.run(62 * time.Minute)
	if status := w.expectState(unlucky, jobs.Dead); !strings.Contains(status.LastError, "throttled_for") {
		t.Errorf("died of %q", status.LastError)
	}
}

func TestThrottlingHoldsItsScopeAcrossFailover(t *testing.T) {
	for scope, stopped := range map[jobs.Scope][3]bool{
		jobs.ScopeKey:    {true, false, false},
		jobs.ScopeQueue:  {true, true, false},
		jobs.ScopeBudget: {true, true, true},
	} {
		t.Run(string(scope), func(t *testing.T) {
			w := newWorld(t, 1)
			w.defineBudget("b", `"rate":"30/s"`)
			throttled := false
			for _, queue := range []string{"x", "y"} {
				w.define(queue, `"rate":"30/s","budget":"b","retry":{"max_hold":"20s"}`)
				w.addWorkerWith(queue, 100, scope, func(s start) wire.Outcome {
					if s.job.Key == "noisy" && !throttled {
						throttled = true
						return wire.Outcome{Result: wire.Throttled, RetryAfter: time.Hour}
					}
					return succeed(s)
				})
			}
			for _, o := range []wire.Offer{{Queue: "x", Key: "noisy"}, {Queue: "x", Key: "quiet"}, {Queue: "y"}} {
				w.submit(1000, o)
			}
			w.run(5 * time.Second)
			w.failOver(time.Second)
			w.run(13 * time.Second)
			for i, match := range []func(start) bool{ofKey("noisy"), ofKey("quiet"), ofQueue("y")} {
				if n := w.started(18*time.Second, match); (n == 0) != stopped[i] {
					t.Errorf("stream %d started %d jobs during the hold", i, n)
				}
			}
			w.run(3 * time.Second)
			w.expect("noisy jobs after max_hold", w.started(time.Second, ofKey("noisy")), 6, 9)
		})
	}
}

func TestLongOutageKillsNothing(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"10/s","capacity":500,"retry":{"attempts":1}`)
	w.addWorker("q", func(s start) wire.Outcome {
		if s.at < 2*time.Hour {
			return replying(wire.Unreachable)(s)
		}
		return succeed(s)
	})
	w.fill("q", 500)
	w.run(time.Hour)
	w.failOver(time.Second)
	w.run(59 * time.Minute)
	w.expect("dead", int(w.expectLimit("q", spec.ByOutage).Dead), 0, 0)
	if refused := w.submit(1, wire.Offer{Queue: "q"})[0].refusal; refused == nil || refused.Reason != spec.Capacity {
		t.Errorf("a submit to the full queue got %v", refused)
	}
	for i := 1; i < len(w.starts); i++ {
		if gap := w.starts[i].at - w.starts[i-1].at; gap > 30*time.Second {
			t.Fatalf("probes were %v apart", gap)
		}
	}
	w.expect("probes in ten minutes", w.started(10*time.Minute, nil), 20, 40)
	w.drain("q", 3*time.Minute)
	w.expect("done", int(w.stats("q").Totals.Done), 500, 500)
}

func TestHighPriorityGoesFirstAndExpires(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"10/s"`)
	w.fill("q", 1000)
	w.addWorker("q", succeed)
	w.run(time.Second)
	codes := w.submit(30, wire.Offer{Queue: "q", Priority: jobs.High, TTL: 2 * time.Second})
	w.run(3 * time.Second)
	w.expect("codes sent", w.started(time.Hour, func(s start) bool { return s.job.TTL > 0 }), 19, 20)
	w.expectState(codes[0], jobs.Done)
	w.expectState(codes[29], jobs.Expired)
}

func TestProbesKeepRotating(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"10/s","retry":{"backoff":"10ms"}`)
	all := w.fill("q", 3)
	w.addWorker("q", func(s start) wire.Outcome {
		if s.at < 10*time.Minute || s.job == all[0] {
			return replying(wire.Unreachable)(s)
		}
		return succeed(s)
	})
	w.run(11 * time.Minute)
	w.expectState(all[1], jobs.Done)
	w.expectState(all[2], jobs.Done)
}

func TestOnlyTheThrottledJobLosesItsPlace(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"100/s"`)
	all := w.fill("q", 1000)
	w.addWorker("q", func(s start) wire.Outcome {
		if s.job == all[0] {
			return wire.Outcome{Result: wire.Throttled, RetryAfter: time.Second}
		}
		return succeed(s)
	})
	w.run(2 * time.Second)
	for i, s := range w.starts {
		if s.job != all[i] {
			t.Fatalf("start %d was job %d", i+1, s.job.id.Seq)
		}
	}
}

func TestProbeThatLeavesItsBudgetFreesIt(t *testing.T) {
	w := newWorld(t, 1)
	w.defineBudget("b", `"rate":"100/s"`)
	w.define("leaves", `"rate":"100/s","budget":"b"`)
	w.define("stays", `"rate":"100/s","budget":"b"`)
	w.fill("leaves", 100)
	w.addWorkerWith("leaves", 100, jobs.ScopeBudget, func(start) wire.Outcome {
		return wire.Outcome{Result: wire.Unreachable, Took: time.Minute}
	})
	w.run(90 * time.Second)
	w.expectLimit("stays", spec.ByOutage)
	w.change("leaves", `"budget":null`)
	w.fill("stays", 1)
	w.addWorker("stays", succeed)
	w.drain("stays", time.Minute)
}

func TestWaitingPullIsAnsweredAtAHandOver(t *testing.T) {
	w := newWorld(t, 1)
	w.define("q", `"rate":"10/s"`)
	var answer wire.Message
	w.call(&wire.Pull{Queue: "q", Max: 1, Wait: time.Minute}, func(reply wire.Message) { answer = reply })
	w.run(time.Second)
	w.keeper.machine.EndPulls()
	w.keeper.step()
	w.run(ms)
	if _, granted := answer.(*wire.Grant); !granted {
		t.Errorf("got %v, want an empty grant", answer)
	}
}
