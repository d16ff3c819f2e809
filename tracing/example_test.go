package tracing_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rs/zerolog"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/tracing"
	"github.com/stintq/stint/worker"
)

// The worker's span continues the trace that enqueued the job.
func Example() {
	ctx := context.Background()
	pool, done := testdb.Example()
	defer done()

	spans := tracetest.NewSpanRecorder() // in place of the application's exporter
	config := tracing.Config{TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))}
	receipts := jobs.NewQueue[string]("receipts")

	if _, err := receipts.Enqueue(jobs.WithHook(ctx, tracing.Hook(config)), pool, "order-42"); err != nil {
		log.Panic(err)
	}
	w, err := worker.New(pool, worker.Config{Logger: new(zerolog.Nop()), Middleware: []worker.Middleware{tracing.Middleware(config)}},
		worker.AtLeastOnce(receipts, func(context.Context, *worker.Job[string]) error { return nil }))
	if err != nil {
		log.Panic(err)
	}
	if err := w.Drain(ctx); err != nil {
		log.Panic(err)
	}

	send, process := spans.Ended()[0], spans.Ended()[1]
	fmt.Printf("%q is the parent of %q: %v\n", send.Name(), process.Name(), process.Parent().SpanID() == send.SpanContext().SpanID())
	// Output: "send receipts" is the parent of "process receipts": true
}
