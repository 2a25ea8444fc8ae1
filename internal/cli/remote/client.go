// Package remote calls Weir's HTTP API.
package remote

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/internal/cli/screen"
)

const (
	// callTimeout is well above the 10 s for which an ingress holds a call during a failover.
	callTimeout = time.Minute
	maxReply    = 256 << 20
)

// ErrUnreachable matches a call that got no whole answer. It may still have taken effect.
var ErrUnreachable = errors.New("no answer")

// ErrInterrupted matches work that was given up because its context ended.
var ErrInterrupted = errors.New("interrupted")

// Problem is a refusal by the server.
type Problem body.Refusal

// Error is safe to print, though Detail may quote users' text.
func (p *Problem) Error() string { return screen.Text(p.Detail) }

// Client calls one server.
type Client struct {
	base  *url.URL
	token string
	http  *http.Client
}

// New returns a client for a server given as a URL or as host:port. A nil config trusts the system's roots.
func New(server, token string, config *tls.Config) (*Client, error) {
	server, token = strings.TrimSpace(server), strings.TrimSpace(token)
	if !strings.Contains(server, "://") {
		server = "http://" + server
	}
	base, err := url.Parse(server)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("--server must be the HTTP address of an ingress, such as http://127.0.0.1:8080")
	}
	if !httpguts.ValidHeaderFieldValue(token) {
		return nil, errors.New("--token holds a control character: copy it again")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = config
	return &Client{base: base, token: token, http: &http.Client{
		Transport: transport,
		// A redirect would turn a POST into a GET, which then seems to succeed.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Request is one call.
type Request struct {
	Method string
	// Path holds the segments after /v1, unescaped.
	Path   []string
	Query  url.Values
	Header http.Header
	Body   []byte
}

// Call sends r, and decodes a successful reply. A refusal is a [*Problem].
func Call[Reply any](ctx context.Context, c *Client, r Request) (reply Reply, err error) {
	status, data, err := c.Exchange(ctx, r)
	switch {
	case err != nil:
		return reply, err
	case status/100 != 2:
		return reply, c.Refusal(status, data)
	case status != http.StatusNoContent && json.Unmarshal(data, &reply) != nil:
		return reply, c.Refusal(status, nil)
	}
	return reply, nil
}

// Exchange sends r, and returns the reply whatever its status.
func (c *Client) Exchange(ctx context.Context, r Request) (status int, data []byte, err error) {
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(call, r.Method, c.url(r), bytes.NewReader(r.Body))
	if err != nil {
		return 0, nil, err
	}
	if r.Body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	maps.Copy(request.Header, r.Header)
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if err == nil {
		defer response.Body.Close()
		status = response.StatusCode
		data, err = io.ReadAll(io.LimitReader(response.Body, maxReply))
	}
	if err != nil {
		return 0, nil, c.noAnswer(ctx, err)
	}
	return status, data, nil
}

func (c *Client) url(r Request) string {
	segments := []string{"v1"}
	for _, segment := range r.Path {
		// Unescaped, a segment of dots would name another resource.
		segments = append(segments, strings.ReplaceAll(url.PathEscape(segment), ".", "%2E"))
	}
	u := c.base.JoinPath(segments...)
	u.RawQuery = r.Query.Encode()
	return u.String()
}

func (c *Client) noAnswer(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ErrInterrupted
	}
	if inner, ok := errors.AsType[*url.Error](err); ok {
		err = inner.Err
	}
	cure := "check that an ingress runs there, or set --server"
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		cure = "name its certificate authority with --ca-file"
	}
	return fmt.Errorf("%w from %s (%w): %s", ErrUnreachable, c.base.Redacted(), err, cure)
}

// Refusal explains a reply that is not the one hoped for.
func (c *Client) Refusal(status int, data []byte) *Problem {
	var p Problem
	if json.Unmarshal(data, &p) != nil || p.Detail == "" {
		p = Problem{Detail: fmt.Sprintf("%s answered %d %s, and not as Weir does: check --server, and any proxy in between",
			c.base.Redacted(), status, http.StatusText(status))}
		if bytes.Contains(data, []byte("to an HTTPS server")) {
			// As a 400, this would read as a fault in the user's data.
			return &Problem{Status: http.StatusUpgradeRequired, Detail: c.base.Redacted() + " speaks TLS: start --server with https://"}
		}
	}
	p.Status = status
	if status == http.StatusUnauthorized {
		p.Detail += " (set --token or WEIR_TOKEN)"
	}
	return &p
}
