package worker

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// cancelTimeout is how long the server gets to take a request to cancel a statement.
const cancelTimeout = 500 * time.Millisecond

// A loan is a connection of the application's pool that a task is using.
type loan struct {
	// pooled is nil once it has been given back.
	pooled   *pgxpool.Conn
	conn     *pgx.Conn
	baseline *baseline
	// checked: the server has answered on it since it was borrowed.
	checked bool
	// severed is guarded by the task's severMu.
	severed bool
}

// borrow takes a connection from the pool. If it is to check the connection, or has not seen it
// before, it passes over those that have died or are on a standby.
func (l *loan) borrow(ctx context.Context, t *task, check bool) error {
	pool := t.run.pool
	for passed := int32(0); ; passed++ {
		pooled, err := pool.Acquire(ctx)
		if err != nil {
			return err
		}
		l.pooled, l.conn, l.checked, l.severed = pooled, pooled.Conn(), check, false
		t.setSever(session{socket: l.conn.PgConn().Conn(), pid: l.conn.PgConn().PID()}, func() {
			l.severed = true
			sever(l.conn.PgConn())
			pooled.Hijack() // It lets the pool replace the connection.
		})

		b, err := baselineOf(ctx, l.conn, func() bool { return hasHooks(pool.Config()) })
		if err == nil && check {
			err = checkWritable(ctx, l.conn)
		}
		if err == nil {
			l.baseline = b
			return nil
		}
		died := l.conn.IsClosed()
		closeSession(t.run.base, l.conn)
		if l.giveBack(t); !died || ctx.Err() != nil || passed == pool.Stat().MaxConns() {
			return err
		}
	}
}

func (l *loan) giveBack(t *task) {
	if l.pooled == nil {
		return
	}
	if t.setSever(session{}, nil); l.severed {
		closeSession(t.run.base, l.conn)
	} else {
		l.pooled.Release() // It closes a connection that is still in a transaction.
	}
	l.pooled = nil
}

// hasHooks reports whether the application's code is given the pool's connections to set up.
func hasHooks(config *pgxpool.Config) bool {
	return config.AfterConnect != nil || config.ConnConfig.AfterConnect != nil || config.PrepareConn != nil ||
		config.BeforeAcquire != nil || config.AfterRelease != nil //nolint:staticcheck // Applications still use BeforeAcquire.
}

// sever ends the transaction of a connection that a handler may be using. A closed socket does not stop
// a running statement, and a pooler passes a cancellation on only while its client is connected.
func sever(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), cancelTimeout)
	defer cancel()
	_ = conn.CancelRequest(ctx) // If it fails, the transaction's timeouts free its locks.
	_ = conn.Conn().Close()
}
