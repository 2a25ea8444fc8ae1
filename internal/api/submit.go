package api

import (
	"net/http"

	"github.com/weirq/weir/jobs"
)

var payloadLimit = limitBody(jobs.MaxPayload, "the payload", "store it elsewhere and submit a reference")

func (s *Server) submit(c *call) error {
	id, err := s.store(c)
	if err != nil {
		s.tallies.refuse(c.queue, s.explain(err))
		return err
	}
	s.tallies.accept(c.queue, 1)
	// An id needs no escaping.
	c.send(http.StatusAccepted, jsonType, append(append(append(c.scratch[:0], `{"id":"`...), id...), "\"}\n"...))
	return nil
}

func (s *Server) store(c *call) (id string, err error) {
	var sub submission
	if sub.Payload, err = c.readBody(payloadLimit); err != nil {
		return "", err
	}
	if err := sub.read(c.r.Header); err != nil {
		return "", err
	}
	if s.tracer != nil {
		var span submitSpan
		span, sub.Headers = s.startSpan(c, sub.Headers)
		defer func() { span.endJob(id, err) }()
	}
	if sub.wait > 0 {
		result := s.storeBatch(c, []jobs.Request{sub.Request}, sub.wait)[0]
		return result.ID, result.Err
	}
	return s.client.Submit(c.r.Context(), c.queue, sub.Request)
}
