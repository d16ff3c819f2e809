package main

import "time"

// drainJobs is also the size of the drains that are compared with this one.
const drainJobs = 300_000

func init() {
	register(workload{
		name:  "drain",
		title: "Drain 300,000 no-op jobs",
		order: 10,
		// stint goes last, to be nearest in time to the workloads that are held to its rate here.
		cases: each(func(t *trial) error {
			return t.drain(backlog{jobs: t.size(drainJobs)}, spec{}, t.peerLimit(6*time.Second))
		}, river, graphile, pgBoss, stintDefaults, stint),
		targets: []target{
			faster("drain/stint", 5, "drain/river"),
			faster("drain/stint", 2, "drain/graphile"),
			faster("drain/stint", 3, "drain/pg-boss"),
			{of: "drain/stint-defaults", metric: rate, against: []caseID{"drain/river", "drain/graphile", "drain/pg-boss"}},
		},
	})
}

func init() {
	register(workload{
		name: "unkept", title: "The same drain with keep_finished: 0", order: 11,
		cases: each(func(t *trial) error {
			if err := t.prepare(backlog{jobs: t.size(drainJobs)}); err != nil {
				return err
			}
			if err := t.configure("q0", `{"keep_finished": "0 seconds"}`); err != nil {
				return err
			}
			return t.runDrain(spec{}, 0)
		}, stint),
		targets: []target{faster("unkept/stint", 7, "drain/river"), faster("unkept/stint", 3, "drain/graphile")},
	})
}
