package execute

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/engine/conn"
	"github.com/stintq/stint/internal/engine/job"
)

var errHookDriver = errors.New("OnSuccess needs pgx's database/sql driver; do its work in the handler's own transaction")

// A sqlTx is the transaction of a handler that takes a *sql.Tx. The worker cannot read that handler's
// SQL, so it always guards the transaction and restores the session.
type sqlTx struct {
	*sql.Tx
	task *Task
	conn *sql.Conn
	// raw is nil if the driver is not pgx. It may be used only within conn.Raw.
	raw         *pgx.Conn
	baseline    *baseline
	xid         string
	beganAt     time.Time
	inSavepoint bool
	// restored says that the session is fit to go back to its pool.
	restored bool
}

// inSQLTx is inTx for a handler that takes a *sql.Tx.
func (t *Task) inSQLTx(ctx context.Context) job.Failure {
	c, err := t.queue.SQLDB.Conn(ctx)
	if err != nil {
		return t.cannotBegin(ctx, err)
	}
	tx := &sqlTx{task: t, conn: c, inSavepoint: t.queue.inSavepoint.Load()}
	defer tx.close()
	if err := tx.begin(ctx); conn.SQLState(err) == conn.StateSerialization || conn.SQLState(err) == conn.StateLeaseLost {
		return holdFailure(err)
	} else if err != nil {
		return t.cannotBegin(ctx, err)
	}

	t.SQLTx = tx.Tx
	f := t.invoke(ctx)
	if f.Cause == "" {
		f = tx.runHooks(ctx)
	}
	if f.Cause != "" {
		return tx.rollBack(f, nil)
	}
	if err := tx.sendLast(ctx); err != nil {
		if f = commitFailure(err); errors.Is(err, sql.ErrTxDone) {
			f.Err = errOwnRollback
		}
		return tx.rollBack(f, err)
	}
	return tx.commit(ctx)
}

func (tx *sqlTx) begin(ctx context.Context) error {
	t := tx.task
	_ = tx.conn.Raw(func(driverConn any) error {
		if c, ok := driverConn.(interface{ Conn() *pgx.Conn }); ok {
			tx.raw = c.Conn()
		}
		return nil
	})
	tx.watch()
	err := tx.readBaseline(ctx)
	if err != nil {
		return err
	}
	tx.beganAt = time.Now()
	if tx.Tx, err = tx.conn.BeginTx(ctx, &sql.TxOptions{Isolation: t.isolation()}); err != nil {
		return err
	}
	opening := []string{utf8SQL, guardSQL(0)}
	if tx.baseline.direct {
		opening = slices.Insert(opening, 0, readOnlyAfterSQL, chainSQL)
	}
	if _, err = tx.ExecContext(ctx, strings.Join(opening, "; ")); err != nil {
		return err
	}
	if err = tx.QueryRowContext(ctx, tx.baseline.setUpSQL, tx.baseline.setUpArgs(t)...).Scan(&tx.xid, new(bool)); err != nil {
		return err
	}
	tx.watch()
	if t.Attempts[0].Crashes > 0 { // as in inTx
		var readOnly string
		if err = tx.QueryRowContext(ctx, conn.WritableSQL).Scan(&readOnly); readOnly == "on" {
			err = conn.ErrReadOnly
		}
	}
	if hold := t.holdSQL(); err == nil && hold != "" {
		_, err = tx.ExecContext(ctx, hold)
	}
	if err == nil && tx.inSavepoint {
		_, err = tx.ExecContext(ctx, savepointSQL)
	}
	return err
}

// watch shows the task its session. database/sql rolls back when the context ends, but only between statements.
func (tx *sqlTx) watch() {
	if tx.raw == nil {
		tx.task.setSession(session{opaque: true, xid: tx.xid}, func() {})
	} else {
		tx.task.setSession(session{socket: tx.raw.PgConn().Conn(), xid: tx.xid}, func() { abort(tx.raw.PgConn()) })
	}
}

// readBaseline takes it that the connection was set up by hooks, which a *sql.DB does not show.
func (tx *sqlTx) readBaseline(ctx context.Context) (err error) {
	if tx.raw != nil {
		return tx.conn.Raw(func(any) error {
			tx.baseline, err = baselineOf(ctx, tx.raw, func() bool { return true })
			return err
		})
	}
	// Other drivers keep no data with a connection, so one session stands for all of the pool's.
	known := &tx.task.queue.sqlBaseline
	if tx.baseline = known.Load(); tx.baseline == nil {
		tx.baseline, err = scanBaseline(tx.conn.QueryRowContext(ctx, baselineSQL), true)
		known.Store(tx.baseline)
	}
	return err
}

