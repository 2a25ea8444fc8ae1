package queue_test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue"
	"github.com/weirq/weir/queue/spec"
)

func TestCapacityIsExactAcrossClients(t *testing.T) {
	q := start(t, `"capacity": 137`)
	errs := crowd(2000, []rig{q, q.peer()}, func(r rig, _ int) error { return r.offer(text("")) })
	equal(t, "results", byReason(t, errs), map[spec.Reason]int{"": 137, spec.Capacity: 1863})
	equal(t, "depth", q.stats().Depth, 137)
}

func TestAFullQueueStillFinishesRetriesAndDeadLetters(t *testing.T) {
	t.Parallel()
	for limit, settings := range map[string]string{"capacity": `"capacity": 3`, "max_bytes": `"max_bytes": 30`} {
		t.Run(limit, func(t *testing.T) {
			q, tenBytes := start(t, settings), text("0123456789")
			isFull := func() {
				t.Helper()
				if refused(t, q.offer(tenBytes), queue.ErrFull, limit) <= 0 {
					t.Error("the refusal does not say when to try again")
				}
			}
			q.submitAll(tenBytes, tenBytes, jobs.Request{Payload: tenBytes.Payload, Delay: time.Hour})
			done, doomed := q.lease(), q.lease()
			isFull()

			q.settle(doomed, jobs.RetryAfter(time.Millisecond, errRejected))
			isFull()
			equal(t, "attempt", q.finish(jobs.Permanent(errRejected)).Attempt, 2)
			equal(t, "state", q.status(doomed.ID).State, jobs.Dead)
			// A dead job frees its place, but not its bytes.
			if limit == "capacity" {
				q.submit(tenBytes)
			}
			isFull()

			q.settle(done, nil)
			q.submit(tenBytes)
			isFull()
		})
	}
}

func TestAFullKeyLeavesRoomForOthers(t *testing.T) {
	q := start(t, `"per_key": {"capacity": 1, "overrides": {"big": {"capacity": 2}}}`)
	q.submitAll(jobs.Request{Key: "a"}, jobs.Request{Key: "big"})
	refused(t, q.offer(jobs.Request{Key: "a"}), queue.ErrFull, "per_key.capacity")
	q.submitAll(jobs.Request{Key: "b"}, jobs.Request{Key: "big"})
	refused(t, q.offer(jobs.Request{Key: "big"}), queue.ErrFull, "per_key.capacity")
}

// The heap is the whole process's, so this test does not run in parallel.
func TestMemoryAndDiskReturnAfterAnOverload(t *testing.T) {
	const capacity, payloadSize, rounds = 8000, 2 << 10, 5
	dir := t.TempDir()
	q := embed(t, dir, "").declare("sms", fmt.Sprintf(`"capacity": %d`, capacity))
	idleHeap := liveHeap()
	// One job that stays must not pin everything written after it.
	straggler := q.submit(jobs.Request{Payload: []byte("straggler"), Key: "paused"})
	check(t, q.Pause(t.Context(), q.name, "paused"))

	flood := slices.Repeat([]jobs.Request{{Payload: make([]byte, payloadSize)}}, 2*capacity)
	for range rounds {
		refused(t, q.SubmitBatch(t.Context(), q.name, flood)[capacity].Err, queue.ErrFull, "capacity")
		if size := sizeOf(t, dir); size < capacity*payloadSize {
			t.Fatalf("a full queue takes only %d bytes on disk", size)
		}
		stop := q.work(succeed)
		eventually(t, "the queue has drained", func() bool { return q.stats().Depth == 1 })
		stop()
	}

	eventually(t, "the disk is given back", func() bool { return sizeOf(t, dir) < 2<<20 })
	eventually(t, "the memory is given back", func() bool {
		time.Sleep(200 * time.Millisecond)
		return liveHeap() < idleHeap+4<<20
	})
	check(t, q.Resume(t.Context(), q.name, "paused"))
	job := q.lease()
	equal(t, "the job that stayed", []string{job.ID, string(job.Payload)}, []string{straggler, "straggler"})
}

func liveHeap() uint64 {
	// The second collection empties the pools.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func sizeOf(t *testing.T, dir string) (size int64) {
	check(t, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		// The broker may have removed the file meanwhile.
		if info, err := entry.Info(); err == nil && !entry.IsDir() {
			size += info.Size()
		}
		return nil
	}))
	return size
}
