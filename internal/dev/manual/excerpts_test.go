//go:build unix

package manual

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"golang.org/x/sync/errgroup"

	"github.com/stintq/stint/dashboard"
	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/metrics"
	"github.com/stintq/stint/outbound"
	"github.com/stintq/stint/schedule"
	"github.com/stintq/stint/stinttest"
	"github.com/stintq/stint/tracing"
	"github.com/stintq/stint/worker"
)

// The manual's Go fragments stand here word for word, each in a test that runs it.

type Order struct {
	ID int64 `json:"order_id"`
}

var (
	receipts  = jobs.NewQueue[Order]("receipts")
	doNothing = worker.Transactional(receipts, func(context.Context, pgx.Tx, *worker.Job[Order]) error { return nil })
)

var orderPaid = jobs.NewTopic[Order]("order.paid")

// At start. The queue must be a jobs.Queue[Order].
func subscribe(ctx context.Context, pool *pgxpool.Pool) (added bool, err error) {
	return orderPaid.Subscribe(ctx, pool, receipts)
}

func announce(ctx context.Context, tx pgx.Tx, order Order) (made int, err error) {
	return orderPaid.Publish(ctx, tx, order, jobs.IdempotencyKey(fmt.Sprintf("order-%d-paid", order.ID)))
}

func TestAnOrderIsAnnouncedOnce(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	_, err := subscribe(t.Context(), pool)
	must(t, err)
	tx := testdb.Begin(t, pool)
	for range 2 {
		_, err = announce(t.Context(), tx, Order{42})
		must(t, err)
	}
	stinttest.AssertEnqueued(t, tx, receipts, Order{42})
}

func limit(ctx context.Context, pool *pgxpool.Pool) error {
	return jobs.Configure(ctx, pool, "charges", jobs.Changes{MaxRunning: new(5), Reset: []string{"rate"}})
}

func TestALimitIsSetAndAnotherReset(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	testdb.Exec(t, pool, `SELECT stint.configure_queue('charges', '{"rate": 1}')`)
	must(t, limit(t.Context(), pool))
	expect(t, pool, `SELECT (max_running, rate)::text FROM stint.queues`, "(5,)")
}

type Price struct {
	SKU            string
	Cents, Version int64
}

func setPrice(ctx context.Context, tx pgx.Tx, job *worker.Job[Price]) error {
	_, err := tx.Exec(ctx, `
		INSERT INTO prices AS p (sku, cents, version) VALUES ($1, $2, $3)
		ON CONFLICT (sku) DO UPDATE SET cents = $2, version = $3 WHERE p.version < $3`,
		job.Payload.SKU, job.Payload.Cents, job.Payload.Version)
	return err
}

func TestALatePriceChangesNothing(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	testdb.Exec(t, pool, `CREATE TABLE prices (sku text PRIMARY KEY, cents bigint, version bigint)`)
	for _, version := range []int64{1, 3, 2} {
		must(t, stinttest.Run(t, pool, worker.Transactional(jobs.NewQueue[Price]("prices"), setPrice), Price{"tea", 100 * version, version}).Err)
	}
	expect(t, pool, `SELECT cents::text FROM prices`, "300")
}

var upload func(ctx context.Context, file string) error

func export(ctx context.Context, job *worker.Job[[]string]) error {
	var done int
	if job.LastCheckpoint != nil {
		if err := json.Unmarshal(job.LastCheckpoint, &done); err != nil {
			return worker.Permanent(err)
		}
	}
	for _, file := range job.Payload[done:] {
		if err := upload(ctx, file); err != nil {
			return err
		}
		done++
		if err := job.Checkpoint(ctx, done); err != nil {
			return err
		}
	}
	return nil
}

func TestAnExportResumesWhereItFailed(t *testing.T) {
	t.Parallel()
	var tried []string
	upload = func(_ context.Context, file string) error {
		if tried = append(tried, file); len(tried) == 2 {
			return errors.New("the store is down")
		}
		return nil
	}
	handler, files := worker.AtLeastOnce(jobs.NewQueue[[]string]("exports"), export), []string{"a", "b", "c"}
	first := stinttest.Run(t, nil, handler, files)
	must(t, stinttest.RunJobs(t, nil, handler, worker.Job[[]string]{Payload: files, Attempt: 2, LastCheckpoint: first.Checkpoint})[0].Err)
	if want := []string{"a", "b", "b", "c"}; !slices.Equal(tried, want) {
		t.Errorf("uploaded %q, want %q", tried, want)
	}
}

