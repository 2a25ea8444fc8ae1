package queue_test

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue"
	"github.com/weirq/weir/queue/internal/broker"
	"github.com/weirq/weir/queue/internal/keeper"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

var writeArchive = flag.Bool("write-archive", false, "write the data directory of this format version to testdata; never do so for a version that has been released")

// The archives are written on this date. A keeper's clock never goes behind its
// log, so whenever they are opened no time has passed, and nothing has aged out.
var archiveDate = time.Date(2200, time.January, 1, 0, 0, 0, 0, time.UTC)

// manifest is what the process that wrote an archive was told.
type manifest struct {
	// Jobs are listed by queue, and then by idempotency key.
	Jobs map[string]map[string]spec.Status
	// Leases are those of each queue's running job.
	Leases map[string]string
}

const (
	manifestName    = "manifest.json"
	archiveSettings = `"capacity": 50, "quotas": ["6/24h"], "lease": "1h", "retry": {"backoff": "1h"}`
)

// The records of "swept" have been restated by a sweep, and those of "fresh" are as first written.
var archivedQueues = []string{"swept", "fresh"}

func archivedJob(name string) jobs.Request {
	return jobs.Request{
		Payload: []byte("\xff\x00" + name), ContentType: "text/plain", Headers: []jobs.Header{{Name: "ce-id", Value: name}},
		Key: name, IdempotencyKey: name, Priority: jobs.High,
	}
}

func TestEveryStoredFormatStillOpens(t *testing.T) {
	t.Parallel()
	if *writeArchive {
		archive(t, populate(t), archiveName(keeper.Format))
	}
	for format := 1; format <= keeper.Format; format++ {
		t.Run(fmt.Sprint("format ", format), func(t *testing.T) {
			dir, told := unpack(t, archiveName(format))
			q := embed(t, dir, "")
			for _, name := range archivedQueues {
				q.on(name).checkArchived(told)
			}
			equal(t, "the job in another group", string(q.on("far").lease().Payload), "far")
			equal(t, "the paused queue", q.on("paused").brief(), brief{"5/s", 100_000, true})
			refused(t, q.on("deleted").offer(text("")), queue.ErrNotFound, "deleted")
			equal(t, "the budget's rate", q.on("held").stats().RateInForce, new(10.0))
			q.on("held").awaitLimit(spec.ByThrottle)
			limiter := q.limiter(3)
			equal(t, "the limiter's last unit", []bool{take(t, limiter, "shop", 1).Allowed, take(t, limiter, "shop", 1).Allowed}, []bool{true, false})
		})
	}
}

func (r rig) checkArchived(told manifest) {
	t, ctx := r.t, r.t.Context()
	var states []jobs.State
	for name, status := range told.Jobs[r.name] {
		equal(t, name, r.status(status.ID), status)
		equal(t, "id of the repeat of "+name, r.submit(archivedJob(name)), status.ID)
		refused(t, r.offer(jobs.Request{IdempotencyKey: name}), queue.ErrInvalid, "another payload")
		states = append(states, status.State)
	}
	slices.Sort(states)
	equal(t, "states", slices.Compact(states), []jobs.State{jobs.Cancelled, jobs.Dead, jobs.Done, jobs.Expired, jobs.Running, jobs.Scheduled, jobs.Waiting})
	equal(t, "the operator's capacity", r.declare(r.name, archiveSettings).describe().Capacity, 40)
	equal(t, "the dead payload", r.listDead(0)[0].Payload, archivedJob("dead").Payload)
	check(t, r.Settle(ctx, r.name, told.Leases[r.name], nil))

	equal(t, "jobs while the waiting one's key is paused", r.leaseNow(), nil)
	check(t, r.Resume(ctx, r.name, "waiting"))
	job := r.finish(nil)
	equal(t, "the waiting job", jobs.Request{
		Payload: job.Payload, ContentType: job.ContentType, Headers: job.Headers, Key: job.Key, IdempotencyKey: "waiting", Priority: job.Priority,
	}, archivedJob("waiting"))

	// That was the fifth start of the six that the quota allows.
	r.submitAll(numbered(2)...)
	r.finish(nil)
	equal(t, "jobs beyond the quota", r.leaseNow(), nil)
	r.awaitLimit(spec.ByQuota)
}

