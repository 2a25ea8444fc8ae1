package api_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/spec"
)

func (in *ingress) leasesNothing() {
	in.t.Helper()
	same(in.t, "jobs leased", len(read[body.Leases](in.call("POST", sms+"/leases", `{"max": 10, "wait": "20ms"}`).is(200)).Jobs), 0)
}

// dead reads every page.
func (in *ingress) dead(limit int) (all []spec.DeadJob) {
	in.t.Helper()
	for cursor := ""; ; {
		page := read[spec.DeadPage](in.call("GET", fmt.Sprintf("%s/dead?limit=%d&cursor=%s", sms, limit, cursor), "").is(200))
		if len(page.Jobs) > limit {
			in.t.Errorf("a page of %d jobs, over the limit of %d", len(page.Jobs), limit)
		}
		if all, cursor = append(all, page.Jobs...), page.Next; cursor == "" {
			same(in.t, "total", page.Total, int64(len(all)))
			return all
		}
	}
}

func TestLeaseWaitsThenIsExtendedAndFinished(t *testing.T) {
	t.Parallel()
	in := start(t, plain)
	waiting := in.later("POST", sms+"/leases", `{"wait": 50}`)
	id := in.submit("hello")
	l := read[body.Leases]((<-waiting).is(200)).Jobs[0]
	same(t, "job", l.ID, id)
	if end := read[body.Extended](in.settle(l, "extend", "").is(200)).ExpiresAt; time.Until(end).Round(5*time.Minute) != 10*time.Minute {
		t.Errorf("a lease of 10m was extended to %s", end)
	}
	in.settle(l, "done", "").is(204)
	same(t, "state", in.job(id).State, jobs.Done)
	in.settle(l, "fail", "").refused(409, spec.LeaseLapsed)
	in.settle(body.Lease{Lease: id}, "done", "").refused(404, spec.NoJob, "not the job's id")
}

func TestLapsedLeaseConflicts(t *testing.T) {
	t.Parallel()
	in := start(t, `{"rate": "unlimited", "lease": "1s"}`)
	id := in.submit("")
	lapsed := in.take(1)[0]
	in.awaitState(id, jobs.Waiting)
	in.call("PATCH", sms, plain).is(200)
	again := in.take(1)[0]
	same(t, "id and attempt", fmt.Sprint(again.ID, again.Attempt), fmt.Sprint(id, 1))
	for _, verb := range []string{"done", "extend", "fail"} {
		in.settle(lapsed, verb, "").refused(409, spec.LeaseLapsed)
	}
	in.settle(again, "done", "").is(204)
}

func TestLeasesKeepTheQueuesLimits(t *testing.T) {
	t.Parallel()
	for limit, c := range map[spec.Limit]struct {
		settings string
		allowed  int
	}{
		spec.ByRate:        {`"rate": "1/h", "burst": 2`, 2},
		spec.ByQuota:       {`"rate": "unlimited", "quotas": ["3/h"]`, 3},
		spec.ByConcurrency: {`"rate": "unlimited", "concurrency": 4`, 4},
	} {
		in := start(t, `{"lease": "10m", "tolerance": "1s", `+c.settings+`}`)
		in.batch(200, strings.Repeat(oneLine, 10))
		in.take(c.allowed)
		in.leasesNothing()
		same(t, "limit", in.stats().LimitedBy, limit)
	}
}

func TestFailingALease(t *testing.T) {
	t.Parallel()
	in := start(t, plain)
	fail := func(content string) spec.Status {
		in.submit("")
		l := in.take(1)[0]
		in.settle(l, "fail", `{"permanent": true, "throttled": true}`).refused(422, spec.Invalid, "at most one")
		in.settle(l, "fail", content).is(204)
		return in.job(l.ID)
	}
	retried := fail(`{"error": "no <signal>", "retry_after": 3600}`)
	same(t, "retried", fmt.Sprintln(retried.State, retried.Attempts, retried.LastError, time.Until(retried.DueAt).Round(time.Hour)), "scheduled 1 no <signal> 1h0m0s\n")
	same(t, "unreachable", fail(`{"unreachable": true, "retry_after": "1h"}`).State, jobs.Scheduled)
	same(t, "permanent", fail(`{"permanent": true}`).State, jobs.Dead)

	throttled := fail(`{"throttled": true, "retry_after": "30m"}`)
	same(t, "attempts used by throttling", throttled.Attempts, 0)
	in.leasesNothing()
	same(t, "limit", in.stats().LimitedBy, spec.ByThrottle)
	in.call("POST", sms+"/resume", "").is(200)
	same(t, "the job after a resume", in.take(1)[0].ID, throttled.ID)
}

func TestBadLeaseRequests(t *testing.T) {
	t.Parallel()
	in := start(t, plain)
	for content, word := range map[string]string{
		`{"max": 0}`: "max", `{"max": -1}`: "max", `{"max": 1001}`: "1000", `{"maximum": 1}`: "maximum",
		`{"wait": "11m"}`: "10m", `{"wait": -1}`: "negative", `{"wait": 1e300}`: "10m", `{"wait": "soon"}`: "soon",
	} {
		in.call("POST", sms+"/leases", content).refused(422, spec.Invalid, word)
	}
}

func TestDeadJobs(t *testing.T) {
	t.Parallel()
	in := start(t, plain)
	same(t, "dead at first", len(in.dead(3)), 0)
	in.batch(200, strings.Repeat(oneLine, 8))
	var ids, listed []string
	for _, l := range in.take(8) {
		in.settle(l, "fail", `{"permanent": true, "error": "no such number"}`).is(204)
		ids = append(ids, l.ID)
	}
	for _, job := range in.dead(3) {
		listed = append(listed, job.ID)
		same(t, "last error", job.LastError, "no such number")
	}
	same(t, "listed", listed, ids)
	in.call("GET", sms+"/dead?limit=0", "").refused(422, spec.Invalid, "limit")
	in.call("GET", sms+"/dead?cursor=nonsense", "").refused(422, spec.Invalid, "cursor")

	replay := func(content string) spec.Replayed {
		return read[spec.Replayed](in.call("POST", sms+"/dead/replay", content).is(200))
	}
	remove := func(content string) int64 {
		return read[body.Deleted](in.call("DELETE", sms+"/dead", content).is(200)).Deleted
	}
	for _, content := range []string{`{"id": "` + ids[0] + `"}`, `{"ids": null}`, `["` + ids[0] + `"]`} {
		in.call("DELETE", sms+"/dead", content).refused(422, spec.Invalid)
	}
	same(t, "replay of none", replay(`{"ids": []}`), spec.Replayed{})
	same(t, "deletion of none", remove(`{"ids": []}`), 0)
	same(t, "replay of one", replay(`{"ids": ["`+ids[0]+`"]}`), spec.Replayed{Replayed: 1})
	same(t, "deletion of one", remove(`{"ids": ["`+ids[1]+`"]}`), 1)
	in.call("PATCH", sms, `{"capacity": 3, "dead": {"max": 100}}`).is(200)
	same(t, "replay of all that fit", replay(""), spec.Replayed{Replayed: 2, Remaining: 4})
	same(t, "deletion of all", remove(""), 4)
}