func (tx *sqlTx) runHooks(ctx context.Context) (f job.Failure) {
	t := tx.task
	switch {
	case len(t.Attempts[0].OnSuccess) == 0:
		return f
	case tx.raw == nil:
		return permanent(errHookDriver)
	}
	// Raw holds database/sql's lock on the connection. A panic must not pass through it,
	// or it would wait forever for the transaction to end.
	err := tx.conn.Raw(func(any) error {
		hookTx := &jobTx{borrowed: borrowed{conn: tx.raw}, ctx: ctx, task: t, xid: tx.xid}
		defer hookTx.done.Store(true)
		if f = t.runHooks(ctx, hookTx); f.Err == nil {
			f.Err = hookTx.doomed
		}
		return nil
	})
	if f.Err = errors.Join(err, f.Err); f.Err != nil {
		f.Cause = job.CauseError
	}
	return f
}

func (tx *sqlTx) sendLast(ctx context.Context) error {
	_, err := tx.ExecContext(ctx, resumeSQL(tx.baseline, tx.inSavepoint))
	if err == nil {
		last := tx.task.Last(tx.task, tx.xid, tx.beganAt)
		_, err = tx.ExecContext(ctx, last.SQL, last.Args...)
	}
	return err
}

// commit restores the session before a pooler can hand it on, in a transaction that database/sql
// takes for the handler's.
func (tx *sqlTx) commit(ctx context.Context) job.Failure {
	_, err := tx.ExecContext(ctx, chainSQL+`; `+strings.Join(tx.baseline.restoreAllSQL, `; `))
	if err == nil {
		tx.restored = tx.Commit() == nil
		return job.Failure{}
	}
	f := commitFailure(err)
	_ = tx.Rollback() // It fails if the commit did, or the connection.
	cleanup, cancel := tx.task.cleanupContext()
	defer cancel()
	var status string
	if err = tx.conn.QueryRowContext(cleanup, xactStatusSQL(tx.xid)).Scan(&status); status == "committed" {
		return job.Failure{}
	}
	return tx.task.classify(f, failedTx{baseline: tx.baseline, connLost: err != nil})
}

// rollBack ends a transaction that the worker has not tried to commit, and finds out whether its
// handler got around the guards, or its connection was lost. lastErr is that of the last statement, if it was sent.
func (tx *sqlTx) rollBack(f job.Failure, lastErr error) job.Failure {
	t := tx.task
	ctx, cancel := t.cleanupContext()
	defer cancel()
	if tx.endedBySQL(ctx) {
		switch {
		case !tx.baseline.direct && !stoppedByGuard(f): // Its later statements committed by themselves.
			return t.classify(f, failedTx{escaped: true})
		case errors.Is(f.Err, job.ErrLeaseLost) || conn.SQLState(f.Err) == conn.StateReadOnly:
			f = job.Fail(job.CauseError, errOwnRollback)
		}
	}
	_ = tx.Rollback() // If the connection is lost, what follows finds out.

	var status, readOnly string
	_, err := tx.conn.ExecContext(ctx, strings.Join(tx.baseline.restoreAllSQL, `; `))
	if err == nil {
		err = tx.conn.QueryRowContext(ctx, xactStatusSQL(tx.xid)+`, (`+conn.WritableSQL+`)`).Scan(&status, &readOnly)
	}
	// If it is read-only, a failover has left it on a standby.
	if tx.restored = err == nil && readOnly != "on"; !tx.restored {
		_ = t.executor.Own.QueryRow(ctx, xactStatusSQL(tx.xid)).Scan(&status) // With no answer, the guard is taken to have held.
	}
	return t.classify(f, failedTx{
		baseline: tx.baseline, escaped: status == "committed", connLost: !tx.restored, commitErr: lastErr, inSavepoint: tx.inSavepoint,
	})
}

// endedBySQL reports whether the handler ended the transaction with a statement, which leaves
// database/sql none the wiser.
func (tx *sqlTx) endedBySQL(ctx context.Context) bool {
	mayHave := true
	_ = tx.conn.Raw(func(any) error {
		mayHave = tx.raw == nil || outOfTx(tx.raw)
		return nil
	})
	var xid sql.NullString
	return mayHave && tx.QueryRowContext(ctx, `SELECT pg_catalog.pg_current_xact_id_if_assigned()::text`).Scan(&xid) == nil &&
		xid.String != tx.xid
}

// close gives the connection back, or closes it unless its session was restored.
func (tx *sqlTx) close() {
	if !tx.restored {
		if tx.Tx != nil {
			_ = tx.Rollback() // For a handler that calls runtime.Goexit.
		}
		tx.task.queue.sqlBaseline.Store(nil)
		_ = tx.conn.Raw(func(any) error {
			if tx.raw != nil {
				conn.CloseConn(tx.raw) // A *sql.DB on a pgxpool would only give it back to that.
			}
			return driver.ErrBadConn
		})
	}
	tx.task.setSession(session{}, nil)
	_ = tx.conn.Close() // It fails only if database/sql has closed it already.
}
