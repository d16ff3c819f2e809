package worker_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/worker"
)

var execModes = []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"}

func errOf[T any](_ T, err error) error { return err }

// firstUses each write effect n, with what is the transaction's first call.
var firstUses = map[string]func(ctx context.Context, tx pgx.Tx, n int) error{
	"Exec": func(ctx context.Context, tx pgx.Tx, n int) error {
		tag, err := tx.Exec(ctx, insertEffect, n)
		if err == nil && tag.RowsAffected() != 1 {
			return fmt.Errorf("the tag is %q", tag)
		}
		return err
	},
	"several statements": func(ctx context.Context, tx pgx.Tx, n int) error {
		return errOf(tx.Exec(ctx, fmt.Sprintf(`SELECT 1; INSERT INTO effects VALUES (%d)`, n)))
	},
	"named arguments": func(ctx context.Context, tx pgx.Tx, n int) error {
		return errOf(tx.Exec(ctx, `INSERT INTO effects VALUES (@n)`, pgx.NamedArgs{"n": n}))
	},
	"a mode of its own": func(ctx context.Context, tx pgx.Tx, n int) error {
		return errOf(tx.Exec(ctx, insertEffect, pgx.QueryExecModeSimpleProtocol, n))
	},
	"QueryRow": func(ctx context.Context, tx pgx.Tx, n int) error {
		return tx.QueryRow(ctx, insertEffect+` RETURNING n`, n).Scan(&n)
	},
	"no rows": func(ctx context.Context, tx pgx.Tx, n int) error {
		if err := tx.QueryRow(ctx, insertEffect, n).Scan(); !errors.Is(err, pgx.ErrNoRows) {
			return fmt.Errorf("want ErrNoRows, got %w", err)
		}
		return nil
	},
	"a failed Scan": func(ctx context.Context, tx pgx.Tx, n int) error {
		if tx.QueryRow(ctx, `SELECT 'x', $1::integer`, n).Scan(new(int), nil) == nil {
			return errors.New("scanned x as a number")
		}
		return errOf(tx.Exec(ctx, insertEffect, n))
	},
	"Query": func(ctx context.Context, tx pgx.Tx, n int) error {
		rows, _ := tx.Query(ctx, insertEffect+` RETURNING n`, n)
		return errOf(pgx.CollectExactlyOneRow(rows, pgx.RowTo[int]))
	},
	"SendBatch": func(ctx context.Context, tx pgx.Tx, n int) error {
		batch := &pgx.Batch{}
		batch.Queue(insertEffect, n)
		return tx.SendBatch(ctx, batch).Close()
	},
	"CopyFrom": func(ctx context.Context, tx pgx.Tx, n int) error {
		return errOf(tx.CopyFrom(ctx, pgx.Identifier{"effects"}, []string{"n"}, pgx.CopyFromRows([][]any{{n}})))
	},
	"Prepare": func(ctx context.Context, tx pgx.Tx, n int) error {
		return errors.Join(errOf(tx.Prepare(ctx, "effect", insertEffect)), errOf(tx.Exec(ctx, "effect", n)))
	},
	"Conn": func(ctx context.Context, tx pgx.Tx, n int) error {
		return errOf(tx.Conn().Exec(ctx, insertEffect, n))
	},
	"savepoints": func(ctx context.Context, tx pgx.Tx, n int) error {
		if pgx.BeginFunc(ctx, tx, func(tx pgx.Tx) error {
			return errors.Join(errOf(tx.Exec(ctx, insertEffect, n)), errOf(tx.Exec(ctx, `SELECT 1/0`)))
		}) == nil {
			return errors.New("divided by zero")
		}
		return pgx.BeginFunc(ctx, tx, func(tx pgx.Tx) error { return errOf(tx.Exec(ctx, insertEffect, n)) })
	},
	"LargeObjects": func(ctx context.Context, tx pgx.Tx, n int) error {
		objects := tx.LargeObjects()
		return errors.Join(errOf(objects.Create(ctx, 1_000_000)), errOf(tx.Exec(ctx, insertEffect, n)))
	},
	"a refused Commit": func(ctx context.Context, tx pgx.Tx, n int) error {
		if err := errOf(tx.Exec(ctx, insertEffect, n)); err != nil || tx.Commit(ctx) != nil {
			return err
		}
		return errors.New("Commit did not refuse")
	},
}

