package keeper

import (
	"slices"

	"github.com/weirq/weir/queue/internal/wire"
)

// Affirm writes a record that changes nothing, so that every later reply waits
// for proof that the log is still this keeper's.
func (m *Machine) Affirm() { wire.Fixed(m.record(recordMarker), &m.epoch) }

// restatement returns steps that write again all that the log says of anything
// but jobs. Each step writes the state as it is when the step runs, so other
// work can go on between them.
func (m *Machine) restatement() []func() {
	// The first step always writes, since the log's last frame carries the clock and the token.
	steps := []func(){m.Affirm}
	steps = append(steps, inBatches(sortedValues(m.budgets), func(b *budget) {
		m.logDefinition(recordBudget, &b.definition)
		m.logHold(scope{budget: b})
	})...)
	for _, q := range sortedValues(m.queues) {
		for _, step := range m.queueRestatement(q) {
			steps = append(steps, func() {
				if m.queues[q.Name] == q {
					step()
				}
			})
		}
	}
	var meters []*meter
	for _, family := range m.meters.families {
		for _, mt := range family {
			meters = append(meters, mt)
		}
	}
	return append(steps, inBatches(meters, func(mt *meter) {
		if m.meters.find(mt.name) == mt {
			m.logMeter(mt)
		}
	})...)
}

func (m *Machine) queueRestatement(q *queue) []func() {
	var lanes []*lane
	for _, l := range q.lanes {
		if l.paused || l.hold != nil {
			lanes = append(lanes, l)
		}
	}
	var pages []*page
	for _, p := range q.jobs.pages {
		if p.keys != nil || p.anyEnding() != 0 {
			pages = append(pages, p)
		}
	}
	return slices.Concat(
		[]func(){func() {
			m.logQueue(q)
			m.logHold(scope{queue: q})
		}},
		inBatches(lanes, func(l *lane) {
			if q.lanes[l.key] == l {
				m.logKeyPause(l)
				m.logHold(scope{lane: l})
			}
		}),
		inBatches(pages, func(p *page) {
			if q.jobs.pages[p.first] == p {
				r := p.record(q.Incarnation)
				r.code(m.record(recordPage))
			}
		}),
	)
}

// inBatches returns steps that each visit a few of the items.
func inBatches[T any](items []T, visit func(T)) []func() {
	var steps []func()
	for batch := range slices.Chunk(items, 16) {
		steps = append(steps, func() {
			for _, item := range batch {
				visit(item)
			}
		})
	}
	return steps
}
