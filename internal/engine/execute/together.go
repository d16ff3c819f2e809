package execute

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/engine/job"
)

var inheritSQL = `SELECT ` + setLocal("stint.correlation_id", "$1") + `, ` + setLocal("stint.tenant", "$2")

// ForEach calls a handler of single jobs for each of the task's in turn, until one fails. Each has its own context,
// and the jobs that it enqueues inherit from it as if it were alone in the transaction.
func (t *Task) ForEach(ctx context.Context, fn func(context.Context, *job.Attempt) error) error {
	for i, a := range t.Attempts {
		if i > 0 && a.Expired(time.Now()) {
			return errExpired // The batch is split and runs again, without it.
		}
		if err := fn(t.turnTo(ctx, a), a); err != nil {
			return err
		}
	}
	return nil
}

// turnTo has the transaction, and the context that it returns, serve one job of a batch.
func (t *Task) turnTo(ctx context.Context, a *job.Attempt) context.Context {
	if len(t.Attempts) == 1 {
		return ctx
	}
	t.Tx.(*jobTx).inheriting = a
	return &jobValues{Context: ctx, task: t, only: a}
}

// inherit tells an open transaction whose job it now serves. If it can, it sends the statement along, as
// beginWith does.
func (tx *jobTx) inherit(ctx context.Context, statement *pgx.QueuedQuery) (pgx.BatchResults, error) {
	a := tx.inheriting
	tx.inheriting = nil
	if statement == nil || tx.beginning != withFirstStatement {
		_, err := tx.conn.Exec(ctx, inheritSQL, a.CorrelationID, a.Tenant)
		return nil, err
	}
	results := tx.conn.SendBatch(ctx, &pgx.Batch{QueuedQueries: []*pgx.QueuedQuery{
		{SQL: inheritSQL, Arguments: []any{a.CorrelationID, a.Tenant}}, statement,
	}})
	_, _ = results.Exec() // Its error is also the next result's.
	return results, nil
}
