//go:build unix

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/loadtest/traffic"
	"github.com/weirq/weir/queue/spec"
)

func TestAnAcceptedJobOutlivesEveryProcess(t *testing.T) {
	w := start(t, embedded, "rate: unlimited")
	w.weir("pause", "q")
	if tally := w.flood(500); tally.Accepted != 500 {
		t.Fatalf("the answers were %v", tally.Answers)
	}
	w.powerCut()
	if depth := w.describe().Stats.Depth; depth != 500 {
		t.Errorf("depth is %d after the restart, want 500", depth)
	}
	w.weir("resume", "q")
	w.keepsItsPromises(withNoFault)
}

func TestCapacityIsExactOverTwoIngresses(t *testing.T) {
	w := start(t, redundant, "rate: 1000/s, capacity: 137")
	w.weir("pause", "q")
	if tally := w.flood(2000); tally.Accepted != 137 || tally.Answers["429 capacity"] != 2000-137 {
		t.Errorf("the answers were %v, want 137 accepted and the rest refused", tally.Answers)
	}
	w.weir("resume", "q")
	w.keepsItsPromises(withNoFault)
}

func (w *world) expectFull(reason spec.Reason, payload string) {
	w.t.Helper()
	reply := w.expect(http.StatusTooManyRequests, http.MethodPost, "/jobs", payload)
	if seconds, err := strconv.Atoi(reply.Header.Get("Retry-After")); reply.Reason != reason || err != nil || seconds < 1 {
		w.t.Errorf("got %v for the reason %q, with Retry-After %q; want %q and a wait", reply, reply.Reason, reply.Header.Get("Retry-After"), reason)
	}
}

func TestCapacityCountsEveryUnfinishedJob(t *testing.T) {
	w := start(t, embedded, "rate: 100/s, capacity: 4, concurrency: 1, retry: {backoff: 1h}")
	w.answerAll(failed)
	w.submit("in backoff")
	w.await("a job in backoff", func(s spec.Stats) bool { return s.Scheduled == 1 })
	release := w.hang(t)
	w.submit("running")
	w.awaitDeliveries(2)
	w.submit("waiting")
	w.submit("delayed", "Weir-Delay", "1h")
	w.expectFull(spec.Capacity, "one too many")

	release()
	w.await("only the scheduled jobs", func(s spec.Stats) bool { return s.Depth == 2 })
	w.submit("there is room again")
}

func TestAQueueFullOfBytesStillRetriesAndDeadLetters(t *testing.T) {
	w := start(t, embedded, "rate: 100/s, max_bytes: 100KiB, retry: {attempts: 2, backoff: 10ms}")
	w.weir("pause", "q")
	payload := strings.Repeat("x", 30<<10)
	recovers, dies, succeeds := w.submit(payload), w.submit(payload), w.submit(payload)
	w.expectFull(spec.MaxBytes, payload)

	w.answerWith(func(d delivery) answer {
		if d.ID == dies || d.ID == recovers && d.Attempt == 1 {
			return failed
		}
		return done
	})
	w.weir("resume", "q")
	w.awaitEmpty()
	for id, want := range map[string]jobs.State{recovers: jobs.Done, dies: jobs.Dead, succeeds: jobs.Done} {
		if got := w.status(id).State; got != want {
			t.Errorf("a job is %s, want %s", got, want)
		}
	}
}

func TestIdleTimeIsNotMadeUpAndRetriesKeepTheRate(t *testing.T) {
	w := start(t, redundant, "rate: 40/s, concurrency: 4, retry: {backoff: 10ms}")
	w.answerWith(func(d delivery) answer {
		if d.Attempt == 1 {
			return failed
		}
		return done
	})
	w.preload(1)
	w.awaitEmpty()
	time.Sleep(time.Second) // The idle time, worth 40 jobs.
	w.preload(40)
	w.keepsItsPromises(withNoFault)
	if got := len(w.deliveries()); got != 2*41 {
		t.Errorf("%d deliveries, want two for each of 41 jobs", got)
	}
}

