package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/secret"
)

const (
	// Above READ COMMITTED, a renewal of the lease would make the acknowledgement fail.
	beginSQL = `BEGIN ISOLATION LEVEL READ COMMITTED`

	commitSQL = `COMMIT`

	utf8SQL = `SET LOCAL client_encoding = 'UTF8'`

	// Releasing a savepoint is the only way back from SET TRANSACTION READ ONLY.
	savepointSQL = `SAVEPOINT stint_handler`
	releaseSQL   = `RELEASE SAVEPOINT stint_handler`

	// sameTx is true unless the handler has ended the transaction that setUpSQL saw.
	sameTx = `($1::text OPERATOR(pg_catalog.=) '' OR $1::text OPERATOR(pg_catalog.=) pg_catalog.pg_current_xact_id()::text)`

	acknowledgeSQL = `SELECT stint._acknowledge($2::bigint, CASE WHEN ` + sameTx + ` THEN $3::bigint END, $4::text, $5::bigint, $6::text::jsonb)`

	acknowledgeBatchSQL = `SELECT stint._acknowledge_many($2::bigint[], CASE WHEN ` + sameTx +
		` THEN $3::bigint[] END, $4::text, $5::bigint[], nullif($6::text, '')::jsonb, true)`
)

var errAborted = errors.New("a statement failed, but the handler returned nil; return its error, or use a savepoint")

// acknowledgement is the statement that finishes a task's jobs, in the transaction xid, which
// began at the given time.
func (r *run) acknowledgement(t *task, xid string, began time.Time) (string, []any) {
	if r.trial != nil {
		return trialSQL, []any{xid}
	}
	if len(t.attempts) == 1 {
		a := t.attempts[0]
		var result any
		if a.result != "" {
			result = a.result
		}
		return acknowledgeSQL, []any{xid, a.info.ID, a.token, r.name, began.Sub(t.startedAt).Microseconds(), result}
	}
	endings := make([]ending, len(t.attempts))
	for i, a := range t.attempts {
		endings[i] = ending{attempt: a, result: a.result, startedAt: t.startedAt}
	}
	slices.SortFunc(endings, func(a, b ending) int { return cmp.Compare(a.info.ID, b.info.ID) })
	p := r.acknowledgeParams(endings, began)
	return acknowledgeBatchSQL, []any{xid, p.Ids, p.Tokens, p.Worker, p.AgesUs, p.Results}
}

// inTx runs fn in a transaction on the application's pool and, if it succeeds,
// acknowledges the task's jobs and commits.
func (r *run) inTx(ctx context.Context, t *task, fn func(*jobTx) failure) (f failure) {
	tx := &jobTx{ctx: ctx, task: t, beginning: r.beginning, inSavepoint: t.queue.inSavepoint.Load()}
	// What spoiled its last connection may have spoiled the pool's others too. Meeting them one
	// after another must not use up its crashes.
	if err := tx.borrow(ctx, t, t.attempts[0].crashes > 0); err != nil {
		return r.cannotBegin(ctx, err)
	}
	defer func() {
		tx.finish()
		if tx.baseline.hooked && tx.risk&setsForSession != 0 && tx.pooled != nil {
			// It may have set a custom setting that nothing lists. A new connection is sure to be clean.
			closeSession(r.base, tx.conn)
		}
		tx.giveBack(t)
	}()

	f = fn(tx)
	switch {
	case tx.commitSent:
	case tx.xid != "" && outOfTx(tx.conn):
		tx.escaped = !stoppedByGuard(f)
	case f.cause != "" || tx.beginErr != nil:
	case tx.doomed != nil:
		f = failure{causeError, tx.doomed}
	case ctx.Err() != nil:
		f = failure{causeError, ctx.Err()}
	default:
		tx.commitSent, tx.commitErr = true, tx.commit(ctx)
	}
	switch {
	case tx.pooled == nil:
		return r.cannotBegin(ctx, tx.beginErr)
	case tx.commitSent:
		if f = acknowledgeFailure(tx.commitErr); f.cause == "" {
			return f
		}
	case f.cause == "" && tx.beginErr != nil:
		f = failure{causeError, tx.beginErr}
	}
	return r.rollBack(ctx, tx, f)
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
	beforeRestore := len(batch.QueuedQueries)
	for _, sql := range tx.restoreSQL() {
		batch.Queue(sql)
	}
	results := tx.conn.SendBatch(ctx, batch)
	var err error
	for range beforeRestore {
		_, err = results.Exec() // An error is also that of all later results.
	}
	if results.Close() != nil && err == nil {
		closeSession(context.WithoutCancel(ctx), tx.conn)
	}
	return err
}

// ending is the acknowledgement and COMMIT of a transaction that began at the given time.
func (tx *jobTx) ending(began time.Time) []*pgx.QueuedQuery {
	if tx.acknowledged {
		return []*pgx.QueuedQuery{{SQL: commitSQL}}
	}
	sql, args := tx.task.run.acknowledgement(tx.task, tx.xid, began)
	return []*pgx.QueuedQuery{{SQL: sql, Arguments: args}, {SQL: commitSQL}}
}

