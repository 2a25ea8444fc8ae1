package webhook

import (
	"slices"
	"sync"
	"time"
)

// trustedFor is how long after a reply a connection is taken to be open still.
// Under load that saves a system call for each job.
const trustedFor = time.Millisecond

// pool keeps idle connections. The newest is used first, so that a surplus ages and is closed.
type pool struct {
	mu       sync.Mutex
	conns    []*conn // oldest first
	sweeping bool
}

// take returns an open connection, or nil.
func (p *pool) take(now time.Time) *conn {
	for {
		c := p.pop()
		if c == nil || now.Sub(c.idleSince) < trustedFor || isQuiet(c.socket) {
			return c
		}
		c.close()
	}
}

func (p *pool) pop() *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.conns) - 1
	if last < 0 {
		return nil
	}
	c := p.conns[last]
	p.conns = slices.Delete(p.conns, last, last+1)
	return c
}

func (p *pool) put(c *conn) {
	c.idleSince = time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns = append(p.conns, c)
	if !p.sweeping {
		p.sweeping = true
		time.AfterFunc(idleTimeout, p.sweep)
	}
}

// sweep closes what has been idle too long, and runs again while any connection remains.
func (p *pool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	old := 0
	for ; old < len(p.conns) && time.Since(p.conns[old].idleSince) >= idleTimeout; old++ {
		p.conns[old].close()
	}
	p.conns = slices.Delete(p.conns, 0, old)
	if p.sweeping = len(p.conns) > 0; p.sweeping {
		time.AfterFunc(idleTimeout-time.Since(p.conns[0].idleSince), p.sweep)
	}
}
