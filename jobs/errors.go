package jobs

import (
	"errors"
	"fmt"

	"github.com/stintq/stint/internal/store"
)

// Test for these with [errors.Is]. If it was the database that refused, [errors.As] also finds the
// driver's own error.
var (
	// ErrInvalid means that an argument breaks a rule or a limit, so trying again will not help.
	// An enqueue finds that out before it sends anything, and leaves a transaction usable.
	ErrInvalid = store.ErrInvalid

	// ErrNotFound means that there is no such job: it never committed, or retention has removed it.
	ErrNotFound = store.ErrNotFound

	// ErrQueueFull means that the queue is at its max_depth. Like any error that the database
	// raises, it aborts a transaction.
	ErrQueueFull = store.ErrQueueFull

	// ErrKeyTaken means that the job which has an idempotency, unique or debounce key cannot stand for
	// this one: it is another tenant's, is being cancelled, or was cancelled after it may have had its
	// effect. It aborts a transaction too. From [Replay] it means that a live job has the dead letter's
	// unique key, and leaves a transaction usable.
	ErrKeyTaken = store.ErrKeyTaken

	// ErrCancelled means that the job waited for was cancelled, was discarded or expired.
	ErrCancelled = errors.New("cancelled")
)

// DeadError means that the job waited for is a dead letter.
type DeadError struct {
	ID        int64
	Queue     string
	Reason    Reason
	LastError string
	Attempts  int
}

// Error names the job, its reason and its last error.
func (e *DeadError) Error() string {
	return fmt.Sprintf("job %d of queue %q is a dead letter (%s): %s", e.ID, e.Queue, e.Reason, e.LastError)
}
