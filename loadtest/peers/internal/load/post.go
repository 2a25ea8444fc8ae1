package load

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirq/weir/loadtest/peers/internal/stamp"
)

// Post is a closed loop of HTTP requests, one keep-alive connection a caller.
// It writes prepared bytes and parses little, because net/http's client would
// take more of the machine than the server under test.
type Post struct {
	Loop
	// URLs share one host. The calls take them in turn.
	URLs        []string
	ContentType string
	Body        []byte
	// Numbered stamps each body with the number of its call, counted from First.
	Numbered bool
	First    int
	// Accept lists the statuses that are not errors.
	Accept []int
}

// Replies is the result of a [Post].
type Replies struct {
	Result
	byStatus [1000]atomic.Int64
}

// Count returns how many replies had the status.
func (r *Replies) Count(status int) int { return int(r.byStatus[status].Load()) }

// Run opens the connections, and then runs the loop.
func (p Post) Run(ctx context.Context) (*Replies, error) {
	host, requests, err := p.prepare()
	if err != nil {
		return nil, err
	}
	conns := make([]net.Conn, p.Callers)
	for i := range conns {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", host)
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
		conns[i] = conn
	}
	replies := new(Replies)
	replies.Result, err = p.Loop.Run(ctx, func(caller int) Call {
		conn := conns[caller]
		reader := messageReader{in: bufio.NewReader(conn)}
		var own []byte
		return func(_ context.Context, n int) error {
			request := requests[n%len(requests)]
			if p.Numbered {
				own = append(own[:0], request...)
				stamp.Write(own[len(own)-len(p.Body):], int64(p.First+n))
				request = own
			}
			if _, err := conn.Write(request); err != nil {
				return err
			}
			status, err := reader.reply()
			if err != nil {
				return fmt.Errorf("reading a reply from %s: %w", host, err)
			}
			if !slices.Contains(p.Accept, status) {
				return fmt.Errorf("%s answered %d: %.300s", host, status, &reader.body)
			}
			replies.byStatus[status].Add(1)
			return nil
		}
	})
	return replies, err
}

func (p Post) prepare() (host string, requests [][]byte, err error) {
	for _, text := range p.URLs {
		u, err := url.Parse(text)
		if err != nil {
			return "", nil, err
		}
		host = u.Host
		requests = append(requests, fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s",
			u.RequestURI(), host, p.ContentType, len(p.Body), p.Body))
	}
	return host, requests, nil
}
