package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/jsonb"
	"github.com/stintq/stint/internal/trial"
)

// Checkpoint stores v, as JSON of up to 1 MiB, as the job's progress. It commits at once, outside
// any transaction of the handler's, and returns [ErrLeaseLost] if the job is no longer this attempt's.
//
// An outside handler's next attempt finds it in LastCheckpoint. A transactional handler's does not,
// since the work that it describes was rolled back: there it only shows how far the job has got.
func (j *Job[A]) Checkpoint(ctx context.Context, v any) error {
	progress, err := jsonb.Encode(v, maxResultBytes)
	if a := j.attempt; err == nil && a != nil {
		err = a.run.checkpoint(ctx, a, progress)
	}
	if err != nil {
		return fmt.Errorf("checkpoint job %d: %w", j.ID, err)
	}
	return nil
}

func (r *run) checkpoint(ctx context.Context, a *attempt, progress string) error {
	if r.trial != nil {
		r.trial.update(a.info.ID, func(o *trial.Outcome) { o.Checkpoint = json.RawMessage(progress) })
		return nil
	}
	// Checkpoints leave a connection for recording outcomes.
	select {
	case r.checkpointing <- struct{}{}:
		defer func() { <-r.checkpointing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for {
		held, err := r.queries.Checkpoint(ctx, db.CheckpointParams{ID: a.info.ID, Token: a.token, Progress: progress})
		if err == nil && !held {
			return ErrLeaseLost
		}
		// With no room on the server for another connection, it waits for one that the worker has.
		if sqlState(err) != stateTooManyConnections || !sleep(ctx, 50*time.Millisecond, nil) {
			return err
		}
	}
}
