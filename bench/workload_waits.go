package main

import "time"

const (
	waiterDelay metric = "ms from the last blocker's start to its waiter's"
	linkTime    metric = "ms from one link's start to the next, p50"
	blockerCost metric = "µs a blocker, to enqueue the waiter and drain"
)

func init() {
	register(workload{
		name: "fan-in", title: "Jobs, and one that waits for them all", order: 60,
		cases: []benchCase{
			{system: pgBoss, variant: "100,000", run: graph(100_000, 1, true)},
			{system: stint, variant: "10,000", run: graph(10_000, 1, true)},
			{system: stint, variant: "100,000", run: graph(100_000, 1, true)},
		},
		targets: []target{
			faster("fan-in/stint/100,000", 0.7, "drain/stint"),
			faster("fan-in/stint/100,000", 0, "fan-in/pg-boss/100,000"),
			{of: "fan-in/stint/100,000", metric: waiterDelay, atMost: 100},
			{of: "fan-in/stint/100,000", metric: blockerCost, against: []caseID{"fan-in/stint/10,000"}, atMost: 1.5},
		},
	})
	register(workload{
		name: "chains", title: "1,000 chains of 20 jobs", order: 61,
		cases:   each(graph(1000, 20, false), pgBoss, stint),
		targets: []target{faster("chains/stint", 0.25, "drain/stint"), faster("chains/stint", 3, "chains/pg-boss")},
	})
	register(workload{
		name: "link", title: "One chain, on an idle worker", order: 131,
		cases: each(oneChain, stintDefaults),
		targets: []target{{
			of: "link/stint-defaults", metric: linkTime, against: []caseID{"latency/stint-defaults"}, againstMetric: pickupMedian, atMost: 1,
		}},
	})
	register(workload{
		name: "beside-waiting", title: "Beside a million jobs that wait for another", order: 62, long: true,
		cases:   each(besideWaiting, stint),
		targets: []target{faster("beside-waiting/stint", 0.95, "drain/stint")},
	})
}

// chainsSQL enqueues the next link of $1 chains. Job n waits for job n - $1.
const chainsSQL = `
SELECT count(*) FROM stint.enqueue_many((
	SELECT jsonb_agg(jsonb_build_object('queue', 'q0', 'payload', jsonb_build_object('n', n), 'after', ARRAY[id]) ORDER BY n)
	FROM (SELECT id, (payload -> 'n')::integer + $1::integer AS n FROM stint._live_jobs ORDER BY id DESC LIMIT $1::integer) AS last))`

// enqueueGraph commits the first links before the rest, which is the harder case for stint.
func (t *trial) enqueueGraph(chains, length int, waiter bool) error {
	if t.system.driver != "stint" {
		producer, err := t.child(spec{settings: settings{Pool: 2}})
		if err == nil {
			_, err = producer.ask(request{Op: opGraph, Jobs: []int{chains, length, map[bool]int{true: 1}[waiter]}})
		}
		return err
	}
	for range length - 1 {
		if _, err := t.db.Exec(t.ctx, chainsSQL, chains); err != nil {
			return err
		}
	}
	_, err := t.db.Exec(t.ctx, `SELECT stint.enqueue('q0', jsonb_build_object('n', count(*)), options => jsonb_build_object('after', array_agg(id)))
		FROM stint.jobs WHERE $1 HAVING $1`, waiter)
	return err
}

func graph(size, length int, waiter bool) func(*trial) error {
	return func(t *trial) error {
		chains, first := t.size(size), backlog{}
		if t.system.driver == "stint" {
			first.jobs = chains
		}
		if err := t.prepare(first); err != nil {
			return err
		}
		began := time.Now()
		if err := t.enqueueGraph(chains, length, waiter); err != nil {
			return err
		}
		enqueueing := time.Since(began)
		if err := vacuumFilled(t.ctx, t.url); err != nil {
			return err
		}
		s := spec{}
		if t.backlog.jobs = chains * length; waiter {
			t.backlog.jobs++
			s.Timed = t.backlog.jobs
		}
		if err := t.checkpoint(); err != nil {
			return err
		}
		if err := t.runDrain(s, t.peerLimit(10*time.Second)); err != nil || !waiter || t.result.Stopped {
			return err
		}
		times := starts(t.tallies)
		waited, last := times[chains], time.Time{}
		for n, at := range times {
			if n < chains && at.After(last) {
				last = at
			}
		}
		t.set(waiterDelay, milliseconds(waited.Sub(last)))
		t.set(blockerCost, (enqueueing.Seconds()+t.result.Seconds)*1e6/float64(chains))
		return nil
	}
}

func oneChain(t *trial) error {
	total := t.size(500)
	if err := t.prepare(backlog{jobs: 1}); err != nil {
		return err
	}
	if err := t.enqueueGraph(1, total, false); err != nil {
		return err
	}
	t.backlog.jobs = total
	if err := t.runDrain(spec{Timed: total}, 0); err != nil {
		return err
	}
	times, gaps := starts(t.tallies), []float64{}
	for n := 1; n < total; n++ {
		gaps = append(gaps, milliseconds(times[n].Sub(times[n-1])))
	}
	t.set(linkTime, median(gaps))
	return nil
}

// waitersSQL makes $1 waiters. Enqueue takes them one by one, which would be most of the trial, so it copies the rows of one.
var waitersSQL = []string{`
SELECT stint.enqueue('q0', options => jsonb_build_object('after', ARRAY[stint.enqueue('later', run_at => now() + interval '1 day')]))
WHERE $1::integer > 0`, `
WITH ids AS MATERIALIZED (SELECT nextval('stint._job_ids') AS id FROM generate_series(2, $1::integer)),
waiters AS (INSERT INTO stint._waiting_jobs
            SELECT c.* FROM stint._waiting_jobs AS w, ids, jsonb_populate_record(w, jsonb_build_object('id', ids.id)) AS c),
edges AS (INSERT INTO stint._blockers SELECT ids.id, e.blocker_id FROM stint._blockers AS e, ids)
INSERT INTO stint._watches SELECT ids.id, part, watched, since, decisive, regardless, pending FROM stint._watches, ids`}

func besideWaiting(t *trial) error { return t.drainBeside(waitersSQL...) }

// drainBeside is the plain drain, after statements that each take a million as their argument.
func (t *trial) drainBeside(statements ...string) error {
	err := t.prepare(backlog{jobs: t.size(drainJobs)})
	for _, statement := range statements {
		if err == nil {
			_, err = t.db.Exec(t.ctx, statement, t.size(1_000_000))
		}
	}
	if err == nil {
		err = vacuumFilled(t.ctx, t.url)
	}
	if err == nil {
		err = t.checkpoint()
	}
	if err != nil {
		return err
	}
	return t.runDrain(spec{}, 0)
}
