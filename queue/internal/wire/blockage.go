package wire

import (
	"cmp"

	"github.com/weirq/weir/queue/spec"
)

// Blockage keeps the later jobs of a batch behind one that was refused for lack
// of room: all of them if the queue is full, or else those of its key. The zero value blocks nothing.
type Blockage struct {
	all  *spec.Error
	keys map[string]*spec.Error
}

// Note takes a job's refusal.
func (b *Blockage) Note(key string, err *spec.Error) {
	switch {
	case err.Reason == spec.Capacity || err.Reason == spec.MaxBytes:
		b.all = err
	case err.CuredByWaiting():
		if b.keys == nil {
			b.keys = map[string]*spec.Error{}
		}
		b.keys[key] = err
	}
}

// Of returns the refusal that a later job of the key shares, or nil.
func (b *Blockage) Of(key string) *spec.Error { return cmp.Or(b.all, b.keys[key]) }
