package jobs_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
)

// failIfBlocked is for transactions that one goroutine drives, so that a wait for another of them would never end.
// It leaves time for the lock that a commit takes to notify, which all of the server's databases share.
const failIfBlocked = `SET LOCAL lock_timeout = '20s'`

func keyedItems(keys ...string) []jobs.Item[any] {
	items := make([]jobs.Item[any], len(keys))
	for i, key := range keys {
		items[i] = jobs.Item[any]{Payload: key, Options: []jobs.Option{jobs.IdempotencyKey(key)}}
	}
	return items
}

func TestARepeatWaitsForAnUncommittedKey(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, enqueue enqueuer) {
		pool, ctx := testdb.New(t), t.Context()
		for _, winner := range []string{"first", "second"} {
			tx := testdb.Begin(t, pool)
			first := must(enqueue(ctx, anything, tx, "first", jobs.IdempotencyKey(winner)))
			var second jobs.Ref
			done := make(chan error, 1)
			go func() {
				var err error
				second, err = enqueue(ctx, anything, pool, "second", jobs.IdempotencyKey(winner))
				done <- err
			}()
			testdb.AwaitBlocked(t, pool)
			end := map[string]func(context.Context) error{"first": tx.Commit, "second": tx.Rollback}[winner]
			wantErr(t, errors.Join(end(ctx), <-done), nil)
			wantEqual(t, second.Duplicate, winner == "first")
			wantEqual(t, second.ID == first.ID, winner == "first")
			wantRow(t, pool, `"`+winner+`"`, `SELECT payload FROM stint.jobs WHERE idempotency_key = '`+winner+`'`)
		}
	})
}

func TestBulkEnqueuesInOppositeOrderDoNotDeadlock(t *testing.T) {
	t.Parallel()
	pool, ctx := testdb.New(t), t.Context()
	// Holding the middle key stops both calls halfway. In input order, each would by then have the other's last key.
	gate := testdb.Begin(t, pool)
	put(t, gate, "q", jobs.IdempotencyKey("M"))
	var refs [2][]jobs.Ref
	var errs [2]error
	var calls sync.WaitGroup
	for i, keys := range [][]string{{"A", "M", "Z"}, {"Z", "M", "A"}} {
		calls.Go(func() { refs[i], errs[i] = anything.EnqueueMany(ctx, pool, keyedItems(keys...)) })
	}
	testdb.Await(t, pool, `SELECT count(*) = 2 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`)
	wantErr(t, gate.Rollback(ctx), nil)
	calls.Wait()
	wantErr(t, errors.Join(errs[:]...), nil)
	for i, key := range []string{"A", "M", "Z"} {
		wantEqual(t, refs[0][i].ID, refs[1][2-i].ID)
		wantEqual(t, must(jobs.Get(ctx, pool, refs[0][i].ID)).IdempotencyKey, key)
	}
}

func TestAnOpenRepeatDoesNotKeepAWorkerFromFinishing(t *testing.T) {
	t.Parallel()
	pool, ctx := testdb.New(t), t.Context()
	first := must(anything.EnqueueMany(ctx, pool, keyedItems("A", "B")))
	one, other, worker := testdb.Begin(t, pool), testdb.Begin(t, pool), testdb.Begin(t, pool)
	for _, tx := range []testdb.DB{one, other, worker} {
		testdb.Exec(t, tx, failIfBlocked)
	}
	must(anything.EnqueueMany(ctx, one, keyedItems("A", "B")))
	wantEqual(t, testdb.Succeed(t, worker, "q", "1"), 2)
	must(anything.EnqueueMany(ctx, other, keyedItems("B", "A")))
	wantErr(t, worker.Commit(ctx), nil)
	wantEqual(t, must(anything.EnqueueMany(ctx, other, keyedItems("B", "A"))), []jobs.Ref{
		{ID: first[1].ID, Duplicate: true, State: jobs.StateSucceeded}, {ID: first[0].ID, Duplicate: true, State: jobs.StateSucceeded},
	})
}

func TestFirstUsesOfQueuesDoNotWaitForEachOther(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, enqueue enqueuer) {
		pool, ctx := testdb.New(t), t.Context()
		one, other := testdb.Begin(t, pool), testdb.Begin(t, pool)
		a, b := jobs.NewQueue[any]("a"), jobs.NewQueue[any]("b")
		for _, step := range []struct {
			tx    testdb.DB
			queue jobs.Queue[any]
		}{{one, a}, {other, b}, {one, b}, {other, a}} {
			testdb.Exec(t, step.tx, failIfBlocked)
			_, err := enqueue(ctx, step.queue, step.tx, nil)
			wantErr(t, err, nil)
		}
		wantErr(t, errors.Join(one.Commit(ctx), other.Commit(ctx)), nil)
		wantRow(t, pool, "4", `SELECT count(*) FROM stint.jobs`)
	})
}

func TestKeyedEnqueuesUseNoSubtransactions(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, enqueue enqueuer) {
		tx := testdb.Begin(t, testdb.New(t))
		for i := range 250 {
			must(enqueue(t.Context(), anything, tx, nil, jobs.IdempotencyKey(fmt.Sprint(i%200))))
		}
		// A row that a subtransaction wrote has that one's id as its xmin.
		wantEqual(t, testdb.Value[int](t, tx, `
			SELECT count(*) FROM (SELECT xmin FROM stint.jobs UNION ALL SELECT xmin FROM stint._keys) AS r
			WHERE xmin = pg_current_xact_id()::xid`), 400)
	})
}

func TestEnqueueManyAnswersInInputOrder(t *testing.T) {
	t.Parallel()
	pool, ctx := testdb.New(t), t.Context()
	wantEqual(t, must(anything.EnqueueMany(ctx, pool, nil)), nil)
	refs := must(anything.EnqueueMany(ctx, pool, append(keyedItems("b", "a", "b"), jobs.Item[any]{})))
	wantEqual(t, refs, []jobs.Ref{
		{ID: 1, State: "ready"}, {ID: 2, State: "ready"}, {ID: 1, Duplicate: true, State: "ready"}, {ID: 4, State: "ready"},
	})
	wantRow(t, pool, "{b,a,NULL}", `SELECT array_agg(idempotency_key ORDER BY id) FROM stint.jobs`)
}

func TestEnqueueManyRefusesMoreThanOneCallTakes(t *testing.T) {
	t.Parallel()
	tx := testdb.Begin(t, testdb.New(t))
	// Each digit takes 12 bytes as jsonb, so these 46 MB of text would be 276 MB.
	digits := jobs.Item[any]{Payload: json.RawMessage("[" + strings.Repeat("1,", 250_000) + "1]")}
	for _, items := range [][]jobs.Item[any]{make([]jobs.Item[any], 100_001), slices.Repeat([]jobs.Item[any]{digits}, 92)} {
		_, err := anything.EnqueueMany(t.Context(), tx, items)
		wantErr(t, err, jobs.ErrInvalid)
	}
	wantEqual(t, put(t, tx, "q").ID, 1)
}

func TestKeyOfAnotherTenantIsTaken(t *testing.T) {
	bothWays(t, func(t *testing.T, enqueue enqueuer) {
		pool := testdb.New(t)
		put(t, pool, "q", jobs.IdempotencyKey("k"), jobs.Tenant("a"))
		_, err := enqueue(t.Context(), anything, pool, nil, jobs.IdempotencyKey("k"), jobs.Tenant("b"))
		wantErr(t, err, jobs.ErrKeyTaken)
	})
}
