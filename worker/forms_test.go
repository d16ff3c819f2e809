package worker_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/worker"
)

// A form is one of the five ways to register a handler.
type form string

const (
	formTx          form = "Transactional"
	formSQL         form = "TransactionalSQL"
	formBatch       form = "TransactionalBatch"
	formAtLeastOnce form = "AtLeastOnce"
	formAtMostOnce  form = "AtMostOnce"
)

var (
	txForms      = []form{formTx, formSQL, formBatch}
	outsideForms = []form{formAtLeastOnce, formAtMostOnce}
	allForms     = []form{formTx, formSQL, formBatch, formAtLeastOnce, formAtMostOnce}
)

// pick chooses what to expect of a form by its guarantee.
func (f form) pick(transactional, atLeastOnce, atMostOnce string) string {
	switch f {
	case formAtLeastOnce:
		return atLeastOnce
	case formAtMostOnce:
		return atMostOnce
	}
	return transactional
}

// forEach runs a test for each form, on a rig of its own.
func forEach(t *testing.T, forms []form, test func(*rig, form)) {
	t.Helper()
	t.Parallel()
	for _, f := range forms {
		t.Run(string(f), func(t *testing.T) { test(newRig(t), f) })
	}
}

// A formJob is a job as a handler of any form sees it.
type formJob struct {
	*worker.Job[item]
	// exec runs SQL in the handler's transaction, or if it has none, commits it at once.
	exec func(ctx context.Context, sql string, args ...any) error
}

// effect writes the job's number to the table effects.
func (j formJob) effect(ctx context.Context) error {
	return j.exec(ctx, insertEffect, j.Payload.N)
}

// sqlDB returns a database/sql handle with connections of its own.
func (r *rig) sqlDB() *sql.DB {
	db := stdlib.OpenDB(*r.pool.Config().ConnConfig)
	r.Cleanup(func() { _ = db.Close() })
	return db
}

// handler registers fn for the queue items in the given form. A batch has up to ten jobs.
func (r *rig) handler(f form, fn func(context.Context, formJob) error, options ...worker.Option) worker.Handler {
	return inForm(f, r.db, r.sqlDB, fn, options...)
}

// inForm is rig.handler for a process with no rig. Outside effects go to pool.
func inForm(f form, pool *pgxpool.Pool, sqlDB func() *sql.DB, fn func(context.Context, formJob) error, options ...worker.Option) worker.Handler {
	on := func(db testdb.DB, job *worker.Job[item]) formJob {
		return formJob{job, func(ctx context.Context, sql string, args ...any) error {
			_, err := db.Exec(ctx, sql, args...)
			return err
		}}
	}
	outside := func(ctx context.Context, job *worker.Job[item]) error { return fn(ctx, on(pool, job)) }

	switch f {
	case formAtLeastOnce:
		return worker.AtLeastOnce(items, outside, options...)
	case formAtMostOnce:
		return worker.AtMostOnce(items, outside, options...)
	case formSQL:
		return worker.TransactionalSQL(items, sqlDB(), func(ctx context.Context, tx *sql.Tx, job *worker.Job[item]) error {
			return fn(ctx, formJob{job, func(ctx context.Context, sql string, args ...any) error {
				_, err := tx.ExecContext(ctx, sql, args...)
				return err
			}})
		}, options...)
	case formBatch:
		return worker.TransactionalBatch(items, 10, func(ctx context.Context, tx pgx.Tx, batch []*worker.Job[item]) error {
			for _, job := range batch {
				if err := fn(ctx, on(tx, job)); err != nil {
					return err
				}
			}
			return nil
		}, options...)
	}
	return worker.Transactional(items, func(ctx context.Context, tx pgx.Tx, job *worker.Job[item]) error {
		return fn(ctx, on(tx, job))
	}, options...)
}

// justEffect is a handler that succeeds.
func justEffect(ctx context.Context, job formJob) error { return job.effect(ctx) }

func TestEachFormWorksAJobOnce(t *testing.T) {
	forEach(t, allForms, func(r *rig, f form) {
		id := r.enqueue(7)
		w := r.drain(worker.Config{}, r.handler(f, justEffect))
		r.expectJob(id, "succeeded attempts=1")
		r.expectEffects("7")
		w.expectEvents(id, "started succeeded")
		r.expect(f.pick("transactional", "at-least-once", "at-most-once"), `SELECT guarantee FROM stint.queues`)
	})
}
