package api

import (
	"bytes"
	"context"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/internal/api/jobtext"
	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue"
	"github.com/weirq/weir/queue/spec"
)

var (
	batchLimit = limitBody(body.MaxBatchBytes, "the batch", "split it into several; nothing was stored")

	errNoLines      = spec.Errorf(spec.Invalid, `the batch has no lines: send one job a line, such as {"payload": {"to": "Ada"}}`)
	errTooManyLines = spec.Errorf(spec.TooLarge, "the batch is over the limit of %d lines: split it into several; nothing was stored", body.MaxBatchLines)
)

// lineOverhead is about what a line's request, result and reply take in memory.
const lineOverhead = 512

// line is one line of a batch, and what became of it.
type line struct {
	number int
	queue.Result
}

func (s *Server) submitBatch(c *call) error {
	var sub submission
	text, count, err := readBatch(c, &sub)
	if err != nil {
		s.tallies.refuse(c.queue, s.explain(err))
		return err
	}
	accepted := 0
	if s.tracer != nil {
		var span submitSpan
		span, sub.Headers = s.startSpan(c, sub.Headers)
		defer func() { span.endBatch(count, accepted) }()
	}

	lines, requests := parseBatch(text, count, sub.Headers)
	results := s.storeBatch(c, requests, sub.wait)
	for i := range lines {
		if lines[i].Err == nil {
			lines[i].Result, results = results[0], results[1:]
		}
		if lines[i].Err == nil {
			accepted++
		}
	}
	s.tallies.accept(c.queue, accepted)
	s.answerBatch(c, lines, accepted)
	return nil
}

// readBatch returns the body and the number of its lines, or why the whole batch is refused.
func readBatch(c *call, sub *submission) (text []byte, count int, err error) {
	if text, err = c.readText(batchLimit); err != nil {
		return nil, 0, err
	}
	if err := sub.read(c.r.Header); err != nil {
		return nil, 0, err
	}
	if sub.jobHeader != "" {
		return nil, 0, spec.Errorf(spec.Invalid, "header %s describes one job: in a batch, give each line its own key, delay, ttl, priority, cost or idempotency_key", sub.jobHeader)
	}
	// The lines share a trace, but they are not one CloudEvent.
	sub.Headers = slices.DeleteFunc(sub.Headers, func(h jobs.Header) bool { return strings.HasPrefix(h.Name, "ce-") })

	for range filledLines(text) {
		if count++; count > body.MaxBatchLines {
			return nil, 0, errTooManyLines
		}
	}
	if count == 0 {
		return nil, 0, errNoLines
	}
	return text, count, c.charge(count * (lineOverhead + min(sub.HeaderBytes(), jobs.MaxHeaderBytes)))
}

// filledLines yields each line that is not blank, with its number.
func filledLines(text []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		number := 0
		for content := range bytes.Lines(text) {
			number++
			if len(bytes.TrimSpace(content)) > 0 && !yield(number, content) {
				return
			}
		}
	}
}

// parseBatch returns every line, and a request for each line that has no error.
func parseBatch(text []byte, count int, headers []jobs.Header) ([]line, []jobs.Request) {
	lines, requests := make([]line, 0, count), make([]jobs.Request, 0, count)
	for number, content := range filledLines(text) {
		requests = append(requests, jobs.Request{Headers: headers})
		err := jobtext.ParseLine(content, &requests[len(requests)-1])
		if err != nil {
			requests = requests[:len(requests)-1]
		}
		lines = append(lines, line{number, queue.Result{Err: err}})
	}
	return lines, requests
}

func (s *Server) storeBatch(c *call, requests []jobs.Request, wait time.Duration) []queue.Result {
	if wait > 0 {
		// With no place to wait, the jobs still get their one try.
		if ctx, leave, ok := s.startWaiting(c.r.Context(), &s.producers); ok {
			defer leave()
			ctx, cancel := context.WithTimeout(ctx, wait)
			defer cancel()
			return s.client.SubmitBatchWait(ctx, c.queue, requests)
		}
	}
	return s.client.SubmitBatch(c.r.Context(), c.queue, requests)
}

// answerBatch sends a [body.Batch], and counts its refusals.
func (s *Server) answerBatch(c *call, lines []line, accepted int) {
	const acceptedSize, refusedSize = 64, 256
	refused := len(lines) - accepted
	out := append(make([]byte, 0, accepted*acceptedSize+(refused+2)*refusedSize), '{')
	status, contentType := http.StatusOK, jsonType
	if accepted == 0 {
		first := s.explain(lines[0].Err)
		status, contentType = c.announce(first), problemType
		out = append(appendProblem(out, first), ',')
	} else if refused > 0 {
		status = http.StatusMultiStatus
	}
	out = strconv.AppendInt(append(out, `"accepted":`...), int64(accepted), 10)
	out = strconv.AppendInt(append(out, `,"refused":`...), int64(refused), 10)
	out = append(out, `,"results":[`...)
	for _, l := range lines {
		if l.Err != nil {
			refusal := s.explain(l.Err)
			s.tallies.refuse(c.queue, refusal)
			out = appendRefusal(append(out, '{'), refusal)
			out = strconv.AppendInt(append(out, `,"line":`...), int64(l.number), 10)
		} else {
			out = append(append(append(out, `{"status":202,"id":"`...), l.ID...), '"')
			if l.Repeated {
				out = append(out, `,"repeated":true`...)
			}
		}
		out = append(out, "},"...)
	}
	out = append(out[:len(out)-1], "]}\n"...)
	c.w.Header().Set("Content-Length", strconv.Itoa(len(out)))
	c.send(status, contentType, out)
}
