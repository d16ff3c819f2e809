package execute

import (
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/engine/conn"
	"github.com/stintq/stint/internal/engine/job"
)

const (
	commitSQL = `COMMIT`

	utf8SQL = `SET LOCAL client_encoding = 'UTF8'`

	// Releasing a savepoint is the only way back from SET TRANSACTION READ ONLY.
	savepointSQL = `SAVEPOINT stint_handler`
	releaseSQL   = `RELEASE SAVEPOINT stint_handler`
)

// inTx runs fn in a transaction on the application's pool and, if it succeeds,
// sends the task's last statement and commits.
func (t *Task) inTx(ctx context.Context, fn func(*jobTx) job.Failure) job.Failure {
	tx, err := t.openTx(ctx)
	if err != nil {
		return t.cannotBegin(ctx, err)
	}
	defer tx.close()
	return tx.end(ctx, fn(tx))
}

// openTx borrows a connection. The transaction begins with its first statement.
func (t *Task) openTx(ctx context.Context) (*jobTx, error) {
	tx := &jobTx{ctx: ctx, task: t, beginning: t.executor.beginning, inSavepoint: t.queue.inSavepoint.Load()}
	// What spoiled its last connection may have spoiled the pool's others too. Meeting them one
	// after another must not use up its crashes.
	if err := tx.borrow(ctx, t, t.Attempts[0].Crashes > 0); err != nil {
		return nil, err
	}
	return tx, nil
}

func (tx *jobTx) close() {
	tx.finish()
	if tx.baseline.hooked && tx.risk&setsForSession != 0 && tx.pooled != nil {
		// It may have set a custom setting that nothing lists. A new connection is sure to be clean.
		conn.CloseConn(tx.conn)
	}
	tx.giveBack(tx.task)
}

// end commits if f is a success, and otherwise rolls back. It returns how that went.
func (tx *jobTx) end(ctx context.Context, f job.Failure) job.Failure {
	switch {
	case tx.commitSent:
	case tx.xid != "" && outOfTx(tx.conn):
		tx.escaped = !stoppedByGuard(f)
	case f.Cause != "" || tx.beginErr != nil:
	case tx.doomed != nil:
		f = job.Fail(job.CauseError, tx.doomed)
	case ctx.Err() != nil:
		f = job.Fail(job.CauseError, ctx.Err())
	default:
		tx.commitSent, tx.commitErr = true, tx.commit(ctx)
	}
	if tx.handOff != nil && tx.commitSent {
		tx.handOff.End(tx.commitErr)
	}
	switch {
	case tx.pooled == nil:
		return tx.task.cannotBegin(ctx, tx.beginErr)
	case tx.commitSent:
		if f = commitFailure(tx.commitErr); f.Cause == "" {
			return f
		}
	case f.Cause == "" && tx.beginErr != nil:
		f = job.Fail(job.CauseError, tx.beginErr)
	}
	return tx.rollBack(ctx, f)
}

// altered reports whether the handler may have changed its session.
func (tx *jobTx) altered() bool {
	return tx.risk&altersSession != 0 || tx.risk&callsFunctions != 0 && tx.baseline.FunctionsAlter || tx.inSavepoint
}

// restoreSQL is what must follow the transaction.
func (tx *jobTx) restoreSQL() []string {
	switch {
	case tx.risk&setsForSession != 0 || tx.exposed:
		return tx.baseline.restoreAllSQL
	case tx.altered():
		return tx.baseline.restoreSQL
	}
	return nil
}

// commit sends the acknowledgement and COMMIT together. If the first raises, the server skips the second.
// What restores the session goes along too, since after this round trip a pooler may hand the session on.
func (tx *jobTx) commit(ctx context.Context) error {
	if tx.xid == "" {
		if results, err := tx.beginWith(ctx, tx.ending(time.Now())...); results != nil {
			return results.Close()
		} else if err != nil {
			return err
		}
	}
	// On its own, because pgx may have to prepare the acknowledgement, which the handler's role may not.
	if tx.altered() {
		if _, err := tx.conn.Exec(ctx, resumeSQL(tx.baseline, tx.inSavepoint)); err != nil {
			return err
		}
	}
	batch := &pgx.Batch{QueuedQueries: tx.ending(tx.beganAt)}
	ending := batch.QueuedQueries
	for _, sql := range tx.restoreSQL() {
		batch.Queue(sql)
	}
	results := tx.conn.SendBatch(ctx, batch)
	var err error
	for _, query := range ending { // An error is also that of all later results.
		if query.Fn != nil {
			err = query.Fn(results)
		} else {
			_, err = results.Exec()
		}
	}
	if results.Close() != nil && err == nil {
		conn.CloseConn(tx.conn)
	}
	return err
}

// ending is the last statement and COMMIT of a transaction that began at the given time.
func (tx *jobTx) ending(began time.Time) []*pgx.QueuedQuery {
	if tx.task.Last == nil {
		return []*pgx.QueuedQuery{{SQL: commitSQL}}
	}
	last := tx.task.Last(tx.task, tx.xid, began)
	queries := []*pgx.QueuedQuery{{SQL: last.SQL, Arguments: last.Args}}
	// A tracer of queries alone cannot follow rows that are read from a batch.
	if ask := tx.task.executor.HandOff; ask != nil && tx.handOff == nil && tx.beginning != oneByOne {
		tx.handOff = ask(tx.task.Attempts[0])
	}
	if tx.handOff != nil {
		queries = append(queries, tx.handOff.Query)
	}
	return append(queries, &pgx.QueuedQuery{SQL: commitSQL})
}

// resumeSQL takes the transaction back from its handler, so that the job can be acknowledged in it.
func resumeSQL(b *baseline, inSavepoint bool) string {
	if inSavepoint {
		return releaseSQL + `; ` + b.resumeSQL
	}
	return b.resumeSQL
}

// rollBack ends a failed transaction, and finds out whether the failure was the job's.
func (tx *jobTx) rollBack(ctx context.Context, f job.Failure) job.Failure {
	t := tx.task
	if !tx.conn.IsClosed() && !tx.conn.PgConn().IsBusy() {
		cleanup, cancel := t.cleanupContext()
		defer cancel()
		results, err := tx.conn.PgConn().Exec(cleanup, strings.Join(append([]string{
			`ROLLBACK`, xactStatusSQL(tx.xid), conn.WritableSQL}, tx.restoreSQL()...), `; `)).ReadAll()
		if err == nil && string(results[1].Rows[0][0]) == "committed" {
			tx.escaped = true
		}
		// If it is read-only, a failover has left it on a standby.
		if err != nil || string(results[2].Rows[0][0]) == "on" {
			conn.CloseConn(tx.conn)
		}
	}
	if !tx.escaped && conn.SQLState(tx.beginErr) == conn.StateReadOnly {
		return t.cannotBegin(ctx, tx.beginErr)
	}
	return t.classify(f, failedTx{
		baseline: tx.baseline, escaped: tx.escaped, connLost: tx.conn.IsClosed(), commitErr: tx.commitErr, inSavepoint: tx.inSavepoint,
	})
}

// cleanupContext is for what follows a failed transaction, by when the handler's context may have ended.
func (t *Task) cleanupContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(t.executor.BaseCtx, 5*time.Second)
}

// xactStatusSQL asks what became of a transaction. xid is digits from the server, or empty.
func xactStatusSQL(xid string) string {
	if xid == "" || strings.Trim(xid, "0123456789") != "" {
		return `SELECT ''`
	}
	return `SELECT coalesce(pg_catalog.pg_xact_status('` + xid + `'), '')`
}
