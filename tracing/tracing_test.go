package tracing_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/tracing"
	"github.com/stintq/stint/worker"
)

func TestMain(m *testing.M) { testdb.Main(m) }

var mail, receipts = jobs.NewQueue[string]("mail"), jobs.NewQueue[string]("receipts")

// app has tracing on for its producer and its worker.
type app struct {
	*testing.T
	pool     *pgxpool.Pool
	config   tracing.Config
	exported *tracetest.InMemoryExporter
}

// newApp also returns a context that is in a span and has the hook.
func newApp(t *testing.T) (context.Context, app) {
	t.Parallel()
	exported := tracetest.NewInMemoryExporter()
	config := tracing.Config{TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSyncer(exported))}
	ctx, span := config.TracerProvider.Tracer("app").Start(t.Context(), "request")
	t.Cleanup(func() { span.End() })
	return jobs.WithHook(ctx, tracing.Hook(config)), app{t, testdb.New(t), config, exported}
}

func (a app) enqueue(ctx context.Context, payload string, opts ...jobs.Option) jobs.Ref {
	a.Helper()
	ref, err := mail.Enqueue(ctx, a.pool, payload, opts...)
	if err != nil {
		a.Fatal(err)
	}
	return ref
}

func (a app) drain(ctx context.Context, handler worker.Handler) {
	a.Helper()
	w, err := worker.New(a.pool, worker.Config{Logger: new(zerolog.Nop()), Middleware: []worker.Middleware{tracing.Middleware(a.config)}}, handler)
	if err != nil {
		a.Fatal(err)
	}
	if err := w.Drain(ctx); err != nil {
		a.Fatal(err)
	}
}

// spans returns those of that name as they ended, and fails unless there are that many.
func (a app) spans(name string, want int) (found tracetest.SpanStubs) {
	a.Helper()
	for _, span := range a.exported.GetSpans() {
		if span.Name == name {
			found = append(found, span)
		}
	}
	if len(found) != want {
		a.Fatalf("there are %d spans %q, want %d", len(found), name, want)
	}
	return found
}

func (a app) expect(span tracetest.SpanStub, want map[string]string) {
	a.Helper()
	got := map[string]string{}
	for _, field := range span.Attributes {
		got[string(field.Key)] = field.Value.String()
	}
	for key, value := range want {
		if got[key] != value {
			a.Errorf("%s has %s = %q, want %q", span.Name, key, got[key], value)
		}
	}
}

func succeed(context.Context, *worker.Job[string]) error { return nil }

func TestOneTraceRunsFromProducerThroughEachAttemptToTheNextJob(t *testing.T) {
	ctx, a := newApp(t)
	id := strconv.FormatInt(a.enqueue(ctx, "hello").ID, 10)
	handler := worker.Transactional(mail, func(ctx context.Context, tx pgx.Tx, job *worker.Job[string]) error {
		if job.Attempt == 1 {
			return errors.New("busy \xff")
		}
		_, err := receipts.Enqueue(ctx, tx, "next")
		return err
	})
	a.drain(t.Context(), handler)
	testdb.Exec(t, a.pool, `UPDATE stint.jobs SET run_at = now()`)
	a.drain(ctx, handler) // with the hook twice on the handler's context

	send, attempts := a.spans("send mail", 1)[0], a.spans("process mail", 2)
	if send.SpanKind != trace.SpanKindProducer || !send.Parent.Equal(trace.SpanContextFromContext(ctx)) {
		t.Errorf("the send span is a %v below %v, want a producer below the request", send.SpanKind, send.Parent.SpanID())
	}
	a.expect(send, map[string]string{
		"messaging.system": "stint", "messaging.operation.name": "send", "messaging.operation.type": "send",
		"messaging.destination.name": "mail", "messaging.message.id": id, "messaging.batch.message_count": "",
	})
	creation := send.SpanContext.WithRemote(true)
	for i, span := range attempts {
		if span.SpanKind != trace.SpanKindConsumer || !span.Parent.Equal(creation) || len(span.Links) != 1 || !span.Links[0].SpanContext.Equal(creation) {
			t.Errorf("attempt %d is not a consumer below, and linked to, the send span: %+v", i+1, span)
		}
		a.expect(span, map[string]string{
			"messaging.operation.type": "process", "messaging.message.id": id, "messaging.message.conversation_id": id,
			"messaging.stint.attempt": strconv.Itoa(i + 1), "error.type": []string{"*errors.errorString", ""}[i],
		})
	}
	if first, second := attempts[0].Status, attempts[1].Status; first.Code != codes.Error || first.Description != "busy \uFFFD" || second.Code != codes.Unset {
		t.Errorf("the attempts ended with %v and %v", first, second)
	}
	if !a.spans("send receipts", 1)[0].Parent.Equal(attempts[1].SpanContext) {
		t.Error("the handler's enqueue is not below its attempt")
	}
}

