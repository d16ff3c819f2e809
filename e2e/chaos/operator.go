package main

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/jobs"
)

// unblockSQL replays the jobs that faults have killed and others wait for.
const unblockSQL = `
SELECT stint.replay(id) FROM stint.dead_letters WHERE reason = 'crashed' AND queue IN ('trips', 'legs', 'undos', 'parts')`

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
	cancels, err := jobs.PlanBulk(ctx, conn, jobs.BulkCancel, jobs.Filter{States: live, Payload: map[string]bool{"fickle": true}})
	if err != nil {
		return err
	}
	if err := cancels.Run(ctx, conn, jobs.Bulk{}); err != nil {
		return err
	}
	moves, err := jobs.PlanBulk(ctx, conn, jobs.BulkReschedule, jobs.Filter{Queue: charges.Name(), States: live}, jobs.NewRunAt(time.Now()))
	if err != nil {
		return err
	}
	if err := moves.Run(ctx, conn, jobs.Bulk{}); err != nil {
		return err
	}
	_, err = conn.Exec(ctx, unblockSQL)
	return err
}
