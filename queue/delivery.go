package queue

import (
	"errors"
	"strings"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/internal/wire"
)

// maxErrorLength bounds what is stored of a handler's error, in bytes.
const maxErrorLength = 300

func jobOf(queue string, incarnation uint32, p *wire.Permit) jobs.Job {
	var body wire.Body
	body.Code(wire.Reader(p.Body.Data))
	return jobs.Job{
		ID: wire.ID{Queue: incarnation, Seq: p.Seq}.String(), Queue: queue, Key: p.Key,
		Payload: body.Payload, ContentType: body.ContentType, Headers: body.Headers,
		Priority: p.Priority, Cost: p.Cost, Attempt: p.Attempt, AcceptedAt: p.Accepted.Std(),
	}
}

// outcomeOf says what a handler's error means to the keeper.
func outcomeOf(run wire.Run, err error) wire.Outcome {
	if err == nil {
		return wire.Outcome{Run: run, Result: wire.Done}
	}
	text := err.Error()
	o := wire.Outcome{Run: run, Result: wire.Failed, Error: strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxErrorLength)], ""))}
	switch {
	case errors.Is(err, jobs.ErrPermanent):
		o.Result = wire.Permanent
	case errors.Is(err, jobs.ErrThrottled):
		o.Result = wire.Throttled
	case errors.Is(err, jobs.ErrUnreachable):
		o.Result = wire.Unreachable
	}
	if marked, ok := errors.AsType[*jobs.Error](err); ok {
		o.RetryAfter = marked.RetryAfter
	}
	return o
}
