// Package broker is the only code that speaks to NATS. It offers messages
// between processes, a log for each group, and a directory of groups.
package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"
)

// ErrNoResponders means that nobody listens on a subject, so a request was not delivered.
var ErrNoResponders = nats.ErrNoResponders

// Options are those of the queue package that concern the broker.
type Options struct {
	Replicas      int
	AllowUnsynced bool
	MonitorURL    string
	Credentials   string
	TLS           *tls.Config
	WaitForBroker bool
	Listen        string
	ListenToken   string
	Insecure      bool
	Logger        *slog.Logger
}

// Conn is a connection that outlives any restart of the broker.
type Conn struct {
	nats     *nats.Conn
	js       jetstream.JetStream
	replicas int
	embedded *embedded
	// access holds the credentials and the TLS settings.
	access []nats.Option
	// onBreak is called whenever messages may have been lost.
	onBreak  atomic.Pointer[func()]
	complain func(error)
	closed   chan struct{}
}

// Dial connects to an external broker, and checks that it is fit to hold jobs.
func Dial(ctx context.Context, urls string, o Options) (*Conn, error) {
	where, err := withoutCredentials(urls)
	if err != nil {
		return nil, err
	}
	var options []nats.Option
	if o.Credentials != "" {
		if _, err := os.ReadFile(o.Credentials); err != nil {
			return nil, fmt.Errorf("cannot read the broker's credentials: %w: check the path of the creds file", err)
		}
		options = append(options, nats.UserCredentials(o.Credentials))
	}
	if o.TLS != nil {
		options = append(options, nats.Secure(o.TLS))
	}
	waiting := rate.Sometimes{Interval: 10 * time.Second}
	for {
		c, err := dialOnce(ctx, urls, where, o, options)
		if _, passing := errors.AsType[*awayError](err); !passing || !o.WaitForBroker {
			return c, err
		}
		waiting.Do(func() { o.Logger.Warn("waiting for the broker", "error", err) })
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: %w", ctx.Err(), err)
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// awayError is a failure to connect that may pass by itself.
type awayError struct{ error }

func (e *awayError) Unwrap() error { return e.error }

func dialOnce(ctx context.Context, urls, where string, o Options, options []nats.Option) (*Conn, error) {
	c, err := connect(urls, o, options)
	if _, badCertificate := errors.AsType[*tls.CertificateVerificationError](err); badCertificate {
		return nil, fmt.Errorf("the broker at %s has a certificate that is not trusted: %w: give its CA with --nats-ca", where, err)
	}
	switch {
	case errors.Is(err, nats.ErrAuthorization):
		return nil, fmt.Errorf("the broker at %s refused the credentials: give the right ones in the URL, or with --nats-token or --nats-creds", where)
	case errors.Is(err, nats.ErrSecureConnWanted):
		return nil, fmt.Errorf("the broker at %s does not offer TLS: turn it on there, or off here", where)
	case errors.Is(err, nats.ErrTLS), isTLSAlert(err):
		return nil, &awayError{fmt.Errorf("the broker at %s refused the TLS connection: %w: if it demands a client certificate, give --nats-cert and --nats-key", where, err)}
	case err != nil:
		return nil, &awayError{fmt.Errorf("cannot reach the broker at %s: %w: start it, or check --nats", where, err)}
	}
	if err := c.checkFit(ctx, where, o); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// isTLSAlert goes by the name of the operation, since crypto/tls does not export the alerts that it receives.
func isTLSAlert(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error"
}

func withoutCredentials(urls string) (string, error) {
	var hosts []string
	for text := range strings.SplitSeq(urls, ",") {
		if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		u, err := url.Parse(text)
		if err != nil || u.Host == "" || !strings.Contains(" nats tls ws wss ", " "+u.Scheme+" ") {
			// The text is left out, since it may hold a password.
			return "", errors.New("a broker URL is not valid: write nats://host:4222, with commas between several")
		}
		hosts = append(hosts, u.Host)
	}
	return strings.Join(hosts, ", "), nil
}

func connect(urls string, o Options, options []nats.Option) (*Conn, error) {
	c := &Conn{replicas: o.Replicas, access: options, closed: make(chan struct{})}
	errorLog := rate.Sometimes{Interval: 10 * time.Second}
	c.complain = func(err error) {
		errorLog.Do(func() { o.Logger.Warn("a message to or from the broker was lost", "error", err) })
	}
	broke := func() {
		if f := c.onBreak.Load(); f != nil {
			(*f)()
		}
	}
	var err error
	c.nats, err = nats.Connect(urls, append(options,
		nats.Name("weir"),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(100*time.Millisecond),
		nats.ReconnectJitter(50*time.Millisecond, 50*time.Millisecond),
		nats.Timeout(time.Second),
		// A frozen node or a cut link shows only as silence.
		nats.PingInterval(time.Second),
		nats.MaxPingsOutstanding(2),
		nats.FlusherTimeout(3*time.Second),
		// What cannot be sent now must fail now, and not arrive after its caller gave up.
		nats.ReconnectBufSize(-1),
		// Messages are batches already, so each is written at once, without waking another goroutine.
		nats.WriteBufferSize(1),
		// Each read of the log allocates a queue of this length.
		nats.SyncQueueLen(MaxReadFrames+1),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				o.Logger.Warn("lost the broker; reconnecting", "error", err)
			}
			broke()
		}),
		nats.ReconnectHandler(func(nc *nats.Conn) {
			o.Logger.Info("reconnected to the broker", "address", nc.ConnectedAddr())
			broke()
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { c.complain(err) }),
		nats.ClosedHandler(func(*nats.Conn) { close(c.closed) }),
	)...)
	if err != nil {
		return nil, err
	}
	if c.js, err = jetstream.New(c.nats); err != nil {
		c.Close()
		return nil, err
	}
	if c.replicas == 0 {
		if c.replicas = 1; c.nats.ConnectedClusterName() != "" {
			c.replicas = 3
		}
	}
	return c, nil
}

// OnBreak sets a function to call when the connection is lost, and again when it is back.
func (c *Conn) OnBreak(f func()) { c.onBreak.Store(&f) }

// Connected reports whether messages can be sent now.
func (c *Conn) Connected() bool { return c.nats.IsConnected() }

// Close ends the connection, and stops the broker if it is embedded.
func (c *Conn) Close() {
	c.nats.Close()
	<-c.closed
	if c.embedded != nil {
		c.embedded.stop()
	}
}
