package execute

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/stintq/stint/internal/engine/conn"
	"github.com/stintq/stint/internal/engine/job"
	"github.com/stintq/stint/internal/secret"
)

var errAborted = errors.New("a statement failed, but the handler returned nil; return its error, or use a savepoint")

// A failedTx is what was found out about a transaction that did not commit as it should, through pgx or database/sql.
type failedTx struct {
	baseline *baseline
	// escaped: the handler ended the transaction itself, and its effect may have committed.
	escaped bool
	// connLost: the connection has closed, or is to a standby.
	connLost bool
	// commitErr is that of the last statement or COMMIT, if they were sent.
	commitErr   error
	inSavepoint bool
}

// classify says what f comes to, given how its transaction ended.
func (t *Task) classify(f job.Failure, tx failedTx) job.Failure {
	switch state := conn.SQLState(tx.commitErr); {
	case tx.escaped:
		return job.Fail(job.CauseCommit, errEscaped)
	case tx.connLost:
		return connectionFailure(f, tx.baseline)
	case !tx.inSavepoint && (state == conn.StateReadOnly || state == "42501"):
		// The handler left its transaction read-only, or in a role that its SQL gave no sign of. From now
		// on its queue's jobs run in a savepoint, which costs too much to give to every queue.
		t.queue.inSavepoint.Store(true)
		f.Cause = job.CauseUnstarted
	}
	return f
}

// commitFailure reads the error, if any, of a transaction's last statement or its COMMIT.
func commitFailure(err error) job.Failure {
	switch state := conn.SQLState(err); {
	case err == nil:
		return job.Failure{}
	case state == conn.StateLeaseLost:
		return job.Fail(job.CauseCrash, job.ErrLeaseLost)
	case state == conn.StateDiskFull:
		// The handler did its part, and what it did is rolled back.
		return job.Fail(job.CauseUnstarted, err)
	case state == "25P02":
		return job.Fail(job.CauseError, errAborted)
	case state == "23505" && strings.Contains(err.Error(), "finished_jobs_pkey"):
		return job.Fail(job.CauseError, fmt.Errorf(`a finished job has this job's id, so stint._job_ids is behind; run "stint migrate": %w`, err))
	}
	return job.Fail(job.CauseError, fmt.Errorf("commit: %w", err))
}

// connectionFailure is what f comes to when its connection has closed. That is a crash,
// unless the handler brought it about with a deadline of its own.
func connectionFailure(f job.Failure, b *baseline) job.Failure {
	if f.Cause == job.CausePanic || f.Cause == job.CauseCrash || errors.Is(f.Err, context.DeadlineExceeded) || errors.Is(f.Err, context.Canceled) {
		return f
	}
	if cannotEncode(f.Err) {
		return f
	}
	// PgBouncer takes a statement that failed at Parse for prepared, and closes the connection that
	// tries it again. On a new connection, it was this job that tried it twice.
	if strings.Contains(f.Err.Error(), "prepared statement name is already in use") {
		if b.reused {
			f.Cause = job.CauseUnstarted
		}
		return f
	}
	// Flattened: the handler may have taken the lost connection for a permanent error.
	return job.Fail(job.CauseCrash, fmt.Errorf("connection lost: %w", secret.Flatten(f.Err)))
}

// cannotEncode reports whether pgx could not encode an argument in a batch. It then closes the
// connection, and tells that step apart only in text.
func cannotEncode(err error) bool {
	return strings.Contains(err.Error(), "error preprocessing batch (build)")
}

// cannotBegin gives a job back, uncharged, and holds its slot a moment so as not to spin.
func (t *Task) cannotBegin(ctx context.Context, err error) job.Failure {
	if ctx.Err() == nil {
		t.executor.beginLog.Warn().Err(err).Msg("cannot begin a handler's transaction; giving its job back")
		conn.Sleep(ctx, 250*time.Millisecond, nil)
	}
	return job.Fail(job.CauseUnstarted, err)
}
