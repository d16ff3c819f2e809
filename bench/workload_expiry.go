package main

import "time"

const expiredRate metric = "jobs expired a second"

func init() {
	register(workload{
		name:  "expiry",
		title: "A plain queue, on a worker whose other queue has a million jobs that have just expired",
		order: 185,
		long:  true,
		cases: each(besideExpiry, stint),
		targets: []target{
			faster("expiry/stint", 0.25, "drain/stint"),
			{of: "expiry/stint", metric: expiredRate, atLeast: 10_000},
		},
	})
}

func besideExpiry(t *trial) error {
	if err := t.prepare(backlog{jobs: t.size(drainJobs)}); err != nil {
		return err
	}
	// Enqueue takes jobs with options one by one, which would be most of the trial.
	_, err := t.db.Exec(t.ctx, `
		WITH late AS (
			INSERT INTO stint.jobs (id, run_at, created_at, _bytes, priority, _lane, queue, payload, options)
			SELECT nextval('stint._job_ids'), now(), now(), 2, 0, 0, 'q1', '{}', jsonb_build_object('expires_at', now())
			FROM generate_series(1, $1::integer) RETURNING id)
		INSERT INTO stint._expiries (job_id, expires_at) SELECT id, now() FROM late`, t.size(1_000_000))
	if err != nil {
		return err
	}
	if err := t.checkpoint(); err != nil {
		return err
	}
	t.countOnly("queue = 'q0'")
	start := time.Now()
	if err := t.runDrain(spec{Handler: handlerNoop, settings: t.system.tuned[handlerNoop], Queues: queueNames(2)}, 0); err != nil {
		return err
	}
	var expired float64
	elapsed := time.Since(start)
	if err := t.db.QueryRow(t.ctx, `SELECT count(*) FROM stint._unsuccessful`).Scan(&expired); err != nil {
		return err
	}
	t.set(expiredRate, expired/elapsed.Seconds())
	return nil
}
