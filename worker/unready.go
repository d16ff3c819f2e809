package worker

import (
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/stintq/stint/internal/secret"
)

const (
	// After a fault of its own a worker leaves the queue alone for firstStepBack, and for
	// twice as long each time that the fault recurs, up to maxStepBack.
	firstStepBack = 250 * time.Millisecond
	maxStepBack   = 5 * time.Second

	// forgetFaultAfter keeps a worker from staying unready for want of a job to try.
	forgetFaultAfter = time.Minute
)

// Unready says that this worker cannot run any job of the queue just now, for a reason that
// has nothing to do with the job, such as a missing program or a full scratch disk, and that
// nothing was sent. The job goes back uncharged, for any worker to take. This one leaves the
// queue alone for up to 5 seconds before each further try, and [Worker.Ready] reports err.
//
// A job never dies of it, so it is not for a fault that a payload can cause. Unready(nil) is nil.
func Unready(err error) error {
	if err == nil {
		return nil
	}
	return &UnreadyError{Err: err}
}

// UnreadyError is what [Unready] returns.
type UnreadyError struct{ Err error }

// Error is the text of Err.
func (e *UnreadyError) Error() string { return fmt.Sprint(e.Err) }

// Unwrap returns Err.
func (e *UnreadyError) Unwrap() error { return e.Err }

// Ready returns nil unless the worker has stepped back from a queue, because its handler
// returned [Unready] or no connection could be opened for its transaction. The error names
// each such queue and its cause. A queue is ready again once a call of its handler ends in
// any other way, or the fault has not recurred for a minute.
//
// It does no I/O, and may be called from any goroutine, such as a health check's.
func (w *Worker) Ready() error {
	r := w.current.Load()
	if r == nil {
		return nil
	}
	var errs []error
	for _, q := range r.slots.queues {
		if f := q.fault.Load(); f.stands(time.Now()) {
			errs = append(errs, fmt.Errorf("queue %q: %w", q.queue, f.err))
		}
	}
	return errors.Join(errs...)
}

// A fault is why a worker has stepped back from a queue. It is never changed, only replaced.
type fault struct {
	err     error
	pause   time.Duration
	retryAt time.Time
}

func (f *fault) stands(now time.Time) bool {
	return f != nil && now.Sub(f.retryAt) < forgetFaultAfter
}

// workersOwn reports whether the failure is the worker's fault, and not the job's.
func (f failure) workersOwn() bool {
	return f.cause == causeError && is[*UnreadyError](f.err) || f.cause == causeUnstarted && is[*pgconn.ConnectError](f.err)
}

// noteReadiness steps back from the queue of a task that met a fault of the worker's own, or
// returns to it after a task that met none. It runs before the task's outcome is handed in.
func (r *run) noteReadiness(t *task) {
	q, last := t.queue, t.queue.fault.Load()
	if !t.workersOwn() {
		if last != nil && t.cause != causeUnstarted && q.fault.CompareAndSwap(last, nil) {
			r.log.Info().Str("queue", q.queue).Msg("can run the queue's jobs again")
			r.news.wake.send()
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
	if q.fault.CompareAndSwap(last, &fault{err: t.err, pause: pause, retryAt: now.Add(pause)}) {
		r.faultLog.Error().Str("queue", q.queue).Str("error", storable(secret.Loggable(t.err, t.attempts[0].info.Payload))).
			Msg("this worker cannot run the queue's jobs; leaving them to others, and trying again shortly")
	}
}

// claimableAt is when the queue may next be claimed from, given its limits and any fault.
func (q *queue) claimableAt() time.Time {
	if f := q.fault.Load(); f != nil && f.retryAt.After(q.notBefore) {
		return f.retryAt
	}
	return q.notBefore
}
