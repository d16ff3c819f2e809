package main

import (
	"context"
	"fmt"
	"time"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

const (
	handlerHanging = "hanging" // as handlerNoop, but a job with no number hangs until its timeout
	hangTimeout    = 500 * time.Millisecond

	timeoutsToOpen metric = "timeouts until every breaker is open"
	healthyPickup  metric = "ms until a healthy tenant's job starts after that, p99"
)

func init() {
	stintHandlers[handlerHanging] = func(q jobs.Queue[payload], _ spec, mark func(int)) worker.Handler {
		return worker.AtLeastOnce(q, func(ctx context.Context, job *worker.Job[payload]) error {
			if job.Payload.N < 0 {
				<-ctx.Done()
				return ctx.Err()
			}
			mark(job.Payload.N)
			return nil
		}, worker.Timeout(hangTimeout))
	}
	register(workload{
		name: "held-tenants", title: "9,000 tenants, beside 1,000 that are paused, limited or broken and have 300 jobs each", order: 55,
		cases: []benchCase{
			{system: stint, variant: "alone", run: heldTenants(false)},
			{system: stint, variant: "beside the held", run: heldTenants(true)},
		},
		targets: []target{faster("held-tenants/stint/beside the held", 0.8, "held-tenants/stint/alone")},
	})
	register(workload{
		name: "hanging", title: "100 tenants whose jobs hang, under a break_after of 5", order: 186, long: true,
		cases: each(hangingTenants, stintDefaults),
		targets: []target{
			{of: "hanging/stint-defaults", metric: timeoutsToOpen, atMost: 8},
			{of: "hanging/stint-defaults", metric: healthyPickup, atMost: 100},
		},
	})
}

// holdTenants puts every tenth name among the others'. The limited have spent their token, and no trial is due.
const holdTenants = `
SELECT stint.configure_queue('q0', '{"break_after": 1}');
SELECT stint.configure_tenant('q0', 'tenant-' || n * 9 || '-held', CASE n % 3 WHEN 0 THEN '{"paused": true}' ELSE '{"rate": 0.001}' END::jsonb)
FROM generate_series(0, 999) AS n WHERE n % 3 < 2;
INSERT INTO stint._tenant_states (queue, tenant, tokens, refilled_at, idle_at) SELECT queue, name, 0, now(), now() FROM stint.tenants WHERE rate > 0;
INSERT INTO stint._failures (job_id, at, queue, tenant)
SELECT 0, now() + interval '55 seconds', 'q0', 'tenant-' || n * 9 || '-held' FROM generate_series(2, 999, 3) AS n`

func heldTenants(held bool) func(*trial) error {
	return func(t *trial) error {
		total := t.size(drainJobs)
		b := backlog{jobs: total, options: "jsonb_build_object('tenant', 'tenant-' || n % 9000)"}
		if !held {
			return t.drain(b, spec{}, 0)
		}
		if err := t.prepare(b); err != nil {
			return err
		}
		backlogs := backlog{options: "jsonb_build_object('tenant', 'tenant-' || n % 1000 * 9 || '-held')"}
		if err := fill(t.ctx, t.url, t.system, backlogs, total, 2*total); err != nil {
			return err
		}
		if _, err := t.db.Exec(t.ctx, holdTenants); err != nil {
			return err
		}
		if err := vacuumFilled(t.ctx, t.url); err != nil {
			return err
		}
		if err := t.checkpoint(); err != nil {
			return err
		}
		t.countOnly(fmt.Sprint("id <= ", total))
		return t.runDrain(spec{settings: t.system.tuned[handlerNoop]}, 0)
	}
}

func hangingTenants(t *trial) error {
	const healthy = 100
	if err := t.prepare(backlog{}); err != nil {
		return err
	}
	_, err := t.db.Exec(t.ctx, `SELECT stint.configure_queue('q0', '{"break_after": 5}');
		SELECT count(stint.enqueue('q0', '{"n": -1}', tenant => 'hangs-' || n % 100)) FROM generate_series(1, 10000) AS n`)
	if err != nil {
		return err
	}
	start := time.Now()
	workers, err := t.idleWorkers(spec{Handler: handlerHanging, Timed: healthy})
	for open := 0; err == nil && open < 100; {
		if err = t.sleep(20 * time.Millisecond); err == nil {
			err = t.db.QueryRow(t.ctx, `SELECT count(opened_at) FROM stint.tenant_status`).Scan(&open)
		}
	}
	t.set(timeoutsToOpen, float64(time.Since(start))/float64(hangTimeout))
	sent := make([]time.Time, healthy)
	for n := 0; err == nil && n < healthy; n++ {
		// The first waits out the attempts that began before their breakers opened.
		if err = t.sleep(map[bool]time.Duration{true: hangTimeout, false: 30 * time.Millisecond}[n == 0]); err == nil {
			sent[n] = time.Now()
			_, err = t.db.Exec(t.ctx, `SELECT stint.enqueue('q0', $1, tenant => 'well')`, payload{n})
		}
	}
	if err != nil {
		return err
	}
	t.countOnly("tenant = 'well'")
	if _, err := t.settle(workers, healthy); err != nil {
		return err
	}
	tallies, err := t.finish(workers, healthy)
	var pickups []float64
	for n, at := range starts(tallies) {
		pickups = append(pickups, milliseconds(at.Sub(sent[n])))
	}
	t.set(healthyPickup, quantile(pickups, 0.99))
	return err
}
