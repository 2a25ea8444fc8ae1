package webhook

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/jobs/internal/failure"
)

// The most that is read of a reply.
const (
	maxReplyHeader = 64 << 10
	maxReplyBody   = 64 << 10
)

var (
	defaultDeadOn = []Match{{Status: 400}, {Status: 413}, {Status: 415}, {Status: 422}}
	// outageStatuses say that the receiver is down or misconfigured, whatever the job.
	outageStatuses = []int{401, 403, 404, 502, 503, 504}
)

type reply struct {
	status int
	header http.Header
	body   []byte
}

// readReply reads the start of the body, and reports whether that was all of it.
// A body that breaks off is no error, since the status has been given.
func readReply(r *http.Response) (answer reply, whole bool) {
	answer = reply{status: r.StatusCode, header: r.Header}
	var err error
	switch {
	case r.Body == http.NoBody:
	case r.ContentLength > 0 && r.ContentLength < maxReplyBody:
		body := make([]byte, r.ContentLength)
		var n int
		n, err = io.ReadFull(r.Body, body)
		answer.body = body[:n]
	default:
		answer.body, err = io.ReadAll(io.LimitReader(r.Body, maxReplyBody))
	}
	return answer, err == nil && len(answer.body) < maxReplyBody
}

func (r reply) matches(list []Match) bool {
	return slices.ContainsFunc(list, func(m Match) bool {
		return (m.Status == 0 || m.Status == r.status) && bytes.Contains(r.body, []byte(m.Body))
	})
}

// judge is the reply table.
func (d *deliverer) judge(r reply) error {
	throttled, dead := r.matches(d.target.ThrottleOn), r.matches(d.target.DeadOn)
	if r.status/100 == 2 && !throttled && !dead {
		return nil
	}
	summary := strings.TrimSpace(fmt.Sprintf("the target answered %d %s", r.status, http.StatusText(r.status)))
	if r.status/100 == 3 {
		summary += " (redirects are not followed: set url to the final address)"
	}
	cause := failure.New(summary, d.private.withhold(r.body))
	wait, asked := retryAfter(r.header, time.Now())
	switch {
	case throttled:
		return jobs.Throttled(wait, cause)
	case dead:
		return jobs.Permanent(cause)
	case r.status == http.StatusTooManyRequests, r.status == http.StatusServiceUnavailable && asked:
		return jobs.Throttled(wait, cause)
	case slices.Contains(outageStatuses, r.status):
		return jobs.Unreachable(cause)
	default:
		return cause
	}
}

// retryAfter reads Retry-After as RFC 9110 section 10.2.3 defines it: whole
// seconds, or a date. A date is measured from the reply's own Date where there
// is one, so that the two clocks need not agree.
func retryAfter(header http.Header, now time.Time) (wait time.Duration, valid bool) {
	text := header.Get("Retry-After")
	if text != "" && strings.Trim(text, "0123456789") == "" {
		seconds, _ := strconv.ParseUint(text, 10, 32) // saturates
		return min(time.Duration(seconds)*time.Second, jobs.MaxDelay), true
	}
	until, err := http.ParseTime(text)
	if err != nil {
		return 0, false
	}
	if sent, err := http.ParseTime(header.Get("Date")); err == nil {
		now = sent
	}
	return min(max(until.Sub(now), 0), jobs.MaxDelay), true
}
