package jobs

import (
	"context"
	"database/sql"
	"errors"

	"github.com/jackc/pgx/v5"
)

// DB is a [pgx.Tx], a [*pgx.Conn], a *pgxpool.Pool, or what [SQL] or [GORM] returns. Given a
// transaction, a call takes effect only if that commits.
type DB interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// Querier is a [*sql.Tx], a [*sql.Conn] or a [*sql.DB], or a library's wrapper around one.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// SQL makes a [DB] of a database/sql handle, with any Postgres driver. For GORM there is [GORM].
func SQL(q Querier) DB { return sqlDB{q} }

type sqlDB struct{ q Querier }

func (d sqlDB) QueryRow(ctx context.Context, query string, args ...any) pgx.Row {
	rows, err := d.q.QueryContext(ctx, query, args...)
	return sqlRow{rows, err}
}

// IsTransaction is for store.IsTransaction.
func (d sqlDB) IsTransaction() bool {
	_, ok := d.q.(interface{ Commit() error })
	return ok
}

type sqlRow struct {
	rows *sql.Rows
	err  error
}

func (r sqlRow) Scan(dest ...any) error {
	if r.err != nil {
		return r.err
	}
	defer r.rows.Close()
	err := pgx.ErrNoRows
	if r.rows.Next() {
		err = r.rows.Scan(dest...)
		// Outside a transaction, a failure to commit arrives after the row.
		r.rows.Next()
	}
	if failure := errors.Join(r.rows.Err(), r.rows.Close()); failure != nil {
		return failure
	}
	return err
}
