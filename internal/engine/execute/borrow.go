package execute

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/engine/conn"
)

// cancelTimeout is how long the server gets to take a request to cancel a statement.
const cancelTimeout = 500 * time.Millisecond

// borrowed is a connection of the application's pool that a task is using.
type borrowed struct {
	// pooled is nil once it has been given back.
	pooled   *pgxpool.Conn
	conn     *pgx.Conn
	baseline *baseline
	// checked: the server has answered on it since it was borrowed.
	checked bool
	// aborted is guarded by the task's sessionMu.
	aborted bool
}

// borrow takes a connection from the pool. If it is to check the connection, or has not seen it
// before, it passes over those that have died or are on a standby.
func (c *borrowed) borrow(ctx context.Context, t *Task, check bool) error {
	pool := t.executor.Pool
	for passed := int32(0); ; passed++ {
		pooled, err := pool.Acquire(ctx)
		if err != nil {
			return err
		}
		c.pooled, c.conn, c.checked, c.aborted = pooled, pooled.Conn(), check, false
		t.setSession(session{socket: c.conn.PgConn().Conn(), pid: c.conn.PgConn().PID()}, func() {
			c.aborted = true
			abort(c.conn.PgConn())
			pooled.Hijack() // It lets the pool replace the connection.
		})

		b, err := baselineOf(ctx, c.conn, func() bool { return hasHooks(pool.Config()) })
		if err == nil && check {
			err = conn.CheckWritable(ctx, c.conn)
		}
		if err == nil {
			c.baseline = b
			return nil
		}
		died := c.conn.IsClosed()
		conn.CloseConn(c.conn)
		if c.giveBack(t); !died || ctx.Err() != nil || passed == pool.Stat().MaxConns() {
			return err
		}
	}
}

func (c *borrowed) giveBack(t *Task) {
	if c.pooled == nil {
		return
	}
	if t.setSession(session{}, nil); c.aborted {
		conn.CloseConn(c.conn)
	} else {
		c.pooled.Release() // It closes a connection that is still in a transaction.
	}
	c.pooled = nil
}

// hasHooks reports whether the application's code is given the pool's connections to set up.
func hasHooks(config *pgxpool.Config) bool {
	return config.AfterConnect != nil || config.ConnConfig.AfterConnect != nil || config.PrepareConn != nil ||
		config.BeforeAcquire != nil || config.AfterRelease != nil //nolint:staticcheck // Applications still use BeforeAcquire.
}

// abort ends the transaction of a connection that a handler may be using. A closed socket does not stop
// a running statement, and a pooler passes a cancellation on only while its client is connected.
func abort(raw *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), cancelTimeout)
	defer cancel()
	_ = raw.CancelRequest(ctx) // If it fails, the transaction's timeouts free its locks.
	_ = raw.Conn().Close()
}
