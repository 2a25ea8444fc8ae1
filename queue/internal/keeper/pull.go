package keeper

import (
	"time"

	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

// maxBackdating bounds how far in the past a pull's first slot may be. A pull
// hands over all its jobs at once, so it uses both halves of the tolerance to
// gather more than one.
const maxBackdating = 500 * time.Millisecond

func (m *Machine) pull(from Caller, p *wire.Pull) {
	q := m.queues[p.Queue]
	if q == nil {
		m.reply(from, refusal(noQueue(p.Queue)))
		return
	}
	s := &session{queue: q, caller: from, slots: p.Max, sent: p.Sent, heard: m.now, roundTrip: max(p.RoundTrip, p.Transit), transit: p.Transit}
	q.workers.moveToBack(&s.link, s)
	m.stir(q)
	// Even with no wait, the pull must last until jobs have been dispatched once.
	m.pulled = append(m.pulled, s)
	s.waitUntil = m.now.Add(p.Wait)
}

// endStalePulls gives no job to a caller who may have left while the keeper was held up.
func (m *Machine) endStalePulls() {
	for _, s := range m.pulled {
		if s.link.list != nil && m.now.Sub(s.waitUntil) > time.Second {
			s.ring(m)
		}
	}
}

// watchPulls starts the wait of the new pulls that dispatch had nothing for.
func (m *Machine) watchPulls() {
	for _, s := range m.pulled {
		if s.link.list != nil {
			m.alarms.set(&s.expiry, s, s.waitUntil)
		}
	}
	clear(m.pulled)
	m.pulled = m.pulled[:0]
}

// EndPulls answers the pulls that wait, so that their callers can ask the next keeper.
func (m *Machine) EndPulls() {
	for _, q := range sortedValues(m.queues) {
		for s := range q.workers.all {
			if s.isPull() {
				s.ring(m)
			}
		}
	}
}

// canTake keeps the slots of one pull close enough together to be handed over at once.
func (s *session) canTake(slot shaper.Time) bool {
	if !s.isPull() || s.grant == nil || len(s.grant.Permits) == 0 || !s.queue.isTimed() {
		return true
	}
	return slot.Sub(s.grant.Permits[0].Slot) <= s.queue.tolerance()/2
}

func (m *Machine) settle(request *wire.Settle) wire.Message {
	answers := &wire.Answers{}
	for i := range request.Items {
		item := &request.Items[i]
		q := m.queues[item.Queue]
		if q == nil {
			answers.Refuse(noQueue(item.Queue))
			continue
		}
		r := q.runs[item.Seq]
		if q.Incarnation != item.Incarnation || r == nil || r.token != item.Token || r.session != nil {
			answers.Refuse(spec.Errorf(spec.LeaseLapsed, "the lease has lapsed or was already settled: the job may run elsewhere, so extend sooner or raise the queue's lease"))
			continue
		}
		if item.Result == wire.Extend {
			m.renew(r)
		} else {
			item.Took = max(m.now.Sub(r.slot), 0)
			m.conclude(q, &item.Outcome, "")
		}
		answers.Items = append(answers.Items, wire.Answer{Wait: q.lease()})
	}
	return answers
}

// renew gives a pulled job a whole lease, from now or from its slot.
func (m *Machine) renew(r *run) {
	m.alarms.set(&r.expiry, r, max(m.now, r.slot).Add(r.job.lane.queue.lease()))
}

func (r *run) ring(m *Machine) {
	if excused := m.leasesFrom.Add(r.job.lane.queue.lease()); excused > m.now {
		m.alarms.set(&r.expiry, r, excused)
	} else {
		m.lapse(r)
	}
}