// Each job fails once after its use, so whatever escaped the transaction would be there twice.
func TestEveryMethodStaysInTheTransaction(t *testing.T) {
	t.Parallel()
	for _, mode := range execModes {
		t.Run(mode, func(t *testing.T) {
			r := newRig(t)
			r.poolWith("default_query_exec_mode=" + mode)
			var names []string
			for name := range firstUses {
				names = append(names, name)
			}
			r.fill("items", len(names))
			r.drain(worker.Config{}, worker.Transactional(items, func(ctx context.Context, tx pgx.Tx, job *worker.Job[item]) error {
				name := names[job.Payload.N-1]
				if err := firstUses[name](ctx, tx, job.Payload.N); err != nil {
					t.Errorf("%s: %v", name, err)
				} else if job.Attempt == 1 {
					return errBoom
				}
				return nil
			}, atOnce))
			r.expect(fmt.Sprint(len(names), len(names)), `SELECT count(*) || ' ' || count(DISTINCT n) FROM effects`)
			r.expect("succeeded attempts=2", `SELECT string_agg(DISTINCT `+summary+`, ', ') FROM stint.all_jobs`)
		})
	}
}

func TestFailedStatementUsesAnAttempt(t *testing.T) {
	statements := []struct {
		sql, want string
		args      []any
	}{
		{`SELECT 1/0`, "division by zero", nil},
		{`SELECT 1/$1::integer`, "division by zero", []any{0}},
		{`SELEKT $1::integer`, "syntax error", []any{0}},
		{`INSERT INTO nowhere VALUES ($1)`, "does not exist", []any{0}},
		{insertEffect, "failed to encode", []any{int64(1) << 40}},
		{`INSERT INTO later VALUES ($1), ($1)`, "duplicate key", []any{0}},
	}
	forEach(t, txForms, func(r *rig, f form) {
		r.exec(`CREATE TABLE later (n integer UNIQUE INITIALLY DEFERRED)`)
		r.fill("items", 2*len(statements))
		r.drain(worker.Config{}, r.handler(f, func(ctx context.Context, job formJob) error {
			s := statements[job.Payload.N%len(statements)]
			if err := job.exec(ctx, s.sql, s.args...); job.Payload.N <= len(statements) || s.sql == insertEffect {
				return err
			}
			return nil // Swallowing the server's error must not pass for success.
		}, atOnce, worker.MaxAttempts(2)))
		r.expect("dead exhausted attempts=2", `SELECT string_agg(DISTINCT `+summary+`, ', ') FROM stint.all_jobs`)
		for n := 1; n <= len(statements); n++ {
			r.expect("true", `SELECT strpos(last_error, $2) > 0 FROM stint.all_jobs WHERE id = $1`, n, statements[n%len(statements)].want)
		}
	})
}

func TestUnreadFirstRowIsNotTakenForACommit(t *testing.T) {
	r := newRig(t)
	r.fill("items", 2)
	r.drain(worker.Config{}, worker.Transactional(items, func(ctx context.Context, tx pgx.Tx, job *worker.Job[item]) error {
		if _ = tx.QueryRow(ctx, insertEffect, 1); job.Payload.N == 1 {
			return errBoom
		}
		return errOf(tx.Exec(ctx, insertEffect, 2))
	}, worker.MaxAttempts(1)))
	r.expect("dead exhausted attempts=1", `SELECT string_agg(DISTINCT `+summary+`, ', ') FROM stint.all_jobs`)
	r.expectEffects("")
}

