package keeper

import (
	"cmp"

	"github.com/weirq/weir/queue/internal/wire"
)

func (m *Machine) listDead(q *queue, c *wire.Command) *wire.Reply {
	const statusSize = 300
	reply, size := &wire.Reply{Count: q.census[dead]}, 0
	limit := cmp.Or(max(c.Limit, 0), 100)
	for j := range q.jobs.deadAfter(c.After) {
		size += int(j.body.length) + 2*(len(j.lane.key)+len(j.extra.LastError)) + statusSize
		if reply.More = len(reply.Jobs) == limit || len(reply.Jobs) > 0 && size > replySize; reply.More {
			break
		}
		reply.Jobs = append(reply.Jobs, j.status())
		reply.Bodies = append(reply.Bodies, m.log.stored(j.body))
		reply.After = j.seq
	}
	return reply
}

// clearDead replays or deletes the named dead jobs, or all.
func (m *Machine) clearDead(q *queue, c *wire.Command) *wire.Reply {
	reply := &wire.Reply{}
	visit := func(j *job) {
		switch {
		case j == nil || j.state != dead:
		case c.Op == wire.OpDeleteDead:
			m.end(j, endDeleted)
			reply.Count++
		case j.lane.hasRoomForDead():
			// A replay is a fresh start, and its old deadline would expire it at once.
			j.extra.progress = progress{Due: m.now}
			m.requeue(j)
			reply.Count++
		default:
			reply.Left++
		}
	}
	if c.IDs == nil {
		q.step(c, reply, q.jobs.deadAfter(c.After), visit)
	}
	for _, id := range c.IDs {
		if seq, ok := q.seqOf(id); ok {
			visit(q.jobs.find(seq))
		}
	}
	return reply
}

// hasRoomForDead reports whether one of the lane's dead jobs could wait again.
// One beyond dead.max already counts against capacity.
func (l *lane) hasRoomForDead() bool {
	q := l.queue
	counted := q.census[dead] > *q.settings.Dead.Max
	return (q.room() > 0 || counted && q.census.depth() < q.settings.Capacity) && !q.keyIsFull(l.key)
}
