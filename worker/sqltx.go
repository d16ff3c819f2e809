package worker

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

var errHookDriver = errors.New("OnSuccess needs pgx's database/sql driver; do its work in the handler's own transaction")

// A sqlTx is the transaction of a handler that takes a *sql.Tx. The worker cannot read that handler's
// SQL, so it always guards the transaction and restores the session.
type sqlTx struct {
	*sql.Tx
	task *task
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
func (r *run) inSQLTx(ctx context.Context, t *task) failure {
	conn, err := t.queue.sqlDB.Conn(ctx)
	if err != nil {
		return r.cannotBegin(ctx, err)
	}
	tx := &sqlTx{task: t, conn: conn, inSavepoint: t.queue.inSavepoint.Load()}
	defer tx.close()
	if err := tx.begin(ctx); err != nil {
		return r.cannotBegin(ctx, err)
	}

	t.sqlTx = tx.Tx
	f := r.invoke(ctx, t)
	if f.cause == "" {
		f = protect(func() error { return tx.runHooks(ctx) })
	}
	if f.cause != "" {
		return tx.rollBack(f)
	}
	if err := tx.acknowledge(ctx); err != nil {
		if f = acknowledgeFailure(err); errors.Is(err, sql.ErrTxDone) {
			f.err = errOwnRollback
		}
		if f = tx.rollBack(f); f.cause == causeError && t.retryInSavepoint(err, tx.inSavepoint) {
			f.cause = causeUnstarted
		}
		return f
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
	if tx.Tx, err = tx.conn.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted}); err != nil {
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
	if t.attempts[0].crashes > 0 { // as in inTx
		var readOnly string
		if err = tx.QueryRowContext(ctx, writableSQL).Scan(&readOnly); readOnly == "on" {
			err = errReadOnly
		}
	}
	if err == nil && tx.inSavepoint {
		_, err = tx.ExecContext(ctx, savepointSQL)
	}
	return err
}

// watch shows the task its session. database/sql rolls back when the context ends, but only between statements.
func (tx *sqlTx) watch() {
	if tx.raw == nil {
		tx.task.setSever(session{opaque: true, xid: tx.xid}, func() {})
	} else {
		tx.task.setSever(session{socket: tx.raw.PgConn().Conn(), xid: tx.xid}, func() { sever(tx.raw.PgConn()) })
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
	if tx.baseline, _ = known.Load().(*baseline); tx.baseline == nil {
		tx.baseline, err = scanBaseline(tx.conn.QueryRowContext(ctx, baselineSQL), true)
		known.Store(tx.baseline)
	}
	return err
}

func (tx *sqlTx) runHooks(ctx context.Context) error {
	t := tx.task
	switch {
	case len(t.attempts[0].hooks) == 0:
		return nil
	case tx.raw == nil:
		return Permanent(errHookDriver)
	}
	var f failure
	// Raw holds database/sql's lock on the connection. A panic must not pass through it,
	// or it would wait forever for the transaction to end.
	err := tx.conn.Raw(func(any) error {
		hookTx := &jobTx{loan: loan{conn: tx.raw}, ctx: ctx, task: t, xid: tx.xid}
		defer hookTx.done.Store(true)
		if f = protect(func() error { return runHooks(ctx, hookTx, t.attempts) }); f.err == nil {
			f.err = hookTx.doomed
		}
		return nil
	})
	return errors.Join(err, f.err)
}

func (tx *sqlTx) acknowledge(ctx context.Context) error {
	_, err := tx.ExecContext(ctx, resumeSQL(tx.baseline, tx.inSavepoint))
	if err == nil {
		query, args := tx.task.run.acknowledgement(tx.task, tx.xid, tx.beganAt)
		_, err = tx.ExecContext(ctx, query, args...)
	}
	return err
}

// commit restores the session before a pooler can hand it on, in a transaction that database/sql
// takes for the handler's.
func (tx *sqlTx) commit(ctx context.Context) failure {
	_, err := tx.ExecContext(ctx, chainSQL+`; `+strings.Join(tx.baseline.restoreAllSQL, `; `))
	if err == nil {
		tx.restored = tx.Commit() == nil
		return failure{}
	}
	f := acknowledgeFailure(err)
	_ = tx.Rollback() // It fails if the commit did, or the connection.
	cleanup, cancel := context.WithTimeout(tx.task.run.base, 5*time.Second)
	defer cancel()
	var status string
	switch err := tx.conn.QueryRowContext(cleanup, xactStatusSQL(tx.xid)).Scan(&status); {
	case err != nil:
		return connectionFailure(f, tx.baseline)
	case status == "committed":
		return failure{}
	}
	return f
}

// rollBack ends a transaction that the worker has not tried to commit, and finds out whether its
// handler got around the guards, or its connection was lost.
func (tx *sqlTx) rollBack(f failure) failure {
	r := tx.task.run
	ctx, cancel := context.WithTimeout(r.base, 5*time.Second)
	defer cancel()
	if tx.endedBySQL(ctx) {
		switch {
		case !tx.baseline.direct && !stoppedByGuard(f): // Its later statements committed by themselves.
			return failure{causeCommit, errEscaped}
		case errors.Is(f.err, ErrLeaseLost) || sqlState(f.err) == stateReadOnly:
			f = failure{causeError, errOwnRollback}
		}
	}
	_ = tx.Rollback() // If the connection is lost, what follows finds out.

	var status, readOnly string
	_, err := tx.conn.ExecContext(ctx, strings.Join(tx.baseline.restoreAllSQL, `; `))
	if err == nil {
		err = tx.conn.QueryRowContext(ctx, xactStatusSQL(tx.xid)+`, (`+writableSQL+`)`).Scan(&status, &readOnly)
	}
	// If it is read-only, a failover has left it on a standby.
	if tx.restored = err == nil && readOnly != "on"; !tx.restored {
		f = connectionFailure(f, tx.baseline)
		_ = r.own.QueryRow(ctx, xactStatusSQL(tx.xid)).Scan(&status) // With no answer, the guard is taken to have held.
	}
	if status == "committed" {
		return failure{causeCommit, errEscaped}
	}
	return f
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
		tx.task.queue.sqlBaseline.Store((*baseline)(nil))
		_ = tx.conn.Raw(func(any) error {
			if tx.raw != nil {
				closeSession(tx.task.run.base, tx.raw) // A *sql.DB on a pgxpool would only give it back to that.
			}
			return driver.ErrBadConn
		})
	}
	tx.task.setSever(session{}, nil)
	_ = tx.conn.Close() // It fails only if database/sql has closed it already.
}
