package stinttest

import (
	"context"
	_ "embed"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/tick"
)

//go:embed advance.sql
var advanceSQL string

// Advance lets d pass for stint in pool's database, at once. Delays and backoffs run down, rate limits
// refill, jobs expire, schedules tick and retention removes what is old. It runs no handler: follow it
// with a worker's Drain, or keep a worker running.
//
// It works by moving every time that stint has stored back by d, so it needs the role that owns the
// schema. Neither time.Now nor SQL's now() changes, nor does a lease, a handler's Timeout, or a time in
// a payload. Of several ticks that pass in one call, the latest gets a job, or all do if the schedule's
// Missed says so.
func Advance(t testing.TB, pool *pgxpool.Pool, d time.Duration) {
	t.Helper()
	if d < 0 {
		t.Fatalf("stinttest: time cannot advance by %v, which is negative", d)
	}
	if err := advance(t.Context(), pool, d.Truncate(time.Microsecond)); err != nil {
		t.Fatalf("stinttest: advance by %v: %v", d, err)
	}
}

func advance(ctx context.Context, pool *pgxpool.Pool, d time.Duration) error {
	// Ticks are fired in the same transaction, or a running worker would fire them by the real clock.
	err := pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		database, lead := pool.Config().ConnString(), map[string]time.Duration{}
		err := eachNextTick(ctx, tx, database, func(next nextTick) {
			before, _ := leads.LoadOrStore(next, time.Duration(0))
			lead[next.schedule] = before.(time.Duration) + d
		})
		if err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, fmt.Sprintf("SET LOCAL stinttest.advance = '%.6f seconds';\n%s", d.Seconds(), advanceSQL)); err != nil {
			return err
		}
		if err := tick.FireAhead(ctx, db.New(tx), lead); err != nil {
			return err
		}
		return eachNextTick(ctx, tx, database, func(next nextTick) { leads.Store(next, lead[next.schedule]) })
	})
	for changed := 1; err == nil && changed > 0; {
		// It waits for the lock of stint._prune, which would do nothing while a worker has that.
		err = pool.QueryRow(ctx, `SELECT stint._expire_due('1 minute') + stint._prune(10000)
			FROM pg_advisory_xact_lock(1937008947, 1)`).Scan(&changed)
	}
	return err
}

// leads has, for each nextTick that Advance has left, how far that schedule has been moved in all. A
// schedule that was given another next tick since is back on the real clock.
var leads sync.Map

type nextTick struct {
	database, schedule string
	at                 time.Time
}

func eachNextTick(ctx context.Context, tx pgx.Tx, database string, f func(nextTick)) error {
	rows, err := tx.Query(ctx, `SELECT name, next_at FROM stint.schedules WHERE next_at IS NOT NULL FOR UPDATE`)
	if err != nil {
		return err
	}
	next := nextTick{database: database}
	_, err = pgx.ForEachRow(rows, []any{&next.schedule, &next.at}, func() error {
		next.at = next.at.UTC()
		f(next)
		return nil
	})
	return err
}
