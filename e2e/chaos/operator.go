package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/jobs"
)

// blockingDeadSQL finds the jobs that faults have killed and others wait for.
const blockingDeadSQL = `FROM stint.dead_letters WHERE reason = 'crashed' AND queue IN ('trips', 'legs', 'undos', 'parts')`

// operate does what a person would until ctx ends. A fault may cut any of it short.
func (h *harness) operate(ctx context.Context) {
	for pause(ctx, 2*time.Second) {
		if err := h.actInBulk(ctx); err != nil && ctx.Err() == nil {
			fmt.Fprintln(h.log, "operator:", err)
		}
	}
}

func (h *harness) actInBulk(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	conn, err := pgx.Connect(ctx, h.cluster.url())
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	live := []jobs.State{jobs.StateWaiting, jobs.StateScheduled, jobs.StateReady, jobs.StateRunning}
	run := func(plan *jobs.Plan, err error) error {
		if err != nil {
			return err
		}
		return plan.Run(ctx, conn, jobs.Bulk{})
	}
	if err := errors.Join(
		run(jobs.PlanBulk(ctx, conn, jobs.BulkCancel, jobs.Filter{States: live, Payload: map[string]bool{"fickle": true}})),
		run(jobs.PlanBulk(ctx, conn, jobs.BulkReschedule, jobs.Filter{Queue: charges.Name(), States: live}, jobs.NewRunAt(time.Now()))),
	); err != nil {
		return err
	}
	_, err = conn.Exec(ctx, `SELECT stint.replay(id) `+blockingDeadSQL)
	return err
}
