package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

const (
	handlerStuck = "stuck" // as handlerNoop, but puts a job with an ordering key off until tomorrow

	parkingTime metric = "ms to set the line aside"
	parkedRate  metric = "jobs/s after that"
)

func init() {
	stintHandlers[handlerStuck] = func(q jobs.Queue[payload], _ spec, mark func(int)) worker.Handler {
		return worker.AtLeastOnce(q, func(_ context.Context, job *worker.Job[payload]) error {
			if job.OrderingKey != "" {
				return worker.Snooze(24 * time.Hour)
			}
			mark(job.Payload.N)
			return nil
		})
	}
	register(workload{
		name:  "stuck-key",
		title: "Behind 100,000 jobs of one stuck ordering key",
		order: 52,
		cases: each(stuckKey, stint),
		targets: []target{
			{of: "stuck-key/stint", metric: parkedRate, against: []caseID{"drain/stint"}, againstMetric: rate, atLeast: 0.8},
			faster("stuck-key/stint", 0, "drain/stint"),
		},
	})
	register(workload{
		name:  "ordered",
		title: "Jobs that all have an ordering key",
		order: 53,
		cases: []benchCase{
			{system: stint, variant: "1,000 keys", run: ordered(40_000, 1000)},
			{system: stint, variant: "one key", run: ordered(2000, 1)},
			{system: stint, variant: "one key, in runs", run: orderedRuns},
		},
		targets: []target{faster("ordered/stint/1,000 keys", 0.3, "drain/stint"), faster("ordered/stint/one key, in runs", 0, "ordered/stint/one key")},
	})
}

// stuckKey puts the line in front of the other jobs, where no worker has seen it yet.
func stuckKey(t *trial) error {
	others := t.size(drainJobs)
	line := fmt.Sprintf(`CASE WHEN n < %d THEN '{}' ELSE '{"ordering_key": "stuck", "run_at": "2020-01-01Z"}' END::jsonb`, others)
	if err := t.prepare(backlog{jobs: others + t.size(100_000), options: line}); err != nil {
		return err
	}
	t.backlog.jobs = others
	t.countOnly("ordering_key IS NULL")
	if err := t.runDrain(spec{Handler: handlerStuck, settings: t.system.tuned[handlerNoop]}, 0); err != nil {
		return err
	}
	// The last moment at which no other job had run.
	parked := t.result.Curve[max(0, slices.IndexFunc(t.result.Curve, func(p point) bool { return p.Jobs > 0 })-1)].Seconds
	t.set(parkingTime, parked*1000)
	t.set(parkedRate, float64(others)/(t.result.Seconds-parked))
	return nil
}

func orderedRuns(t *trial) error {
	s := spec{Handler: handlerBatch, InOrder: true}
	if err := t.drain(backlog{jobs: t.size(50_000), options: `'{"ordering_key": "key"}'`}, s, 0); err != nil {
		return err
	}
	var overtakes int
	err := t.db.QueryRow(t.ctx, `SELECT count(*) FROM (SELECT finished_at < lag(finished_at) OVER (ORDER BY id) FROM stint.finished_jobs) AS f (early) WHERE early`).Scan(&overtakes)
	if err == nil && overtakes > 0 {
		err = fmt.Errorf("%d jobs finished out of order", overtakes)
	}
	return err
}

func ordered(total, keys int) func(*trial) error {
	return func(t *trial) error {
		return t.drain(backlog{jobs: t.size(total), options: fmt.Sprintf("jsonb_build_object('ordering_key', 'key-' || n %% %d)", keys)}, spec{}, 0)
	}
}
