package jobs

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/stintq/stint/internal/store"
)

// Wait blocks until a job ends, and returns its result as an R: the zero R if it stored none. For a
// job that did not succeed the error is a [*DeadError] or [ErrCancelled]. If ctx ends first, or the
// database fails, the job goes on and can be waited for again.
//
// Commit the job first, and pass a pool. A transaction is [ErrInvalid], because no worker sees a job
// that is uncommitted. Wait holds no connection between looks, which come after a tenth of the time
// waited so far, and at least twice a second.
func Wait[R any](ctx context.Context, pool DB, id int64) (R, error) {
	var result R
	info, err := waitForEnd(ctx, pool, id)
	switch {
	case err != nil:
		return result, err
	case info.State == StateDead:
		return result, &DeadError{ID: id, Queue: info.Queue, Reason: info.Reason, LastError: info.LastError, Attempts: info.Attempts}
	case info.State == StateCancelled:
		return result, fmt.Errorf("job %d was %w", id, ErrCancelled)
	case info.State != StateSucceeded:
		return result, fmt.Errorf("job %d was %w: it ended as %s", id, ErrCancelled, info.State)
	case info.Result == nil:
		return result, nil
	}
	if err := json.Unmarshal(info.Result, &result); err != nil {
		return *new(R), fmt.Errorf("job %d succeeded, but its result does not fit %T: %w", id, result, err)
	}
	return result, nil
}

func waitForEnd(ctx context.Context, pool DB, id int64) (*Info, error) {
	if store.IsTransaction(pool) {
		return nil, store.Invalidf("wait for job %d: a transaction could wait forever; commit it, and pass the pool", id)
	}
	for start := time.Now(); ; {
		live, err := store.Queries(pool).JobIsLive(ctx, id)
		if err != nil {
			return nil, fmt.Errorf("wait for job %d: %w", id, cmp.Or(ctx.Err(), err))
		}
		if !live {
			// It may have been replayed since.
			if info, err := Get(ctx, pool, id); err != nil || !info.FinishedAt.IsZero() {
				return info, err
			}
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("wait for job %d: %w", id, ctx.Err())
		case <-time.After(min(max(time.Since(start)/10, 3*time.Millisecond), 500*time.Millisecond)):
		}
	}
}
