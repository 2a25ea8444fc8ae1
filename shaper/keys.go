package shaper

import (
	"container/heap"
	"hash/maphash"
)

// forgetPerNewKey is above one, so that memory shrinks again after a crowd of keys.
const forgetPerNewKey = 2

// keyID is a 64-bit hash with a secret seed, so that a long key costs no more
// than a short one. Two keys that collide share an allowance: neither gains.
// As two halves it packs tightly beside a row number.
type keyID [2]uint32

// keys gives each key in use a row of a stack, and takes it back once it is idle.
type keys struct {
	stack
	seed maphash.Seed
	most int
	rows map[keyID]int32
	free []int32
	// Every key is either in reviews, or in busy until its calls have landed.
	reviews reviews
	busy    map[keyID]bool
}

func newKeys() keys {
	return keys{seed: maphash.MakeSeed(), rows: map[keyID]int32{}, busy: map[keyID]bool{}}
}

func (k *keys) idOf(key string) keyID {
	hash := maphash.String(k.seed, key)
	return keyID{uint32(hash), uint32(hash >> 32)}
}

func (k *keys) set(specs []Spec, most int) {
	k.stack.set(specs)
	k.most = most
	// Under the new limits, any key may be idle sooner.
	for i := range k.reviews {
		k.reviews[i].at = 0
	}
}

func (k *keys) add(id keyID) (row int32) {
	if last := len(k.free) - 1; last >= 0 {
		row, k.free = k.free[last], k.free[:last]
	} else {
		row = k.grow()
	}
	k.rows[id] = row
	heap.Push(&k.reviews, review{id: id})
	return row
}

// makeRoom forgets idle keys, and returns the soonest that there may be room
// for another: Never if that depends on calls in flight.
func (k *keys) makeRoom(now Time) Time {
	for tries := 0; len(k.reviews) > 0 && k.reviews[0].at <= now; tries++ {
		if tries >= forgetPerNewKey && len(k.rows) < k.most {
			break
		}
		k.reviewFirst(now)
	}
	switch {
	case len(k.rows) < k.most:
		return now
	case len(k.reviews) == 0:
		return Never
	}
	return k.reviews[0].at
}

func (k *keys) reviewFirst(now Time) {
	id := k.reviews[0].id
	row := k.rows[id]
	if at := k.idleAt(row); at > now {
		k.reviews[0].at = at
		heap.Fix(&k.reviews, 0)
		return
	}
	heap.Pop(&k.reviews)
	if k.inFlight[row] > 0 {
		k.busy[id] = true
		return
	}
	k.clear(row)
	delete(k.rows, id)
	k.free = append(k.free, row)
}

func (k *keys) land(id keyID, units int64) {
	row := k.rows[id]
	if k.fly(row, -units); k.inFlight[row] == 0 && k.busy[id] {
		delete(k.busy, id)
		heap.Push(&k.reviews, review{id: id})
	}
}

// review is when to look whether a key is idle. A use does not move it, so
// that a call for a known key never touches the heap.
type review struct {
	at Time
	id keyID
}

type reviews []review

func (r reviews) Len() int           { return len(r) }
func (r reviews) Less(i, j int) bool { return r[i].at < r[j].at }
func (r reviews) Swap(i, j int)      { r[i], r[j] = r[j], r[i] }
func (r *reviews) Push(x any)        { *r = append(*r, x.(review)) }

// Pop returns nothing, since the caller has read the first review already.
func (r *reviews) Pop() any {
	*r = (*r)[:len(*r)-1]
	return nil
}
