package execute

import (
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/stintq/stint/internal/engine/job"
)

const (
	// After a fault of its own a worker leaves the queue alone for firstStepBack, and for
	// twice as long each time that the fault recurs, up to maxStepBack.
	firstStepBack = 250 * time.Millisecond
	maxStepBack   = 5 * time.Second

	// forgetFaultAfter keeps a worker from staying unready for want of a job to try.
	forgetFaultAfter = time.Minute
)

// A fault is why a worker has stepped back from a queue. It is never changed, only replaced.
type fault struct {
	err     error
	pause   time.Duration
	retryAt time.Time
}

func (f *fault) stands(now time.Time) bool {
	return f != nil && now.Sub(f.retryAt) < forgetFaultAfter
}

// workersFault reports whether the failure is the worker's fault, and not the job's.
func workersFault(f job.Failure) bool {
	_, noConnection := errors.AsType[*pgconn.ConnectError](f.Err)
	return f.Cause == job.CauseError && f.Advice.Unready || f.Cause == job.CauseUnstarted && noConnection
}

// noteReadiness steps back from the queue of a task that met a fault of the worker's own, or
// returns to it after a task that met none. It runs before the task's outcome is handed in.
func (t *Task) noteReadiness() {
	q, last := t.queue, t.queue.fault.Load()
	if !workersFault(t.failure) {
		if last != nil && t.failure.Cause != job.CauseUnstarted && q.fault.CompareAndSwap(last, nil) {
			t.executor.Log.Info().Str("queue", q.Name).Msg("can run the queue's jobs again")
			t.executor.OnReady()
		}
		return
	}

	now, pause := time.Now(), firstStepBack
	if last.stands(now) {
		// Handlers that started together meet the same fault, which counts once.
		if t.startedAt.Before(last.retryAt) {
			return
		}
		pause = min(2*last.pause, maxStepBack)
	}
	if q.fault.CompareAndSwap(last, &fault{err: t.failure.Err, pause: pause, retryAt: now.Add(pause)}) {
		t.executor.faultLog.Error().Str("queue", q.Name).Str("error", t.Attempts[0].Loggable(t.failure.Err)).
			Msg("this worker cannot run the queue's jobs; leaving them to others, and trying again shortly")
	}
}

// RetryAt is when a queue that the worker has stepped back from may be tried again. It is zero if the queue
// has no fault.
func (e *Executor) RetryAt(q *job.Queue) time.Time {
	if f := e.queues[q].fault.Load(); f != nil {
		return f.retryAt
	}
	return time.Time{}
}

// Ready returns an error that names each queue with a recent fault, or nil.
func (e *Executor) Ready() error {
	var errs []error
	for _, h := range e.Handlers {
		if f := e.queues[&h.Queue].fault.Load(); f.stands(time.Now()) {
			errs = append(errs, fmt.Errorf("queue %q: %w", h.Name, f.err))
		}
	}
	return errors.Join(errs...)
}
