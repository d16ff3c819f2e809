package worker

import (
	"fmt"
	"time"

	"github.com/stintq/stint/internal/engine/job"
	"github.com/stintq/stint/internal/schema"
)

var (
	// ErrSchemaOutdated is wrapped by the error of a worker that finds the stint
	// schema missing or older than it needs.
	ErrSchemaOutdated = schema.ErrOutdated

	// ErrLeaseLost is the cause of a handler's context ending when another attempt
	// may have its job.
	ErrLeaseLost = job.ErrLeaseLost

	// ErrStopped is the cause of a handler's context ending when the worker is
	// stopping and its grace has run out. A handler's error that wraps it counts as
	// such a stop, and uses no attempt.
	ErrStopped = job.ErrStopped
)

// Permanent says that trying again cannot help: the job becomes a dead letter at once.
// Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &PermanentError{Err: err}
}

// PermanentError is what [Permanent] returns.
type PermanentError struct{ Err error }

// Error is the text of Err.
func (e *PermanentError) Error() string { return fmt.Sprint(e.Err) }

// Unwrap returns Err.
func (e *PermanentError) Unwrap() error { return e.Err }

// Discard says that the job no longer matters, as when its customer has left. It ends as discarded
// with err as its last error, and its transaction is rolled back. There is no dead letter, follow-up
// or alert. It overrules any other advice in err. Discard(nil) is nil.
//
// The job's idempotency key is freed, unless the job may have had an outside effect. An outside
// handler that has sent nothing says so with Discard(NotSent(err)).
func Discard(err error) error {
	if err == nil {
		return nil
	}
	return &DiscardError{Err: err}
}

// DiscardError is what [Discard] returns.
type DiscardError struct{ Err error }

// Error is the text of Err.
func (e *DiscardError) Error() string { return fmt.Sprint(e.Err) }

// Unwrap returns Err.
func (e *DiscardError) Unwrap() error { return e.Err }

// RetryAfter replaces the backoff before the next attempt with d. The attempt is still
// used, and [NotSent] is not implied. RetryAfter(d, nil) is nil.
//
// The next attempt has the same [Job].OutboundKey, so a service that has stored its answer,
// such as a declined card, repeats it. To ask anew, enqueue a new job.
func RetryAfter(d time.Duration, err error) error {
	if err == nil {
		return nil
	}
	return &RetryAfterError{Delay: d, Err: err}
}

// RetryAfterError is what [RetryAfter] returns.
type RetryAfterError struct {
	Delay time.Duration
	Err   error
	// AtLeast makes Delay a minimum, as an HTTP Retry-After is: the job waits for Delay and
	// up to a quarter more, or for its backoff if that is longer.
	AtLeast bool
}

// Error is the text of Err.
func (e *RetryAfterError) Error() string { return fmt.Sprint(e.Err) }

// Unwrap returns Err.
func (e *RetryAfterError) Unwrap() error { return e.Err }

// Throttled says that a service did nothing because of its rate limit, and asked for a wait of d.
// It implies [NotSent], and uses no attempt. The job waits for d and a random time more, so that
// the jobs that were turned away together do not come back together. One that has met with nothing
// else for three days becomes a dead letter, exhausted. Throttled(d, nil) is nil.
func Throttled(d time.Duration, err error) error {
	if err == nil {
		return nil
	}
	return &ThrottledError{Delay: d, Err: NotSent(err)}
}

// ThrottledError is what [Throttled] returns.
type ThrottledError struct {
	Delay time.Duration
	Err   error
}

// Error is the text of Err.
func (e *ThrottledError) Error() string { return fmt.Sprint(e.Err) }

// Unwrap returns Err.
func (e *ThrottledError) Unwrap() error { return e.Err }

// NotSent says that the outside effect certainly did not happen, as when a connection
// was refused. So even an [AtMostOnce] job is retried, and the retry is not flagged as
// a possible duplicate. NotSent(nil) is nil.
//
// It does not count when net/http may have got err from a redirect or a resend, after the
// request itself had arrived. The client in package outbound makes neither.
func NotSent(err error) error {
	if err == nil {
		return nil
	}
	return &NotSentError{Err: err}
}

// NotSentError is what [NotSent] returns.
type NotSentError struct{ Err error }

// Error is the text of Err.
func (e *NotSentError) Error() string { return fmt.Sprint(e.Err) }

// Unwrap returns Err.
func (e *NotSentError) Unwrap() error { return e.Err }

// Snooze says that nothing was done, and that the job should run again after d. It
// uses no attempt, and a transaction is rolled back.
func Snooze(d time.Duration) error {
	return &SnoozeError{Delay: d}
}

// SnoozeError is what [Snooze] returns.
type SnoozeError struct{ Delay time.Duration }

// Error says for how long.
func (e *SnoozeError) Error() string { return fmt.Sprintf("snoozed for %v", e.Delay) }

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
