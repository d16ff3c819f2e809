// Package tracing makes OpenTelemetry spans for jobs, under the messaging conventions.
//
// [Hook] makes a span for each enqueue and stores its context in the job's metadata, as
// "traceparent". [Middleware] continues that trace in each attempt. A producer in another language
// joins in by putting its own "traceparent" in the metadata. No span holds a payload or a key.
package tracing

import (
	"strconv"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.44.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/stintq/stint/internal/secret"
)

// Config says where spans go. The zero Config is a good one.
type Config struct {
	// TracerProvider makes the spans. Nil means the global one.
	TracerProvider trace.TracerProvider

	// Propagator writes and reads the fields in a job's metadata. Nil means W3C trace context alone,
	// and not the global propagator: baggage would be stored for as long as the job is.
	Propagator propagation.TextMapPropagator
}

type tracer struct {
	trace.Tracer
	propagator propagation.TextMapPropagator
}

func newTracer(config Config) tracer {
	if config.TracerProvider == nil {
		config.TracerProvider = otel.GetTracerProvider()
	}
	if config.Propagator == nil {
		config.Propagator = propagation.TraceContext{}
	}
	return tracer{
		config.TracerProvider.Tracer("github.com/stintq/stint/tracing", trace.WithSchemaURL(semconv.SchemaURL)),
		config.Propagator,
	}
}

func operation(name string, kind attribute.KeyValue, queue string) trace.SpanStartOption {
	return trace.WithAttributes(
		semconv.MessagingSystemKey.String("stint"), semconv.MessagingOperationName(name), kind, semconv.MessagingDestinationName(queue))
}

// identity names a job. An empty correlation id is the job's own id.
func identity(id int64, correlationID string) []attribute.KeyValue {
	text := strconv.FormatInt(id, 10)
	if correlationID == "" {
		correlationID = text
	}
	return []attribute.KeyValue{semconv.MessagingMessageID(text), semconv.MessagingMessageConversationID(correlationID)}
}

const maxDescription = 1024

func fail(span trace.Span, err error, payloads ...[]byte) {
	text := secret.Loggable(err, payloads...)
	span.SetAttributes(semconv.ErrorType(err))
	// OTLP refuses a whole batch of spans for one string that is not UTF-8.
	span.SetStatus(codes.Error, strings.ToValidUTF8(text[:min(len(text), maxDescription)], "\uFFFD"))
}