// populate returns a data directory that holds every kind of record.
func populate(t *testing.T) (dir string) {
	dir = t.TempDir()
	setClock(t, dir)
	q, ctx := embed(t, dir, ""), t.Context()
	told := manifest{Jobs: map[string]map[string]spec.Status{}, Leases: map[string]string{}}
	q.declare("swept", archiveSettings).fill(told)
	take(t, q.limiter(3), "shop", 1)

	q.declare("ballast", ``).submitAll(slices.Repeat([]jobs.Request{{Payload: make([]byte, 64<<10)}}, 50)...)
	check(t, q.Delete(ctx, "ballast", true))
	eventually(t, "the log is swept", func() bool { return sizeOf(t, dir) < 1<<20 })

	q.declare("fresh", archiveSettings).fill(told)
	take(t, q.limiter(3), "shop", 1)
	q.declare("far", `"group": "far"`).submit(text("far"))
	q.declare("paused", ``).intervene()
	check(t, q.declare("deleted", ``).Delete(ctx, "deleted", false))
	check(t, q.DeclareBudget(ctx, "shared", spec.Budget{Rate: shaper.PerSecond(10)}))
	held := q.declare("held", `"budget": "shared"`)
	held.submit(text(""))
	held.finish(jobs.Throttled(time.Hour, nil))
	check(t, q.Close())

	data, err := json.MarshalIndent(told, "", "  ")
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, manifestName), data, 0o600))
	return dir
}

// setClock begins the default group's log with a frame from the archives' date.
func setClock(t *testing.T, dir string) {
	conn, err := broker.Embed(t.Context(), dir, broker.Options{Logger: loggerOf(t)})
	check(t, err)
	defer conn.Close()
	log, _, err := conn.OpenLog(t.Context(), spec.DefaultGroup)
	check(t, err)
	frame := keeper.Marker(1)
	binary.LittleEndian.PutUint64(frame[1:], uint64(archiveDate.UnixNano()))
	check(t, log.Append(t.Context(), 1, frame))
}

// fill leaves the queue with a job in every state, and four starts of its quota used.
func (r rig) fill(told manifest) {
	t, ctx := r.t, r.t.Context()
	r.patch(`{"capacity": 40}`)
	ids := map[string]string{}
	for name, outcome := range map[string]error{"done": nil, "dead": jobs.Permanent(errRejected), "retrying": errRejected} {
		ids[name] = r.submit(archivedJob(name))
		r.finish(outcome)
	}
	ids["running"] = r.submit(archivedJob("running"))
	told.Leases[r.name] = r.lease().Lease

	delayed, expired := archivedJob("delayed"), archivedJob("expired")
	delayed.Delay, delayed.TTL, delayed.Cost, expired.TTL = time.Hour, 2*time.Hour, 2, time.Millisecond
	for _, request := range []jobs.Request{delayed, expired, archivedJob("cancelled"), archivedJob("waiting")} {
		ids[request.Key] = r.submit(request)
	}
	r.awaitState(ids["expired"], jobs.Expired)
	check(t, r.Cancel(ctx, r.name, ids["cancelled"]))
	check(t, r.Pause(ctx, r.name, "waiting"))

	told.Jobs[r.name] = map[string]spec.Status{}
	for name, id := range ids {
		told.Jobs[r.name][name] = r.status(id)
	}
}

func archiveName(format int) string { return fmt.Sprintf("testdata/format-%d.zip", format) }

func archive(t *testing.T, dir, name string) {
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	check(t, w.AddFS(os.DirFS(dir)))
	check(t, w.Close())
	check(t, os.WriteFile(name, data.Bytes(), 0o644))
}

func unpack(t *testing.T, name string) (dir string, told manifest) {
	files, err := zip.OpenReader(name)
	check(t, err)
	defer files.Close()
	dir = t.TempDir()
	check(t, os.CopyFS(dir, files))
	data, err := os.ReadFile(filepath.Join(dir, manifestName))
	check(t, err)
	check(t, json.Unmarshal(data, &told))
	return dir, told
}
