package keeper

// link is embedded in the members of a list, so that moving one allocates nothing.
type link[T any] struct {
	prev, next *link[T]
	list       *list[T]
	owner      *T
}

// list is a doubly linked list whose zero value is empty.
type list[T any] struct{ head, tail *link[T] }

func (l *list[T]) first() *T {
	if l.head == nil {
		return nil
	}
	return l.head.owner
}

// moveToBack takes k out of whichever list holds it.
func (l *list[T]) moveToBack(k *link[T], owner *T) {
	if l.tail == k {
		return
	}
	k.leave()
	k.list, k.owner, k.prev = l, owner, l.tail
	if l.tail == nil {
		l.head = k
	} else {
		l.tail.next = k
	}
	l.tail = k
}

// all lets the caller remove the member that it has been given.
func (l *list[T]) all(yield func(*T) bool) {
	for k := l.head; k != nil; {
		next := k.next
		if !yield(k.owner) {
			return
		}
		k = next
	}
}

func (k *link[T]) leave() {
	if k.list == nil {
		return
	}
	if k.prev == nil {
		k.list.head = k.next
	} else {
		k.prev.next = k.next
	}
	if k.next == nil {
		k.list.tail = k.prev
	} else {
		k.next.prev = k.prev
	}
	*k = link[T]{}
}
