// Package webhook delivers jobs by HTTP POST, and turns each reply into the
// job's outcome: done, throttled, dead, unreachable or failed.
package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/jobs/internal/failure"
)

// New returns a handler that posts each job to t. It is safe for concurrent
// use. Its connections close by themselves once they have been idle for a while.
func New(t Target) (jobs.Handler, error) {
	if err := t.Validate(); err != nil {
		return nil, err
	}
	u, _ := parseURL(t.URL)
	signer, _ := newSigner(t.Secrets)
	t.Timeout = cmp.Or(t.Timeout, DefaultTimeout)
	if t.DeadOn == nil {
		t.DeadOn = defaultDeadOn
	}
	fixed := t.fixedHeaders(u)
	d := &deliverer{
		target:  t,
		fixed:   fixed,
		signer:  signer,
		private: privateWords(t, u, fixed),
		general: newTransport(u, fixed, t.Timeout),
		plain:   newPlainClient(u, fixed, t.Timeout),
	}
	return d.deliver, nil
}

type deliverer struct {
	target  Target
	fixed   http.Header
	signer  signer
	private words
	general *transport
	plain   *plainClient // nil if the target needs the general transport
}

func (d *deliverer) deliver(ctx context.Context, job jobs.Job) error {
	var room [12]jobs.Header
	headers := d.appendHeaders(room[:0], &job)
	for _, h := range headers {
		if !httpguts.ValidHeaderFieldName(h.Name) || !httpguts.ValidHeaderFieldValue(h.Value) {
			return jobs.Permanent(fmt.Errorf("the job's %.40q is not a valid HTTP header", h.Name))
		}
	}
	var answer reply
	var err error
	if d.plain != nil && len(job.Payload) <= maxPlainPayload {
		answer, err = d.plain.post(ctx, headers, job.Payload)
	} else {
		answer, err = d.general.post(ctx, headers, job.Payload)
	}
	switch {
	case err == nil:
		return d.judge(answer)
	case ctx.Err() != nil:
		return ctx.Err()
	default:
		return jobs.Unreachable(d.describe(err))
	}
}

// appendHeaders adds the headers that differ from job to job.
func (d *deliverer) appendHeaders(headers []jobs.Header, job *jobs.Job) []jobs.Header {
	headers = append(headers,
		jobs.Header{Name: "Weir-Job-Id", Value: job.ID},
		jobs.Header{Name: "Weir-Queue", Value: job.Queue},
		jobs.Header{Name: "Weir-Attempt", Value: strconv.Itoa(job.Attempt)})
	if job.Key != "" {
		headers = append(headers, jobs.Header{Name: "Weir-Key", Value: job.Key})
	}
	if job.ContentType != "" {
		headers = append(headers, jobs.Header{Name: "Content-Type", Value: job.ContentType})
	}
	for _, h := range job.Headers {
		if travels(h.Name) && d.fixed.Values(h.Name) == nil {
			headers = append(headers, h)
		}
	}
	return d.signer.appendHeaders(headers, job.ID, job.Payload)
}

// travels reports whether a job's own header reaches the receiver. Others do
// not, so that a producer cannot set Host, Authorization or a signature.
func travels(name string) bool {
	return len(name) > 3 && strings.EqualFold(name[:3], "ce-") ||
		strings.EqualFold(name, "traceparent") || strings.EqualFold(name, "tracestate")
}

// describe words a delivery that got no reply.
func (d *deliverer) describe(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if timeout, ok := errors.AsType[timeoutError](err); ok && timeout.Timeout() {
		return failure.New(fmt.Sprintf("timeout: the target did not answer within %s", d.target.Timeout), nil)
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return failure.New("no reply from the target: "+network.Error(), nil)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return failure.New("the target closed the connection without a reply", nil)
	}
	// A parser's error may quote what the target sent.
	return failure.New("no valid reply from the target", d.private.withhold([]byte(err.Error())))
}

type timeoutError interface {
	error
	Timeout() bool
}
