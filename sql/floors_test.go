package sql_test

import (
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

const frontSQL = `SELECT id FROM stint._line_front('q', 'k', clock_timestamp())`

// raiseFloors does for every line what a claim does for one that was slow to read.
func raiseFloors(t testing.TB, db testdb.DB) {
	t.Helper()
	testdb.Exec(t, db, `SELECT stint._raise_floors(queue, array_agg(ctid), clock_timestamp()) FROM stint.jobs GROUP BY queue`)
}

// No claim runs here, since one that met the job would mend the floor.
func TestNoFloorHidesAJobThatJoinsItsLine(t *testing.T) {
	const tomorrow = inLine + `, run_at => now() + interval '1 day'`
	for name, c := range map[string]struct{ enqueue, meanwhile, join string }{
		"rescheduled": {tomorrow, ``, `SELECT stint.reschedule($1, now())`},
		"debounced":   {tomorrow + `, debounce_key => 'd'`, ``, `SELECT stint.enqueue('q', debounce_key => 'd', run_at => now()) = $1`},
		"moved":       {`'other', ordering_key => 'k'`, ``, `SELECT stint.move_queue('other', 'q'), $1::bigint`},
		"replayed":    {inLine, `bury`, `SELECT stint.replay($1)`},
		"released": {
			inLine + `, options => jsonb_build_object('after', ARRAY[stint.enqueue('blocker')])`, ``,
			`SELECT stint._release_waiters(ARRAY[$1::bigint])`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			pool := database(t)
			earlier := enqueue(t, pool, c.enqueue)
			if c.meanwhile == "bury" {
				testdb.Bury(t, pool, "q", "exhausted", "boom")
			}
			later := enqueue(t, pool, inLine)
			raiseFloors(t, pool)
			expectQuery(t, pool, later, `SELECT id FROM stint._floor('q', 'k')`)
			testdb.Exec(t, pool, c.join, earlier)
			expectQuery(t, pool, earlier, frontSQL)
		})
	}
}

func TestNoFloorIsRaisedOverAJobThatHasYetToCommit(t *testing.T) {
	// Each adds a job to the line. Another of that line has ended.
	for name, add := range map[string]func(t *testing.T, db testdb.DB, ended int64) int64{
		"enqueue":      func(t *testing.T, db testdb.DB, _ int64) int64 { return enqueue(t, db, inLine) },
		"enqueue_many": func(t *testing.T, db testdb.DB, _ int64) int64 { return fill(t, db, 1, manyInLine)[0] },
		"after a job that has ended": func(t *testing.T, db testdb.DB, ended int64) int64 {
			return enqueue(t, db, inLine+`, `+after(regardless, ended))
		},
		"rerun": func(t *testing.T, db testdb.DB, ended int64) int64 {
			testdb.Exec(t, db, `SELECT stint._rerun(ARRAY[$1::bigint])`, ended)
			return testdb.Value[int64](t, db, `SELECT id FROM stint.jobs`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			pool := database(t)
			ended := enqueue(t, pool, inLine)
			testdb.Exec(t, pool, cancelSQL, ended)
			producer := testdb.Begin(t, pool)
			earlier := add(t, producer, ended)
			enqueue(t, pool, inLine)
			raiseFloors(t, pool)
			commit(t, producer)
			expectQuery(t, pool, earlier, frontSQL)
		})
	}
}

func TestTransactionThatCannotSeeAFloorDropsIt(t *testing.T) {
	pool := database(t)
	earlier := enqueue(t, pool, inLine+`, run_at => now() + interval '1 day'`)
	enqueue(t, pool, inLine)
	tx := testdb.Begin(t, pool)
	testdb.Exec(t, tx, `SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT FROM stint.jobs`)
	raiseFloors(t, pool)
	testdb.Exec(t, tx, `SELECT stint.reschedule($1, now())`, earlier)
	commit(t, tx)
	expectQuery(t, pool, earlier, frontSQL)
}

func TestFloorLapsesWhenAJobBelowItIsDue(t *testing.T) {
	pool := database(t)
	earlier := enqueue(t, pool, inLine+`, run_at => now() + interval '1 hour'`)
	later := enqueue(t, pool, inLine)
	raiseFloors(t, pool)
	expectQuery(t, pool, later, frontSQL)
	expectQuery(t, pool, earlier, `SELECT id FROM stint._line_front('q', 'k', now() + interval '1 hour')`)
}

func TestJobPutBelowAFloorByHandStillRunsAlone(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	earlier := enqueue(t, pool, inLine+`, run_at => now() + interval '1 hour'`)
	later := enqueue(t, pool, inLine)
	raiseFloors(t, pool)
	testdb.Exec(t, pool, `UPDATE stint.jobs SET run_at = now() WHERE id = $1`, earlier)
	w.work(earlier, later)
}

func TestLineCostsNoMoreForWhatAnOldSnapshotKeeps(t *testing.T) {
	pool, conn := session(t)
	w := newWorker(t, conn, "q", transactional)
	testdb.Exec(t, testdb.Begin(t, pool), `SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT FROM stint.jobs LIMIT 1`)
	cost := func(ended int) int {
		fill(t, conn, ended, manyInLine)
		testdb.Exec(t, conn, `SELECT stint._finish_many(array_agg(id), 'cancelled') FROM stint.jobs`)
		testdb.Exec(t, conn, `INSERT INTO stint._turns (queue, ordering_key) SELECT 'q', 'k' FROM generate_series(1, $1::int)`, ended)
		testdb.Exec(t, conn, `DELETE FROM stint._turns`)
		ids := fill(t, conn, 3, manyInLine)
		w.work(ids[:2]...)
		// The floor of the turns lapses too soon for a test.
		testdb.Exec(t, conn, `UPDATE stint._floors SET until = now() + interval '50 seconds' WHERE line = stint._digest('')`)
		m := &metered{DB: conn, t: t}
		leases, _ := w.in(m).claimFrom([]cursor{{RunAt: "infinity"}}, 10)
		w.acknowledge(expectLeases(t, leases, ids[2])[0])
		testdb.Exec(t, conn, `DELETE FROM stint._floors`)
		return m.most
	}
	cost(10) // It fills the session's caches.
	if small, large := cost(2000), cost(20_000); large > 2*small {
		t.Errorf("%d buffers, and then %d", small, large)
	}
}
