package execute

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/engine/conn"
	"github.com/stintq/stint/internal/engine/job"
)

// hookTries is how often OnSuccess may fail before its job is unrecorded.
const hookTries = 3

// recordWithHooks acknowledges an outside success in one transaction with its OnSuccess
// functions. The effect has happened, so nothing here leads to another attempt.
func (t *Task) recordWithHooks() {
	f := job.Fail(job.CausePanic, errGoexit)
	var gaveUp atomic.Bool
	giveUp := func(err error) {
		if !gaveUp.Swap(true) {
			t.end(job.Fail(job.CauseUnrecorded, err))
		}
	}
	defer func() {
		if f.Cause != "" {
			giveUp(f.Err)
		}
	}()

	pause := 50 * time.Millisecond
	for failures := 0; failures < hookTries; pause = min(2*pause, time.Second) {
		// A function that committed by itself must not run again.
		if f = t.tryHooks(giveUp); f.Cause == "" || f.Cause == job.CauseCommit || gaveUp.Load() {
			return
		}
		switch sinceOutage := t.executor.SinceOutage; {
		case sinceOutage == nil:
			failures++
		case f.Cause == job.CauseUnstarted:
			// With no connection or no disk space to be had, the functions were not tried.
		case f.Cause != job.CauseCrash || pause == time.Second && sinceOutage() > 5*time.Second:
			// A lost connection counts only once it is plain that the database is not to blame.
			failures++
		}
		if failures < hookTries && !conn.Sleep(t.executor.HooksCtx, pause, nil) {
			return
		}
	}
}

// tryHooks calls giveUp, from another goroutine, if a function outlasts its context.
func (t *Task) tryHooks(giveUp func(error)) job.Failure {
	if t.executor.Pool == nil {
		return job.Fail(job.CauseError, errors.New("OnSuccess needs a pool"))
	}
	ctx, cancel := context.WithTimeout(&jobValues{Context: t.executor.HooksCtx, task: t}, t.queue.Timeout)
	defer cancel()
	returned := make(chan struct{})
	defer close(returned)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-returned:
		case <-time.After(job.AbandonAfter):
			t.abortTx()
			giveUp(fmt.Errorf("OnSuccess did not return: %w", ctx.Err()))
			t.executor.Slots.Abandon(t)
		}
	})()

	t.setSession(session{}, cancel) // For the wait for a connection.
	defer t.setSession(session{}, nil)
	f := t.inTx(ctx, func(tx *jobTx) job.Failure { return t.runHooks(ctx, tx) })
	if f.Cause == "" {
		t.recorded(job.EventSucceeded)
	}
	if !errors.Is(f.Err, job.ErrLeaseLost) {
		return f
	}
	t.setSession(session{}, cancel)
	return t.succeedLate(ctx)
}

// succeedLate records the success of an attempt that has lost its lease. If its job is a dead letter for want
// of an outcome, that resolves it, and the OnSuccess functions run after all.
func (t *Task) succeedLate(ctx context.Context) job.Failure {
	last := t.Last
	t.Last = nil
	defer func() { t.Last = last }()

	a, answer := t.Attempts[0], ""
	f := t.inTx(ctx, func(tx *jobTx) job.Failure {
		f := t.protect(func() (err error) {
			answer, err = db.New(tx).SucceedLate(ctx, db.SucceedLateParams{ID: a.ID, Token: a.Token, Worker: t.executor.WorkerName, Result: a.Result})
			return err
		})
		if f.Cause != "" || answer != "resolved" {
			return f
		}
		return t.runHooks(ctx, tx)
	})
	if f.Cause == "" {
		t.recorded(job.LateEvent(answer))
	}
	return f
}

// runHooks calls the OnSuccess functions of all the task's attempts.
func (t *Task) runHooks(ctx context.Context, tx pgx.Tx) job.Failure {
	return t.protect(func() error {
		for _, a := range t.Attempts {
			for _, hook := range a.OnSuccess {
				if err := hook(t.turnTo(ctx, a), tx); err != nil {
					return fmt.Errorf("OnSuccess: %w", err)
				}
			}
		}
		return nil
	})
}
