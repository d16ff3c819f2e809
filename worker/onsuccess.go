package worker

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/db"
)

// hookTries is how often OnSuccess may fail before its job is unrecorded.
const hookTries = 3

// recordWithHooks acknowledges an outside success in one transaction with its OnSuccess
// functions. The effect has happened, so nothing here leads to another attempt.
func (r *run) recordWithHooks(t *task) {
	f := failure{causePanic, errGoexit}
	var gaveUp atomic.Bool
	giveUp := func(err error) {
		if !gaveUp.Swap(true) {
			r.hand(t, failure{causeUnrecorded, err})
		}
	}
	defer func() {
		if f.cause != "" {
			giveUp(f.err)
		}
	}()

	pause := 50 * time.Millisecond
	for failures := 0; failures < hookTries; pause = min(2*pause, time.Second) {
		// A function that committed by itself must not run again.
		if f = r.tryHooks(t, giveUp); f.cause == "" || f.cause == causeCommit || gaveUp.Load() {
			return
		}
		switch {
		case f.cause == causeUnstarted && r.trial == nil:
			// With no connection or no disk space to be had, the functions were not tried.
		case f.cause != causeCrash || pause == time.Second && r.reachable():
			failures++
		}
		if failures < hookTries && !sleep(r.patient, pause, nil) {
			return
		}
	}
}

// reachable reports whether the database has answered the worker for the last while.
func (r *run) reachable() bool {
	return r.calmFor() > 5*time.Second
}

// tryHooks calls giveUp, from another goroutine, if a function outlasts its context.
func (r *run) tryHooks(t *task, giveUp func(error)) failure {
	if r.pool == nil {
		return failure{causeError, errors.New("OnSuccess needs a pool")}
	}
	ctx, cancel := context.WithTimeout(&jobValues{Context: r.patient, task: t}, t.queue.timeout)
	defer cancel()
	returned := make(chan struct{})
	defer close(returned)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-returned:
		case <-time.After(abandonAfter):
			t.severNow()
			giveUp(fmt.Errorf("OnSuccess did not return: %w", ctx.Err()))
			r.slots.abandon(t)
		}
	})()

	t.setSever(session{}, cancel) // For the wait for a connection.
	defer t.setSever(session{}, nil)
	a := t.attempts[0]
	f := r.inTx(ctx, t, func(tx *jobTx) failure {
		return protect(func() error { return runHooks(ctx, tx, t.attempts) })
	})
	if f.cause == "" {
		r.succeeded(t)
	}
	if !errors.Is(f.err, ErrLeaseLost) {
		return f
	}

	// If the job is in doubt this settles it, and so is the acknowledgement after all.
	var answer string
	t.setSever(session{}, cancel)
	f = r.inTx(ctx, t, func(tx *jobTx) failure {
		tx.acknowledged = true
		return protect(func() (err error) {
			answer, err = db.New(tx).SucceedLate(ctx, db.SucceedLateParams{ID: a.info.ID, Token: a.token, Worker: r.name, Result: a.result})
			if err == nil && answer == "resolved" {
				err = runHooks(ctx, tx, t.attempts)
			}
			return err
		})
	})
	if f.cause == "" {
		r.reportLate(ending{attempt: a, startedAt: t.startedAt, ran: time.Since(t.startedAt)}, answer)
		r.slots.letGo(a)
	}
	return f
}

func runHooks(ctx context.Context, tx pgx.Tx, attempts []*attempt) error {
	for _, a := range attempts {
		for _, hook := range a.hooks {
			if err := hook(ctx, tx); err != nil {
				return fmt.Errorf("OnSuccess: %w", err)
			}
		}
	}
	return nil
}
