package sql_test

import (
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

// enqueueUntilFull repeats a statement until it is refused, and returns the depth of queue q.
func enqueueUntilFull(t *testing.T, db testdb.DB, sql string) int {
	t.Helper()
	for range 1000 {
		if code := try(db, sql); code != "" {
			expect(t, sql, code, "ST429")
			break
		}
	}
	return testdb.Value[int](t, db, `SELECT count(*) FROM stint.jobs WHERE queue = 'q'`)
}

func TestDepthOvershootsByATenthAtMost(t *testing.T) {
	pool := database(t)
	configure(t, pool, "q", `{"max_depth": 100}`)
	for _, sql := range []string{
		`SELECT stint.enqueue('q')`,
		`SELECT stint.enqueue('q', run_at => now() + interval '1 day'), stint.enqueue('other')`,
		`SELECT stint.enqueue('q', debounce_key => random()::text)`,
		`SELECT stint.enqueue_many('[{"queue": "q"}, {"queue": "other"}, {"queue": "q"}]')`,
		`SELECT stint.enqueue_many(jsonb_agg(jsonb_build_object('queue', 'q', 'debounce_key', random()))) FROM generate_series(1, 20)`,
	} {
		if depth := enqueueUntilFull(t, pool, sql); depth < 100 || depth > 110 {
			t.Errorf("%s was refused at a depth of %d, want 100 to 110", sql, depth)
		}
		testdb.Exec(t, pool, `SELECT stint.cancel(id) FROM stint.jobs`)
	}
}

func TestFullQueueTakesRepeatsRetriesAndReplays(t *testing.T) {
	pool := database(t)
	configure(t, pool, "q", `{"max_depth": 3}`)
	w := newWorker(t, pool, "q", transactional)
	dead := enqueue(t, pool, `'q'`)
	w.settle(w.takeOnly(dead), giveUp)
	keyed := enqueue(t, pool, inLine+`, idempotency_key => 'k'`)
	debounced := enqueue(t, pool, inLine+`, debounce_key => 'd'`)
	l := w.takeOnly(keyed)
	expect(t, "depth, with one job running and one parked", enqueueUntilFull(t, pool, `SELECT stint.enqueue('q')`), 3)

	expect(t, "repeat", enqueue(t, pool, `'q', idempotency_key => 'k'`), keyed)
	expect(t, "debounce", enqueue(t, pool, `'q', debounce_key => 'd'`), debounced)
	expect(t, "repeat in bulk", fill(t, pool, 1, `'queue', 'q', 'idempotency_key', 'k'`)[0], keyed)
	expect(t, "retry", w.settle(l, retryNow), "waiting")
	expectQuery(t, pool, "replayed", `SELECT stint.replay($1)`, dead)
}

func TestReplayedJobsCountTowardsTheDepth(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	fill(t, pool, 30, `'queue', 'q'`)
	for _, l := range w.take(30) {
		w.settle(l, giveUp)
	}
	configure(t, pool, "q", `{"max_depth": 20}`)
	enqueue(t, pool, `'q'`)
	testdb.Exec(t, pool, `SELECT stint.replay(id) FROM stint.dead_letters`)
	expect(t, "depth", enqueueUntilFull(t, pool, `SELECT stint.enqueue('q')`), 31)
}

func TestProducersOfABoundedQueueWaitForNobody(t *testing.T) {
	pool := database(t)
	configure(t, pool, "q", `{"max_depth": 5}`)
	open, other := testdb.Begin(t, pool), testdb.Begin(t, pool)
	fill(t, open, 4, `'queue', 'q'`)
	testdb.Exec(t, other, `SET LOCAL lock_timeout = '20s'`) // Its commit may wait for another database's, to notify.
	for range 5 {
		enqueue(t, other, `'q'`)
	}
	testdb.Exec(t, other, `SELECT stint._prune(10)`)
	commit(t, other)
	commit(t, open)
	expect(t, "depth", enqueueUntilFull(t, pool, `SELECT stint.enqueue('q')`), 9)
}
