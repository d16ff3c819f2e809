package worker

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/requests"
	"github.com/stintq/stint/internal/secret"
)

var errGoexit = errors.New("the handler called runtime.Goexit")

// A task is one call of a handler, in one slot: one job, or a batch.
type task struct {
	run       *run
	queue     *queue
	attempts  []*attempt
	startedAt time.Time
	deadline  time.Time
	tx        pgx.Tx
	sqlTx     *sql.Tx
	// requests is an outside handler's context.
	requests requests.Watch
	// failure is how it went, as far as the goroutine that runs it knows.
	failure

	// abandoned is guarded by slots.mu.
	abandoned bool

	mu                           sync.Mutex
	ctx                          context.Context
	cancel                       context.CancelCauseFunc
	interrupted                  cause
	entered, returned, concluded bool

	// sever, while a transaction is open, ends it from another goroutine.
	severMu sync.Mutex
	sever   func()
	session session
}

func (r *run) execute(t *task) {
	if !r.decodeAll(t) {
		return
	}
	ctx := (*handlerContext)(t)
	t.failure = failure{causePanic, errGoexit}
	defer func() {
		t.leave()
		r.conclude(t)
	}()

	switch {
	case !t.enter():
		t.failure = failure{cause: causeUnstarted}
	case t.queue.guarantee != transactional:
		t.failure = r.invoke(ctx, t)
	case t.queue.sqlDB != nil:
		t.failure = r.inSQLTx(ctx, t)
	default:
		t.failure = r.inTx(ctx, t, func(tx *jobTx) failure {
			t.tx = tx
			if f := r.invoke(ctx, t); f.cause != "" {
				return f
			}
			return protect(func() error { return runHooks(ctx, tx, t.attempts) })
		})
	}
	if t.cause == causeUnstarted && sqlState(t.err) == stateDiskFull {
		r.beginLog.Warn().Err(t.err).Msg("cannot acknowledge a job; giving it back")
		sleep(ctx, time.Second, nil) // So as not to spin.
	}
}

// decodeAll takes the jobs that cannot be decoded out of the task. It reports whether any is left.
// Decoding calls users' code, which may hang, so the task may be abandoned meanwhile.
func (r *run) decodeAll(t *task) bool {
	var undecodable []ending
	for _, a := range t.attempts {
		f := protect(func() (err error) {
			if check := t.queue.validate; check != nil {
				if err := check(a.info.Payload); err != nil {
					return fmt.Errorf("the payload is not valid: %w", err)
				}
			}
			a.job, err = t.queue.decode(a)
			return err
		})
		if f.cause != "" {
			err := secret.Quoting("the payload cannot be decoded", f.err)
			undecodable = append(undecodable, ending{attempt: a, failure: failure{causeUndecodable, err}, startedAt: t.startedAt})
		}
	}
	if len(undecodable) == 0 {
		return len(t.attempts) > 0
	}
	dropped, left := r.slots.dropUndecoded(t)
	if dropped {
		r.slots.conclude(undecodable)
	}
	return left
}

// dropUndecoded leaves t only the attempts that have a job, unless it has been abandoned with them all.
func (s *slots) dropUndecoded(t *task) (dropped, left bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.concluded {
		return false, false
	}
	t.attempts = slices.DeleteFunc(t.attempts, func(a *attempt) bool {
		if a.job == nil {
			a.task = nil
		}
		return a.job == nil
	})
	t.concluded = len(t.attempts) == 0
	return true, !t.concluded
}

// abandon lets other handlers have the connection of one that will not return.
func (s *slots) abandon(t *task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, running := s.tasks[t]; running && !t.abandoned {
		t.abandoned = true
		t.queue.passGates(-1)
	}
	s.dispatch()
	s.enlist()
	s.run.news.wake.send()
	s.changed.send()
}

// invoke calls the handler through the middleware.
func (r *run) invoke(ctx context.Context, t *task) failure {
	for _, a := range t.attempts {
		r.report(Event{Kind: EventStarted, Job: &a.info})
	}
	f := protect(func() error { return r.through(ctx, t) })
	if f.cause != "" {
		return f
	}
	for _, a := range t.attempts {
		switch {
		case a.resultErr == nil:
		case t.queue.guarantee == transactional:
			return failure{causeError, Permanent(a.resultErr)}
		default:
			return failure{causeUnrecorded, a.resultErr}
		}
	}
	return f
}

// protect calls users' code.
func protect(fn func() error) (f failure) {
	defer func() {
		if v := recover(); v != nil {
			f = failure{causePanic, fmt.Errorf("panic: %v\n\n%s", v, debug.Stack())}
		}
	}()
	if err := fn(); err != nil {
		_ = err.Error() // A nil pointer in an error panics here, and not in the worker.
		return failure{causeError, err}
	}
	return failure{}
}
