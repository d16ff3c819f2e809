package jobs

import (
	"cmp"
	"context"
	"fmt"

	queries "github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/action"
	"github.com/stintq/stint/internal/store"
)

// MoveResult counts the jobs that [MoveQueue] moved, and those that it left, by the reason.
type MoveResult struct {
	Moved             int64 `json:"moved"`
	Running           int64 `json:"running"`            // held by a worker or an open transaction
	KeyTaken          int64 `json:"key_taken"`          // the other queue has a job with the same idempotency or unique key
	PossibleDuplicate int64 `json:"possible_duplicate"` // they may have had their outside effect
	InLine            int64 `json:"in_line"`            // their ordering key's line cannot move as a whole yet
}

// MoveQueue moves the live jobs of a misspelled or renamed queue into another, with their ids,
// keys, outbound keys and options. An idempotency key is then taken in both queues. Dead letters,
// finished jobs and their keys, and settings stay where they are.
//
// A job that may have had its outside effect moves only with [Force], since the other queue's handler
// may not expect a repeat.
//
// A transaction must be READ COMMITTED. Until it ends, no ordering key's turn passes in either queue.
func MoveQueue(ctx context.Context, db DB, from, to string, opts ...ActionOption) (MoveResult, error) {
	o, err := action.Apply(action.Note|action.Force, opts)
	if err := cmp.Or(store.CheckQueue(from), store.CheckQueue(to), err); err != nil {
		return MoveResult{}, fmt.Errorf("move a queue: %w", err)
	}
	row, err := store.Queries(db).MoveQueue(ctx, queries.MoveQueueParams{Source: from, Target: to, Force: o.Force, Note: o.Note})
	if err != nil {
		return MoveResult{}, fmt.Errorf("move queue %q to %q: %w", from, to, err)
	}
	return MoveResult(row), nil
}