func TestTheRateIsTheFleetsAsWorkersJoinAndDie(t *testing.T) {
	w := start(t, embedded, "rate: 20/s, concurrency: 4, lease: 2s")
	w.preload(2000)
	grow := func(size int) {
		for len(w.fleet.Workers) < size {
			_, err := w.fleet.AddWorker()
			w.check(err)
		}
		w.restart()
		w.await(fmt.Sprint(size, " workers"), func(s spec.Stats) bool { return s.Workers == size })
		w.awaitMore(30)
	}
	grow(1)
	grow(3)
	grow(8)
	proctest.Kill(w.fleet.Workers[:4]...)
	w.check(w.fleet.Workers[4].Stop(t.Context()))
	w.awaitMore(30)

	q := w.await("3 workers", func(s spec.Stats) bool { return s.Workers == 3 })
	if over := traffic.OverRate(q, w.arrivals(), afterFaults); over > 0 {
		t.Errorf("a window held %d jobs too many", over)
	}
}

func TestThrottlingUsesNoAttempt(t *testing.T) {
	w := start(t, embedded, "rate: 100/s, retry: {attempts: 1, max_hold: 200ms}")
	w.answerWith(func(d delivery) answer {
		if len(w.deliveriesOf(d.ID)) <= 5 {
			return throttled("1")
		}
		return done
	})
	id := w.submit("patient")
	w.awaitEmpty()
	seen := w.deliveriesOf(id)
	if state := w.status(id).State; state != jobs.Done || len(seen) != 6 || seen[5].Attempt != 1 {
		t.Errorf("the job is %s after %+v; want it done on its sixth delivery and first attempt", state, seen)
	}
}

func TestWaitingLongerThanTheLeaseIsNotFailing(t *testing.T) {
	w := start(t, embedded, "rate: 1/3s, lease: 1s, retry: {attempts: 1}")
	w.preload(2)
	w.keepsItsPromises(withNoFault)
	if totals := w.describe().Stats.Totals; totals.Failed+totals.Lapsed > 0 {
		t.Errorf("the totals are %+v", totals)
	}
}

func TestBytesSurviveDeliveryRetryRestartAndReplay(t *testing.T) {
	w := start(t, embedded, "rate: 1000/s, retry: {attempts: 2, backoff: 10ms}")
	w.answerAll(failed)
	type payload struct{ contentType, body string }
	const jsonType = "application/json"
	payloads := []payload{
		{jsonType, "0"},
		{jsonType, "null"},
		{jsonType, "9223372036854775809"},
		{jsonType, `{ "b" : 1.0,  "a":"<\u00e9>" }`},
		{"text/plain; charset=UTF-8", ""},
		{"application/octet-stream", "\xff\xfe\x00\xc3\x28\r\n"},
		{"application/x-www-form-urlencoded", "to=%2B4420&text=a+b&to=007"},
		{"image/png", strings.Repeat("\x89\x00", jobs.MaxPayload/2)},
	}
	want := map[string]payload{}
	for _, p := range payloads {
		want[w.submit(p.body, "Content-Type", p.contentType)] = p
		want[w.submitLine(fmt.Sprintf(`{"payload_base64": %q, "content_type": %q}`, base64.StdEncoding.EncodeToString([]byte(p.body)), p.contentType))] = p
		if p.contentType == jsonType {
			want[w.submitLine(`{"payload": `+p.body+`}`)] = p
		}
	}
	w.await("every job dead", func(s spec.Stats) bool { return s.Dead == int64(len(want)) })
	w.powerCut()
	w.answerAll(done)
	w.weir("dead", "replay", "q")
	w.await("every job done", func(s spec.Stats) bool { return s.Dead == 0 && s.Depth == 0 })

	for id, p := range want {
		seen := w.deliveriesOf(id)
		if len(seen) < 3 {
			t.Errorf("%.40q was delivered %d times, want a try, a retry and a replay", p.body, len(seen))
		}
		for _, d := range seen {
			if got := (payload{d.ContentType, d.Body}); got != p {
				t.Errorf("sent %.40q, received %.40q", p, got)
			}
		}
	}
}

// submitLine sends a batch of one line, and returns the job's id.
func (w *world) submitLine(line string) string {
	w.t.Helper()
	var batch struct{ Results []struct{ ID string } }
	w.check(json.Unmarshal(w.expect(http.StatusOK, http.MethodPost, "/batch", line).Body, &batch))
	return batch.Results[0].ID
}
