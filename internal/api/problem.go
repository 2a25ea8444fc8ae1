package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/queue/spec"
)

// The reasons that only HTTP has.
const (
	malformed                = body.Malformed
	unauthorized spec.Reason = "unauthorized"
	forbidden    spec.Reason = "forbidden"
	unknownRoute spec.Reason = "unknown_route"
	wrongMethod  spec.Reason = "method_not_allowed"
	timeout      spec.Reason = "timeout"
	encoded      spec.Reason = "unsupported_encoding"
	busy         spec.Reason = "busy"
	internal     spec.Reason = "internal"
)

// kinds gives every reason its status. The last entry stands for any other.
var kinds = [...]struct {
	reason spec.Reason
	status int
}{
	{spec.Capacity, http.StatusTooManyRequests},
	{spec.MaxBytes, http.StatusTooManyRequests},
	{spec.KeyCapacity, http.StatusTooManyRequests},
	{spec.TokenBucket, http.StatusTooManyRequests},
	{spec.LeakyBucket, http.StatusTooManyRequests},
	{spec.FixedWindow, http.StatusTooManyRequests},
	{spec.SlidingWindow, http.StatusTooManyRequests},
	{spec.InFlight, http.StatusTooManyRequests},
	{spec.Sample, http.StatusTooManyRequests},
	{busy, http.StatusServiceUnavailable},
	{spec.Unavailable, http.StatusServiceUnavailable},
	{spec.StorageFull, http.StatusServiceUnavailable},
	{malformed, http.StatusBadRequest},
	{unauthorized, http.StatusUnauthorized},
	{forbidden, http.StatusForbidden},
	{spec.NoQueue, http.StatusNotFound},
	{spec.NoBudget, http.StatusNotFound},
	{spec.NoJob, http.StatusNotFound},
	{unknownRoute, http.StatusNotFound},
	{wrongMethod, http.StatusMethodNotAllowed},
	{timeout, http.StatusRequestTimeout},
	{spec.TooLate, http.StatusConflict},
	{spec.LeaseLapsed, http.StatusConflict},
	{spec.NotEmpty, http.StatusConflict},
	{spec.TooLarge, http.StatusRequestEntityTooLarge},
	{encoded, http.StatusUnsupportedMediaType},
	{spec.Invalid, http.StatusUnprocessableEntity},
	{spec.KeyReused, http.StatusUnprocessableEntity},
	{internal, http.StatusInternalServerError},
}

// kindOf returns an index into kinds, where the reasons that come in floods are first.
func kindOf(reason spec.Reason) int {
	for i := range kinds {
		if kinds[i].reason == reason {
			return i
		}
	}
	return len(kinds) - 1
}

func statusOf(refusal *spec.Error) int { return kinds[kindOf(refusal.Reason)].status }

// retryAfter is zero unless the status invites a retry.
func retryAfter(refusal *spec.Error, status int) time.Duration {
	switch {
	case status != http.StatusTooManyRequests && status != http.StatusServiceUnavailable:
		return 0
	case refusal.RetryAfter > 0:
		return refusal.RetryAfter
	default:
		return time.Second
	}
}

var (
	errCutOff   = spec.Errorf(spec.Unavailable, "the call ended before the broker answered, and may have taken effect: retry, with an idempotency key if it was a submit")
	errInternal = spec.Errorf(internal, "something unexpected went wrong: the ingress's log has the cause")
)

// explain turns any error into a refusal that is fit to show.
func (s *Server) explain(err error) *spec.Error {
	if refusal, ok := errors.AsType[*spec.Error](err); ok {
		return refusal
	}
	if field, ok := errors.AsType[*spec.FieldError](err); ok {
		return spec.Errorf(spec.Invalid, "%.1000s", field.Error())
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return errCutOff
	}
	s.surprises.Do(func() { s.log.Error("request failed", "error", err) })
	return errInternal
}

// refuse sends a [body.Problem].
func (c *call) refuse(refusal *spec.Error) {
	status := c.announce(refusal)
	content := append(appendProblem(append(c.scratch[:0], '{'), refusal), "}\n"...)
	if c.bodyRead || c.r.ContentLength == 0 {
		c.send(status, problemType, content)
		return
	}

	// The body is still coming. Answer at once, but go on reading for a while:
	// many clients write it all first, and would see only a reset connection.
	control := http.NewResponseController(c.w)
	_ = control.EnableFullDuplex()
	c.w.Header().Set("Connection", "close")
	c.w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	c.send(status, problemType, content)
	if control.Flush() == nil && control.SetReadDeadline(time.Now().Add(lingerTime)) == nil {
		_, _ = io.CopyN(io.Discard, c.r.Body, lingerBytes)
	}
}

const (
	lingerTime  = 2 * time.Second
	lingerBytes = 2 * body.MaxBatchBytes
)

// announce sets Retry-After, rounded up so that it is never early, and returns the status.
func (c *call) announce(refusal *spec.Error) int {
	status := statusOf(refusal)
	if wait := retryAfter(refusal, status); wait > 0 {
		c.w.Header()["Retry-After"] = []string{strconv.FormatInt(int64((wait-1)/time.Second+1), 10)}
	}
	return status
}

// appendProblem adds the members of a [body.Problem]. Refusals are written by
// hand because they must be cheapest when the ingress is busiest.
func appendProblem(out []byte, refusal *spec.Error) []byte {
	out = append(out, `"type":"about:blank","title":"`...)
	out = append(out, http.StatusText(statusOf(refusal))...)
	return appendRefusal(append(out, `",`...), refusal)
}

// appendRefusal adds the members of a [body.Refusal].
func appendRefusal(out []byte, refusal *spec.Error) []byte {
	status := statusOf(refusal)
	out = strconv.AppendInt(append(out, `"status":`...), int64(status), 10)
	out = appendString(append(out, `,"reason":`...), string(refusal.Reason))
	out = appendString(append(out, `,"detail":`...), refusal.Message)
	if wait := retryAfter(refusal, status); wait > 0 {
		out = body.Seconds(wait).Append(append(out, `,"retry_after":`...))
	}
	return out
}

// appendString adds text as a JSON string that cannot be mistaken for HTML.
func appendString(out []byte, text string) []byte {
	const hex = "0123456789abcdef"
	out = append(out, '"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case r < ' ' || r == '<':
			out = append(out, '\\', 'u', '0', '0', hex[r>>4], hex[r&15])
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	return append(out, '"')
}
