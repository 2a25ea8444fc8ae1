package api

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/weirq/weir/queue/spec"
)

// tally counts what this ingress did with one queue's submits.
type tally struct {
	accepted atomic.Int64
	refused  [len(kinds)]atomic.Int64
}

// tallies holds a tally for each queue that is known to exist, so that callers
// cannot grow the metrics by making up names. The rest share one.
type tallies struct {
	byName  sync.Map // string to *tally
	unknown tally
}

func (ts *tallies) accept(name string, count int) {
	if count > 0 {
		ts.of(name).accepted.Add(int64(count))
	}
}

func (ts *tallies) refuse(name string, refusal *spec.Error) {
	t := &ts.unknown
	if found, ok := ts.byName.Load(name); ok && refusal.Reason != spec.NoQueue {
		t = found.(*tally)
	} else if lacksRoom(refusal) || refusal.Reason == spec.KeyReused {
		t = ts.of(name)
	}
	t.refused[kindOf(refusal.Reason)].Add(1)
}

// lacksRoom reports whether a queue, which therefore exists, could take the job later.
func lacksRoom(err error) bool {
	return errors.Is(err, spec.ErrFull) || errors.Is(err, spec.ErrLimited)
}

// of returns the tally of a queue that exists.
func (ts *tallies) of(name string) *tally {
	found, ok := ts.byName.Load(name)
	if !ok {
		found, _ = ts.byName.LoadOrStore(name, new(tally))
	}
	return found.(*tally)
}

func (ts *tallies) forget(name string) { ts.byName.Delete(name) }

// all yields every tally. The shared one has the empty name.
func (ts *tallies) all(yield func(string, *tally) bool) {
	if yield("", &ts.unknown) {
		ts.byName.Range(func(name, t any) bool { return yield(name.(string), t.(*tally)) })
	}
}

func (ts *tallies) names() map[string]bool {
	names := map[string]bool{}
	for name := range ts.all {
		names[name] = true
	}
	return names
}

// reconcile starts tallies for new queues and drops those of deleted ones.
// known must be taken before the listing, or a queue made since would lose its counts.
func (ts *tallies) reconcile(known map[string]bool, queues []spec.Queue) {
	for i := range queues {
		ts.of(queues[i].Name)
		delete(known, queues[i].Name)
	}
	for name := range known {
		ts.forget(name)
	}
}
