package deploy

import (
	"context"
	"database/sql"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

// A statementRunner runs SQL in a handler's transaction.
type statementRunner func(ctx context.Context, sql string, args ...any) error

// bothDrivers gives fn the queues inPgx and inSQL.
func bothDrivers(t *testing.T, pool *pgxpool.Pool, fn func(context.Context, statementRunner, *worker.Job[order]) error, options ...worker.Option) []worker.Handler {
	options = append(options, worker.Backoff(time.Millisecond, time.Millisecond))
	return []worker.Handler{
		worker.Transactional(inPgx, func(ctx context.Context, tx pgx.Tx, job *worker.Job[order]) error {
			return fn(ctx, func(ctx context.Context, sql string, args ...any) error {
				_, err := tx.Exec(ctx, sql, args...)
				return err
			}, job)
		}, options...),
		worker.TransactionalSQL(inSQL, openSQL(t, pool), func(ctx context.Context, tx *sql.Tx, job *worker.Job[order]) error {
			return fn(ctx, func(ctx context.Context, sql string, args ...any) error {
				_, err := tx.ExecContext(ctx, sql, args...)
				return err
			}, job)
		}, options...),
	}
}

const outcomes = `SELECT string_agg(DISTINCT (state, attempts, crashes)::text, ' ') FROM stint.all_jobs`

func TestInterruptedHandlersStatementIsCancelled(t *testing.T) {
	t.Parallel()
	const sleepers = `(SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep')`
	for _, name := range []string{"direct", "pooled"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := testdb.URL(t)
			witness := testdb.Connect(t, url)
			if name == "pooled" {
				url = trackingPgBouncer(t, url, 10)
			}
			pool := testdb.Connect(t, url)
			startWorker(t, pool, worker.Config{}, bothDrivers(t, pool, func(ctx context.Context, run statementRunner, job *worker.Job[order]) error {
				if job.Payload.N == 1 {
					ctx = context.WithoutCancel(ctx)
				}
				// Only a cancellation can stop it now.
				return errors.Join(run(ctx, `SET LOCAL statement_timeout = 0; SET LOCAL client_connection_check_interval = 0`),
					run(ctx, `SELECT pg_sleep(600)`))
			}, worker.Timeout(time.Hour))...)
			for n := range 2 {
				ids := []int64{enqueue(t, witness, inPgx, order{N: n}), enqueue(t, witness, inSQL, order{N: n})}
				testdb.Await(t, witness, `SELECT `+sleepers+` = 2`)
				testdb.Exec(t, witness, `SELECT stint.cancel(id) FROM unnest($1::bigint[]) AS id`, ids)
				testdb.Await(t, witness, `SELECT `+sleepers+` = 0`)
			}
		})
	}
}

func TestStatementThatFailsAtParseBehindPgBouncerIsNoCrash(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t)
	witness, pool := withEffects(t, url), testdb.Connect(t, trackingPgBouncer(t, url, 3))
	handlers := bothDrivers(t, pool, func(ctx context.Context, run statementRunner, job *worker.Job[order]) error {
		if job.Payload.N%2 == 0 {
			if err := run(ctx, `SELECT $1::integer`, 1); err != nil {
				return err
			}
		}
		if job.Attempt < 3 {
			return run(ctx, `INSERT INTO nowhere VALUES ($1)`, 1)
		}
		return run(ctx, insertEffect, job.Queue, job.Payload.N, "")
	})
	for n := range 10 {
		enqueue(t, witness, inPgx, order{N: n})
		enqueue(t, witness, inSQL, order{N: n})
	}
	startWorker(t, pool, worker.Config{}, handlers...)
	awaitEmpty(t, witness)
	expect(t, witness, "(succeeded,3,0)", outcomes)
	expect(t, witness, "true", `SELECT bool_and(errors::text LIKE '%nowhere%nowhere%') FROM stint.finished_jobs`)
}

func TestHandlerLeavesNothingInPgBouncersSession(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t)
	witness, pool := withEffects(t, url), testdb.Connect(t, trackingPgBouncer(t, url, 1))
	startWorker(t, pool, worker.Config{}, bothDrivers(t, pool, func(ctx context.Context, run statementRunner, job *worker.Job[order]) error {
		err := errors.Join(run(ctx, insertEffect, job.Queue, 1, ""),
			run(ctx, `CREATE TEMP TABLE scratch (); SELECT pg_advisory_lock(1); SET work_mem = '7MB'; SET ROLE pg_monitor`))
		if job.Attempt == 1 {
			return errors.Join(err, run(ctx, `COMMIT`))
		}
		return err
	})...)
	for _, queue := range []jobs.Queue[order]{inPgx, inSQL} {
		enqueue(t, witness, queue, order{})
		awaitEmpty(t, witness)
		expect(t, pool, "(t,t,t,off,0)", `SELECT (current_user = session_user, current_setting('work_mem') <> '7MB',
			to_regclass('pg_temp.scratch') IS NULL, current_setting('transaction_read_only'),
			(SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()))`)
	}
	expect(t, witness, "(succeeded,2,0)", outcomes)
	expect(t, witness, "2", `SELECT count(*) FROM effects`)
}

func TestHandlersTimeoutRulesOverTheServersShorterOnes(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t)
	witness := testdb.Connect(t, url)
	// Before version 17 there is no transaction_timeout.
	for _, name := range testdb.Value[[]string](t, witness,
		`SELECT array_agg(name) FROM pg_settings WHERE name IN ('transaction_timeout', 'idle_in_transaction_session_timeout')`) {
		setDefaults(t, url, name+" = '1s'")
	}
	pool := testdb.Connect(t, url)
	enqueue(t, witness, inPgx, order{})
	enqueue(t, witness, inSQL, order{})
	startWorker(t, pool, worker.Config{}, bothDrivers(t, pool, func(ctx context.Context, run statementRunner, _ *worker.Job[order]) error {
		err := run(ctx, `SELECT $1::integer`, 1)
		time.Sleep(1500 * time.Millisecond)
		return err
	})...)
	awaitEmpty(t, witness)
	expect(t, witness, "(succeeded,1,0)", outcomes)
}