func TestASQLProducerJoinsWithTraceparent(t *testing.T) {
	ctx, a := newApp(t)
	traceID := strings.Repeat("ab", 16)
	testdb.Exec(t, a.pool, `SELECT stint.enqueue('mail', '"hi"', metadata => jsonb_build_object('n', 1e999, 'traceparent', $1::text))`,
		"00-"+traceID+"-00000000000000cd-01")
	a.drain(ctx, worker.AtLeastOnce(mail, succeed))
	if span := a.spans("process mail", 1)[0]; span.SpanContext.TraceID().String() != traceID || span.Parent.SpanID().String() != "00000000000000cd" {
		t.Errorf("the attempt is below %v", span.Parent)
	}
}

func TestAJobWithNoUsableContextStartsItsOwnTrace(t *testing.T) {
	ctx, a := newApp(t)
	testdb.Exec(t, a.pool, `SELECT stint.enqueue('mail', '"hi"', metadata => m)
		FROM unnest(ARRAY[NULL, '{"traceparent": 7}', '{"traceparent": "junk"}']::jsonb[]) AS m`)
	a.enqueue(ctx, "no room", jobs.Metadata(map[string]any{"pad": strings.Repeat("x", 16350)}))
	a.expect(a.spans("send mail", 1)[0], map[string]string{"messaging.stint.context_dropped": "true"})
	a.drain(ctx, worker.AtLeastOnce(mail, succeed))
	for _, span := range a.spans("process mail", 4) {
		if span.Parent.IsValid() || len(span.Links) > 0 {
			t.Errorf("the attempt is below %v, with the links %v", span.Parent, span.Links)
		}
	}
}

func TestABatchHasOneSpanThatLinksToEachJob(t *testing.T) {
	ctx, a := newApp(t)
	if _, err := mail.EnqueueMany(ctx, a.pool, []jobs.Item[string]{{Payload: "a"}, {Payload: "b"}}); err != nil {
		t.Fatal(err)
	}
	a.enqueue(ctx, "c")
	var seen trace.SpanContext
	a.drain(ctx, worker.TransactionalBatch(mail, 10, func(ctx context.Context, _ pgx.Tx, _ []*worker.Job[string]) error {
		seen = trace.SpanContextFromContext(ctx)
		return nil
	}))
	sends, span := a.spans("send mail", 2), a.spans("process mail", 1)[0]
	a.expect(sends[0], map[string]string{"messaging.batch.message_count": "2", "messaging.message.id": ""})
	a.expect(span, map[string]string{"messaging.batch.message_count": "3", "messaging.message.id": ""})
	links := map[trace.SpanID]int{}
	for _, link := range span.Links {
		links[link.SpanContext.SpanID()]++
	}
	if span.Parent.IsValid() || !seen.Equal(span.SpanContext) || links[sends[0].SpanContext.SpanID()] != 2 || links[sends[1].SpanContext.SpanID()] != 1 {
		t.Errorf("the batch's span is %+v", span)
	}
}

func TestAPanicIsAnErrorAndASnoozeIsNot(t *testing.T) {
	ctx, a := newApp(t)
	handler := worker.AtLeastOnce(mail, func(_ context.Context, job *worker.Job[string]) error {
		if job.Payload == "panic" {
			panic("oops")
		}
		return worker.Snooze(time.Hour)
	}, worker.MaxAttempts(1))
	for i, payload := range []string{"panic", "snooze"} {
		a.enqueue(ctx, payload)
		a.drain(ctx, handler)
		a.expect(a.spans("process mail", i+1)[i], map[string]string{
			"error.type": []string{"panic", ""}[i], "messaging.stint.snoozed": []string{"", "true"}[i],
		})
	}
}

func TestASpanDoesNotQuoteThePayload(t *testing.T) {
	ctx, a := newApp(t)
	a.enqueue(ctx, "private")
	a.drain(ctx, worker.Transactional(mail, func(ctx context.Context, tx pgx.Tx, job *worker.Job[string]) error {
		_, err := tx.Exec(ctx, `SELECT $1::text::integer`, job.Payload)
		return err
	}, worker.MaxAttempts(1)))
	if got, want := a.spans("process mail", 1)[0].Status.Description, "SQLSTATE 22P02; the job's stored error has the rest"; got != want {
		t.Errorf("the span's status is %q, want %q", got, want)
	}
}

func TestARefusedEnqueueIsAnError(t *testing.T) {
	ctx, a := newApp(t)
	testdb.Exec(t, a.pool, `DROP SCHEMA stint CASCADE`)
	if _, err := mail.Enqueue(ctx, a.pool, "hi"); err == nil || a.spans("send mail", 1)[0].Status.Code != codes.Error {
		t.Errorf("enqueue returned %v, and its span does not say that it failed", err)
	}
}

func TestWithNoProviderNothingIsStored(t *testing.T) {
	_, a := newApp(t)
	a.enqueue(jobs.WithHook(t.Context(), tracing.Hook(tracing.Config{})), "hi")
	if !testdb.Value[bool](t, a.pool, `SELECT metadata IS NULL FROM stint.jobs`) {
		t.Error("the job has metadata")
	}
}
