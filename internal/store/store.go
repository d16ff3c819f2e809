// Package store is what the public packages share to call the schema through a jobs.DB: the
// generated queries, the errors that callers branch on, and the checks made before sending.
package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/stintq/stint/db"
)

// DB is jobs.DB.
type DB interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// IsTransaction reports whether conn is a transaction, or a connection that is in one.
func IsTransaction(conn DB) bool {
	switch conn := conn.(type) {
	case interface{ IsTransaction() bool }:
		return conn.IsTransaction()
	case interface{ Commit(context.Context) error }:
		return true
	case interface{ PgConn() *pgconn.PgConn }:
		return conn.PgConn().TxStatus() != 'I'
	case interface{ Conn() *pgx.Conn }:
		return IsTransaction(conn.Conn())
	}
	return false
}

// Queries runs the generated ":one" queries on conn, and passes their errors through [Err]. So that
// every database/sql driver can serve, their arguments and results must be scalars: JSON is text.
func Queries(conn DB) *db.Queries { return db.New(oneRow{conn}) }

type oneRow struct{ conn DB }

var errNotOne = errors.New(`a jobs.DB runs only queries marked ":one"`)

func (oneRow) Exec(context.Context, string, ...any) (pgconn.CommandTag, error) {
	return pgconn.CommandTag{}, errNotOne
}

func (oneRow) Query(context.Context, string, ...any) (pgx.Rows, error) { return nil, errNotOne }

func (o oneRow) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return QueryRow(ctx, o.conn, sql, args...)
}
