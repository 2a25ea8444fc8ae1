// Package queue is Weir for Go programs: connect to a broker or embed one,
// declare a queue, submit jobs, and work them at the queue's fleet-wide rate.
//
// A refused call returns a [*spec.Error], which names the cause and says when
// to try again, and which [errors.Is] matches with [ErrFull] and the like.
package queue

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/internal/broker"
	"github.com/weirq/weir/queue/internal/fleet"
	"github.com/weirq/weir/queue/spec"
)

// Settings describe one queue.
type Settings = spec.Settings

// Classes of refusal, for [errors.Is].
var (
	// ErrFull matches a queue or key with no room.
	ErrFull = spec.ErrFull
	// ErrLimited matches a refusal by a limit at the door.
	ErrLimited = spec.ErrLimited
	// ErrInvalid matches a job, a name or settings that can never be accepted as they are.
	ErrInvalid = jobs.ErrInvalid
	// ErrNotFound matches an unknown queue, budget or job.
	ErrNotFound = spec.ErrNotFound
	// ErrConflict matches a call that came too late, or that would destroy jobs.
	ErrConflict = spec.ErrConflict
	// ErrUnavailable matches a broker that is away. A submit may still have been stored.
	ErrUnavailable = spec.ErrUnavailable
)

// Role says what a process is there for. Any client can make any call: the role
// only decides which process is preferred to coordinate a group of queues.
type Role int

// The roles, from the least preferred to the most.
const (
	// Producer coordinates only the groups that it uses, and only while no other process will.
	Producer Role = iota
	Worker
	Ingress
)

// Options configure a client. The zero value is right for most programs.
type Options struct {
	Role Role
	// Kind names this kind of program, for [Client.Declare] and in stats. The default is "go".
	Kind string
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// TLS secures the connection to the broker, or an embedded broker's listener.
	TLS *tls.Config

	// Replicas is how many copies of each job an external broker keeps: by default 3 on a cluster, else 1.
	Replicas int
	// Credentials is the path of a NATS credentials file.
	Credentials string
	// MonitorURL is the broker's HTTP monitor, or several with commas between.
	// Connect fails if it shows that writes are not synced, unless AllowUnsynced is set.
	MonitorURL    string
	AllowUnsynced bool
	// WaitForBroker makes Connect keep trying until its context ends.
	WaitForBroker bool

	// Listen is the host:port on which an embedded broker takes other processes. By default there is none.
	Listen string
	// ListenToken is what they must present. Off loopback it is required, unless Insecure is set.
	ListenToken string
	Insecure    bool
}

// Client is safe for concurrent use, and outlives any restart of the broker. One serves a whole process.
type Client struct {
	kind   string
	logger *slog.Logger
	conn   *broker.Conn
	fleet  *fleet.Fleet
	// origin is the zero of the clock on which workers and pulls keep time.
	origin time.Time

	// closing ends when Close is called, which then waits for work.
	closing context.Context
	close   context.CancelFunc
	work    sync.WaitGroup
	closed  sync.Once

	mu     sync.RWMutex
	groups map[string]*group
	// placed holds the queues and budgets that were last seen outside the default group.
	placed map[broker.Entry]*group
}

// Connect uses the NATS server or cluster at urls, which has commas between
// several. The context bounds only the connecting.
func Connect(ctx context.Context, urls string, o Options) (*Client, error) {
	return open(o, func(b broker.Options) (*broker.Conn, error) { return broker.Dial(ctx, urls, b) })
}

// Embed runs a broker in this process, which keeps its data in dir and syncs
// every write. Only one process can use dir at a time. The context bounds only the start.
func Embed(ctx context.Context, dir string, o Options) (*Client, error) {
	o.Role = Ingress
	return open(o, func(b broker.Options) (*broker.Conn, error) { return broker.Embed(ctx, dir, b) })
}

func open(o Options, connect func(broker.Options) (*broker.Conn, error)) (*Client, error) {
	c := &Client{
		kind: cmp.Or(o.Kind, "go"), logger: cmp.Or(o.Logger, slog.Default()), origin: time.Now(),
		groups: map[string]*group{}, placed: map[broker.Entry]*group{},
	}
	err := spec.ValidateName("kind", c.kind)
	if err != nil {
		return nil, err
	}
	c.conn, err = connect(broker.Options{
		Replicas: o.Replicas, AllowUnsynced: o.AllowUnsynced, MonitorURL: o.MonitorURL, Credentials: o.Credentials, TLS: o.TLS,
		WaitForBroker: o.WaitForBroker, Listen: o.Listen, ListenToken: o.ListenToken, Insecure: o.Insecure, Logger: c.logger,
	})
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname()
	process := fmt.Sprintf("%s@%s:%d", c.kind, host, os.Getpid())
	if c.fleet, err = fleet.Join(c.conn, fleet.Config{Rank: o.Role.rank(), Process: process, Logger: c.logger}); err != nil {
		c.conn.Close()
		return nil, err
	}
	c.closing, c.close = context.WithCancel(context.Background())
	return c, nil
}

func (r Role) rank() fleet.Rank {
	switch r {
	case Ingress:
		return fleet.Ingress
	case Worker:
		return fleet.Worker
	default:
		return fleet.Producer
	}
}

// URL is where other processes reach the embedded broker, or "" if they cannot.
func (c *Client) URL() string { return c.conn.URL() }

// Ready says why jobs cannot be stored now, if they cannot.
func (c *Client) Ready(ctx context.Context) error {
	if c.closing.Err() != nil {
		return fleet.ErrClosed
	}
	c.group(spec.DefaultGroup)
	for _, g := range c.fleet.Joined() {
		if err := g.Ready(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Close hands over whatever this process coordinates, and disconnects. Any
// [Client.Work] that still runs gets no grace time: end its context first for that.
func (c *Client) Close() error {
	c.closed.Do(func() {
		c.mu.Lock()
		c.close()
		c.mu.Unlock()
		c.work.Wait()
		c.fleet.Leave()
		c.conn.Close()
	})
	return nil
}

// now is never zero, which stands for no time at all in a worker's reports.
func (c *Client) now() time.Duration { return time.Since(c.origin) + time.Hour }
