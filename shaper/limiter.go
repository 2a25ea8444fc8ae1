package shaper

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

// Limiter enforces [Limits] within one process. It is safe for concurrent use,
// runs no goroutine and needs no closing. Make one with [New].
//
// Its clock is the wall time at New plus the monotonic time since, so setting
// the system's clock does not disturb it. A cost below 1 counts as 1.
type Limiter struct {
	origin   time.Time
	originAt Time

	mu sync.Mutex
	// now never steps back, so that a key is not forgotten and then asked for in its past.
	now    Time
	random rand.Source
	shared stack
	keys   keys
	lone   lone
}

// New returns a limiter with its whole allowance unused.
func New(limits Limits) (*Limiter, error) {
	l := &Limiter{origin: time.Now(), random: rand.NewPCG(rand.Uint64(), rand.Uint64()), keys: newKeys()}
	l.originAt = At(l.origin)
	l.shared.grow()
	if err := l.Set(limits); err != nil {
		return nil, err
	}
	return l, nil
}

// Set changes the limits while the limiter is in use. A limit takes over what
// was used of the old one that is most like it: see [Spec.Inherit]. With no old
// one of its algorithm, it starts unused. Changing a per-key limit takes time
// in proportion to the keys. After an error, nothing has changed.
func (l *Limiter) Set(limits Limits) error {
	if err := limits.Validate(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if limits.Random != nil {
		l.random = limits.Random
	}
	l.shared.set(limits.Shared)
	l.keys.set(limits.PerKey, cmp.Or(limits.MaxKeys, defaultMaxKeys))
	l.lone = lone{}
	if len(limits.PerKey) == 0 && len(limits.Shared) == 1 && limits.Shared[0].Algorithm == TokenBucket {
		l.lone = loneOf(l.shared.limits[0].meter(sharedRow))
	}
	return nil
}

func (l *Limiter) clock() Time { return l.originAt + Time(time.Since(l.origin)) }

// Take implements [Taker]. It never blocks, and its error is always nil.
func (l *Limiter) Take(_ context.Context, key string, cost int64) (d Decision, _ error) {
	l.take(&d, l.clock(), key, cost)
	return d, nil
}

// TakeAt is Take for a caller with a clock of its own, which it must then use
// throughout. If that clock steps back, time stands still until it catches up.
func (l *Limiter) TakeAt(now Time, key string, cost int64) (d Decision) {
	l.take(&d, now, key, cost)
	return d
}

// take fills in d, which is too large to copy from call to call on this path.
func (l *Limiter) take(d *Decision, now Time, key string, cost int64) {
	cost = max(cost, 1)
	l.mu.Lock()
	l.now = max(l.now, now)
	if l.lone.bucket != nil && l.lone.take(l.now, cost) {
		d.Allowed = true
	} else {
		l.decide(d, &call{key: key, cost: cost, asked: now})
	}
	l.mu.Unlock()
}

// Allow reports whether a call may go ahead with no wait, and takes its cost
// if so. The call needs room under a Concurrency limit, but holds none.
func (l *Limiter) Allow(key string, cost int64) bool {
	now, cost := l.clock(), max(cost, 1)
	l.mu.Lock()
	l.now = max(l.now, now)
	if l.lone.bucket != nil {
		allowed := l.lone.take(l.now, cost)
		l.mu.Unlock()
		return allowed
	}
	var d Decision
	l.decide(&d, &call{key: key, cost: cost, asked: now, timed: true})
	l.mu.Unlock()
	d.Release()
	return d.Allowed
}

// Acquire is a timed Take. It blocks until the call fits every limit at once,
// if that is within timeout and ctx's deadline, and otherwise refuses without
// blocking. The timeout stands in for MaxWait and a leaky bucket's Burst.
// Concurrency and Sample answer at once, as they do for Take.
//
// If ctx ends first, Acquire returns its error and gives back what it safely can.
func (l *Limiter) Acquire(ctx context.Context, key string, cost int64, timeout time.Duration) (Decision, error) {
	if err := ctx.Err(); err != nil {
		return Decision{}, err
	}
	if deadline, ok := ctx.Deadline(); ok {
		timeout = min(timeout, time.Until(deadline))
	}
	var d Decision
	c := call{key: key, cost: max(cost, 1), asked: l.clock(), timed: true, timeout: max(timeout, 0)}
	l.mu.Lock()
	l.now = max(l.now, c.asked)
	l.decide(&d, &c)
	l.mu.Unlock()
	if err := d.Sleep(ctx); err != nil {
		l.refund(&c)
		d.Release()
		return Decision{}, err
	}
	if d.Allowed {
		d.Wait = 0
	}
	return d, nil
}

func (l *Limiter) refund(c *call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Once its time has come, a use may have been forgotten, or others placed after it.
	if max(l.now, l.clock()) >= c.from {
		return
	}
	l.shared.refund(sharedRow, c)
	if row, known := l.keys.rows[c.id]; known {
		l.keys.refund(row, c)
	}
}

// decide uses up all of the limits or none. The caller holds the lock.
func (l *Limiter) decide(d *Decision, c *call) {
	d.Allowed, c.now, c.from = true, l.now, l.now
	row, known := noRow, true
	if len(l.keys.limits) > 0 {
		c.id = l.keys.idOf(c.key)
		if row, known = l.keys.rows[c.id]; !known {
			row = noRow
			if at := l.keys.makeRoom(c.now); at == Never {
				d.refuse(&l.keys.limits[0].Spec, 0)
			} else if at > c.now {
				d.refuse(&l.keys.limits[0].Spec, at.Sub(c.asked))
			}
		}
	}
	l.shared.judge(d, sharedRow, c, l.random)
	l.keys.judge(d, row, c, l.random)
	if !d.Allowed {
		return
	}
	if c.timed {
		if l.agree(d, row, c); !d.Allowed {
			return
		}
	}
	if !known {
		row = l.keys.add(c.id)
	}
	d.Wait = max(l.shared.book(sharedRow, c), l.keys.book(row, c)).Sub(c.now)
	if l.shared.countsFlights || l.keys.countsFlights {
		d.held = l.hold(row, c)
	}
}

// agree moves c.from to the first time that suits every limit. One round is not
// enough: a fixed window may have room now and none at the time that another needs.
func (l *Limiter) agree(d *Decision, row int32, c *call) {
	for {
		at, by := l.shared.slowest(sharedRow, c)
		if keyAt, keyBy := l.keys.slowest(row, c); keyAt > at {
			at, by = keyAt, keyBy
		}
		if at == c.from {
			return
		}
		if wait, refused := c.retryAfter(at, c.timeout); refused {
			d.refuse(by, wait)
			return
		}
		c.from = at
	}
}
