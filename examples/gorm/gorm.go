package main

import (
	"context"
	"database/sql"

	"gorm.io/gorm"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

// transactional is worker.Transactional for a handler that uses GORM. What fn does in tx
// commits with the job's acknowledgement, or not at all. fn must not call tx.Commit.
func transactional[A any](queue jobs.Queue[A], db *gorm.DB, fn func(ctx context.Context, tx *gorm.DB, job *worker.Job[A]) error, options ...worker.Option) worker.Handler {
	sqlDB, _ := db.DB() // If this is nil, worker.New says so.
	return worker.TransactionalSQL(queue, sqlDB, func(ctx context.Context, sqlTx *sql.Tx, job *worker.Job[A]) error {
		tx := db.WithContext(ctx) // a copy, so the next line leaves db as it is
		tx.Statement.ConnPool = sqlTx
		return fn(ctx, tx, job)
	}, options...)
}
