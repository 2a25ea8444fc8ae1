package api

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/weirq/weir/jobs"
)

type submitSpan struct{ trace.Span }

// startSpan continues the caller's trace, and returns the job's headers changed
// so that its delivery continues from this span.
func (s *Server) startSpan(c *call, headers []jobs.Header) (submitSpan, []jobs.Header) {
	var w3c propagation.TraceContext
	ctx := w3c.Extract(c.r.Context(), propagation.HeaderCarrier(c.r.Header))
	ctx, span := s.tracer.Start(ctx, "submit "+c.queue, trace.WithSpanKind(trace.SpanKindProducer), trace.WithAttributes(
		attribute.String("messaging.system", "weir"),
		attribute.String("messaging.operation.type", "send"),
		attribute.String("messaging.destination.name", c.queue),
	))
	next := propagation.MapCarrier{}
	w3c.Inject(ctx, next)
	for _, name := range w3c.Fields() {
		if value, ok := next[name]; ok {
			headers = slices.DeleteFunc(headers, func(h jobs.Header) bool { return h.Name == name })
			headers = append(headers, jobs.Header{Name: name, Value: value})
		}
	}
	return submitSpan{span}, headers
}

func (s submitSpan) endJob(id string, err error) {
	if err != nil {
		s.SetStatus(codes.Error, err.Error())
	} else {
		s.SetAttributes(attribute.String("messaging.message.id", id))
	}
	s.End()
}

func (s submitSpan) endBatch(lines, accepted int) {
	s.SetAttributes(attribute.Int("messaging.batch.message_count", lines), attribute.Int("weir.accepted", accepted))
	if accepted == 0 {
		s.SetStatus(codes.Error, "no line was accepted")
	}
	s.End()
}
