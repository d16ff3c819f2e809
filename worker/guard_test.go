package worker_test

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	_ "github.com/lib/pq"

	"github.com/stintq/stint/worker"
)

const outcomesSQL = `SELECT string_agg(DISTINCT ` + summary + `, ', ') FROM stint.all_jobs`

// pqDB is sqlDB with a driver that is not pgx.
func (r *rig) pqDB() *sql.DB {
	url := r.url
	if !strings.Contains(url, "sslmode") { // lib/pq insists on TLS by default
		url += map[bool]string{true: "&", false: "?"}[strings.Contains(url, "?")] + "sslmode=disable"
	}
	db, err := sql.Open("postgres", url)
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { _ = db.Close() })
	return db
}

// Each job tries one statement on its first attempt and goes on writing, whatever the answer.
func TestHandlerCannotEndItsTransaction(t *testing.T) {
	statements := []string{
		`COMMIT`, `end`, `COMMIT AND CHAIN`, `COMMIT; BEGIN`, `PREPARE TRANSACTION 'early'`, `ROLLBACK`,
		`ROLLBACK; INSERT INTO effects VALUES (0)`, `ABORT; BEGIN; INSERT INTO effects VALUES (0); COMMIT`,
	}
	forEach(t, txForms, func(r *rig, f form) {
		r.fill("items", 2*len(statements))
		r.drain(worker.Config{}, r.handler(f, func(ctx context.Context, job formJob) error {
			err := job.effect(ctx)
			if n := job.Payload.N; job.Attempt == 1 {
				err = errors.Join(err, job.exec(ctx, statements[(n-1)/2]), job.effect(ctx))
				return []error{nil, err}[n%2]
			}
			return err
		}, atOnce))
		r.expect("succeeded attempts=2", outcomesSQL)
		r.expectEffects("1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16")
	})
}

func TestCommitFailsByEveryWay(t *testing.T) {
	r := newRig(t)
	batch := func() *pgx.Batch { return &pgx.Batch{QueuedQueries: []*pgx.QueuedQuery{{SQL: `COMMIT`}}} }
	ways := []func(context.Context, pgx.Tx) error{
		func(ctx context.Context, tx pgx.Tx) error { return errOf(tx.Exec(ctx, `COMMIT`)) },
		func(ctx context.Context, tx pgx.Tx) error { return errOf(tx.Query(ctx, `COMMIT`)) },
		func(ctx context.Context, tx pgx.Tx) error { return tx.QueryRow(ctx, `COMMIT`).Scan() },
		func(ctx context.Context, tx pgx.Tx) error { return tx.SendBatch(ctx, batch()).Close() },
		func(ctx context.Context, tx pgx.Tx) error {
			return errors.Join(errOf(tx.Prepare(ctx, "done", `COMMIT`)), errOf(tx.Exec(ctx, "done")))
		},
		func(ctx context.Context, tx pgx.Tx) error { return errOf(tx.Conn().Exec(ctx, `COMMIT AND CHAIN`)) },
		func(ctx context.Context, tx pgx.Tx) error {
			return pgx.BeginFunc(ctx, tx.Conn(), func(tx pgx.Tx) error { return writeEffect(ctx, tx) })
		},
		func(ctx context.Context, tx pgx.Tx) error {
			var conn *pgx.Conn
			_ = pgx.BeginFunc(ctx, tx, func(tx pgx.Tx) error { conn = tx.Conn(); return errBoom })
			return errOf(conn.Exec(ctx, `COMMIT`))
		},
	}
	r.fill("items", 2*len(ways))
	r.drain(worker.Config{}, worker.Transactional(items, func(ctx context.Context, tx pgx.Tx, job *worker.Job[item]) (err error) {
		n := job.Payload.N - 1
		if err = writeEffect(ctx, tx); err == nil && n%2 == 1 {
			tx, err = tx.Begin(ctx)
		}
		return errors.Join(err, ways[n/2](ctx, tx))
	}, worker.MaxAttempts(1)))
	r.expect("dead exhausted attempts=1", outcomesSQL)
	r.expect("true", `SELECT bool_and(last_error LIKE '%the worker commits this transaction%') FROM stint.all_jobs`)
	r.expectEffects("")
}

func TestSQLTxCommitFailsAndRollsBack(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*rig) *sql.DB{"pgx": (*rig).sqlDB, "pq": (*rig).pqDB} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.fill("items", 3)
			r.drain(worker.Config{}, worker.TransactionalSQL(items, open(r), func(ctx context.Context, tx *sql.Tx, job *worker.Job[item]) error {
				if err := errOf(tx.ExecContext(ctx, insertEffect, job.Payload.N)); err != nil || job.Attempt > 1 {
					return err
				}
				err := tx.Commit()
				if err == nil {
					t.Error("Commit succeeded")
				}
				if job.Payload.N == 3 { // It overruns.
					<-ctx.Done()
				}
				return map[int]error{2: err}[job.Payload.N]
			}, atOnce, worker.Timeout(3*time.Second)))
			r.expect("succeeded attempts=2", outcomesSQL)
			r.expectEffects("1 2 3")
		})
	}
}

// Where the worker can neither read the SQL nor make the session read-only, a ROLLBACK gets through.
func TestWritesAfterAnUnseenRollbackAreNotRepeated(t *testing.T) {
	r := newRig(t)
	const escape = `ROLLBACK; INSERT INTO effects VALUES (1)`
	for _, h := range []worker.Handler{
		worker.Transactional(items, func(ctx context.Context, tx pgx.Tx, _ *worker.Job[item]) error {
			return errOf(tx.Conn().Exec(ctx, escape))
		}, atOnce),
		worker.TransactionalSQL(items, r.pqDB(), func(ctx context.Context, tx *sql.Tx, _ *worker.Job[item]) error {
			return errOf(tx.ExecContext(ctx, escape))
		}, atOnce),
	} {
		r.enqueue(1)
		r.drain(worker.Config{}, h)
	}
	r.expect("dead outcome_unknown attempts=1 duplicate", outcomesSQL)
	r.expectEffects("1 1")
}

func TestReusedIDHarmsNoOtherJob(t *testing.T) {
	forEach(t, txForms, func(r *rig, f form) {
		h := r.handler(f, justEffect, atOnce, worker.MaxAttempts(2))
		id := r.enqueue(0)
		r.drain(worker.Config{}, h)
		r.exec(`SELECT setval('stint._job_ids', $1, false)`, id)
		r.fill("items", 5)
		r.drain(worker.Config{}, h)
		r.expectEffects("0 2 3 4 5")
		r.expect("5", `SELECT count(*) FROM stint.finished_jobs WHERE attempts = 1 AND crashes = 0`)
		r.expect("true", `SELECT last_error LIKE '%stint migrate%' FROM stint.dead_letters`)
	})
}
