package broker

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"
)

// ErrNotSent means that a request never left this process.
var ErrNotSent = errors.New("the broker is not connected")

// Address is a subject to which replies go.
type Address struct {
	conn    *Conn
	subject string
}

// Send publishes a message, which may be lost.
func (a Address) Send(message []byte) { a.conn.Publish(a.subject, "", message) }

// Publish sends a message, which may be lost. Replies go to the subject replyTo, if there is one.
func (c *Conn) Publish(subject, replyTo string, message []byte) {
	// Whoever needs the message asks again, which cures only a broken connection.
	if err := c.nats.PublishMsg(&nats.Msg{Subject: subject, Reply: replyTo, Data: message}); err != nil && !isDisconnected(err) {
		c.complain(err)
	}
}

func isDisconnected(err error) bool {
	return errors.Is(err, nats.ErrReconnectBufExceeded) || errors.Is(err, nats.ErrConnectionClosed)
}

// Request sends a message and returns the first reply.
func (c *Conn) Request(ctx context.Context, subject string, message []byte) ([]byte, error) {
	reply, err := c.nats.RequestWithContext(ctx, subject, message)
	if isDisconnected(err) {
		return nil, ErrNotSent
	}
	if err != nil {
		return nil, err
	}
	return reply.Data, nil
}

// Subscribe calls receive for each message, one at a time, until stop is called.
// An empty message means that something sent with this subject as its replyTo found nobody.
func (c *Conn) Subscribe(subject string, receive func(from Address, message []byte)) (stop func(), err error) {
	sub, err := c.nats.Subscribe(subject, func(m *nats.Msg) { receive(Address{conn: c, subject: m.Reply}, m.Data) })
	if err != nil {
		return nil, err
	}
	return func() { _ = sub.Unsubscribe() }, nil
}

// Inbox returns a subject that no one else uses.
func (c *Conn) Inbox() string { return c.nats.NewInbox() }

// Flush waits until the broker has everything that was sent, or until ctx, which needs a deadline, ends.
func (c *Conn) Flush(ctx context.Context) { _ = c.nats.FlushWithContext(ctx) }
