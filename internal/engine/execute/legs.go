package execute

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/engine/conn"
	"github.com/stintq/stint/internal/engine/job"
)

// Legs are the transactions of a flow's task, which has any number of them, one after another. The task's Last
// ends the last one.
type Legs struct {
	// Suspends says that Last has the job wait, and does not finish it.
	Suspends bool
	// Salvage, if set, is committed on its own after the task has failed.
	Salvage LastStatement

	task *Task
	open *jobTx
	// failure is that of a leg that could not begin or commit. The handler cannot overrule it.
	failure job.Failure
}

// runLegs is transact for a flow.
func (t *Task) runLegs(ctx context.Context) job.Failure {
	l := &Legs{task: t}
	t.Legs = l
	defer func() {
		if l.open != nil { // The handler called runtime.Goexit.
			l.open.close()
		}
	}()

	f := t.invoke(ctx)
	if f.Cause == "" {
		if tx, err := l.Tx(); err == nil && !l.Suspends {
			f = t.runHooks(ctx, tx)
		}
	}
	if l.failure.Cause != "" {
		f = l.failure
	} else if l.open != nil {
		f = l.end(f)
	}
	if f.Cause != "" && l.Salvage != nil && !errors.Is(f.Err, job.ErrLeaseLost) {
		cleanup, cancel := t.cleanupContext()
		defer cancel()
		t.Last = l.Salvage
		if t.inTx(cleanup, func(*jobTx) job.Failure { return job.Failure{} }).Cause == "" {
			t.Attempts[0].Afresh.Store(true)
		}
	}
	return f
}

// Tx returns the open leg, and opens one if there is none.
func (l *Legs) Tx() (pgx.Tx, error) {
	if l.open == nil && l.failure.Cause == "" {
		ctx := (*handlerContext)(l.task)
		var err error
		if l.open, err = l.task.openTx(ctx); err != nil {
			l.failure = l.task.cannotBegin(ctx, err)
		}
	}
	if l.failure.Cause != "" {
		return nil, l.failure.Err
	}
	return l.open, nil
}

// Commit ends the open leg, or an empty one, with last. That may be nil if the leg has passed a fence of its own.
func (l *Legs) Commit(last LastStatement) error {
	if _, err := l.Tx(); err != nil {
		return err
	}
	usual := l.task.Last
	l.task.Last = last
	l.failure = l.end(job.Failure{})
	l.task.Last = usual
	return l.failure.Err
}

func (l *Legs) end(f job.Failure) job.Failure {
	tx := l.open
	l.open = nil
	defer tx.close()
	if f = tx.end(tx.ctx, f); conn.SQLState(tx.commitErr) == conn.StateInvalid {
		f.Advice.Reason = job.ReasonMisuse
	}
	return f
}

// Read runs a statement in the open leg that raises if the lease was lost, and scans the row that it returns.
func (l *Legs) Read(s Statement, into ...any) error {
	tx, err := l.Tx()
	if err != nil {
		return err
	}
	if err := tx.QueryRow(l.open.ctx, s.SQL, s.Args...).Scan(into...); err != nil {
		l.failure = l.end(commitFailure(err))
	}
	return l.failure.Err
}

// Outside calls fn, between two legs. Meanwhile other handlers may have the task's share of the pool.
func (l *Legs) Outside(fn func()) {
	slots := l.task.executor.Slots
	slots.Lend(l.task)
	defer slots.Regain((*handlerContext)(l.task), l.task)
	fn()
}

// Pool is where the legs run.
func (l *Legs) Pool() *pgxpool.Pool { return l.task.executor.Pool }
