package api

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue"
	"github.com/weirq/weir/queue/spec"
)

func (s *Server) lease(c *call) error {
	asked, err := decode[body.LeaseRequest](c)
	if err != nil {
		return err
	}
	most, wait := cmp.Or(asked.Max, 1), time.Duration(asked.Wait)
	if most < 1 || most > body.MaxPage {
		return spec.Errorf(spec.Invalid, "max: %d is out of range: use 1 to %d", most, body.MaxPage)
	}
	if err := checkWait(wait); err != nil {
		return spec.Errorf(spec.Invalid, "wait: %v", err)
	}
	if s.draining.Err() != nil {
		return errDraining
	}
	ctx, leave, ok := s.startWaiting(c.r.Context(), &s.pullers)
	if !ok {
		return errWaiting
	}
	defer leave()
	leased, err := s.client.Lease(ctx, c.queue, most, wait)
	// A wait that a shutdown cuts short is just one in which no job came.
	if err != nil && ctx.Err() == nil {
		return err
	}
	reply := body.Leases{Jobs: make([]body.Lease, len(leased))}
	for i := range leased {
		reply.Jobs[i] = describeLease(&leased[i])
	}
	return c.reply(http.StatusOK, reply)
}

func describeLease(l *queue.Leased) body.Lease {
	headers := make(map[string]string, len(l.Headers))
	for _, h := range l.Headers {
		headers[h.Name] = h.Value
	}
	return body.Lease{
		ID: l.ID, Lease: l.Lease, Payload: orEmpty(l.Payload), ContentType: l.ContentType, Headers: headers,
		Key: l.Key, Priority: l.Priority, Cost: l.Cost, Attempt: l.Attempt,
		AcceptedAt: l.AcceptedAt.UTC(), ExpiresAt: l.ExpiresAt.UTC(),
	}
}

func (s *Server) finishLease(c *call) error {
	return c.acknowledge(s.client.Settle(c.r.Context(), c.queue, c.r.PathValue("lease"), nil))
}

func (s *Server) extendLease(c *call) error {
	expiresAt, err := s.client.Extend(c.r.Context(), c.queue, c.r.PathValue("lease"))
	return c.answer(body.Extended{ExpiresAt: expiresAt.UTC()}, err)
}

func (s *Server) failLease(c *call) error {
	failure, err := decode[body.Failure](c)
	if err != nil {
		return err
	}
	outcome := &jobs.Error{
		RetryAfter: time.Duration(failure.RetryAfter),
		Cause:      errors.New(cmp.Or(failure.Error, "the lease's holder reported a failure")),
	}
	for kind, set := range map[error]bool{
		jobs.ErrPermanent:   failure.Permanent,
		jobs.ErrThrottled:   failure.Throttled,
		jobs.ErrUnreachable: failure.Unreachable,
	} {
		if set && outcome.Kind != nil {
			return spec.Errorf(spec.Invalid, "permanent, throttled and unreachable exclude each other: set at most one")
		} else if set {
			outcome.Kind = kind
		}
	}
	return c.acknowledge(s.client.Settle(c.r.Context(), c.queue, c.r.PathValue("lease"), outcome))
}
