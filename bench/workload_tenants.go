package main

import (
	"fmt"
	"time"
)

const newcomerWait metric = "ms until a new tenant's job starts"

func init() {
	register(workload{
		name:  "tenants",
		title: "Tenants take turns",
		order: 54,
		cases: []benchCase{
			{system: stint, variant: "one tenant", run: tenants(100_000, 1)},
			{system: stint, variant: "10,000 tenants", run: tenants(drainJobs, 10_000)},
		},
		targets: []target{
			faster("tenants/stint/10,000 tenants", 0.6, "drain/stint"),
			{of: "tenants/stint/10,000 tenants", metric: newcomerWait, atMost: 1000},
			{of: "tenants/stint/one tenant", metric: newcomerWait, atMost: 1000},
			faster("tenants/stint/one tenant", 0, "drain/stint"),
		},
	})
}

// tenants drains a backlog dealt out over some tenants. A tenth of the way in, job 0 is enqueued for
// a new tenant.
func tenants(size, count int) func(*trial) error {
	return func(t *trial) error {
		total := t.size(size)
		if err := t.prepare(backlog{jobs: total, options: fmt.Sprintf("jsonb_build_object('tenant', 'tenant-' || n %% %d)", count)}); err != nil {
			return err
		}
		if _, err := t.db.Exec(t.ctx, `SELECT stint.cancel(id) FROM stint.jobs WHERE payload = '{"n": 0}'`); err != nil {
			return err
		}
		workers, err := t.workers(spec{Timed: 1})
		if err != nil {
			return err
		}
		start := time.Now()
		if _, _, err := workers.ask(opWork); err != nil {
			return err
		}
		// A round has then just begun and passed the name "a", so the newcomer waits for most of one.
		if _, err := t.awaitHandled(workers, total/10, nil); err != nil {
			return err
		}
		enqueued := time.Now()
		if _, err := t.db.Exec(t.ctx, `SELECT stint.enqueue('q0', '{"n": 0}', tenant => 'a')`); err != nil {
			return err
		}
		end, err := t.settle(workers, total)
		if err != nil {
			return err
		}
		if err := t.setRate(total, end.Sub(start)); err != nil {
			return err
		}
		tallies, err := t.finish(workers, total)
		t.set(newcomerWait, milliseconds(starts(tallies)[0].Sub(enqueued)))
		return err
	}
}
