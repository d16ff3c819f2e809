package conn

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// BeginSQL pins the isolation level. Above READ COMMITTED, renewing a lease would fail its acknowledgement.
const BeginSQL = `BEGIN ISOLATION LEVEL READ COMMITTED`

// Query runs one statement as a transaction of its own.
func (p *Pool) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	conn, err := p.acquire(ctx)
	if err != nil {
		return nil, err
	}
	rows := &ownRows{conn: conn}
	if IsDirect(conn.Conn()) {
		rows.Rows, err = conn.Query(ctx, sql, args...)
	} else {
		rows.batch = conn.SendBatch(ctx, p.inOwnTx(&pgx.QueuedQuery{SQL: sql, Arguments: args}))
		_, _ = rows.batch.Exec() // A batch's first error is also that of all its later results.
		_, _ = rows.batch.Exec()
		rows.Rows, err = rows.batch.Query()
	}
	if err != nil {
		rows.Close()
		return nil, err
	}
	return rows, nil
}

// Send runs several statements as one transaction, in one round trip.
func (p *Pool) Send(ctx context.Context, queries ...*pgx.QueuedQuery) error {
	conn, err := p.acquire(ctx)
	if err != nil {
		return err
	}
	defer release(conn)
	if IsDirect(conn.Conn()) {
		return conn.SendBatch(ctx, &pgx.Batch{QueuedQueries: queries}).Close()
	}
	return conn.SendBatch(ctx, p.inOwnTx(queries...)).Close()
}

// inOwnTx is for a connection behind a pooler, whose session is not ours to set up.
func (p *Pool) inOwnTx(queries ...*pgx.QueuedQuery) *pgx.Batch {
	batch := &pgx.Batch{}
	batch.Queue(BeginSQL)
	batch.Queue(ownSettingsSQL, true, Milliseconds(FrozenAfter(p.lease)))
	batch.QueuedQueries = append(batch.QueuedQueries, queries...)
	batch.Queue(`COMMIT`)
	return batch
}

func release(conn *pgxpool.Conn) {
	if conn.Conn().IsClosed() {
		// pgx waits 15 seconds for a silent server's goodbye, and the pool would keep its place that long.
		conn.Hijack()
	} else {
		conn.Release()
	}
}

// QueryRow is Query for exactly one row.
func (p *Pool) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	rows, err := p.Query(ctx, sql, args...)
	return RowFunc(func(dest ...any) error {
		if err != nil {
			return err
		}
		_, err := pgx.CollectExactlyOneRow(rows, func(row pgx.CollectableRow) (struct{}, error) { return struct{}{}, row.Scan(dest...) })
		return err
	})
}

// Exec is Query for no rows.
func (p *Pool) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	rows, err := p.Query(ctx, sql, args...)
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	rows.Close()
	return rows.CommandTag(), rows.Err()
}

// RowFunc is a function as a pgx.Row.
type RowFunc func(dest ...any) error

// Scan calls f.
func (f RowFunc) Scan(dest ...any) error { return f(dest...) }

// ownRows reports no success until the statement has committed.
type ownRows struct {
	pgx.Rows
	conn      *pgxpool.Conn
	batch     pgx.BatchResults
	commitErr error
}

func (r *ownRows) Next() bool {
	if r.Rows.Next() {
		return true
	}
	r.Close()
	return false
}

func (r *ownRows) Close() {
	if r.conn == nil {
		return
	}
	r.Rows.Close()
	if r.batch != nil {
		r.commitErr = r.batch.Close()
	}
	release(r.conn)
	r.conn = nil
}

func (r *ownRows) Err() error {
	if err := r.Rows.Err(); err != nil {
		return err
	}
	return r.commitErr
}
