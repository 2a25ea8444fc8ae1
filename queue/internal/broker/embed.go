package broker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"
)

// embedded is a real NATS server in this process.
type embedded struct {
	server *server.Server
	// lock is needed because two servers would share a directory without a word, and overwrite each other.
	lock *flock.Flock
	log  *serverLog
}

// Embed starts a broker that keeps its data in dir, and connects to it.
func Embed(ctx context.Context, dir string, o Options) (*Conn, error) {
	if o.Replicas > 1 {
		return nil, fmt.Errorf("an embedded broker cannot hold %d replicas: use --replicas 1, or --nats with a cluster", o.Replicas)
	}
	options := &server.Options{
		ServerName: "weir", JetStream: true, StoreDir: dir, SyncAlways: true,
		NoSigs: true, DisableJetStreamBanner: true, DontListen: o.Listen == "", Authorization: o.ListenToken,
	}
	if err := listenOn(options, o); err != nil {
		return nil, err
	}
	e := &embedded{lock: flock.New(filepath.Join(dir, "lock"))}
	if err := e.takeDirectory(dir); err != nil {
		return nil, err
	}
	if err := e.start(ctx, options, o.Logger); err != nil {
		e.stop()
		return nil, err
	}
	c, err := connect("", o, []nats.Option{nats.InProcessServer(e.server), nats.Token(o.ListenToken)})
	if err != nil {
		e.stop()
		return nil, fmt.Errorf("cannot connect to the embedded broker: %w", err)
	}
	c.embedded = e
	return c, nil
}

func listenOn(options *server.Options, o Options) error {
	if o.Listen == "" {
		return nil
	}
	address, err := net.ResolveTCPAddr("tcp", o.Listen)
	if err != nil {
		return fmt.Errorf("the broker cannot listen on %q: %w: write host:port, such as 127.0.0.1:4222", o.Listen, err)
	}
	if !address.IP.IsLoopback() && o.ListenToken == "" && !o.Insecure {
		return fmt.Errorf("the broker would listen on %s, off loopback, with no credentials: set --nats-token, or pass --insecure", o.Listen)
	}
	if options.Port = address.Port; address.Port == 0 {
		options.Port = server.RANDOM_PORT
	}
	if address.IP != nil {
		options.Host = address.IP.String()
	}
	options.TLSConfig = o.TLS
	return nil
}

func (e *embedded) takeDirectory(dir string) error {
	err := os.MkdirAll(dir, 0o700)
	locked := false
	if err == nil {
		locked, err = e.lock.TryLock()
	}
	switch {
	case err != nil:
		return fmt.Errorf("cannot write to the data directory %s: %w: fix its permissions, or choose another with --data", dir, err)
	case !locked:
		return fmt.Errorf("the data directory %s is in use by another process: stop that one or choose another with --data; an ingress or a worker can instead connect to it with --nats", dir)
	}
	return nil
}

func (e *embedded) start(ctx context.Context, options *server.Options, logger *slog.Logger) (err error) {
	if e.server, err = server.NewServer(options); err != nil {
		return fmt.Errorf("cannot start the embedded broker: %w", err)
	}
	e.log = &serverLog{logger: logger, limit: rate.NewLimiter(1, 10), fatal: make(chan string, 1)}
	e.server.SetLogger(e.log, false, false)
	e.server.Start()
	for {
		select {
		case problem := <-e.log.fatal:
			return fmt.Errorf("cannot start the embedded broker: %s: free what it names, or choose another --nats-listen or --data", problem)
		case <-ctx.Done():
			return ctx.Err()
		default:
			if e.server.ReadyForConnections(50 * time.Millisecond) {
				return nil
			}
		}
	}
}

func (e *embedded) stop() {
	if e.server != nil {
		e.server.Shutdown()
		e.server.WaitForShutdown()
	}
	_ = e.lock.Unlock()
}

// URL is where other processes reach the embedded broker, or "" if they cannot.
func (c *Conn) URL() string {
	if c.embedded == nil || c.embedded.server.Addr() == nil {
		return ""
	}
	return c.embedded.server.ClientURL()
}

// IsPrivate reports whether no other process can reach the broker.
func (c *Conn) IsPrivate() bool { return c.embedded != nil && c.URL() == "" }

// serverLog passes on the server's complaints, and keeps it from ending the process.
type serverLog struct {
	logger *slog.Logger
	limit  *rate.Limiter
	fatal  chan string
	// diskFilled is set once a write has found no room. The server says so only
	// here, and answers no more writes to that stream until it is restarted.
	diskFilled atomic.Bool
}

func (l *serverLog) Noticef(string, ...any) {}
func (l *serverLog) Debugf(string, ...any)  {}
func (l *serverLog) Tracef(string, ...any)  {}

func (l *serverLog) Warnf(format string, args ...any)  { l.log(slog.LevelWarn, format, args) }
func (l *serverLog) Errorf(format string, args ...any) { l.log(slog.LevelError, format, args) }

func (l *serverLog) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Sprintf(format, args...):
	default:
		l.log(slog.LevelError, format, args)
	}
}

func (l *serverLog) log(level slog.Level, format string, args []any) {
	for _, arg := range args {
		if err, ok := arg.(error); ok && (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)) {
			l.diskFilled.Store(true)
		}
	}
	if l.limit.Allow() {
		l.logger.Log(context.Background(), level, "embedded broker", "detail", fmt.Sprintf(format, args...))
	}
}
