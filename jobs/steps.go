package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/action"
	"github.com/stintq/stint/internal/jsonb"
	"github.com/stintq/stint/internal/store"
)

// ErrTooLate means that a signal was not sent, because its flow has ended or is being undone.
var ErrTooLate = errors.New("too late")

// Signal sends the flow with this id a signal, for flow.Await or flow.First. If conn is a transaction, the
// signal exists if and only if that commits. It is kept until the flow awaits its name. The payload may be
// nil, and is at most 1 MiB as JSON.
//
// It returns [ErrNotFound] or [ErrTooLate], which leave a transaction usable, or [ErrQueueFull] if the flow has
// 1,000 signals that it has not read.
func Signal(ctx context.Context, conn DB, id int64, name string, payload any) error {
	_, err := SignalOnce(ctx, conn, id, name, payload, "")
	return err
}

// SignalOnce is [Signal] for a sender that may repeat itself, such as a webhook. If the flow was sent this key
// before, nothing is sent and duplicate is true.
func SignalOnce(ctx context.Context, conn DB, id int64, name string, payload any, key string) (duplicate bool, err error) {
	var answer string
	text, err := jsonb.Encode(payload, jsonb.MaxPayload)
	if err != nil {
		err = store.Invalidf("payload: %w", err)
	} else if err = store.CheckName("a signal's name", name); err == nil {
		answer, err = store.Queries(conn).Signal(ctx, db.SignalParams{ID: id, Name: name, Payload: text, Key: key})
	}
	switch answer {
	case "not_found":
		return false, notFound(id)
	case "too_late":
		err = fmt.Errorf("%w: it has ended, or is being undone", ErrTooLate)
	}
	if err != nil {
		return false, fmt.Errorf("signal job %d: %w", id, err)
	}
	return answer == "duplicate", nil
}

// A Step is a row of stint.steps: what a flow has done, or waits for. Fields that do not apply to its Kind are zero.
type Step struct {
	Seq  int    `json:"seq"`
	Name string `json:"name"`
	// Kind is step, at_least_once, call, start, call_many, sleep, await or first.
	Kind string `json:"kind"`
	// State is done, begun (an outside call with no result yet), waiting, failed, timed_out or erased.
	State  string          `json:"state"`
	Result json.RawMessage `json:"result,omitzero"`
	// Error is the last error of its first child that failed.
	Error      string    `json:"error,omitzero"`
	StartedAt  time.Time `json:"started_at"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	Deadline   time.Time `json:"deadline,omitzero"`
	// Signals are the names that it waits or waited for, and Winner is what came first.
	Signals []string `json:"signals,omitzero"`
	Winner  string   `json:"winner,omitzero"`
	// ChildID is the first of the jobs that it started. Of those Children, Live have not ended and Dead are dead letters.
	ChildID  int64 `json:"child_id,omitzero"`
	Children int   `json:"children,omitzero"`
	Live     int   `json:"live,omitzero"`
	Dead     int   `json:"dead,omitzero"`
	// DeadID is one of those dead letters.
	DeadID int64 `json:"dead_id,omitzero"`
	// UndoState is empty until the undo reaches it. Then it is skipped, live, dead or how job UndoID finished.
	UndoQueue string `json:"undo_queue,omitzero"`
	UndoID    int64  `json:"undo_id,omitzero"`
	UndoState string `json:"undo_state,omitzero"`
}

// Steps returns a flow's steps in the order in which it reached them. Any other job has none.
func Steps(ctx context.Context, conn DB, id int64) (steps []Step, err error) {
	text, err := store.Queries(conn).Steps(ctx, id)
	if err == nil {
		err = json.Unmarshal([]byte(text), &steps)
	}
	if err != nil {
		return nil, fmt.Errorf("read the steps of job %d: %w", id, err)
	}
	return steps, nil
}

// RepairStep replaces the result of a step of a flow that is not running, and keeps the old one in the audit
// log. A flow that died of that result then needs a [Replay]. It needs operator access.
func RepairStep(ctx context.Context, conn DB, id int64, step string, result any, opts ...ActionOption) error {
	var answer, text string
	o, err := action.Apply(action.Note, opts)
	if err == nil {
		if text, err = jsonb.Encode(result, jsonb.MaxPayload); err != nil {
			err = store.Invalidf("result: %w", err)
		}
	}
	if err == nil {
		answer, err = store.Queries(conn).RepairStep(ctx, db.RepairStepParams{ID: id, Step: step, Result: text, Note: o.Note})
	}
	switch answer {
	case "no_step":
		err = store.NotFoundf("it has no such step on record")
	case "no_result":
		err = store.Invalidf("the step is still waiting, has failed or is a CallMany, so it has no result to replace")
	case "not_found", "running", "too_late":
		info, getErr := Get(ctx, conn, id)
		if getErr != nil {
			return getErr
		}
		err = &StateError{info}
	}
	if err != nil {
		return fmt.Errorf("repair step %q of job %d: %w", step, id, err)
	}
	return nil
}
