package sql_test

import (
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/dev/testdb"
)

// impatient returns a connection that fails where it would wait for an open transaction.
func impatient(t *testing.T, pool *pgxpool.Pool) testdb.DB {
	t.Helper()
	conn, err := pool.Acquire(t.Context())
	expect(t, "acquire", err, nil)
	t.Cleanup(conn.Release)
	testdb.Exec(t, conn, `SET lock_timeout = '20s'`)
	return conn
}

func TestJobThatDiesAsHoldOnDeadIsTurnedOffHoldsNoLine(t *testing.T) {
	pool := database(t)
	w := newWorker(t, impatient(t, pool), "q", transactional)
	// An immediate trigger puts the death between the commit's own check and its end.
	for _, timing := range []string{"DEFERRED", "IMMEDIATE"} {
		for _, diesFirst := range []bool{true, false} {
			configure(t, pool, "q", `{"hold_on_dead": true}`)
			ids := fill(t, pool, 2, manyInLine)
			l := w.takeOnly(ids[0])
			setting, death := testdb.Begin(t, pool), testdb.Begin(t, pool)
			testdb.Exec(t, setting, `SET CONSTRAINTS ALL `+timing)
			configure(t, setting, "q", `{"hold_on_dead": false}`)
			w.in(death).settle(l, giveUp)
			if !diesFirst {
				setting, death = death, setting
			}
			commit(t, death)
			w.takeNone()
			commit(t, setting)
			leases := w.take(10)
			w.acknowledge(expectLeases(t, append(leases, w.take(10)...), ids[1])[0])
		}
	}
}

func TestOpenChangeOfASettingStallsNoJob(t *testing.T) {
	pool := database(t)
	conn := impatient(t, pool)
	const limited = `{"max_running": 5, "rate": 1e6, "hold_on_dead": true, "max_depth": 100, "keep_keys": "0"}`
	configure(t, pool, "q", limited)
	configure(t, pool, "other", `{"limit_group": "g", "max_running": 5}`)
	for _, change := range []string{
		`{"paused": true}`, `{"max_running": 1}`, `{"max_running_per_tenant": 1}`, `{"rate": 1}`, `{"burst": 1}`,
		`{"limit_group": "g"}`, `{"limit_group": "new"}`, `{"max_depth": 1}`, `{"hold_on_dead": false}`,
		`{"on_dead": "alerts"}`, `{"keep_finished": "0"}`, `{"owner": "me"}`,
	} {
		t.Log(change)
		tx := testdb.Begin(t, pool)
		configure(t, tx, "q", change)
		configure(t, tx, "unheard of", change)
		testdb.Exec(t, tx, `SELECT stint.configure('{"keep_audit": "0"}')`)

		configure(t, conn, "q", limited) // as a worker does when it starts
		for _, queue := range []string{"q", "other", "unheard of"} {
			newWorker(t, conn, queue, transactional).work(enqueue(t, conn, `'`+queue+`', ordering_key => 'k'`))
			w := newWorker(t, conn, queue, atMostOnce)
			l := w.takeOnly(enqueue(t, conn, `'`+queue+`', ordering_key => 'k'`))
			expect(t, "rescue", w.lose(l), "dead")
			expectQuery(t, conn, "resolved", succeedLateSQL, l.ID, l.Token)
		}
		testdb.Exec(t, conn, `SELECT stint._prune(100)`)
		rollback(t, tx)
	}
	testdb.Exec(t, conn, `SELECT stint._prune(100)`)
	expectQuery(t, pool, "at-most-once", `SELECT guarantee FROM stint.queues WHERE name = 'unheard of'`)
}

func TestRateGoesOnOnceAFastClockIsCorrected(t *testing.T) {
	pool := database(t)
	configure(t, pool, "q", `{"rate": 10, "burst": 1}`)
	ids, w := fill(t, pool, 2, `'queue', 'q'`), newWorker(t, pool, "q", transactional)
	w.acknowledge(expectLeases(t, w.take(1), ids[0])[0])
	testdb.Exec(t, pool, `UPDATE stint._limits SET refilled_at = refilled_at + interval '1 day'`)
	leases, report := w.claim(1)
	expectLeases(t, leases)
	expect(t, "told to wait no longer than for a token", report[0].Wait <= 0.1, true)
	testdb.Exec(t, pool, `UPDATE stint._limits SET refilled_at = refilled_at - interval '1 second'`)
	w.takeOnly(ids[1])
}

func TestWholeNumberMayHaveAFraction(t *testing.T) {
	pool := database(t)
	configure(t, pool, "q", `{"max_running": 3.0}`)
	expectQuery(t, pool, 3, `SELECT max_running FROM stint.queues`)
	expect(t, "3.5", try(pool, `SELECT stint.configure_queue('q', '{"max_running": 3.5}')`), "ST400")
}

func TestAuditLogIsKeptUnlessKeepAuditIsSet(t *testing.T) {
	pool := database(t)
	prune := func(want string) {
		t.Helper()
		testdb.Exec(t, pool, `UPDATE stint.audit_log SET at = at - interval '2 days' WHERE note IS DISTINCT FROM 'recent'`)
		testdb.Await(t, pool, `SELECT stint._prune(1) = 0`)
		expectQuery(t, pool, want, `SELECT string_agg(action, ' ' ORDER BY id) FROM stint.audit_log`)
	}
	testdb.Exec(t, pool, cancelSQL, enqueue(t, pool, `'q'`))
	configure(t, pool, "q", `{"owner": "me"}`)
	prune("cancel configure_queue")

	testdb.Exec(t, pool, `SELECT stint.configure('{"keep_audit": "1 day"}')`)
	prune("configure")
	testdb.Exec(t, pool, `SELECT stint.configure_queue('q', '{"keep_finished": "0"}', 'recent')`)
	prune("configure configure_queue")

	for _, bad := range []string{`{"keep_audit": "-1 day"}`, `{"keep_audit": 5}`, `{"paused": true}`, `[]`} {
		expect(t, bad, try(pool, `SELECT stint.configure($1)`, bad), "ST400")
	}
}

func TestForcedReplayIsRememberedWithoutTheAuditLog(t *testing.T) {
	pool := database(t)
	id, w := enqueue(t, pool, `'q'`), newWorker(t, pool, "q", atMostOnce)
	w.lose(w.takeOnly(id))
	expectQuery(t, pool, "replayed", forceReplaySQL, id)
	w.lose(w.takeOnly(id))
	testdb.Exec(t, pool, `DELETE FROM stint.audit_log`)
	expectQuery(t, pool, "resolved", resolveSQL, id)
	expectQuery(t, pool, true, `SELECT possible_duplicate FROM stint.finished_jobs`)
}
