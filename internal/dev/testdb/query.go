package testdb

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/freshdb"
)

// DB is a connection, a pool or a transaction.
type DB interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// Exec runs sql, and fails the test on an error. Like the other helpers, it works in a cleanup.
func Exec(t testing.TB, db DB, sql string, args ...any) {
	t.Helper()
	if _, err := db.Exec(context.Background(), sql, args...); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
}

// Value returns the single column of a query's first row, and fails the test if there is none.
func Value[T any](t testing.TB, db DB, sql string, args ...any) T {
	t.Helper()
	var value T
	if err := db.QueryRow(context.Background(), sql, args...).Scan(&value); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return value
}

// Begin opens a transaction that is rolled back when the test ends, if it is still open.
func Begin(t testing.TB, pool *pgxpool.Pool) pgx.Tx {
	t.Helper()
	tx, err := pool.Begin(context.Background())
	if err != nil {
		t.Fatalf("begin: %v", err)
	}
	t.Cleanup(func() { _ = tx.Rollback(context.Background()) })
	return tx
}

// Await polls a query until it returns true, and fails the test after 30 seconds. No row, or a
// null, counts as false.
func Await(t testing.TB, db DB, sql string, args ...any) {
	t.Helper()
	deadline := time.Now().Add(freshdb.Patience)
	for pause := time.Millisecond; time.Now().Before(deadline); pause = min(2*pause, 50*time.Millisecond) {
		var ok *bool
		err := db.QueryRow(context.Background(), sql, args...).Scan(&ok)
		if err != nil && !errors.Is(err, pgx.ErrNoRows) {
			t.Fatalf("%s: %v", sql, err)
		}
		if ok != nil && *ok {
			return
		}
		time.Sleep(pause)
	}
	t.Fatalf("still not true after %v: %s %v", freshdb.Patience, sql, args)
}

// AwaitBlocked waits until some connection to the pool's database waits for a lock.
func AwaitBlocked(t testing.TB, pool *pgxpool.Pool) {
	t.Helper()
	Await(t, pool, `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock')`)
}
