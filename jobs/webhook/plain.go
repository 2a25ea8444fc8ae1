package webhook

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/weirq/weir/jobs"
)

// maxPlainPayload is small enough for a socket's buffer. A receiver may answer a
// larger one before it has read it, which only the general transport notices.
const maxPlainPayload = 16 << 10

// plainClient posts small jobs over unencrypted HTTP/1.1 with one write and one
// read on the caller's goroutine. net/http passes each request through two more
// goroutines, which costs more than all the rest of a job's way through Weir.
type plainClient struct {
	address string
	head    []byte // the request line and the fixed headers
	timeout time.Duration
	idle    pool
}

// newPlainClient returns nil for a target that needs TLS, a proxy or an international host name.
func newPlainClient(u *url.URL, fixed http.Header, timeout time.Duration) *plainClient {
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: u})
	unusual := strings.ContainsFunc(u.Host, func(r rune) bool { return r > unicode.MaxASCII || r == '%' })
	if !canProbe || u.Scheme != "http" || proxy != nil || err != nil || unusual {
		return nil
	}
	head := bytes.NewBufferString("POST " + u.RequestURI() + " HTTP/1.1\r\n")
	_ = fixed.Write(head) // a Buffer does not fail
	return &plainClient{address: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "80")), head: head.Bytes(), timeout: timeout}
}

// post never sends a job twice: a repeat is the queue's decision, and counts against its rate.
func (p *plainClient) post(ctx context.Context, headers []jobs.Header, payload []byte) (reply, error) {
	if err := ctx.Err(); err != nil {
		return reply{}, err
	}
	now := time.Now()
	deadline := now.Add(p.timeout)
	c := p.idle.take(now)
	if c == nil {
		socket, err := (&net.Dialer{Deadline: deadline}).DialContext(ctx, "tcp", p.address)
		if err != nil {
			return reply{}, err
		}
		c = newConn(socket.(*net.TCPConn))
	}
	_ = c.socket.SetDeadline(deadline) // fails only if the write will
	stop := context.AfterFunc(ctx, c.close)
	c.request = p.appendRequest(c.request[:0], headers, payload)
	answer, reusable, err := c.exchange()
	if stop() && reusable {
		p.idle.put(c)
	} else {
		c.close()
	}
	return answer, err
}

func (p *plainClient) appendRequest(b []byte, headers []jobs.Header, payload []byte) []byte {
	b = append(b, p.head...)
	for _, h := range headers {
		b = append(append(b, h.Name...), ": "...)
		b = append(append(b, h.Value...), "\r\n"...)
	}
	b = strconv.AppendInt(append(b, "Content-Length: "...), int64(len(payload)), 10)
	return append(append(b, "\r\n\r\n"...), payload...)
}

// conn is one connection, used by one delivery at a time.
type conn struct {
	socket    *net.TCPConn
	allowance io.LimitedReader // what the receiver may still send
	replies   *bufio.Reader
	request   []byte
	idleSince time.Time
}

func newConn(socket *net.TCPConn) *conn {
	c := &conn{socket: socket, allowance: io.LimitedReader{R: socket}}
	c.replies = bufio.NewReader(&c.allowance)
	return c
}

func (c *conn) close() { _ = c.socket.Close() }

var errLongHeader = errors.New("its headers are over 64 KiB")

func (c *conn) exchange() (answer reply, reusable bool, err error) {
	if _, err := c.socket.Write(c.request); err != nil {
		return reply{}, false, err
	}
	c.allowance.N = maxReplyHeader
	for {
		//nolint:bodyclose // Close would read the rest of an endless body; the socket is closed instead.
		response, err := http.ReadResponse(c.replies, nil)
		switch {
		case err != nil && c.allowance.N == 0:
			return reply{}, false, errLongHeader
		case err != nil:
			return reply{}, false, err
		case response.StatusCode/100 == 1 && response.StatusCode != http.StatusSwitchingProtocols:
			continue // an interim reply, such as 103 Early Hints
		}
		c.allowance.N = math.MaxInt64 // readReply bounds the body
		answer, whole := readReply(response)
		return answer, whole && answer.status >= 200 && !response.Close && c.replies.Buffered() == 0, nil
	}
}
