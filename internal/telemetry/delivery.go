package telemetry

import (
	"context"
	"slices"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/weirq/weir/jobs"
)

// Deliveries wraps each call of next in a span below the job's traceparent, and
// makes that span the parent of whatever the receiver does. With spans off it
// returns next, so the job's trace headers arrive as they were submitted.
func Deliveries(next jobs.Handler) jobs.Handler {
	if !Enabled() {
		return next
	}
	tracer := otel.Tracer("github.com/weirq/weir")
	return func(ctx context.Context, job jobs.Job) error {
		var w3c propagation.TraceContext
		ctx, span := tracer.Start(w3c.Extract(ctx, carrier{&job}), "deliver "+job.Queue,
			trace.WithSpanKind(trace.SpanKindConsumer),
			trace.WithAttributes(
				attribute.String("messaging.system", "weir"),
				attribute.String("messaging.operation.type", "process"),
				attribute.String("messaging.destination.name", job.Queue),
				attribute.String("messaging.message.id", job.ID),
				attribute.Int("weir.attempt", job.Attempt),
			))
		defer span.End()
		w3c.Inject(ctx, carrier{&job})
		err := next(ctx, job)
		if err != nil {
			// The error's text stays out: it may quote a reply that quotes the payload.
			span.SetStatus(codes.Error, "the delivery did not succeed")
		}
		return err
	}
}

// carrier lets a propagator read and replace a job's headers.
type carrier struct{ job *jobs.Job }

func (c carrier) Get(name string) string { return c.job.Header(name) }

func (c carrier) Set(name, value string) {
	others := slices.DeleteFunc(slices.Clone(c.job.Headers), func(h jobs.Header) bool { return strings.EqualFold(h.Name, name) })
	c.job.Headers = append(others, jobs.Header{Name: name, Value: value})
}

func (c carrier) Keys() []string {
	names := make([]string, len(c.job.Headers))
	for i, h := range c.job.Headers {
		names[i] = h.Name
	}
	return names
}
