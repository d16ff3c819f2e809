package sql_test

import (
	"fmt"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

// Each case adds n of its input to what is there, and then has m run the step whose cost must not follow.
func TestTenTimesTheInputCostsAtMostTwiceAsMuch(t *testing.T) {
	for name, grow := range map[string]func(t *testing.T, db testdb.DB, m *metered, n int){
		"queues in one enqueue_many": func(t *testing.T, _ testdb.DB, m *metered, n int) {
			fill(t, m, 5000, fmt.Sprintf(`'queue', 'q' || i %% %d, 'idempotency_key', 'k%[1]d ' || i`, n/10))
		},
		"tenants with a job for tomorrow": func(t *testing.T, db testdb.DB, m *metered, n int) {
			fill(t, db, 5*n, fmt.Sprintf(`'queue', 'q', 'tenant', md5('%d ' || i), 'delay', '1 day'`, n))
			newWorker(t, db, "q", transactional).in(m).takeOnly(enqueue(t, db, `'q', tenant => 'x'`))
		},
		"queues for retention to pass": func(t *testing.T, db testdb.DB, m *metered, n int) {
			configure(t, db, "z", `{"keep_finished": "1 microsecond"}`)
			fill(t, db, n/2, fmt.Sprintf(`'queue', 'q%d ' || i`, n))
			fill(t, db, 100, `'queue', 'z'`)
			testdb.Exec(t, db, `SELECT stint._finish_many(array_agg(id), 'cancelled') FROM stint.jobs; SELECT stint._prune(10)`)
			expectQuery(t, m, 10, `SELECT stint._prune(10)`)
		},
		"entries in the audit log, for an erase": func(t *testing.T, db testdb.DB, m *metered, n int) {
			testdb.Exec(t, db, `INSERT INTO stint.audit_log (action, queue, job_id) SELECT 'cancel', 'q', -i FROM generate_series(1, 10 * $1::int) AS i`, n)
			id := enqueue(t, db, `'q'`)
			testdb.Exec(t, db, `SELECT stint.cancel($1), stint._prune(1000000)`, id)
			expectQuery(t, m, "erased", `SELECT stint.erase($1)`, id)
		},
		"jobs of one ordering key for tomorrow": func(t *testing.T, db testdb.DB, m *metered, n int) {
			w := newWorker(t, db, "q", transactional)
			fill(t, db, 2*n, manyInLine+`, 'delay', '1 day'`)
			ids := fill(t, db, 2, manyInLine)
			w.work(ids[0])
			w.in(m).work(ids[1])
		},
		"queues in one limit group": func(t *testing.T, db testdb.DB, m *metered, n int) {
			testdb.Exec(t, db, `INSERT INTO stint.queues (name, limit_group, max_running)
				SELECT $1::int || ' ' || i, 'g', 9 FROM generate_series(1, $1::int / 2) AS i`, n)
			configure(t, db, "q", `{"limit_group": "g", "max_running": 9}`)
			w := newWorker(t, db, "q", transactional)
			w.work(enqueue(t, db, `'q'`))
			testdb.Exec(t, db, `UPDATE stint._limits SET recount_at = NULL`)
			w.in(m).work(enqueue(t, db, `'q'`))
		},
		"parked jobs of one ordering key": func(t *testing.T, db testdb.DB, m *metered, n int) {
			w := newWorker(t, db, "q", transactional)
			fill(t, db, n, `'queue', 'q', 'ordering_key', 'k'`)
			w.acknowledgeMany(w.take(n)...)
			w.acknowledgeMany(w.take(n)...)
			w.acknowledgeMany(w.in(m).take(1)...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, conn := session(t)
			small, large := &metered{DB: conn, t: t}, &metered{DB: conn, t: t}
			grow(t, conn, &metered{DB: conn, t: t}, 100) // It fills the session's caches.
			grow(t, conn, small, 1000)
			grow(t, conn, large, 10_000)
			if small.most == 0 || large.most > 2*small.most {
				t.Errorf("%d buffers, and then %d, for %s", small.most, large.most, large.sql)
			}
		})
	}
}

// A claim must still visit each priority, to find other tenants' jobs there.
func TestTenantWithNoRoomCostsAClaimLittleAtEachPriority(t *testing.T) {
	_, conn := session(t)
	w, m := newWorker(t, conn, "q", transactional), &metered{DB: conn, t: t}
	configure(t, conn, "q", `{"max_running_per_tenant": 1}`)
	fill(t, conn, 201, `'queue', 'q', 'tenant', 'full', 'priority', i - 101`)
	expect(t, "jobs of the tenant", len(w.take(10)), 1)
	other := enqueue(t, conn, `'q', tenant => 'other', priority => 50`)
	leases, _ := w.in(m).claimFrom(w.look(), 10)
	if expectLeases(t, leases, other); m.most > 8*201 {
		t.Errorf("%d buffers", m.most)
	}
}