func TestAScopeIsReplayed(t *testing.T) {
	t.Parallel()
	url := withDeadLetters(t)
	workCharges(t, url)
	ctx, pool := t.Context(), testdb.Connect(t, url)
	must(t, func() error {
		scope, err := jobs.DeadScope(ctx, pool, jobs.DeadFilter{Queue: "charges", Error: "503"}, jobs.ForReplay()) // also takes jobs.Force()
		if err != nil {
			return err
		}
		progress, err := scope.Replay(ctx, pool, jobs.Bulk{Canary: 5, Rate: 50})
		t.Logf("%+v", progress)
		return err
	}())
	expect(t, pool, `SELECT count(*)::text FROM stint.dead_letters`, "0")
}

func TestSchedulesAreSetAndDeclared(t *testing.T) {
	t.Parallel()
	type CloseDay struct{}
	ctx, pool, ledger := t.Context(), testdb.New(t), jobs.NewQueue[CloseDay]("ledger")
	_, err := schedule.Set(ctx, pool, schedule.Schedule{
		Name: "nightly", Cron: "0 3 * * *", Zone: "Europe/Berlin", Queue: ledger.Name(), Payload: CloseDay{},
	})
	must(t, err)
	expect(t, pool, `SELECT (next_at AT TIME ZONE 'Europe/Berlin')::time::text FROM stint.schedules`, "03:00:00")

	nightly := schedule.Schedule{Name: "nightly", Cron: "@daily", Queue: "ledger"}
	monthly := schedule.Schedule{Name: "monthly", Cron: "@monthly", Queue: "ledger"}
	must(t, func() error {
		stop, err := schedule.Declare(ctx, pool, "billing", nightly, monthly) // "billing" is the list's source
		if err != nil {
			return err
		}
		defer stop()
		return nil
	}())
	expect(t, pool, `SELECT string_agg(cron, ' ' ORDER BY cron) FROM stint.schedules`, "@daily @monthly")
}

func TestOneProcessWorksEveryShard(t *testing.T) {
	t.Parallel()
	shards, handlers := []*pgxpool.Pool{testdb.New(t), testdb.New(t)}, []worker.Handler{doNothing}
	run := func(ctx context.Context) error {
		group, ctx := errgroup.WithContext(ctx)
		for _, shard := range shards { // each a *pgxpool.Pool
			w, err := worker.New(shard, worker.Config{}, handlers...)
			if err != nil {
				return err
			}
			group.Go(func() error { return w.Run(ctx) })
		}
		return group.Wait()
	}
	done := make(chan error)
	go func() { done <- run(t.Context()) }()
	t.Cleanup(func() { must(t, <-done) })
	for _, shard := range shards {
		testdb.Exec(t, shard, `SELECT stint.enqueue('receipts')`)
		testdb.Await(t, shard, `SELECT state = 'succeeded' FROM stint.all_jobs`)
	}
}

func TestTheDashboardIsMounted(t *testing.T) {
	t.Parallel()
	type user struct{ Email string }
	mux, pool := http.NewServeMux(), testdb.Connect(t, withDeadLetters(t))
	requireLogin := func(h http.Handler) http.Handler { return h }
	currentUser := func(*http.Request) user { return user{"on-call@example.com"} }
	mux.Handle("/admin/jobs/", requireLogin(dashboard.New(pool, dashboard.Config{
		AllowChanges: true,
		User:         func(r *http.Request) string { return currentUser(r).Email },
	})))
	page := httptest.NewRecorder()
	mux.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/admin/jobs/", nil))
	if page.Code != http.StatusOK || !strings.Contains(page.Body.String(), "charges") {
		t.Errorf("status %d:\n%s", page.Code, page.Body)
	}
}

func TestTheCollectorIsRegistered(t *testing.T) {
	t.Parallel()
	pool := testdb.Connect(t, withDeadLetters(t))
	registry := prometheus.NewRegistry()
	prometheus.DefaultRegisterer = registry // so that the test can run twice
	prometheus.MustRegister(metrics.NewCollector(pool, metrics.Config{}))
	if n, err := testutil.GatherAndCount(registry, "stint_dead_letters"); n != 1 {
		t.Errorf("gathered %d series of dead letters (%v), want 1", n, err)
	}
}

