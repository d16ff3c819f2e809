package tracing

import (
	"context"
	"encoding/json"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.44.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/stintq/stint/internal/correlation"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

// Middleware makes a span "process QUEUE" for each call of a handler, and puts [Hook] on the
// handler's context. The span covers the handler, and not the commit that follows.
//
// The span of one job is a child of the span that enqueued it, and links to that. A batch of several
// has one span in a trace of its own, with a link for each job.
func Middleware(config Config) worker.Middleware { return newTracer(config).process }

type batchKey struct{}

// batch is what the nested calls for the jobs of one batch share.
type batch struct {
	span     trace.Span
	payloads [][]byte
}

func (b *batch) add(link trace.Link, payload []byte) {
	b.payloads = append(b.payloads, payload)
	b.span.AddLink(link)
	b.span.SetAttributes(semconv.MessagingBatchMessageCount(len(b.payloads)))
}

func (t tracer) process(ctx context.Context, job *worker.JobInfo, next func(context.Context) error) error {
	// Whatever span the worker was started in has nothing to do with this job.
	detached := trace.ContextWithSpanContext(ctx, trace.SpanContext{})
	produced := t.propagator.Extract(detached, textFields(job.Metadata))
	about := append(identity(job.ID, job.CorrelationID),
		attribute.Int("messaging.stint.attempt", job.Attempt), attribute.Bool("messaging.stint.possible_duplicate", job.PossibleDuplicate))
	name := "process " + job.Queue
	options := []trace.SpanStartOption{
		trace.WithSpanKind(trace.SpanKindConsumer), operation("process", semconv.MessagingOperationTypeProcess, job.Queue),
	}

	// A worker puts a correlation id on the context unless the handler is given several jobs.
	if correlation.From(ctx) != "" {
		ctx, span := t.Start(produced, name, append(options, trace.WithAttributes(about...), trace.WithLinks(trace.LinkFromContext(produced)))...)
		return t.handle(ctx, &batch{span, [][]byte{job.Payload}}, next)
	}
	link := trace.LinkFromContext(produced, about...)
	if b, started := ctx.Value(batchKey{}).(*batch); started {
		b.add(link, job.Payload)
		return next(ctx)
	}
	ctx, span := t.Start(detached, name, options...)
	b := &batch{span: span}
	b.add(link, job.Payload)
	return t.handle(context.WithValue(ctx, batchKey{}, b), b, next)
}

// handle calls the handler and ends its span.
func (t tracer) handle(ctx context.Context, b *batch, next func(context.Context) error) error {
	span, panicked := b.span, true
	defer func() {
		if panicked {
			span.SetAttributes(semconv.ErrorTypeKey.String("panic"))
			span.SetStatus(codes.Error, "the handler panicked")
		}
		span.End()
	}()
	err := next(jobs.WithHook(ctx, t.send))
	if _, snoozed := errors.AsType[*worker.SnoozeError](err); snoozed {
		span.SetAttributes(attribute.Bool("messaging.stint.snoozed", true))
	} else if err != nil {
		fail(span, err, b.payloads...)
	}
	panicked = false
	return err
}

// textFields returns those fields of a job's metadata that are strings.
func textFields(metadata json.RawMessage) propagation.MapCarrier {
	fields := propagation.MapCarrier{}
	var all map[string]any
	// A field that Go cannot hold, such as a huge number, is an error that leaves the others decoded.
	_ = json.Unmarshal(metadata, &all)
	for key, value := range all {
		if text, ok := value.(string); ok {
			fields[key] = text
		}
	}
	return fields
}
