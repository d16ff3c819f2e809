package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/correlation"
	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
)

var orderPaid = jobs.NewTopic[int]("order.paid")

func subscribed(t *testing.T, queues ...string) *pgxpool.Pool {
	t.Helper()
	pool := testdb.New(t)
	for _, name := range queues {
		if added, err := orderPaid.Subscribe(t.Context(), pool, jobs.NewQueue[int](name)); !added || err != nil {
			t.Fatalf("Subscribe = %v, %v", added, err)
		}
	}
	return pool
}

func wantPublished(t *testing.T, ctx context.Context, db jobs.DB, want int, opts ...jobs.Option) {
	t.Helper()
	if got, err := orderPaid.Publish(ctx, db, 42, opts...); got != want || err != nil {
		t.Fatalf("Publish = %d, %v; want %d", got, err, want)
	}
}

// wantFannedOut compares an expression of every job, in order of id.
func wantFannedOut(t *testing.T, db testdb.DB, expression, want string) {
	t.Helper()
	if got := testdb.Value[string](t, db, `SELECT coalesce(string_agg(concat_ws(' ', `+expression+`), '; ' ORDER BY id), '') FROM stint.all_jobs`); got != want {
		t.Errorf("%s:\ngot  %s\nwant %s", expression, got, want)
	}
}

func TestPublishIsPartOfTheCallersTransaction(t *testing.T) {
	t.Parallel()
	pool := subscribed(t, "stock", "mail")
	testdb.Exec(t, pool, `SELECT stint.subscribe('order.lost', 'refunds')`)
	tx := testdb.Begin(t, pool)
	wantPublished(t, t.Context(), tx, 2, jobs.Priority(3), jobs.MaxAttempts(4), jobs.Delay(time.Hour), jobs.OrderingKey("o"), jobs.Tenant("t"), jobs.Metadata(map[string]int{"a": 1}))
	wantFannedOut(t, tx, "queue, payload, state, priority, max_attempts, ordering_key, tenant, metadata",
		`mail 42 scheduled 3 4 o t {"a": 1, "topic": "order.paid"}; stock 42 scheduled 3 4 o t {"a": 1, "topic": "order.paid"}`)
	if err := tx.Rollback(t.Context()); err != nil {
		t.Fatal(err)
	}
	wantFannedOut(t, pool, "queue", "")
}

func TestPublishedJobsShareACorrelationID(t *testing.T) {
	t.Parallel()
	pool := subscribed(t, "stock", "mail")
	inHandler := context.WithValue(t.Context(), correlation.Key{}, "parent")
	wantPublished(t, t.Context(), pool, 2)
	wantPublished(t, inHandler, pool, 2)
	wantPublished(t, inHandler, pool, 2, jobs.CorrelationID("given"))
	testdb.Exec(t, pool, `SELECT set_config('stint.correlation_id', 'sql', true); SELECT stint.publish('order.paid')`)
	wantFannedOut(t, pool, "correlation_id", "1; 1; parent; parent; given; given; sql; sql")
}

func TestPublishKeyHoldsForEachSubscriber(t *testing.T) {
	t.Parallel()
	pool, key := subscribed(t, "mail", "stock"), jobs.IdempotencyKey("order-42")
	wantPublished(t, t.Context(), pool, 2, key, jobs.CorrelationID("first"))
	wantPublished(t, t.Context(), pool, 0, key)
	testdb.Exec(t, pool, `SELECT stint.subscribe('order.paid', 'tax')`)
	if n := testdb.Value[int](t, pool, `SELECT stint.publish('order.paid', '42', idempotency_key => 'order-42')`); n != 1 {
		t.Errorf("a repeat made %d jobs, want 1 for the new subscriber", n)
	}
	wantFannedOut(t, pool, "queue, correlation_id", "mail first; stock first; tax first")
}

func TestFullSubscriberRefusesTheWholePublish(t *testing.T) {
	t.Parallel()
	pool := subscribed(t, "mail", "stock")
	testdb.Exec(t, pool, `SELECT stint.configure_queue('stock', '{"max_depth": 1}'), stint.enqueue('stock')`)
	if _, err := orderPaid.Publish(t.Context(), pool, 42); !errors.Is(err, jobs.ErrQueueFull) {
		t.Errorf("got %v, want ErrQueueFull", err)
	}
	wantFannedOut(t, pool, "queue", "stock")
}

func TestUnsubscribeLeavesEarlierJobs(t *testing.T) {
	t.Parallel()
	pool, mail := subscribed(t, "mail"), jobs.NewQueue[int]("mail")
	if added, err := orderPaid.Subscribe(t.Context(), pool, mail); added || err != nil {
		t.Errorf("a second Subscribe = %v, %v", added, err)
	}
	if all, err := jobs.Subscriptions(t.Context(), pool); fmt.Sprint(all) != "[{order.paid mail}]" || err != nil {
		t.Errorf("Subscriptions = %v, %v", all, err)
	}
	wantPublished(t, t.Context(), pool, 1)
	for _, want := range []bool{true, false} {
		if removed, err := orderPaid.Unsubscribe(t.Context(), pool, mail); removed != want || err != nil {
			t.Errorf("Unsubscribe = %v, %v; want %v", removed, err, want)
		}
	}
	wantPublished(t, t.Context(), pool, 0)
	wantFannedOut(t, pool, "queue", "mail")
}

func TestBadPublishIsRefusedWithNoSubscribers(t *testing.T) {
	t.Parallel()
	pool := subscribed(t)
	for _, call := range []string{`publish('')`, `publish(NULL)`, `publish('t', NULL)`, `publish('t', priority => 101)`,
		`publish('t', metadata => '[]')`, `publish('t', options => '{"a": 1}')`, `subscribe('t', '')`, `subscribe(NULL, 'q')`} {
		if _, err := pool.Exec(t.Context(), `SELECT stint.`+call); err == nil || !strings.Contains(err.Error(), "ST400") {
			t.Errorf("%s: %v, want ST400", call, err)
		}
	}
	tx := testdb.Begin(t, pool)
	noRoomForTopic := jobs.Metadata(map[string]string{"a": strings.Repeat("x", 16<<10-10)})
	if _, err := orderPaid.Publish(t.Context(), tx, 42, noRoomForTopic); !errors.Is(err, jobs.ErrInvalid) {
		t.Errorf("got %v, want ErrInvalid", err)
	}
	wantPublished(t, t.Context(), tx, 0)
}

func TestHookSeesEachPublishedJob(t *testing.T) {
	t.Parallel()
	pool := subscribed(t, "mail", "stock")
	var seen []string
	ctx := jobs.WithHook(t.Context(), func(ctx context.Context, batch []*jobs.Outgoing, next func(context.Context) error) error {
		err := errors.Join(batch[0].SetMetadata("trace", "x"), next(ctx))
		seen = append(seen, fmt.Sprintf("%s %d", batch[0].Queue, batch[0].ID))
		return err
	})
	wantPublished(t, ctx, pool, 2)
	if got := strings.Join(seen, "; "); got != "stock 2; mail 1" {
		t.Errorf("the hook saw %s", got)
	}
	wantFannedOut(t, pool, "id, queue, metadata ->> 'trace'", "1 mail x; 2 stock x")
}
