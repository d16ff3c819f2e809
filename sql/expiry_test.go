package sql_test

import (
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

const inAnHour = `options => '{"expires_in": "1 hour"}'`

// outlive lets every expiry pass.
func outlive(t *testing.T, db testdb.DB) {
	t.Helper()
	testdb.Exec(t, db, `UPDATE stint._expiries SET expires_at = now() - interval '1 second';
		UPDATE stint.jobs SET options = options || jsonb_build_object('expires_at', now() - interval '1 second')
		WHERE options ? 'expires_at'`)
}

func TestClaimExpiresALateJobAndTakesTheNext(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	for _, more := range []string{``, `, tenant => 'a'`, `, ordering_key => 'k'`} {
		late := enqueue(t, pool, `'q', idempotency_key => 'key', `+inAnHour+more)
		outlive(t, pool)
		timely := enqueue(t, pool, `'q', `+inAnHour+more)
		w.acknowledge(expectLeases(t, w.take(1), timely)[0])
		expectState(t, pool, late, "expired")
	}
	expectQuery(t, pool, 3, `SELECT count(*) FROM stint.all_jobs WHERE state = 'expired' AND options ? 'expires_at'`)
	expectQuery(t, pool, 0, `SELECT count(*) FROM stint._expiries`)
}

func TestJobExpiresInAPausedQueueAndInABackoff(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	failed := enqueue(t, pool, `'q', `+inAnHour)
	w.settle(w.takeOnly(failed), retryLate)
	configure(t, pool, "q", `{"paused": true}`)
	paused := fill(t, pool, 1, `'queue', 'q', 'expires_at', '2999-01-01T00:00:00Z'`)[0]
	w.rescue()
	expectState(t, pool, paused, "ready")
	outlive(t, pool)
	w.rescue()
	expectState(t, pool, failed, "expired")
	expectState(t, pool, paused, "expired")
}

func TestRunningAttemptMayOutliveItsExpiry(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", atLeastOnce)
	ids := fill(t, pool, 3, `'queue', 'q', 'expires_in', '1 hour', 'idempotency_key', i`)
	leases := expectLeases(t, w.take(3), ids...)
	outlive(t, pool)
	w.rescue()
	w.acknowledge(leases[0])
	w.settle(leases[1], verdict{"error": "boom", "charge": "attempt", "delay_us": 0, "may_have_sent": true})
	w.settle(leases[2], giveUp)
	w.takeNone()
	expectState(t, pool, leases[0].ID, "succeeded")
	expectState(t, pool, leases[1].ID, "expired")
	expect(t, "the key of a job that may have been sent",
		try(pool, `SELECT stint.enqueue('q', idempotency_key => idempotency_key) FROM stint.all_jobs WHERE id = $1`, leases[1].ID), "ST409")

	expectQuery(t, pool, "replayed", `SELECT stint.replay($1)`, leases[2].ID)
	w.rescue()
	w.takeOnly(leases[2].ID)
}

func TestExpiryFollowsADebouncedPayload(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	for _, newer := range []string{inAnHour, `options => NULL`} {
		id := enqueue(t, pool, `'q', debounce_key => 'd', `+inAnHour)
		outlive(t, pool)
		open := testdb.Begin(t, pool)
		expect(t, "debounce", enqueue(t, open, `'q', debounce_key => 'd', `+newer), id)
		w.rescue() // It must not wait.
		commit(t, open)
		w.rescue()
		w.acknowledge(w.takeOnly(id))
	}
	expectQuery(t, pool, 0, `SELECT count(*) FROM stint._expiries`)
}

func TestBadOptionsAreRefusedEverywhere(t *testing.T) {
	pool := database(t)
	enqueue(t, pool, `'q', idempotency_key => 'taken'`)
	for _, options := range []string{
		`{"expire_in": "1 hour"}`, `{"expires_in": 300}`, `{"expires_in": "1,5 hours"}`, `{"expires_in": "9999999 years"}`,
		`{"expires_at": "2999-01-01 09:00"}`, `{"expires_at": "2999-02-30T09:00:00Z"}`, `{"expires_at": true}`,
		`{"expires_in": "1 day", "expires_at": "2999-01-01T00:00:00Z"}`, `{"expires_in": "1 minute"}`,
	} {
		for _, sql := range []string{
			`SELECT stint.enqueue('q', run_at => now() + interval '1 hour', options => $1)`,
			`SELECT stint.publish('t', run_at => now() + interval '1 hour', options => $1)`,
			`SELECT stint.enqueue_many(jsonb_build_array('{"queue": "q", "delay": "1h", "idempotency_key": "taken"}' || $1::jsonb))`,
		} {
			expect(t, sql+" with "+options, try(pool, sql, options), "ST400")
		}
	}
}

func TestExpiryGoesOnThoughAStallHasUsedUpItsTime(t *testing.T) {
	pool := database(t)
	enqueue(t, pool, `'q', `+inAnHour)
	outlive(t, pool)
	expectQuery(t, pool, 1, `SELECT stint._expire_due('0')`)
}