// resumeSQL takes the transaction back from its handler, so that the job can be acknowledged in it.
func resumeSQL(b *baseline, inSavepoint bool) string {
	if inSavepoint {
		return releaseSQL + `; ` + b.resumeSQL
	}
	return b.resumeSQL
}

func acknowledgeFailure(err error) failure {
	switch state := sqlState(err); {
	case err == nil:
		return failure{}
	case state == stateLeaseLost:
		return failure{causeCrash, ErrLeaseLost}
	case state == stateDiskFull:
		// The handler did its part, and what it did is rolled back.
		return failure{causeUnstarted, err}
	case state == "25P02":
		return failure{causeError, errAborted}
	case state == "23505" && strings.Contains(err.Error(), "finished_jobs_pkey"):
		return failure{causeError, fmt.Errorf(`a finished job has this job's id, so stint._job_ids is behind; run "stint migrate": %w`, err)}
	}
	return failure{causeError, fmt.Errorf("commit: %w", err)}
}

// retryInSavepoint reports whether the handler left its transaction read-only, or in a role that its
// SQL gave no sign of. From then on its queue's jobs run in a savepoint, which is too dear for all.
func (t *task) retryInSavepoint(commitErr error, inSavepoint bool) bool {
	state := sqlState(commitErr)
	if inSavepoint || t.run.trial != nil || state != stateReadOnly && state != "42501" {
		return false
	}
	t.queue.inSavepoint.Store(true)
	return true
}

// rollBack ends a failed transaction, and finds out whether the failure was the job's.
func (r *run) rollBack(ctx context.Context, tx *jobTx, f failure) failure {
	conn := tx.conn
	if !conn.IsClosed() && !conn.PgConn().IsBusy() {
		cleanup, cancel := context.WithTimeout(r.base, 5*time.Second)
		defer cancel()
		results, err := conn.PgConn().Exec(cleanup, strings.Join(append([]string{
			`ROLLBACK`, xactStatusSQL(tx.xid), writableSQL}, tx.restoreSQL()...), `; `)).ReadAll()
		if err == nil && string(results[1].Rows[0][0]) == "committed" {
			tx.escaped = true
		}
		// If it is read-only, a failover has left it on a standby.
		if err != nil || string(results[2].Rows[0][0]) == "on" {
			closeSession(r.base, conn)
		}
	}
	switch {
	case tx.escaped:
		return failure{causeCommit, errEscaped}
	case sqlState(tx.beginErr) == stateReadOnly:
		return r.cannotBegin(ctx, tx.beginErr)
	case conn.IsClosed():
		return connectionFailure(f, tx.baseline)
	case tx.task.retryInSavepoint(tx.commitErr, tx.inSavepoint):
		return failure{causeUnstarted, f.err}
	}
	return f
}

// xactStatusSQL asks what became of a transaction. xid is digits from the server, or empty.
func xactStatusSQL(xid string) string {
	if xid == "" || strings.Trim(xid, "0123456789") != "" {
		return `SELECT ''`
	}
	return `SELECT coalesce(pg_catalog.pg_xact_status('` + xid + `'), '')`
}

// connectionFailure is what f comes to when its connection has closed. That is a crash,
// unless the handler brought it about with a deadline of its own.
func connectionFailure(f failure, b *baseline) failure {
	if f.cause == causePanic || f.cause == causeCrash || errors.Is(f.err, context.DeadlineExceeded) || errors.Is(f.err, context.Canceled) {
		return f
	}
	if cannotEncode(f.err) {
		return f
	}
	// PgBouncer takes a statement that failed at Parse for prepared, and closes the connection that
	// tries it again. On a new connection, it was this job that tried it twice.
	if strings.Contains(f.err.Error(), "prepared statement name is already in use") {
		if b.reused {
			return failure{causeUnstarted, f.err}
		}
		return f
	}
	// Flattened: the handler may have taken the lost connection for a permanent error.
	return failure{causeCrash, fmt.Errorf("connection lost: %w", secret.Flatten(f.err))}
}

// cannotEncode reports whether pgx could not encode an argument in a batch. It then closes the
// connection, and tells that step apart only in text.
func cannotEncode(err error) bool {
	return strings.Contains(err.Error(), "error preprocessing batch (build)")
}

// cannotBegin gives a job back, uncharged, and holds its slot a moment so as not to spin.
func (r *run) cannotBegin(ctx context.Context, err error) failure {
	if ctx.Err() == nil {
		r.beginLog.Warn().Err(err).Msg("cannot begin a handler's transaction; giving its job back")
		sleep(ctx, 250*time.Millisecond, nil)
	}
	return failure{causeUnstarted, err}
}
