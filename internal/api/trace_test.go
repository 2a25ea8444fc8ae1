package api_test

import (
	"testing"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
)

func TestJobsContinueTheSubmitsSpan(t *testing.T) {
	// The variable only turns spans on: they go to the recorder.
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "unused")
	recorder := tracetest.NewSpanRecorder()
	otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)))
	const traceID, callerID = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	const parent = "traceparent: 00-" + traceID + "-" + callerID + "-01"

	in := start(t, `{"rate": "unlimited", "capacity": 2}`)
	in.submit("", parent)
	in.batch(200, oneLine, parent)
	in.call("POST", sms+"/jobs", "").is(429)
	spans := recorder.Ended()
	same(t, "spans", len(spans), 3)
	for i, l := range in.take(2) {
		same(t, "parent", spans[i].Parent().SpanID().String(), callerID)
		same(t, "the job's traceparent", l.Headers["traceparent"], "00-"+traceID+"-"+spans[i].SpanContext().SpanID().String()+"-01")
	}
	same(t, "status of a refusal", spans[2].Status().Code, codes.Error)
}
