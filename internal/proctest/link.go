package proctest

import (
	"context"
	"net"
	"sync"
)

// Link is a loopback TCP proxy that can be cut. While it is cut nothing passes
// and nothing is closed, so neither end is told. When it is mended, what was
// sent meanwhile arrives late.
type Link struct {
	// Addr is where to connect in order to reach the far end.
	Addr string

	to       string
	listener net.Listener
	ctx      context.Context
	cancel   context.CancelFunc
	wg       sync.WaitGroup

	mu    sync.Mutex
	whole chan struct{} // closed unless the link is cut
	cut   bool
}

// Link opens a link to the given host:port.
func (l *Lab) Link(to string) (*Link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	link := &Link{Addr: listener.Addr().String(), to: to, listener: listener, whole: make(chan struct{})}
	close(link.whole)
	link.ctx, link.cancel = context.WithCancel(context.Background())
	link.wg.Go(link.accept)
	l.hold(link)
	return link, nil
}

// SetCut cuts the link, or mends it.
func (l *Link) SetCut(cut bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case cut && !l.cut:
		l.whole = make(chan struct{})
	case !cut && l.cut:
		close(l.whole)
	}
	l.cut = cut
}

// Close ends the link and its connections.
func (l *Link) Close() error {
	l.cancel()
	err := l.listener.Close()
	l.wg.Wait()
	return err
}

func (l *Link) accept() {
	for {
		near, err := l.listener.Accept()
		if err != nil {
			return
		}
		l.wg.Go(func() { l.join(near) })
	}
}

func (l *Link) join(near net.Conn) {
	defer near.Close()
	l.waitWhole()
	far, err := new(net.Dialer).DialContext(l.ctx, "tcp", l.to)
	if err != nil {
		return
	}
	defer far.Close()
	ctx, hangUp := context.WithCancel(l.ctx)
	defer hangUp()
	l.wg.Go(func() { l.carry(far, near); hangUp() })
	l.wg.Go(func() { l.carry(near, far); hangUp() })
	<-ctx.Done()
}

func (l *Link) carry(to, from net.Conn) {
	buf := make([]byte, 64<<10)
	for {
		n, readErr := from.Read(buf)
		l.waitWhole()
		if _, err := to.Write(buf[:n]); err != nil || readErr != nil {
			return
		}
	}
}

func (l *Link) waitWhole() {
	l.mu.Lock()
	whole := l.whole
	l.mu.Unlock()
	select {
	case <-whole:
	case <-l.ctx.Done():
	}
}
