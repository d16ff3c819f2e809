package sql_test

import (
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

const keyed = `'q', idempotency_key => 'k'`

// age moves all that has finished into the past, and prunes it.
func age(t *testing.T, db testdb.DB, by string) {
	t.Helper()
	testdb.Exec(t, db, `UPDATE stint.finished_jobs SET finished_at = finished_at - $1::text::interval`, by)
	testdb.Exec(t, db, `UPDATE stint._outcomes SET completed_at = completed_at - $1::text::interval`, by)
	testdb.Exec(t, db, `UPDATE stint.queues SET _keys_freed_to = _keys_freed_to - $1::text::interval`, by)
	testdb.Exec(t, db, `SELECT stint._prune(1000)`)
}

func TestResultLastsAsLongAsItsKey(t *testing.T) {
	pool := database(t)
	id, w := enqueue(t, pool, keyed), newWorker(t, pool, "q", transactional)
	w.work(id)
	age(t, pool, "23 hours")
	expectState(t, pool, id, "succeeded")
	age(t, pool, "28 days")
	expectState(t, pool, id, "gone")
	expect(t, "repeat", enqueue(t, pool, keyed), id)
	expectQuery(t, pool, "done", `SELECT result #>> '{}' FROM stint.idempotency_keys WHERE completed_at IS NOT NULL`)
	expectQuery(t, pool, "done", `SELECT stint._get($1) ->> 'result'`, id)
	age(t, pool, "2 days")
	expectQuery(t, pool, true, `SELECT stint._get($1) IS NULL`, id)
	w.takeOnly(enqueue(t, pool, keyed))
}

func TestKeysCanGoBeforeTheirHistory(t *testing.T) {
	pool := database(t)
	configure(t, pool, "q", `{"keep_keys": "1 hour"}`)
	first, w := enqueue(t, pool, keyed), newWorker(t, pool, "q", transactional)
	w.work(first)
	age(t, pool, "2 hours")
	expectState(t, pool, first, "succeeded")
	second := enqueue(t, pool, keyed)
	w.takeOnly(second)
	age(t, pool, "60 days")
	expectState(t, pool, first, "gone")
	expect(t, "the key's job", enqueue(t, pool, keyed), second)
}

func TestPruneWorksInBatchesAndSparesWhatHasNotFinished(t *testing.T) {
	pool := database(t)
	configure(t, pool, "q", `{"keep_finished": "1 microsecond", "keep_keys": "1 microsecond"}`)
	w := newWorker(t, pool, "q", transactional)
	fill(t, pool, 25, `'queue', 'q'`)
	w.acknowledgeMany(w.take(25)...)
	w.settle(w.takeOnly(enqueue(t, pool, keyed)), giveUp)
	enqueue(t, pool, `'q', idempotency_key => 'waiting'`)
	for _, want := range []int{10, 10, 5, 0} {
		expectQuery(t, pool, want, `SELECT stint._prune(10)`)
	}
	expectQuery(t, pool, 2, `SELECT count(*) FROM stint.all_jobs JOIN stint.idempotency_keys ON job_id = id`)
}

func TestQueueWithNoSettingsIsPruned(t *testing.T) {
	pool := database(t)
	id := enqueue(t, pool, keyed)
	expectQuery(t, pool, "cancelled", cancelSQL, id)
	age(t, pool, "25 hours")
	expectQuery(t, pool, true, `SELECT stint._get($1) IS NULL`, id)
}

func TestPruneDoesNotWaitForAnOpenConfigure(t *testing.T) {
	pool := database(t)
	configure(t, pool, "q", `{"keep_keys": "0"}`)
	newWorker(t, pool, "q", transactional).work(enqueue(t, pool, keyed))
	configure(t, testdb.Begin(t, pool), "q", `{"owner": "me"}`)
	tx := testdb.Begin(t, pool)
	testdb.Exec(t, tx, `SET LOCAL lock_timeout = '20s'; SELECT stint._prune(10)`)
}

func TestWhatAnEarlierReleaseCancelledIsListedOnceWorkersHaveReadItsAuditLog(t *testing.T) {
	pool := database(t)
	testdb.Exec(t, pool, `SELECT stint.cancel(stint.enqueue('q')) FROM generate_series(1, 3);
		DELETE FROM stint._unsuccessful; INSERT INTO stint._unindexed_audit SELECT max(id) FROM stint.audit_log`)
	testdb.Await(t, pool, `SELECT stint._prune(2) = 0`)
	expectQuery(t, pool, "3 2 1", `SELECT string_agg(id::text, ' ') FROM stint._browse_jobs('q', 'cancelled', NULL, NULL, 10)`)
	expectQuery(t, pool, 0, `SELECT count(*) FROM stint._unindexed_audit`)
}
