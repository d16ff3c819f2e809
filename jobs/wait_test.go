package jobs_test

import (
	"context"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
)

// watched calls before ahead of each query.
type watched struct {
	jobs.DB
	before func()
}

func (w watched) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	w.before()
	return w.DB.QueryRow(ctx, sql, args...)
}

// atQuery returns db with f called ahead of its nth query.
func atQuery(db jobs.DB, n int, f func()) jobs.DB {
	return watched{db, func() {
		if n--; n == 0 {
			f()
		}
	}}
}

func TestWaitReturnsTheResultAlsoOnceTheHistoryIsGone(t *testing.T) {
	t.Parallel()
	url, ctx := testdb.URL(t), t.Context()
	pool, producer := testdb.Connect(t, url), testdb.Connect(t, testdb.Role(t, url, "producer"))
	id := put(t, producer, "q", jobs.IdempotencyKey("k")).ID
	wantEqual(t, must(jobs.Wait[int](ctx, atQuery(producer, 3, func() { testdb.Succeed(t, pool, "q", "42") }), id)), 42)
	if _, err := jobs.Wait[string](ctx, producer, id); err == nil {
		t.Error("42 was decoded as a string")
	}

	testdb.Exec(t, pool, `SELECT stint._prune_queue('q', now() + interval '2 days', 10)`)
	wantRow(t, pool, "0", `SELECT count(*) FROM stint.all_jobs`)
	wantEqual(t, must(jobs.Wait[int](ctx, producer, id)), 42)
	testdb.Exec(t, pool, `SELECT stint._prune_queue('q', now() + interval '31 days', 10)`)
	_, err := jobs.Wait[int](ctx, producer, id)
	wantErr(t, err, jobs.ErrNotFound)
}

func TestWaitTellsHowAJobFailed(t *testing.T) {
	t.Parallel()
	pool, ctx := testdb.New(t), t.Context()
	id := put(t, pool, "q").ID
	testdb.Bury(t, pool, "q", "permanent", "no such card")
	_, err := jobs.Wait[int](ctx, pool, id)
	dead, _ := errors.AsType[*jobs.DeadError](err)
	wantEqual(t, dead, &jobs.DeadError{ID: id, Queue: "q", Reason: "permanent", LastError: "no such card", Attempts: 1})

	// Replayed between the look that finds it dead and the one that asks why, it is waited for again.
	replayed := atQuery(pool, 2, func() { testdb.Exec(t, pool, `SELECT stint.replay($1)`, id) })
	_, err = jobs.Wait[int](ctx, atQuery(replayed, 4, func() {
		testdb.Bury(t, pool, "q", "permanent", "again")
		testdb.Exec(t, pool, `SELECT stint.discard($1)`, id)
	}), id)
	wantErr(t, err, jobs.ErrCancelled)
}

func TestWaitEndsWithItsContextAndRefusesATransaction(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	id := put(t, pool, "q").ID
	ctx, cancel := context.WithCancel(t.Context())
	_, err := jobs.Wait[int](ctx, atQuery(pool, 2, cancel), id)
	wantErr(t, err, context.Canceled)

	tx := testdb.Begin(t, pool)
	for _, db := range []jobs.DB{tx, tx.Conn()} {
		_, err := jobs.Wait[int](ctx, db, id)
		wantErr(t, err, jobs.ErrInvalid)
	}
}

func TestCancelSaysWhatCameOfIt(t *testing.T) {
	t.Parallel()
	pool, ctx := testdb.New(t), t.Context()
	done := put(t, pool, "q").ID
	testdb.Succeed(t, pool, "q", "1")
	running := put(t, pool, "q").ID
	testdb.Lease(t, pool, "q")
	waiting := put(t, pool, "q", jobs.IdempotencyKey("k")).ID

	tx := testdb.Begin(t, pool)
	must(jobs.Cancel(ctx, tx, waiting))
	wantErr(t, tx.Rollback(ctx), nil)
	wantEqual(t, must(jobs.Get(ctx, pool, waiting)).State, jobs.StateReady)

	for id, want := range map[int64]jobs.Cancellation{done: jobs.CancelTooLate, running: jobs.CancelRequested, waiting: jobs.CancelDone} {
		wantEqual(t, must(jobs.Cancel(ctx, pool, id, jobs.Note("withdrawn"))), want)
	}
	wantRow(t, pool, "{withdrawn,withdrawn}", `SELECT array_agg(note) FROM stint.audit_log WHERE action = 'cancel'`)
	wantEqual(t, put(t, pool, "q", jobs.IdempotencyKey("k")).Duplicate, false)
	_, err := jobs.Cancel(ctx, pool, 999)
	wantErr(t, err, jobs.ErrNotFound)
}
