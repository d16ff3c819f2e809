package main

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stintq/stint/inspect"
)

const (
	statusTime  metric = "ms for status"
	doctorTime  metric = "ms for doctor"
	historyTime metric = "ms for a day's history"
	traceTime   metric = "ms for trace"
)

func init() {
	w := workload{
		name:      "status",
		title:     "Diagnosing with a million live and five million finished jobs, in 200 busy queues",
		order:     175,
		inHarness: true,
		long:      true,
		cases:     each(diagnose, stint),
	}
	for _, m := range append([]metric{statusTime, doctorTime, historyTime, traceTime}, slices.Sorted(maps.Keys(pages))...) {
		w.targets = append(w.targets, target{of: "status/stint", metric: m, atMost: 300})
	}
	register(w)
}

// The past is written directly, since running it would take a week.
const (
	fillFinished = `
		INSERT INTO stint.finished_jobs (id, run_at, created_at, finished_at, attempts, crashes, priority, possible_duplicate, state, queue, payload)
		SELECT -n, at, at, at, 1, 0, 0, false, 'succeeded', 'q0', jsonb_build_object('n', n)
		FROM generate_series(1, %d) AS n, LATERAL (SELECT now() - interval '1 day' + n * interval '15 ms') AS t (at)`
	fillDead = `
		INSERT INTO stint.dead_letters (id, queue, payload, reason, last_error, errors, attempts, crashes, possible_duplicate,
			died_at, run_at, created_at, priority, correlation_id, holds_line, _follow_up, _cause)
		SELECT 1e12 + n, 'q0', jsonb_build_object('n', n), 'exhausted', error, '[]', 10, 0, false, now(), now(), now(), 0, 'dead-' || n, false, false,
			stint._cause(error)
		FROM generate_series(1, %d) AS n, concat('timeout ', n) AS error`
	// Every queue has been busy in each minute of a day, with times in 26 buckets: two powers of ten.
	fillStatistics = `
		INSERT INTO stint._statistics (period, at, queue, arrived, due_again, succeeded, retried, died, leases_lost, possible_duplicates,
			largest_payload, wait, run, completion)
		SELECT 'minute', date_trunc('minute', now()) - m * interval '1 minute', 'q' || q, 260, 0, 260, 0, 0, 0, 0, 12, h, h, h
		FROM generate_series(1440, 0, -1) AS m, generate_series(0, 199) AS q,
		     (SELECT jsonb_object_agg(1000 * b, 10) FROM generate_series(1, 26) AS b) AS histogram (h)
		WHERE m < 60 OR q < %d`
)

func diagnose(t *trial) error {
	half := t.size(500_000)
	if err := t.prepare(backlog{jobs: half, queues: 200}); err != nil {
		return err
	}
	if err := fill(t.ctx, t.url, stint, backlog{}, half, 2*half); err != nil {
		return err
	}
	err := execAt(t.ctx, t.url, fmt.Sprintf(fillFinished, t.size(5_000_000)), fmt.Sprintf(fillDead, t.size(40_000)),
		fmt.Sprintf(fillStatistics, max(1, int(200*t.opts.scale))), "VACUUM ANALYZE")
	if err != nil {
		return err
	}
	// The harness's own planner settings are not a user's, and this server has JIT off, unlike most.
	if _, err := t.db.Exec(t.ctx, "RESET enable_sort; SET jit = on"); err != nil {
		return err
	}

	for m, call := range map[metric]func() error{
		statusTime:  func() error { return checkStatus(t, 2*half) },
		doctorTime:  func() error { _, err := inspect.Doctor(t.ctx, t.db); return err },
		historyTime: func() error { _, err := inspect.History(t.ctx, t.db, "q0", inspect.Day); return err },
		traceTime:   func() error { _, err := inspect.Trace(t.ctx, t.db, "1"); return err },
	} {
		ms, err := medianMilliseconds(call)
		if err != nil {
			return err
		}
		t.set(m, ms)
	}
	return timePages(t)
}

func medianMilliseconds(call func() error) (float64, error) {
	times := make([]float64, 5)
	for i := range times {
		start := time.Now()
		if err := call(); err != nil {
			return 0, err
		}
		times[i] = time.Since(start).Seconds() * 1000
	}
	return median(times), nil
}

func checkStatus(t *trial, live int) error {
	queues, err := inspect.Status(t.ctx, t.db)
	if err != nil {
		return err
	}
	var ready float64
	for _, q := range queues {
		ready += float64(q.Ready)
	}
	if share := ready / float64(live); share < 0.9 || share > 1.1 {
		return fmt.Errorf("status has %.0f ready jobs, of %d", ready, live)
	}
	return nil
}
