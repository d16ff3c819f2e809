package flow

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/engine/job"
)

// Step writes to this database exactly once, or computes something that must not change, such as a random id.
// fn runs in the leg's transaction. Its result is kept as JSON of up to 1 MiB. It takes the option [Undo].
//
// An error from fn rolls the whole leg back, even if the flow's function does not return it. To branch on a
// refusal, return that as a value.
func Step[R any](ctx context.Context, f *Flow, name string, fn func(ctx context.Context, tx pgx.Tx) (R, error), opts ...Option) (result R, err error) {
	err = f.call(name, func() error {
		s, _, err := f.reachWith(name, kindStep, opts, optionUndo)
		if err != nil {
			return err
		}
		if s.State == "" {
			tx, err := f.task.Legs.Tx()
			if err != nil {
				return err
			}
			s.began = time.Now()
			v, err := fn(ctx, tx)
			if err != nil {
				return fmt.Errorf("step %q: %w", name, err)
			}
			if err := f.finish(s, v); err != nil {
				return err
			}
		}
		return decode(s, s.Result, &result)
	})
	return result, err
}

// An Attempt is one call of an [AtLeastOnce] step's function.
type Attempt struct {
	// OutboundKey is the idempotency key to pass to the outside service. It is a UUID that no other step or job
	// has, and is the same on every attempt.
	OutboundKey string
	// PossibleDuplicate says that an earlier attempt may have had its effect.
	PossibleDuplicate bool
}

// AtLeastOnce calls an outside service from the flow itself. It first commits the leg so far, so that no lock is
// held during the call. After a failure or a crash fn is called again. Its result goes in with the next commit,
// also if what follows fails. It takes the option [Undo], which applies from when the step has begun.
//
// For an effect that must not happen twice, [Call] a queue that has a [worker.AtMostOnce] handler.
func AtLeastOnce[R any](ctx context.Context, f *Flow, name string, fn func(ctx context.Context, attempt Attempt) (R, error), opts ...Option) (result R, err error) {
	err = f.call(name, func() error {
		s, _, err := f.reachWith(name, kindAtLeastOnce, opts, optionUndo)
		if err != nil {
			return err
		}
		if s.State == "" || s.State == stateBegun {
			attempt := Attempt{job.KeyOf([]byte(f.attempt.OutboundKey + "\x00" + name)), s.State == stateBegun}
			if err := f.begin(s); err != nil {
				return err
			}
			var v R
			if f.task.Legs.Outside(func() { v, err = fn(ctx, attempt) }); err != nil {
				return fmt.Errorf("step %q: %w", name, err)
			}
			if err := f.finish(s, v); err != nil {
				return err
			}
			f.task.Legs.Salvage = f.save([]*step{s}, 0)
		}
		return decode(s, s.Result, &result)
	})
	return result, err
}

// begin commits the leg so far, with s on record as begun.
func (f *Flow) begin(s *step) error {
	if s.State == "" {
		f.note(s, stateBegun)
	} else if err := f.checkGoroutine(s.Name); err != nil {
		return err
	}
	// A further try of one step is no progress, so it leaves the flow's count of attempts alone.
	if len(f.unsaved) == 0 {
		return f.task.Legs.Commit(nil)
	}
	if err := f.task.Legs.Commit(f.save(f.unsaved, 0)); err != nil {
		return err
	}
	f.unsaved, f.task.Legs.Salvage = nil, nil
	f.attempt.Afresh.Store(true)
	return nil
}
