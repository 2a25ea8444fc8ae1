package broker

import (
	"context"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

const echoTimeout = 500 * time.Millisecond

// LeaveIsolatedNode moves the connection to another node of the cluster, and says
// so, if some take connections but none can pass a message to this one.
// A node that has lost its peers still answers pings, so nothing else would move it.
func (c *Conn) LeaveIsolatedNode(ctx context.Context) bool {
	node := c.nats.ConnectedServerId()
	here, err := url.Parse(c.nats.ConnectedUrl())
	if err != nil || c.nats.ConnectedClusterName() == "" {
		return false
	}
	echo := c.Inbox()
	stop, err := c.Subscribe(echo, func(from Address, _ []byte) { from.Send(nil) })
	if err != nil {
		return false
	}
	defer stop()

	var up, joined atomic.Bool
	var visits sync.WaitGroup
	for _, server := range c.nats.Servers() {
		visits.Go(func() {
			other, err := c.visit(server, here.User)
			if err != nil {
				return
			}
			defer other.Close()
			if other.ConnectedServerId() != node {
				up.Store(true)
				if echoes(ctx, other, echo) {
					joined.Store(true)
				}
			}
		})
	}
	visits.Wait()
	return up.Load() && !joined.Load() && ctx.Err() == nil && c.nats.ConnectedServerId() == node && c.nats.ForceReconnect() == nil
}

// visit makes a second connection, to one node. The list of nodes leaves out the credentials of their URLs.
func (c *Conn) visit(server string, user *url.Userinfo) (*nats.Conn, error) {
	u, err := url.Parse(server)
	if err != nil {
		return nil, err
	}
	u.User = user
	return nats.Connect(u.String(), append([]nats.Option{nats.Timeout(echoTimeout), nats.NoReconnect()}, c.access...)...)
}

// echoes asks more than once, since word of a new subscription takes a moment to reach other nodes.
func echoes(ctx context.Context, from *nats.Conn, subject string) bool {
	ctx, cancel := context.WithTimeout(ctx, echoTimeout)
	defer cancel()
	for {
		if _, err := from.RequestWithContext(ctx, subject, nil); err == nil {
			return true
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(echoTimeout / 10):
		}
	}
}
