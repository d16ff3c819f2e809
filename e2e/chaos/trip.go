package main

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/flow"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

const trailSQL = `INSERT INTO trail VALUES ($1, $2, clock_timestamp())`

// trip is a flow with every kind of wait. A doomed one fails at its ticket.
func (h *handlers) trip(ctx context.Context, f *flow.Flow, job *worker.Job[payload]) error {
	undo := func(step string) flow.Option { return flow.Undo(undos, payload{Flow: job.ID, Step: "undo " + step}) }
	write := func(sql string, args ...any) func(context.Context, pgx.Tx) (bool, error) {
		return func(ctx context.Context, tx pgx.Tx) (bool, error) {
			_, err := tx.Exec(ctx, sql, args...)
			return true, err
		}
	}
	if _, err := flow.Step(ctx, f, "reserve", write(trailSQL, job.ID, "reserve"), undo("reserve")); err != nil {
		return err
	}
	charge, err := flow.Start(ctx, f, "charge", legs, payload{Flow: job.ID, Step: "charge", Flaky: job.Payload.Flaky}, undo("charge"))
	if err != nil {
		return err
	}
	if _, err := flow.Await[bool](ctx, f, "charge done", 0); err != nil {
		return err
	}
	if _, err := flow.Result[any](ctx, f, charge); err != nil {
		return err
	}
	if _, err := flow.AtLeastOnce(ctx, f, "notify", func(ctx context.Context, attempt flow.Attempt) (bool, error) {
		return true, callProvider(ctx, h.Provider, job.ID, attempt.OutboundKey, attempt.PossibleDuplicate)
	}); err != nil {
		return err
	}
	if err := flow.Sleep(ctx, f, "rest", 50*time.Millisecond); err != nil {
		return err
	}
	if _, err := flow.Call[any](ctx, f, "ticket", legs, payload{Flow: job.ID, Step: "ticket", Doomed: job.Payload.Doomed}, undo("ticket")); err != nil {
		return err
	}
	_, err = flow.Step(ctx, f, "record", write(effectSQL, job.ID))
	return err
}

// leg is the handler of a trip's children and undo jobs.
func (h *handlers) leg(ctx context.Context, tx pgx.Tx, job *worker.Job[payload]) error {
	p := job.Payload
	if _, err := tx.Exec(ctx, trailSQL, p.Flow, p.Step); err != nil {
		return err
	}
	if p.Step == "charge" {
		// It is too late once the flow has been cancelled.
		if err := jobs.Signal(ctx, tx, p.Flow, "charge done", true); err != nil && !errors.Is(err, jobs.ErrTooLate) {
			return err
		}
	}
	return h.single(ctx, tx, job)
}
