package keeper

import (
	"cmp"
	"iter"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/internal/wire"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

const (
	// replySize is where a page of results is closed, well within the broker's largest message.
	replySize = 400 << 10
	// jobsPerStep is how many jobs a long command looks at before it lets other work in.
	jobsPerStep = 10_000
)

// command returns the reply if it need not wait for the log.
func (m *Machine) command(from Caller, c *wire.Command) wire.Message {
	reply, err := m.carryOut(c)
	var message wire.Message = reply
	if err != nil {
		message = refusal(err)
	}
	switch q := m.queues[c.Name]; {
	case c.Op.IsStats():
		return message
	case c.Op == wire.OpPause && q != nil && q.lastSlot.Add(q.tolerance()) > m.now:
		// Once the caller hears of the pause, no job may start on a permit given before it.
		m.after(min(q.lastSlot.Add(q.tolerance()).Sub(m.now), time.Second), func() { m.reply(from, message) })
	default:
		m.reply(from, message)
	}
	return nil
}

func (m *Machine) carryOut(c *wire.Command) (*wire.Reply, *spec.Error) {
	switch c.Op {
	case wire.OpList:
		return m.listQueues(c.Name), nil
	case wire.OpDeclare, wire.OpPut, wire.OpPatch, wire.OpAdopt:
		return m.defineQueue(c)
	case wire.OpDeclareBudget, wire.OpPatchBudget, wire.OpGetBudget:
		return m.defineBudget(c)
	}
	q := m.queues[c.Name]
	if q == nil {
		return nil, noQueue(c.Name)
	}
	switch c.Op {
	case wire.OpGet:
		return m.queueReply(q), nil
	case wire.OpHistory:
		return &wire.Reply{History: q.tally.history(m.now)}, nil
	case wire.OpKeys:
		return &wire.Reply{Keys: m.listKeys(q, min(cmp.Or(max(c.Limit, 0), 20), 500))}, nil
	case wire.OpDelete:
		return &wire.Reply{}, m.deleteQueue(q, c.Force)
	case wire.OpPause, wire.OpResume:
		m.setPaused(q, c.Key, c.Op == wire.OpPause)
		return &wire.Reply{}, nil
	case wire.OpPurge:
		return m.purge(q, c), nil
	case wire.OpJob, wire.OpCancel:
		return m.lookUp(q, c)
	case wire.OpDead:
		return m.listDead(q, c), nil
	case wire.OpReplay, wire.OpDeleteDead:
		return m.clearDead(q, c), nil
	}
	return nil, spec.Errorf(spec.Invalid, "the keeper does not know the operation %.40q: run the same release of Weir everywhere", c.Op)
}

func (m *Machine) queueReply(q *queue) *wire.Reply {
	return &wire.Reply{Queues: []spec.Queue{m.describe(q)}}
}

func (m *Machine) listQueues(after string) *wire.Reply {
	const statsSize = 3 << 10
	reply, size := &wire.Reply{}, 0
	for _, q := range sortedValues(m.queues) {
		if q.Name <= after {
			continue
		}
		if reply.More = size > replySize; reply.More {
			break
		}
		size += len(q.Settings) + statsSize
		reply.Queues = append(reply.Queues, m.describe(q))
	}
	return reply
}

// setPaused also clears holds when it resumes.
func (m *Machine) setPaused(q *queue, key string, paused bool) {
	if key != "" {
		l := q.lane(key)
		l.paused = paused
		m.logKeyPause(l)
		if !paused && l.hold != nil {
			m.clearHold(scope{lane: l})
		}
		m.tidyLane(l)
	} else {
		q.easing.warm = q.easing.warm && !paused
		q.Paused = paused
		m.logQueue(q)
		if !paused {
			m.clearHolds(q)
		}
	}
	if paused {
		m.recall(q, key)
	}
	q.survey, q.full = survey{}, fullness{}
	m.stir(q)
}

func (m *Machine) clearHolds(q *queue) {
	m.clearHold(scope{queue: q})
	if q.budget != nil {
		m.clearHold(scope{budget: q.budget})
	}
	for _, l := range sortedValues(q.lanes) {
		if l.hold != nil {
			m.clearHold(scope{lane: l})
			m.tidyLane(l)
		}
	}
}

// step visits the next jobs of a command that covers the whole queue, as the queue was at its first step.
func (q *queue) step(c *wire.Command, reply *wire.Reply, rest iter.Seq[*job], visit func(*job)) {
	reply.Before = cmp.Or(c.Before, q.LastSeq+1)
	seen := 0
	for j := range rest {
		if j.seq >= reply.Before {
			return
		}
		if seen++; seen > jobsPerStep {
			reply.More = true
			return
		}
		reply.After = j.seq
		visit(j)
	}
}

func (m *Machine) purge(q *queue, c *wire.Command) *wire.Reply {
	reply := &wire.Reply{}
	if c.Key != "" && q.lanes[c.Key] == nil {
		return reply
	}
	q.step(c, reply, q.jobs.after(c.After), func(j *job) {
		if (j.state == waiting || j.state == scheduled) && (c.Key == "" || c.Key == j.lane.key) {
			m.end(j, endCancelled)
			reply.Count++
		}
	})
	q.survey = survey{}
	return reply
}

func (q *queue) seqOf(id string) (seq uint64, ok bool) {
	parsed, ok := wire.ParseID(id)
	return parsed.Seq, ok && parsed.Queue == q.Incarnation
}

// lookUp finds a job, and cancels it if that is the command.
func (m *Machine) lookUp(q *queue, c *wire.Command) (*wire.Reply, *spec.Error) {
	status, j := q.statusOf(cmp.Or(c.IDs...))
	switch {
	case status.State == "":
		return nil, spec.Errorf(spec.NoJob, "queue %q has no job with this id: a finished job is remembered for 24 hours, and among the last million", q.Name)
	case c.Op == wire.OpJob || status.State == jobs.Cancelled:
	case status.State == jobs.Waiting || status.State == jobs.Scheduled:
		m.end(j, endCancelled)
	default:
		return nil, spec.Errorf(spec.TooLate, "it is too late to cancel: the job is %s", status.State)
	}
	return &wire.Reply{Jobs: []spec.Status{status}}, nil
}

func (q *queue) statusOf(id string) (spec.Status, *job) {
	seq, ok := q.seqOf(id)
	if !ok {
		return spec.Status{}, nil
	}
	if j := q.jobs.find(seq); j != nil {
		return j.status(), j
	}
	if how, ended := q.jobs.endingOf(seq); ended {
		return spec.Status{ID: id, State: endingNames[how]}, nil
	}
	return spec.Status{}, nil
}

func (j *job) status() spec.Status {
	p := j.view()
	s := spec.Status{
		ID: j.id().String(), State: stateNames[j.state], Key: j.lane.key, Priority: j.priority.String(), Cost: p.cost,
		Attempts: int(p.Attempts), AcceptedAt: timeOrZero(j.accepted), ExpiresAt: timeOrZero(p.Expires),
		DiedAt: timeOrZero(p.DiedAt), LastError: p.LastError,
	}
	if j.state == scheduled {
		s.DueAt = timeOrZero(p.Due)
	}
	return s
}

func timeOrZero(t shaper.Time) time.Time {
	if t == 0 {
		return time.Time{}
	}
	return t.Std().UTC()
}
