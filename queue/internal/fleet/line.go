package fleet

import (
	"bytes"

	"github.com/weirq/weir/queue/internal/broker"
	"github.com/weirq/weir/queue/internal/wire"
)

// Line is a lasting conversation with whoever keeps a group. Any message on it may be lost.
type Line struct {
	group   *Group
	inbox   string
	receive func(wire.Message)
	// Close stops listening.
	Close func()
}

// Open returns a line that gives each of the keeper's messages to receive, which must not block.
func (g *Group) Open(receive func(wire.Message)) (l *Line, err error) {
	l = &Line{group: g, inbox: g.fleet.conn.Inbox(), receive: receive}
	if l.Close, err = g.fleet.conn.Subscribe(l.inbox, func(_ broker.Address, data []byte) { l.take(data) }); err != nil {
		return nil, ErrClosed
	}
	return l, nil
}

// Say sends an encoded message, and keeps it.
func (l *Line) Say(data []byte) {
	switch v := l.group.view.Load(); {
	case v.local != nil:
		v.local.Deliver(localEnd{l}, data)
	case v.phase == wire.Serving:
		l.group.fleet.conn.Publish(l.group.subject(v.epoch, callsLane), l.inbox, data)
	}
}

func (l *Line) take(data []byte) {
	if message, err := wire.Decode(data); err == nil {
		l.receive(message)
	} else if len(data) == 0 {
		l.group.doubt()
	}
}

// localEnd is where a keeper in this process sends to a line.
type localEnd struct{ line *Line }

func (e localEnd) Send(message []byte) { e.line.take(bytes.Clone(message)) }
