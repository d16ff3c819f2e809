package main

import (
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/jobs"
)

func init() {
	register(workload{
		name:      "replay",
		title:     "Replay 100,000 dead letters, unpaced",
		order:     200,
		inHarness: true,
		long:      true,
		cases:     each(replayDeadLetters, stint),
		targets:   []target{{of: "replay/stint", metric: rate, atLeast: 10_000}},
	})
}

// buryBacklog makes dead letters of $1 jobs, through the calls that a worker makes.
const buryBacklog = `
WITH claimed AS MATERIALIZED (
	SELECT id FROM stint._claim(1, 1, 600, $1, 2000000000, true, jsonb_build_array(jsonb_build_object(
		'queue', 'q0', 'guarantee', 't', 'want', $1::integer, 'slots', $1::integer,
		'lanes', '[{"lane": 0, "run_at": "-infinity", "id": 0}]'::jsonb))) WHERE id <> 0)
SELECT stint._settle(jsonb_agg(jsonb_build_object(
	'id', id, 'token', 1, 'kind', 'error', 'charge', 'attempt', 'reason', 'exhausted', 'error', 'status 503')), 'bench')
FROM claimed GROUP BY id / 1000`

func replayDeadLetters(t *trial) error {
	total := t.size(100_000)
	if err := t.prepare(backlog{jobs: total, keyed: true}); err != nil {
		return err
	}
	if _, err := t.db.Exec(t.ctx, buryBacklog, total); err != nil {
		return err
	}
	if err := errors.Join(vacuumFilled(t.ctx, t.url), t.checkpoint()); err != nil {
		return err
	}
	// The harness's own connection has planner settings that an operator's would not.
	operator, err := pgx.Connect(t.ctx, t.url)
	if err != nil {
		return err
	}
	defer operator.Close(t.ctx)

	start := time.Now()
	scope, err := jobs.DeadScope(t.ctx, operator, jobs.DeadFilter{Queue: "q0"})
	if err != nil {
		return err
	}
	progress, err := scope.Replay(t.ctx, operator, jobs.Bulk{})
	if err != nil {
		return err
	}
	if err := t.setRate(progress.Done, time.Since(start)); err != nil {
		return err
	}
	return t.checkRows("SELECT (payload ->> 'n')::int FROM stint.jobs WHERE errors IS NOT NULL", total, 0)
}
