package execute

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A savepoint is pgx's nested transaction, with its SQL read as that of the job's own is.
type savepoint struct {
	pgx.Tx
	root *jobTx
}

func (tx *jobTx) savepointIn(ctx context.Context, outer pgx.Tx) (pgx.Tx, error) {
	nested, err := outer.Begin(ctx)
	if err != nil {
		return nil, err
	}
	return savepoint{nested, tx}, nil
}

func (s savepoint) Begin(ctx context.Context) (pgx.Tx, error) {
	return s.root.savepointIn(ctx, s.Tx)
}

// Rollback also drops a guard that was declared within the savepoint.
func (s savepoint) Rollback(ctx context.Context) error {
	err := s.Tx.Rollback(ctx)
	if err == nil && s.root.guards > 0 {
		s.root.guarded = false
		err = s.root.guard(ctx)
	}
	return err
}

func (s savepoint) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	if err := s.root.begin(ctx, sql); err != nil {
		return pgconn.CommandTag{}, err
	}
	return s.Tx.Exec(ctx, sql, args...)
}

func (s savepoint) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	if err := s.root.begin(ctx, sql); err != nil {
		return failedRows{err: err}, err
	}
	return s.Tx.Query(ctx, sql, args...)
}

func (s savepoint) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	if err := s.root.begin(ctx, sql); err != nil {
		return failedRows{err: err}
	}
	return s.Tx.QueryRow(ctx, sql, args...)
}

func (s savepoint) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	if err := s.root.beginBatch(ctx, batch); err != nil {
		return failedBatch{err: err}
	}
	return s.Tx.SendBatch(ctx, batch)
}

func (s savepoint) Prepare(ctx context.Context, name, sql string) (*pgconn.StatementDescription, error) {
	if err := s.root.begin(ctx, sql); err != nil {
		return nil, err
	}
	return s.Tx.Prepare(ctx, name, sql)
}

func (s savepoint) Conn() *pgx.Conn { return s.root.Conn() }
