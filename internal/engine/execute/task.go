package execute

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/engine/conn"
	"github.com/stintq/stint/internal/engine/job"
	"github.com/stintq/stint/internal/jsonb"
	"github.com/stintq/stint/internal/requests"
	"github.com/stintq/stint/internal/secret"
)

// serializeTries is how often one attempt may run a transaction that Postgres cannot serialize.
const serializeTries = 8

var (
	errGoexit  = errors.New("the handler called runtime.Goexit")
	errExpired = errors.New("the job expired before it could start")
)

// A Task is one call of a handler: for one job, or a batch. Its exported fields are for [Handler].Call.
type Task struct {
	Attempts []*job.Attempt
	// Tx or SQLTx is set if the worker owns the transaction, and Last ends it if the handler returns nil.
	Tx    pgx.Tx
	SQLTx *sql.Tx
	Last  LastStatement
	// Legs takes the place of Tx for a flow.
	Legs *Legs
	// Requests is the context of any other handler.
	Requests requests.Watch

	executor            *Executor
	queue               *queue
	one                 [1]*job.Attempt // backs Attempts, unless they are a batch
	startedAt, deadline time.Time
	// failure is how it went, as far as the goroutine that runs it knows.
	failure job.Failure
	report  atomic.Pointer[report]
	// calls counts the calls of users' code that are under way.
	calls atomic.Int32

	mu          sync.Mutex
	ctx         context.Context
	cancel      context.CancelCauseFunc
	interrupted job.Cause
	// entered and returned are about the handler. concluded says that the outcome has been decided.
	entered, returned, concluded bool

	// abort, while a transaction is open on session, ends it from another goroutine.
	sessionMu sync.Mutex
	abort     func()
	session   session
}

// Run decodes the jobs, calls the handler, and tells the slots how each attempt ended.
func (t *Task) Run() {
	if !t.decodeAll() {
		return
	}
	ctx := (*handlerContext)(t)
	t.failure = job.Fail(job.CausePanic, errGoexit)
	defer func() {
		t.leave()
		if r := t.report.Load(); r != nil {
			r.close()
		}
		t.conclude()
	}()

	switch {
	case !t.enter():
		t.failure = job.Failure{Cause: job.CauseUnstarted}
	case !t.queue.OwnsTx:
		t.failure = t.invoke(ctx)
	case t.queue.Flow:
		t.failure = t.runLegs(ctx)
	default:
		t.failure = t.transact(ctx)
	}
	if f := t.failure; f.Cause == job.CauseUnstarted && conn.SQLState(f.Err) == conn.StateDiskFull {
		t.executor.beginLog.Warn().Err(f.Err).Msg("cannot acknowledge a job; giving it back")
		conn.Sleep(ctx, time.Second, nil) // So as not to spin.
	}
}

// transact runs the handler in a transaction of the worker's. Above READ COMMITTED, Postgres expects a
// transaction that it could not serialize to be run again, so that is done at once and uncharged, a few times.
func (t *Task) transact(ctx context.Context) (f job.Failure) {
	for try := 1; ; try++ {
		if t.queue.SQLDB != nil {
			f = t.inSQLTx(ctx)
		} else {
			f = t.inTx(ctx, t.handleIn(ctx))
		}
		conflict := conn.SQLState(f.Err) == conn.StateSerialization || conn.SQLState(f.Err) == conn.StateDeadlock
		if t.queue.Isolation == 0 || !conflict || try == serializeTries || !t.reset() ||
			!conn.Sleep(ctx, rand.N(time.Millisecond<<try), nil) {
			return f
		}
	}
}

func (t *Task) handleIn(ctx context.Context) func(*jobTx) job.Failure {
	return func(tx *jobTx) job.Failure {
		if t.Tx = tx; t.queue.Isolation != 0 {
			if err := tx.begin(ctx, ""); err != nil {
				return holdFailure(err)
			}
		}
		if f := t.invoke(ctx); f.Cause != "" {
			return f
		}
		return t.runHooks(ctx, tx)
	}
}

// reset gives the handler its jobs afresh, without what it did to them in a transaction that was rolled back.
func (t *Task) reset() bool {
	for _, a := range t.Attempts {
		a.Result, a.ResultErr, a.OnSuccess = "", nil, nil
		if t.protect(func() error { return t.decode(a) }).Cause != "" {
			return false
		}
	}
	return true
}

