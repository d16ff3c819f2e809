package jobs

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/stintq/stint/internal/action"
	"github.com/stintq/stint/internal/store"
)

// Rescheduling is what came of [Reschedule].
type Rescheduling string

// The outcomes of [Reschedule]. Only the first changes the job.
const (
	// RescheduleDone means that the job has its new time.
	RescheduleDone Rescheduling = "rescheduled"
	// RescheduleRunning means that a worker holds the job, and has started it or is about to.
	RescheduleRunning Rescheduling = "running"
	// RescheduleTooLate means that the job has ended, is a dead letter, or is past its expiry. A job
	// is also too late to be put off once a newer one has its debounce key.
	RescheduleTooLate Rescheduling = "too_late"
)

// NewPriority makes [Reschedule] also change the job's [Priority].
func NewPriority(p int) ActionOption {
	return func(a *action.Options) {
		var o options
		Priority(p)(&o)
		a.Priority, a.Err = &p, cmp.Or(a.Err, o.err)
	}
}

const rescheduleSQL = `SELECT stint.reschedule($1::bigint, coalesce($2::timestamptz, clock_timestamp()), $3::integer, $4::text)`

// Reschedule makes a job that no worker holds due at another time, also one that is backing off. The
// zero time means now. The job keeps its id, keys, attempts and expiry, so a time after its expiry is
// [ErrInvalid]. It takes [NewPriority] and [Note], and returns [ErrNotFound] for an unknown id.
//
// It waits for another transaction that is changing the job. If db is a transaction, workers pass
// over the job until that ends.
func Reschedule(ctx context.Context, db DB, id int64, at time.Time, opts ...ActionOption) (Rescheduling, error) {
	var when options
	RunAt(at)(&when)
	o, err := action.Apply(action.Note|action.Priority, opts)
	var answer string
	if err = cmp.Or(err, when.err); err == nil {
		var priority any
		if o.Priority != nil {
			priority = int64(*o.Priority)
		}
		err = store.QueryRow(ctx, db, rescheduleSQL, id, orNull(when.RunAt), priority, orNull(o.Note)).Scan(&answer)
	}
	if err != nil {
		return "", fmt.Errorf("reschedule job %d: %w", id, err)
	}
	if answer == "not_found" {
		return "", notFound(id)
	}
	return Rescheduling(answer), nil
}
