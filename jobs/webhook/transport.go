package webhook

import (
	"bytes"
	"context"
	"math"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/weirq/weir/jobs"
)

// idleTimeout is how long an unused connection is kept. Nothing else bounds the
// pools: they never hold more connections than there were jobs running at once.
const idleTimeout = 30 * time.Second

// transport posts through net/http, which brings TLS, HTTP/2 and proxies.
type transport struct {
	pool    *http.Transport
	url     string
	fixed   http.Header
	timeout time.Duration
}

func newTransport(u *url.URL, fixed http.Header, timeout time.Duration) *transport {
	return &transport{
		url: u.String(), fixed: fixed, timeout: timeout,
		pool: &http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			DialContext:            (&net.Dialer{Timeout: timeout}).DialContext,
			TLSHandshakeTimeout:    timeout,
			ForceAttemptHTTP2:      true,
			HTTP2:                  &http.HTTP2Config{SendPingTimeout: idleTimeout / 2},
			MaxIdleConnsPerHost:    math.MaxInt,
			IdleConnTimeout:        idleTimeout,
			DisableCompression:     true,
			MaxResponseHeaderBytes: maxReplyHeader,
		},
	}
}

func (t *transport) post(ctx context.Context, headers []jobs.Header, payload []byte) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	// net/http may still be sending the body after an early reply, when the payload is no longer ours.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.url, bytes.NewReader(bytes.Clone(payload)))
	if err != nil {
		return reply{}, err
	}
	request.Host = t.fixed.Get("Host")
	request.Header = t.fixed.Clone()
	for _, h := range headers {
		request.Header.Add(h.Name, h.Value)
	}
	// Unlike a Client, a Transport follows no redirect.
	response, err := t.pool.RoundTrip(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	answer, _ := readReply(response)
	return answer, nil
}
