package keeper

import (
	"container/heap"
	"slices"

	"github.com/weirq/weir/jobs"
)

// A lane has a line for each priority, and a last one for failed probes.
const (
	priorities = int(jobs.Low-jobs.High) + 1
	asideLevel = priorities
	levels     = priorities + 1
)

func (j *job) level() int {
	if j.view().aside {
		return asideLevel
	}
	return int(j.priority - jobs.High)
}

// lane holds the jobs of one key in one queue. It exists only while there is something to hold.
//
// A lane with waiting jobs is in one of three places: taking turns, parked until
// a time, or nowhere, until whatever blocks it calls seat.
type lane struct {
	queue       *queue
	key         string
	census      census
	waitingCost int64
	lines       [levels]line
	paused      bool
	hold        *hold
	turn        link[lane]
	parking     timer[*lane]
}

func (q *queue) lane(key string) *lane {
	l := q.lanes[key]
	if l == nil {
		l = &lane{queue: q, key: key}
		q.lanes[key] = l
	}
	return l
}

// bestLevel is that of the lane's next job, or levels if none waits.
func (l *lane) bestLevel() int {
	for level := range l.lines {
		if l.lines[level].length > 0 {
			return level
		}
	}
	return levels
}

// seat lets the lane take turns at the level of its next job. Its limits are checked when its turn comes.
func (l *lane) seat() {
	q := l.queue
	q.parked.stop(&l.parking)
	if level := l.bestLevel(); level == levels {
		l.turn.leave()
	} else if turns := &q.turns[level]; l.turn.list != turns {
		turns.moveToBack(&l.turn, l)
	}
}

func (l *lane) next() *job { return l.lines[l.bestLevel()].first() }

// takeNext removes the lane's next job from its line, and ends the lane's turn.
func (l *lane) takeNext() {
	l.lines[l.bestLevel()].pop()
	l.turn.leave()
	l.seat()
}

// tidyLane is called after anything that may have freed, or emptied, a lane.
func (m *Machine) tidyLane(l *lane) {
	l.seat()
	if l.census != (census{}) || l.paused || l.key == "" {
		return
	}
	if h := l.hold; h != nil {
		if h.until > m.now && !h.outage {
			m.alarms.set(&h.expiry, l, h.until)
			return
		}
		m.alarms.stop(&h.expiry)
		if m.replay == nil {
			m.clearHold(scope{lane: l})
		}
	}
	delete(l.queue.lanes, l.key)
}

func (l *lane) ring(m *Machine) { m.tidyLane(l) }

// line yields waiting jobs in the order accepted. Most arrive in that order and
// need no sorting. Jobs that end while they wait are skipped when they come up.
type line struct {
	inOrder []*job
	late    jobHeap
	// newest is the highest sequence number that has been added.
	newest  uint64
	length  int32
	skipped int32
}

func (l *line) addInOrder(j *job) {
	if j.seq < l.newest {
		heap.Push(&l.late, j)
		l.length++
	} else {
		l.addLast(j)
	}
}

func (l *line) addLast(j *job) {
	l.inOrder, l.newest = append(l.inOrder, j), max(l.newest, j.seq)
	l.length++
}

func hasEnded(j *job) bool { return j.state != waiting }

// skipOne notes that a job in the line has ended.
func (l *line) skipOne() {
	l.length--
	if l.skipped++; l.skipped > l.length {
		l.inOrder = slices.Clone(slices.DeleteFunc(l.inOrder, hasEnded))
		l.late = slices.Clone(slices.DeleteFunc(l.late, hasEnded))
		heap.Init(&l.late)
		l.skipped = 0
	}
}

// first must not be called on an empty line.
func (l *line) first() *job {
	for hasEnded(l.head()) {
		l.dropHead()
		l.skipped--
	}
	return l.head()
}

func (l *line) pop() *job {
	j := l.first()
	l.dropHead()
	if l.length--; l.length == 0 {
		*l = line{}
	}
	return j
}

func (l *line) headIsLate() bool {
	return len(l.late) > 0 && (len(l.inOrder) == 0 || l.late[0].seq < l.inOrder[0].seq)
}

func (l *line) head() *job {
	if l.headIsLate() {
		return l.late[0]
	}
	return l.inOrder[0]
}

func (l *line) dropHead() {
	if l.headIsLate() {
		heap.Pop(&l.late)
		return
	}
	l.inOrder[0] = nil
	l.inOrder = l.inOrder[1:]
}

type jobHeap []*job

func (h jobHeap) Len() int           { return len(h) }
func (h jobHeap) Less(i, j int) bool { return h[i].seq < h[j].seq }
func (h jobHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *jobHeap) Push(item any)     { *h = append(*h, item.(*job)) }
func (h *jobHeap) Pop() any          { return popLast(h) }