func TestRollbackIsNotASuccess(t *testing.T) {
	r := newRig(t)
	for _, h := range []worker.Handler{
		worker.Transactional(items, func(ctx context.Context, tx pgx.Tx, _ *worker.Job[item]) error {
			return errors.Join(errOf(tx.Exec(ctx, insertEffect, 1)), tx.Rollback(ctx))
		}, worker.MaxAttempts(1)),
		worker.TransactionalSQL(items, r.sqlDB(), func(ctx context.Context, tx *sql.Tx, _ *worker.Job[item]) error {
			return errors.Join(errOf(tx.ExecContext(ctx, insertEffect, 1)), tx.Rollback())
		}, worker.MaxAttempts(1)),
	} {
		id := r.enqueue(1)
		r.drain(worker.Config{}, h)
		r.expectJob(id, "dead exhausted attempts=1")
		r.expect("true", `SELECT last_error LIKE '%return an error instead' FROM stint.all_jobs WHERE id = $1`, id)
	}
	r.expectEffects("")
}

func TestTransactionIsClosedOnceTheHandlerReturns(t *testing.T) {
	r := newRig(t)
	r.enqueue(1)
	var kept, savepoint pgx.Tx
	r.drain(worker.Config{}, worker.Transactional(items, func(ctx context.Context, tx pgx.Tx, _ *worker.Job[item]) (err error) {
		kept = tx
		savepoint, err = tx.Begin(ctx)
		return err
	}))
	for name, use := range firstUses {
		if name != "Conn" && name != "LargeObjects" && use(t.Context(), kept, 1) == nil {
			t.Errorf("%s still works", name)
		}
	}
	if err := errOf(savepoint.Exec(t.Context(), insertEffect, 1)); !errors.Is(err, pgx.ErrTxClosed) {
		t.Errorf("a savepoint's Exec gave %v, want ErrTxClosed", err)
	}
	r.expectEffects("")
}

func TestRenewalDoesNotUpsetASerializableDefault(t *testing.T) {
	forEach(t, txForms, func(r *rig, f form) {
		r.poolWith("default_transaction_isolation=serializable")
		id, l := r.enqueue(1), newLatch(r.T)
		r.start(worker.Config{Lease: 3 * time.Second}, r.handler(f, func(ctx context.Context, job formJob) error {
			defer l.wait()
			return job.effect(ctx)
		}))
		within(r.T, l.reached)
		r.await(`SELECT leased_until > $1 FROM stint.jobs`, testdb.Value[time.Time](r, r.db, `SELECT leased_until FROM stint.jobs`))
		l.open()
		r.awaitJob(id, "succeeded attempts=1")
	})
}

func TestHandlersOwnDeadlineUsesAnAttempt(t *testing.T) {
	forEach(t, txForms, func(r *rig, f form) {
		id := r.enqueue(1)
		fn, _ := firstTime(func(ctx context.Context, job formJob) error {
			ctx, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
			defer cancel()
			return job.exec(ctx, `SELECT pg_sleep(600)`)
		})
		r.drain(worker.Config{}, r.handler(f, fn, atOnce))
		r.expectJob(id, "succeeded attempts=2")
		r.expectEffects("1")
	})
}

func TestLifeCycleInEachExecMode(t *testing.T) {
	t.Parallel()
	for _, mode := range execModes {
		t.Run(mode, func(t *testing.T) {
			r := newRig(t)
			r.poolWith("default_query_exec_mode=" + mode)
			for _, f := range allForms {
				r.exec(`TRUNCATE effects, stint.finished_jobs, stint.dead_letters`)
				r.fill("items", 6)
				r.drain(worker.Config{}, r.handler(f, func(ctx context.Context, job formJob) error {
					switch n := job.Payload.N; {
					case n == 1 || n == 2 && job.Attempt == 1:
						return worker.NotSent(errBoom)
					case n == 3:
						job.SetResult(`it's "$1" \`)
					case n == 4:
						job.OnSuccess(writeEffect)
					}
					return job.effect(ctx)
				}, atOnce, worker.MaxAttempts(2)))
				r.expectEffects("2 3 4 5 6 100")
				r.expect("dead exhausted attempts=2", `SELECT `+summary+` FROM stint.all_jobs WHERE state <> 'succeeded'`)
				r.expect(`it's "$1" \`, `SELECT result #>> '{}' FROM stint.all_jobs WHERE result IS NOT NULL`)
			}
		})
	}
}
