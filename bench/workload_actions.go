package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/jobs"
)

func init() {
	w := workload{name: "actions", title: "A bulk action on a million keyed jobs, beside a worker", order: 201, inHarness: true, long: true}
	for _, action := range []jobs.BulkAction{jobs.BulkCancel, jobs.BulkReschedule, jobs.BulkRerun, jobs.BulkErase} {
		w.cases = append(w.cases, benchCase{system: stint, variant: string(action), run: bulkAction(action)})
		w.targets = append(w.targets, target{of: caseID("actions/stint/" + action), metric: rate, atLeast: 10_000})
	}
	register(w)
}

// bulkAction times the plan and the run. A rerun and an erasure take finished jobs, and the erasure a whole tenant.
func bulkAction(action jobs.BulkAction) func(*trial) error {
	return func(t *trial) error {
		total := t.size(1_000_000)
		if err := t.prepare(backlog{jobs: total, keyed: true, options: `'{"tenant": "acme"}'`}); err != nil {
			return err
		}
		var options []jobs.ActionOption
		switch action {
		case jobs.BulkReschedule:
			options = append(options, jobs.NewRunAt(time.Now().Add(time.Hour)))
		case jobs.BulkRerun:
			options = append(options, jobs.Force())
			fallthrough
		case jobs.BulkErase:
			if err := t.runDrain(spec{}, 0); err != nil {
				return err
			}
		}
		if err := errors.Join(vacuumFilled(t.ctx, t.url), t.checkpoint()); err != nil {
			return err
		}
		if _, err := t.idleWorkers(spec{Queues: []string{"other"}}); err != nil {
			return err
		}
		// The harness's own connection has planner settings that an operator's would not.
		operator, err := pgx.Connect(t.ctx, t.url)
		if err != nil {
			return err
		}
		defer operator.Close(t.ctx)

		start := time.Now()
		plan, err := jobs.PlanBulk(t.ctx, operator, action, jobs.Filter{Tenant: "acme"}, options...)
		if err == nil {
			err = plan.Run(t.ctx, operator, jobs.Bulk{})
		}
		if err != nil {
			return err
		}
		if plan.Done != total {
			return fmt.Errorf("it took %d of %d jobs", plan.Done, total)
		}
		return t.setRate(total, time.Since(start))
	}
}