// It is not parallel, since it sets the global tracer provider.
func TestAJobIsTraced(t *testing.T) {
	ctx, pool, spans := t.Context(), testdb.New(t), tracetest.NewSpanRecorder()
	otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)))
	ctx = jobs.WithHook(ctx, tracing.Hook(tracing.Config{}))

	config := worker.Config{Middleware: []worker.Middleware{tracing.Middleware(tracing.Config{})}}
	_, err := receipts.Enqueue(ctx, pool, Order{42})
	must(t, err)
	w, err := worker.New(pool, config, doNothing)
	must(t, err)
	must(t, w.Drain(t.Context()))
	if got := spans.Ended(); len(got) != 2 || got[1].Parent().SpanID() != got[0].SpanContext().SpanID() {
		t.Errorf("got %d spans, want a send and its child", len(got))
	}
}

func extendTrial(ctx context.Context, tx pgx.Tx, key string, until time.Time) (jobs.Rescheduling, error) {
	reminder, err := receipts.Find(ctx, tx, key)
	if err != nil {
		return "", err
	}
	return jobs.Reschedule(ctx, tx, reminder.ID, until, jobs.NewPriority(-1))
}

func limitTenant(ctx context.Context, pool *pgxpool.Pool) error {
	return jobs.ConfigureTenant(ctx, pool, "exports", "acme", jobs.TenantChanges{MaxRunning: new(2), Rate: new(5.0)})
}

func cancelReceipts(ctx context.Context, pool *pgxpool.Pool, tenant string) (int, error) {
	plan, err := jobs.PlanBulk(ctx, pool, jobs.BulkCancel, jobs.Filter{Queue: "receipts", Tenant: tenant})
	if err != nil {
		return 0, err
	}
	err = plan.Run(ctx, pool, jobs.Bulk{Rate: 5000})
	return plan.Done, err
}

func TestATenantsReminderIsMovedAndThenCancelled(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	testdb.Exec(t, pool, `SELECT stint.enqueue('receipts', tenant => 'acme', idempotency_key => 'trial-42')`)
	tx := testdb.Begin(t, pool)
	_, err := extendTrial(t.Context(), tx, "trial-42", time.Now().Add(time.Hour))
	must(t, errors.Join(err, tx.Commit(t.Context()), limitTenant(t.Context(), pool)))
	expect(t, pool, `SELECT concat_ws(' ', state, priority, t.max_running, t.rate) FROM stint.all_jobs, stint.tenants AS t`, "scheduled -1 2 5")
	if n, err := cancelReceipts(t.Context(), pool, "acme"); err != nil || n != 1 {
		t.Errorf("cancelled %d: %v", n, err)
	}
}

func deliver(hooks *outbound.Webhooks, to outbound.Endpoint) worker.Handler {
	return worker.AtLeastOnce(receipts, func(ctx context.Context, job *worker.Job[Order]) error {
		reply, err := hooks.Post(ctx, to, job.OutboundKey, job.Payload)
		if err == nil {
			reply.Body.Close()
		}
		return err
	})
}

func TestAWebhookGoesOnlyWhereItIsAllowed(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	for want, allow := range map[worker.EventKind][]netip.Prefix{worker.EventDead: nil, worker.EventSucceeded: {netip.MustParsePrefix("127.0.0.1/32")}} {
		if got := stinttest.Run(t, nil, deliver(&outbound.Webhooks{Allow: allow}, outbound.Endpoint{URL: server.URL}), Order{}); got.Kind != want {
			t.Errorf("allowing %v: got %+v", allow, got)
		}
	}
}

var summaries = jobs.NewQueue[string]("summaries")

func invoiceAll(ctx context.Context, tx pgx.Tx, orders []jobs.Item[Order]) (jobs.Ref, error) {
	invoices, err := receipts.EnqueueMany(ctx, tx, orders)
	if err != nil {
		return jobs.Ref{}, err
	}
	return summaries.Enqueue(ctx, tx, "March", jobs.After(jobs.IDs(invoices)...))
}

func summarize(ctx context.Context, tx pgx.Tx, job *worker.Job[string]) error {
	sent := 0
	for invoice, err := range jobs.Blockers(ctx, tx, job.ID) {
		if err != nil {
			return err
		}
		if invoice.State == jobs.StateSucceeded {
			sent++ // invoice.Result has what its handler stored.
		}
	}
	job.SetResult(sent)
	return nil
}

func TestOneSummaryFollowsAllInvoices(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	tx := testdb.Begin(t, pool)
	_, err := invoiceAll(t.Context(), tx, make([]jobs.Item[Order], 500))
	must(t, errors.Join(err, tx.Commit(t.Context())))
	w, err := worker.New(pool, worker.Config{}, doNothing, worker.Transactional(summaries, summarize))
	must(t, err)
	must(t, w.Drain(t.Context()))
	expect(t, pool, `SELECT result::text FROM stint.finished_jobs WHERE queue = 'summaries'`, "500")
}
