package keeper

import (
	"cmp"
	"slices"
	"time"

	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

// fullness remembers a refusal for lack of room, since a flood asks for it again and again.
type fullness struct {
	refusal *spec.Error
	until   shaper.Time
}

func (m *Machine) submit(s *wire.Submit) wire.Message {
	size := 0
	for i := range s.Offers {
		size += len(s.Offers[i].Body) + len(s.Offers[i].Key)
	}
	noStorage := m.storageRefusal(int64(size))
	if noStorage != nil && noStorage.Reason == spec.Unavailable {
		return refusal(noStorage)
	}
	answers := &wire.Answers{Items: make([]wire.Answer, 0, len(s.Offers))}
	var (
		q        *queue
		c        = call{}
		blockage wire.Blockage
	)
	for i := range s.Offers {
		o := &s.Offers[i]
		if q == nil || q.Name != o.Queue {
			if q = m.queues[o.Queue]; q == nil {
				answers.Refuse(noQueue(o.Queue))
				continue
			}
		}
		if !o.SameCall {
			clear(c)
			blockage = wire.Blockage{}
		}
		answer, err := m.offer(q, o, c, cmp.Or(noStorage, blockage.Of(o.Key)))
		m.countOffer(q, o, answer, err)
		if err == nil {
			answers.Items = append(answers.Items, answer)
			continue
		}
		answers.Refuse(err)
		if o.InOrder {
			blockage.Note(o.Key, err)
		}
	}
	return answers
}

// ErrStorageFull refuses new jobs while the broker will give the log no more room.
var ErrStorageFull = spec.Errorf(spec.StorageFull, "the broker's storage is full: add disk, raise its max_file_store, or let queues drain").After(5 * time.Second)

// storageRefusal says why the log cannot take so many more bytes, if it cannot.
func (m *Machine) storageRefusal(size int64) *spec.Error {
	switch {
	case m.Full() || m.log.room.Final && !m.hasRoom(size):
		return ErrStorageFull
	case !m.hasRoom(size):
		return spec.Errorf(spec.Unavailable, "the log is waiting for the broker to give it more room: try again").After(retrySoon)
	}
	return nil
}

func (m *Machine) countOffer(q *queue, o *wire.Offer, a wire.Answer, err *spec.Error) {
	if err != nil && o.WillWait && err.CuredByWaiting() {
		return
	}
	counts := m.counts(q)
	counts.Offered++
	switch {
	case err != nil:
		if counts.Refused == nil {
			counts.Refused = map[spec.Reason]int64{}
		}
		counts.Refused[err.Reason]++
	case a.Repeated:
		counts.Repeated++
	default:
		counts.Accepted++
	}
}

func (m *Machine) offer(q *queue, o *wire.Offer, c call, noRoom *spec.Error) (wire.Answer, *spec.Error) {
	if o.Idempotency.IsSet() {
		seq, payload, repeated := q.jobs.firstWith(o.Idempotency, m.now)
		if repeated && payload != o.Idempotency.Payload {
			return wire.Answer{}, spec.Errorf(spec.KeyReused, "this idempotency key was used with another payload: send the same payload, or use a new key")
		}
		if repeated {
			return wire.Answer{Job: wire.ID{Queue: q.Incarnation, Seq: seq}, Repeated: true}, nil
		}
	}
	if err := q.neverFits(o); err != nil {
		return wire.Answer{}, err
	}
	if noRoom != nil {
		return wire.Answer{}, noRoom
	}
	if err := m.lacksRoom(q, o); err != nil {
		return wire.Answer{}, err
	}
	var delay time.Duration
	if len(q.door) > 0 {
		v := m.admit(q.door, o.Key, o.Cost, c)
		if v.RefusedBy > 0 {
			return wire.Answer{}, q.doorRefusal(v, o.Cost)
		}
		delay = v.Wait
	}
	return wire.Answer{Job: m.accept(q, o, delay).id(), Wait: delay}, nil
}

func (q *queue) neverFits(o *wire.Offer) *spec.Error {
	if !validJob(o.Priority, o.Cost, o.Weight, len(o.Body)) {
		return spec.Errorf(spec.Invalid, "the job's priority, cost or size is out of range")
	}
	if size := spec.Size(o.Weight); size > q.settings.MaxBytes {
		return spec.Errorf(spec.TooLarge, "the job is %s and the max_bytes of queue %q is %s: raise max_bytes, or send less", size, q.Name, q.settings.MaxBytes)
	}
	return q.overQuota(o.Cost)
}

func (q *queue) overQuota(cost int64) *spec.Error {
	for g := range q.gates {
		if i := slices.IndexFunc(g.quotas, func(l limit) bool { return float64(cost) > l.spec.Rate.Count }); i >= 0 {
			return spec.Errorf(spec.Invalid, "cost %d is above the quota of %s, so the job could never start: lower the cost, or raise the quota", cost, g.quotas[i].spec.Rate)
		}
	}
	return nil
}

func (m *Machine) lacksRoom(q *queue, o *wire.Offer) *spec.Error {
	switch {
	case q.room() <= 0:
		return m.fullRefusal(q, spec.Capacity)
	case q.bytes+int64(o.Weight) > int64(q.settings.MaxBytes):
		return m.fullRefusal(q, spec.MaxBytes)
	}
	if q.keyIsFull(o.Key) {
		wait := m.timeToRoom(q)
		if l := q.lanes[o.Key]; l != nil {
			wait = max(wait, m.laneOpening(l, m.now).at.Sub(m.now))
		}
		return spec.Errorf(spec.KeyCapacity, "this key has reached its per_key.capacity in queue %q: retry later, or raise per_key.capacity", q.Name).After(retryAfter(wait))
	}
	return nil
}

// keyIsFull counts a budget's per-key capacity over all of its queues.
func (q *queue) keyIsFull(key string) bool {
	reaches := func(capacity int64, queues ...*queue) bool {
		if capacity == 0 {
			return false
		}
		for _, member := range queues {
			if l := member.lanes[key]; l != nil {
				capacity -= l.census.depth()
			}
		}
		return capacity <= 0
	}
	return reaches(q.rule(key).capacity, q) || q.budget != nil && reaches(q.budget.rule(key).capacity, q.budget.members...)
}

func (m *Machine) fullRefusal(q *queue, reason spec.Reason) *spec.Error {
	if f := q.full; f.until > m.now && f.refusal.Reason == reason {
		return f.refusal
	}
	err := spec.Errorf(reason, "queue %q is full, at its capacity of %d jobs: retry later, or raise capacity", q.Name, q.settings.Capacity)
	if reason == spec.MaxBytes {
		err = spec.Errorf(reason, "queue %q is full, at its max_bytes of %s: retry later, or raise max_bytes", q.Name, q.settings.MaxBytes)
	}
	if q.census[dead] > *q.settings.Dead.Max || reason == spec.MaxBytes && q.census[dead] > 0 {
		err.Message += "; its dead jobs take room too, so replay or delete them"
	}
	q.full = fullness{refusal: err.After(retryAfter(m.timeToRoom(q))), until: m.now.Add(20 * time.Millisecond)}
	return err
}

// retryAfter turns a wait that may be unknown, or may be nothing, into advice.
func retryAfter(wait time.Duration) time.Duration {
	if wait > 100*365*24*time.Hour {
		return 5 * time.Second
	}
	return max(wait, time.Millisecond)
}

func (q *queue) doorRefusal(v wire.Verdict, cost int64) *spec.Error {
	l := q.door[v.RefusedBy-1]
	if v.Wait == 0 {
		return spec.Errorf(spec.Invalid, "cost %d can never pass the limit %s of queue %q: lower the cost, or raise the limit", cost, l.spec, q.Name)
	}
	per := ""
	if l.perKey {
		per = " per key"
	}
	return spec.Errorf(spec.Reason(l.spec.Algorithm), "queue %q refused the job at its door, by the limit %s%s: retry later", q.Name, l.spec, per).After(v.Wait)
}

func (m *Machine) accept(q *queue, o *wire.Offer, delay time.Duration) *job {
	r := jobRecord{
		Queue: q.Incarnation, Seq: q.LastSeq + 1, Accepted: m.now,
		Key: o.Key, Priority: o.Priority, Cost: o.Cost, Weight: o.Weight, Idempotency: o.Idempotency, Body: o.Body,
	}
	if due := max(m.now.Add(max(o.Delay, delay)), o.At); due > m.now {
		r.Progress.Due = due
	}
	if o.TTL > 0 {
		r.Progress.Expires = m.now.Add(o.TTL)
	}
	j := m.insert(q, &r, m.logJob(&r))
	m.place(j)
	return j
}
