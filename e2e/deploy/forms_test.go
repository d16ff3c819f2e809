package deploy

import (
	"context"
	"database/sql"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

type order struct {
	N    int    `json:"n"`
	Text string `json:"text"`
	// Fail is "once", "always" or empty.
	Fail string `json:"fail"`
}

// There is a queue for each form of handler.
var (
	inPgx   = jobs.NewQueue[order]("pgx")
	inSQL   = jobs.NewQueue[order]("sql")
	inBatch = jobs.NewQueue[order]("batch")
	atLeast = jobs.NewQueue[order]("at_least")
	atMost  = jobs.NewQueue[order]("at_most")

	forms = []jobs.Queue[order]{inPgx, inSQL, inBatch, atLeast, atMost}
)

const insertEffect = `INSERT INTO public.effects VALUES ($1, $2, $3)`

// withEffects connects to a database, and gives it the table that handlers write to.
func withEffects(t *testing.T, databaseURL string) *pgxpool.Pool {
	t.Helper()
	pool := testdb.Connect(t, databaseURL)
	testdb.Exec(t, pool, `CREATE TABLE public.effects (queue text, n integer, said text); GRANT INSERT ON public.effects TO PUBLIC`)
	return pool
}

func openSQL(t *testing.T, pool *pgxpool.Pool) *sql.DB {
	db := stdlib.OpenDB(*pool.Config().ConnConfig)
	db.SetMaxOpenConns(8)
	db.SetMaxIdleConns(8)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// everyForm returns handlers that write one effect for each job, and make its payload its result.
func everyForm(db *sql.DB) []worker.Handler {
	outcome := func(job *worker.Job[order]) error {
		job.SetResult(job.Payload)
		if job.Payload.Fail == "always" || job.Payload.Fail == "once" && job.Attempt == 1 {
			return worker.NotSent(errors.New(job.Payload.Text))
		}
		return nil
	}
	write := func(ctx context.Context, tx pgx.Tx, job *worker.Job[order]) error {
		if _, err := tx.Exec(ctx, insertEffect, job.Queue, job.Payload.N, job.Payload.Text); err != nil {
			return err
		}
		return outcome(job)
	}
	outside := func(ctx context.Context, job *worker.Job[order]) error {
		job.OnSuccess(func(ctx context.Context, tx pgx.Tx) error { return write(ctx, tx, job) })
		if err := job.Checkpoint(ctx, job.Payload); err != nil {
			return err
		}
		return outcome(job)
	}
	options := []worker.Option{worker.MaxAttempts(2), worker.Backoff(time.Millisecond, time.Millisecond)}
	return []worker.Handler{
		worker.Transactional(inPgx, write, options...),
		worker.TransactionalSQL(inSQL, db, func(ctx context.Context, tx *sql.Tx, job *worker.Job[order]) error {
			if _, err := tx.ExecContext(ctx, insertEffect, job.Queue, job.Payload.N, job.Payload.Text); err != nil {
				return err
			}
			return outcome(job)
		}, options...),
		worker.TransactionalBatch(inBatch, 10, func(ctx context.Context, tx pgx.Tx, batch []*worker.Job[order]) error {
			for _, job := range batch {
				if err := write(ctx, tx, job); err != nil {
					return err
				}
			}
			return nil
		}, options...),
		worker.AtLeastOnce(atLeast, outside, options...),
		worker.AtMostOnce(atMost, outside, options...),
	}
}

// startEveryForm runs everyForm on connections of its own.
func startEveryForm(t *testing.T, databaseURL string) *runningWorker {
	t.Helper()
	pool := testdb.Connect(t, databaseURL)
	return startWorker(t, pool, worker.Config{}, everyForm(openSQL(t, pool))...)
}

func enqueue(t *testing.T, db jobs.DB, queue jobs.Queue[order], payload order, options ...jobs.Option) int64 {
	t.Helper()
	ref, err := queue.Enqueue(t.Context(), db, payload, options...)
	check(t, err)
	return ref.ID
}

func awaitEmpty(t *testing.T, db testdb.DB) {
	t.Helper()
	testdb.Await(t, db, `SELECT NOT EXISTS (SELECT FROM stint.jobs)`)
}
