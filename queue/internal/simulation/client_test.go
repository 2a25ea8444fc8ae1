package simulation

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/spec"
)

// call sends a request until it is answered, and gives the first answer to done.
func (w *world) call(request wire.Message, done func(wire.Message)) {
	answered := false
	e := &endpoint{world: w, receive: func(reply wire.Message) {
		if !answered {
			answered = true
			done(reply)
		}
	}}
	var try func()
	try = func() {
		if !answered {
			e.say(request)
			w.after(2*time.Second, try)
		}
	}
	try()
}

func (w *world) await(request wire.Message) (reply wire.Message) {
	w.t.Helper()
	w.call(request, func(m wire.Message) { reply = m })
	if !w.runUntil(time.Minute, func() bool { return reply != nil }) {
		w.t.Fatalf("no reply to %+v", request)
	}
	return reply
}

func (w *world) command(c wire.Command) *wire.Reply {
	w.t.Helper()
	message := w.await(&c)
	reply, ok := message.(*wire.Reply)
	if !ok {
		w.t.Fatalf("%s: %+v", c.Op, message)
	}
	return reply
}

// define takes settings without their braces. From then on, the audit holds the queue to them.
func (w *world) define(queue, settings string) {
	w.t.Helper()
	w.watchQueue(w.command(wire.Command{Op: wire.OpDeclare, Name: queue, Document: []byte("{" + settings + "}")}).Queues[0])
}

// change patches the settings. The audit takes them up once the permits of the old ones are spent.
func (w *world) change(queue, patch string) {
	w.t.Helper()
	delete(w.scopes, "queue "+queue)
	w.queues[queue].Budget = ""
	changed := w.command(wire.Command{Op: wire.OpPatch, Name: queue, Document: []byte("{" + patch + "}")}).Queues[0]
	w.after(100*ms, func() { w.watchQueue(changed) })
}

func (w *world) defineBudget(name, settings string) {
	w.t.Helper()
	w.watchBudget(name, w.command(wire.Command{Op: wire.OpDeclareBudget, Name: name, Document: []byte("{" + settings + "}")}).Budget)
}

func (w *world) stats(queue string) spec.Stats {
	w.t.Helper()
	return w.command(wire.Command{Op: wire.OpGet, Name: queue}).Queues[0].Stats
}

func (w *world) status(j *job) spec.Status {
	w.t.Helper()
	return w.command(wire.Command{Op: wire.OpJob, Name: j.Queue, IDs: []string{j.id.String()}}).Jobs[0]
}

// job is what a producer and a receiver know of one.
type job struct {
	wire.Offer
	offeredAt time.Duration
	// Until the answer comes, neither accepted nor refusal is set.
	accepted bool
	id       wire.ID
	refusal  *spec.Error
	// cancelled is set once the keeper has confirmed it.
	cancelled bool

	starts, failures, successes int
}

// newJob gives the job a body by which it is known, and a key that makes it safe to send again.
func (w *world) newJob(o wire.Offer) *job {
	number := uint64(len(w.jobs))
	o.Body = append(binary.BigEndian.AppendUint64(nil, number), o.Body...)
	o.Weight, o.Cost, o.Idempotency = uint32(len(o.Body)), max(o.Cost, 1), wire.Idempotency{Key: [2]uint64{1, number}}
	j := &job{Offer: o, offeredAt: w.now}
	w.jobs = append(w.jobs, j)
	return j
}

func (w *world) offer(jobs ...*job) {
	submit := &wire.Submit{}
	for _, j := range jobs {
		submit.Offers = append(submit.Offers, j.Offer)
	}
	w.call(submit, func(reply wire.Message) {
		answers := reply.(*wire.Answers)
		for i, j := range jobs {
			if j.refusal = answers.Err(i); j.refusal == nil {
				j.accepted, j.id = true, answers.Items[i].Job
				w.auditAccepted(j)
			}
		}
	})
}

// submit offers count jobs like o, and waits for the answers.
func (w *world) submit(count int, o wire.Offer) []*job {
	w.t.Helper()
	jobs := make([]*job, count)
	for i := range jobs {
		jobs[i] = w.newJob(o)
	}
	for batch := range slices.Chunk(jobs, 1000) {
		w.offer(batch...)
		if !w.runUntil(time.Minute, func() bool { return batch[0].accepted || batch[0].refusal != nil }) {
			w.t.Fatal("no answer to a submit")
		}
	}
	return jobs
}

// fill submits count plain jobs, all of which must be accepted.
func (w *world) fill(queue string, count int) []*job {
	w.t.Helper()
	jobs := w.submit(count, wire.Offer{Queue: queue})
	if err := jobs[count-1].refusal; err != nil {
		w.t.Fatal(err)
	}
	return jobs
}

func (w *world) drain(queue string, limit time.Duration) {
	w.t.Helper()
	for end := w.now + limit; w.stats(queue).Depth > 0; w.run(limit / 200) {
		if w.now > end {
			w.t.Fatalf("%s has not drained in %v: %+v", queue, limit, w.stats(queue))
		}
	}
}

// started counts the starts in the last stretch of time that match, if a match is given.
func (w *world) started(last time.Duration, match func(start) bool) (n int) {
	for _, s := range slices.Backward(w.starts) {
		if s.at <= w.now-last {
			break
		}
		if match == nil || match(s) {
			n++
		}
	}
	return n
}

func ofKey(key string) func(start) bool    { return func(s start) bool { return s.job.Key == key } }
func ofQueue(name string) func(start) bool { return func(s start) bool { return s.job.Queue == name } }

func keyName(n int) string { return fmt.Sprint("key-", n) }

func (w *world) expect(what string, got, least, most int) {
	w.t.Helper()
	if got < least || got > most {
		w.t.Errorf("at %v, %s: %d, want %d to %d", w.now, what, got, least, most)
	}
}

func (w *world) expectLimit(queue string, want spec.Limit) spec.Stats {
	w.t.Helper()
	stats := w.stats(queue)
	if stats.LimitedBy != want {
		w.t.Errorf("at %v, %s is limited by %q, want %q", w.now, queue, stats.LimitedBy, want)
	}
	return stats
}
