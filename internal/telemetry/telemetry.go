// Package telemetry exports OpenTelemetry spans. It does nothing unless the
// standard OTEL_ variables name a collector.
package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/time/rate"

	"github.com/weirq/weir/internal/version"
)

// flushTime bounds how long a collector that is away can delay a program's exit.
const flushTime = 3 * time.Second

// Enabled reports whether the environment asks for spans.
func Enabled() bool {
	return setting("ENDPOINT") != "" && !strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") && os.Getenv("OTEL_TRACES_EXPORTER") != "none"
}

// setting returns one of the exporter's variables, whose form for traces comes first.
func setting(name string) string {
	return strings.TrimSpace(cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
}

// checkSettings refuses what the exporter would pass over, sending its spans where nobody reads them.
func checkSettings() error {
	switch u, err := url.Parse(setting("ENDPOINT")); {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return errors.New("OTEL_EXPORTER_OTLP_ENDPOINT, or its TRACES form, is not an http or https address: write one such as http://127.0.0.1:4318")
	case setting("PROTOCOL") == "grpc":
		return errors.New("spans are not exported over gRPC: set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, and use the collector's HTTP port, usually 4318")
	}
	return nil
}

// Start sets the global tracer provider if spans are [Enabled]. Stop sends those that remain.
func Start(ctx context.Context, service string, log *slog.Logger) (stop func(), err error) {
	if !Enabled() {
		return func() {}, nil
	}
	if err := checkSettings(); err != nil {
		return nil, err
	}
	otel.SetLogger(logr.FromSlogHandler(log.Handler()))
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot export spans; check the OTEL_EXPORTER_OTLP_ variables: %w", err)
	}
	identity, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", service), attribute.String("service.version", version.String())),
		resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("cannot export spans; check OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(identity))
	otel.SetTracerProvider(provider)
	otel.SetTextMapPropagator(propagation.TraceContext{})
	sometimes := rate.Sometimes{Interval: time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		sometimes.Do(func() { log.Warn("cannot export spans", "error", err) })
	}))
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), flushTime)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			otel.Handle(err)
		}
	}, nil
}
