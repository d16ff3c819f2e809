package jobs

import (
	"context"
	"fmt"

	queries "github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/action"
	"github.com/stintq/stint/internal/store"
)

// Cancellation is what came of [Cancel].
type Cancellation string

// The outcomes of [Cancel].
const (
	// CancelDone means that the job will not run, also if it was cancelled before.
	CancelDone Cancellation = "cancelled"
	// CancelRequested means that a worker holds the job. Its handler's context ends within a second
	// of the commit and a transactional one rolls back, but the job may finish first. It is also the
	// answer for a flow that is being undone.
	CancelRequested Cancellation = "requested"
	// CancelTooLate means that the job has ended, or is a dead letter.
	CancelTooLate Cancellation = "too_late"
)

// Cancel stops a job, or returns [ErrNotFound]. A cancelled job's idempotency key is free again,
// unless the job may have had an outside effect.
func Cancel(ctx context.Context, db DB, id int64, opts ...ActionOption) (Cancellation, error) {
	var answer string
	o, err := action.Apply(action.Note, opts)
	if err == nil {
		answer, err = store.Queries(db).CancelJob(ctx, queries.CancelJobParams{ID: id, Note: o.Note})
	}
	if err != nil {
		return "", fmt.Errorf("cancel job %d: %w", id, err)
	}
	if answer == "not_found" {
		return "", notFound(id)
	}
	return Cancellation(answer), nil
}
