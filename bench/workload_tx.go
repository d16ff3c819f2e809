package main

import "time"

func init() {
	register(workload{
		name:  "tx",
		title: "An INSERT, its record and the acknowledgement in a transaction a job",
		order: 80,
		cases: []benchCase{
			// River does not document this, but much of its time here goes into planning its completion.
			{system: river, run: transactional("force_generic_plan")},
			{system: river, variant: "default plans", run: transactional("auto")},
			{system: stintDefaults, run: transactional("auto")},
			{system: stint, run: transactional("auto")},
			{system: stint, variant: "ten together", run: func(t *trial) error {
				return t.drain(backlog{jobs: t.size(50_000), keyed: true}, spec{Handler: handlerTx, settings: settings{Batch: 10}}, 0)
			}},
			{system: bare, run: bareTransactions},
		},
		targets: []target{
			faster("tx/stint", 2.5, "tx/river"),
			faster("tx/stint", 0.65, "tx/bare"),
			faster("tx/stint/ten together", 1.3, "tx/bare"),
			faster("tx/stint-defaults", 0, "tx/river"),
		},
	})
}

func transactional(planCacheMode string) func(*trial) error {
	return func(t *trial) error {
		if err := t.prepare(backlog{jobs: t.size(20_000), keyed: true}); err != nil {
			return err
		}
		if _, err := t.db.Exec(t.ctx, "ALTER DATABASE "+t.database+" SET plan_cache_mode = "+planCacheMode); err != nil {
			return err
		}
		return t.runDrain(spec{Handler: handlerTx}, t.peerLimit(4*time.Second))
	}
}

func bareTransactions(t *trial) error {
	if err := t.prepare(backlog{}); err != nil {
		return err
	}
	total, err := t.produceFor(t.duration(4*time.Second), spec{settings: settings{Concurrency: 16, Batch: 1}})
	if err != nil {
		return err
	}
	return t.checkRows("SELECT n FROM effects", total, 0)
}