// decodeAll takes the jobs that cannot be decoded out of the task. It reports whether any is left.
// Decoding calls users' code, which may hang, so the task may be abandoned meanwhile.
func (t *Task) decodeAll() bool {
	var undecodable []job.Ending
	exited := true
	defer func() {
		if !exited {
			return
		}
		if _, first := t.takeEnding(); first {
			t.end(notSent(job.CausePanic, errGoexit))
		}
	}()
	for i, a := range t.Attempts {
		if a.Follows && t.Attempts[i-1].Job == nil { // It must not overtake the job before it.
			undecodable = append(undecodable, job.Ending{Attempt: a, Failure: job.Failure{Cause: job.CauseUnstarted}})
		} else if f := t.protect(func() error { return t.decode(a) }); f.Cause != "" {
			f = job.Fail(job.CauseUndecodable, secret.Quoting("the payload cannot be decoded", f.Err))
			undecodable = append(undecodable, job.Ending{Attempt: a, Failure: f, StartedAt: t.startedAt})
		}
	}
	if exited = false; len(undecodable) == 0 {
		return true
	}

	t.mu.Lock()
	if t.concluded { // It was abandoned with all of its jobs.
		t.mu.Unlock()
		return false
	}
	t.Attempts = slices.DeleteFunc(t.Attempts, func(a *job.Attempt) bool { return a.Job == nil })
	left := len(t.Attempts) > 0
	t.concluded = !left
	t.mu.Unlock()
	for _, e := range undecodable {
		t.executor.Slots.Ended(e)
	}
	return left
}

func (t *Task) decode(a *job.Attempt) (err error) {
	if validate := t.queue.Validate; validate != nil {
		if err := validate(a.Payload); err != nil {
			return fmt.Errorf("the payload is not valid: %w", err)
		}
	}
	a.SaveCheckpoint, a.Reporter = t.executor.SaveCheckpoint, t
	a.Job, err = t.queue.Decode(a)
	return err
}

// invoke calls the handler through the middleware.
func (t *Task) invoke(ctx context.Context) job.Failure {
	// It may have had to wait for a connection.
	if now := time.Now(); slices.ContainsFunc(t.Attempts, func(a *job.Attempt) bool { return a.Expired(now) }) {
		return job.Fail(job.CauseUnstarted, errExpired)
	}
	for _, a := range t.Attempts {
		t.executor.Report(job.EventStarted, job.Ending{Attempt: a})
	}
	f := t.protect(func() error { return t.callMiddleware(ctx) })
	if r := t.report.Load(); r != nil {
		r.flush()
	}
	if f.Cause != "" {
		return f
	}
	for _, a := range t.Attempts {
		switch {
		case a.ResultErr == nil:
		case t.queue.OwnsTx:
			return permanent(a.ResultErr)
		default:
			return job.Fail(job.CauseUnrecorded, a.ResultErr)
		}
	}
	return f
}

func (t *Task) callHandler(ctx context.Context) error {
	if t.queue.OwnsTx {
		return t.queue.Call(ctx, t)
	}
	t.Requests.Context, t.Requests.AtMostOnce = ctx, t.queue.Guarantee == job.AtMostOnce
	err := t.queue.Call(&t.Requests, t)
	// A result that cannot be stored gives way to a note. The effect has happened, and a dead letter
	// would have its follow-up compensate for work that succeeded.
	if a := t.Attempts[0]; a.ResultErr != nil {
		zerolog.Ctx(ctx).Warn().Str(zerolog.ErrorFieldName, a.Loggable(a.ResultErr)).Msg("the job's result is cut")
		a.Result, a.ResultErr = jsonb.Encode(fmt.Sprintf("[cut: %v]", a.ResultErr), jsonb.MaxPayload)
	}
	return err
}

// InHandler implements [job.Task].
func (t *Task) InHandler() bool { return t.calls.Load() > 0 }

// protect calls users' code.
func (t *Task) protect(fn func() error) (f job.Failure) {
	t.calls.Add(1)
	defer func() {
		t.calls.Add(-1)
		if v := recover(); v != nil {
			f = job.Fail(job.CausePanic, fmt.Errorf("panic: %v\n\n%s", v, debug.Stack()))
		}
	}()
	if err := fn(); err != nil {
		_ = err.Error() // A nil pointer in an error panics here, and not in the worker.
		return job.Failure{Cause: job.CauseError, Err: err, Advice: t.queue.Advise(err)}
	}
	return job.Failure{}
}

func permanent(err error) job.Failure {
	return job.Failure{Cause: job.CauseError, Err: err, Advice: job.Advice{Permanent: true}}
}

func notSent(cause job.Cause, err error) job.Failure {
	return job.Failure{Cause: cause, Err: err, Advice: job.Advice{NotSent: true}}
}
