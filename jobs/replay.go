package jobs

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/action"
	"github.com/stintq/stint/internal/jsonb"
	"github.com/stintq/stint/internal/store"
)

// ErrNeedsForce means that a dead letter may have had its effect: its reason is outcome_unknown or
// unrecorded. Find out, then use [Resolve] if it did, or [Force] if it did not. From [Replay] it can
// also mean that the dead letter has [Conflicts], which the error then names.
var ErrNeedsForce = errors.New("this needs force")

// StateError means that a job is not in a state that allows what was asked: only a dead letter can
// be replayed, resolved or discarded, and only a job that has ended can be erased.
type StateError struct {
	Job *Info // as it was just afterwards
}

// Error names the job's state.
func (e *StateError) Error() string { return fmt.Sprintf("its state is %s", e.Job.State) }

// Replay makes a dead letter a job again, due now, with its id, key and options, and with fresh
// attempts. It returns [ErrNeedsForce] if that could repeat an effect that must not be repeated,
// or if the job has [Conflicts]. An on_dead follow-up that has not started is cancelled. While
// another job has its [UniqueKey], it returns [ErrKeyTaken].
//
// Like [Resolve], [Discard] and [Erase], it needs operator access, and returns [ErrNotFound] or a
// [*StateError] for an id that it cannot act on. Those refusals leave a transaction usable.
func Replay(ctx context.Context, conn DB, id int64, opts ...ActionOption) error {
	return decide(ctx, conn, "replay", id, opts, func(o action.Options) (string, error) {
		return store.Queries(conn).Replay(ctx, db.ReplayParams{
			ID: id, Payload: o.Payload, Force: o.Force, Note: o.Note, NewOutboundKey: o.NewOutboundKey,
		})
	})
}

// Resolve finishes a dead letter as succeeded without running it, for a job that did happen. A nil
// result keeps the one that its handler reported, if any. An on_dead follow-up that has not
// started is cancelled.
func Resolve(ctx context.Context, conn DB, id int64, result any, opts ...ActionOption) error {
	return decide(ctx, conn, "resolve", id, opts, func(o action.Options) (string, error) {
		text, err := jsonb.Encode(result, jsonb.MaxPayload)
		if err != nil {
			return "", store.Invalidf("result: %w", err)
		}
		if text == "null" {
			text = ""
		}
		return store.Queries(conn).Resolve(ctx, db.ResolveParams{ID: id, Result: text, Note: o.Note})
	})
}

// Discard gives up on a dead letter. Its idempotency key is freed, unless it may have been sent.
// Like [Replay], it can return [ErrNeedsForce].
func Discard(ctx context.Context, conn DB, id int64, opts ...ActionOption) error {
	return decide(ctx, conn, "discard", id, opts, func(o action.Options) (string, error) {
		return store.Queries(conn).Discard(ctx, db.DiscardParams{ID: id, Force: o.Force, Note: o.Note})
	})
}

// Erase scrubs a finished or dead job's payload, errors, metadata, checkpoint and result from every
// table, the audit log included. A dead letter is discarded, whatever its reason. The job's keys
// are kept, and its idempotency key still deduplicates.
func Erase(ctx context.Context, conn DB, id int64, opts ...ActionOption) error {
	return decide(ctx, conn, "erase", id, opts, func(o action.Options) (string, error) {
		return store.Queries(conn).Erase(ctx, db.EraseParams{ID: id, Note: o.Note})
	})
}

// decide checks opts, sends them, and makes an error of an answer that refuses.
func decide(ctx context.Context, conn DB, verb string, id int64, opts []ActionOption, send func(action.Options) (string, error)) error {
	var answer string
	takes := action.Note | action.Force
	if verb == "replay" {
		takes |= action.Payload | action.NewOutboundKey
	}
	o, err := action.Apply(takes, opts)
	if err == nil {
		answer, err = send(o)
	}
	switch answer {
	case "needs_force":
		err = needsForce(ctx, conn, id, verb == "replay")
	case "key_taken":
		err = &store.Refusal{Kind: ErrKeyTaken, Message: "a live job has its unique key", Hint: "Replay it once that job has ended, or discard it."}
	case "undone":
		err = &store.Refusal{Kind: ErrInvalid, Message: "it is a flow that has been undone", Hint: "Discard it, and start a new one."}
	case "not_found", "not_dead", "not_finished":
		info, getErr := Get(ctx, conn, id)
		if getErr != nil {
			return getErr
		}
		err = &StateError{info}
	}
	if err != nil {
		return fmt.Errorf("%s job %d: %w", verb, id, err)
	}
	return nil
}

// needsForce returns an [ErrNeedsForce] that says why, as far as that can still be seen.
func needsForce(ctx context.Context, conn DB, id int64, replay bool) error {
	scope, err := DeadScope(ctx, conn, DeadFilter{IDs: []int64{id}}, func(o *action.Options) { o.ForReplay = replay })
	if err != nil {
		return errors.Join(ErrNeedsForce, err)
	}
	why := scope.LeftOutConflicts.String()
	if scope.LeftOutInDoubt > 0 {
		why = strings.TrimSuffix("it may have had its effect, and "+why, ", and ")
	}
	if why == "" {
		return ErrNeedsForce
	}
	return fmt.Errorf("%s, so %w", why, ErrNeedsForce)
}
