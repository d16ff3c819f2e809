package sql_test

import (
	"fmt"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

func TestResultsLastAsLongAsTheWaiter(t *testing.T) {
	pool := database(t)
	w, summary := newWorker(t, pool, "q", transactional), newWorker(t, pool, "w", transactional)
	ids := fill(t, pool, 3, `'queue', 'q'`)
	waiter := enqueue(t, pool, `'w', `+after("", ids...))
	leases := expectLeases(t, w.take(3), ids...)
	w.acknowledge(leases[0])
	forgetHistory(t, pool, "q")
	w.acknowledge(leases[1])
	testdb.Exec(t, pool, `TRUNCATE stint.finished_jobs`)
	w.acknowledge(leases[2])
	forgetHistory(t, pool, "q")
	applyNotes(t, pool)
	l := summary.takeOnly(waiter)
	const results = `SELECT string_agg(state || ' ' || coalesce(result::text, 'none'), ', ' ORDER BY blocker_id) FROM stint.blockers`
	expectQuery(t, pool, `succeeded "done", succeeded "done", succeeded "done"`, results)

	expectQuery(t, pool, "erased", `SELECT stint.erase($1)`, ids[1])
	expectQuery(t, pool, `succeeded "done", succeeded none, succeeded "done"`, results)

	summary.acknowledge(l)
	forgetHistory(t, pool, "w")
	expectQuery(t, pool, 0, waitRowsSQL+` + (SELECT count(*) FROM stint._blockers)
		+ (SELECT count(*) FROM stint._blocker_outcomes) + (SELECT count(*) FROM stint._pruned_waiters)`)
}

func TestWaiterIsALiveJob(t *testing.T) {
	pool := database(t)
	configure(t, pool, "w", `{"max_depth": 1}`)
	blocker := enqueue(t, pool, `'q'`)
	waiter := enqueue(t, pool, `'w', idempotency_key => 'k', correlation_id => 'c', `+after("", blocker))
	expect(t, "a repeat of its key", enqueue(t, pool, `'w', idempotency_key => 'k', `+after("", blocker)), waiter)
	expect(t, "past max_depth", try(pool, `SELECT stint.enqueue('w')`), "ST429")
	expectQuery(t, pool, "1 0 {max_depth}", `SELECT concat_ws(' ', waiting, ready, held_by) FROM stint.queue_status WHERE queue = 'w'`)
	for _, filter := range []string{`"state": "waiting", "search": ""`, `"state": "", "search": ""`, `"state": "", "search": "c"`} {
		expectQuery(t, pool, waiter, `SELECT (stint._list_jobs($1, 5) -> 0 ->> 'id')::bigint`, `{"queue": "w", `+filter+`}`)
	}
	expectQuery(t, pool, "not_finished", `SELECT stint.erase($1)`, waiter)
	for _, action := range []string{"replay", "resolve", "discard"} {
		expectQuery(t, pool, "not_dead", `SELECT stint.`+action+`($1)`, waiter)
	}

	expectQuery(t, pool, "cancelled", `SELECT stint.cancel($1)`, waiter)
	expectSettled(t, pool, blocker, "ready")
	expectQuery(t, pool, 0, waitRowsSQL)
	if enqueue(t, pool, `'w', idempotency_key => 'k'`) == waiter {
		t.Error("the cancelled waiter kept its key")
	}
}

func TestWaiterKeepsItsDelayExpiryAndOrder(t *testing.T) {
	pool := database(t)
	w, summary := newWorker(t, pool, "q", transactional), newWorker(t, pool, "w", transactional)
	blocker := enqueue(t, pool, `'q'`)
	delayed := enqueue(t, pool, `'w', run_at => now() + '1 hour', `+after("", blocker))
	expiring := enqueue(t, pool, `'w', `+after(`, "expires_in": "1 hour"`, blocker))
	next := enqueue(t, pool, `'w', `+after("", expiring))
	ordered := enqueue(t, pool, `'w', ordering_key => 'k', `+after("", blocker))
	ahead, behind := enqueue(t, pool, `'w', ordering_key => 'k'`), enqueue(t, pool, `'w', ordering_key => 'k'`)
	running := summary.takeOnly(ahead)

	outlive(t, pool)
	testdb.Exec(t, pool, `UPDATE stint._waiting_jobs SET options = jsonb_build_object('expires_at', now()) WHERE id = $1`, expiring)
	w.rescue()
	expectState(t, pool, expiring, "expired")
	expectSettled(t, pool, next, "cancelled")

	w.acknowledge(w.takeOnly(blocker))
	expectState(t, pool, delayed, "scheduled")
	summary.takeNone()
	summary.acknowledge(running)
	summary.acknowledge(summary.takeOnly(ordered))
	summary.takeOnly(behind)
}

func TestMoveTakesWaitersAndBlockersAlong(t *testing.T) {
	pool := database(t)
	blocker := enqueue(t, pool, `'old'`)
	waiter := enqueue(t, pool, `'old', idempotency_key => 'k', `+after("", blocker))
	applyNotes(t, pool)
	expectQuery(t, pool, 2, `SELECT moved FROM stint.move_queue('old', 'new')`)
	expect(t, "a repeat of its key", enqueue(t, pool, `'new', idempotency_key => 'k'`), waiter)
	w := newWorker(t, pool, "new", transactional)
	w.acknowledge(w.takeOnly(blocker))
	w.takeOnly(waiter)
}

func TestRepairCoversWaits(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	blocker := enqueue(t, pool, `'q'`)
	waiter := enqueue(t, pool, `'w', idempotency_key => 'k', `+after("", blocker))
	next := enqueue(t, pool, `'w', `+after("", waiter))
	testdb.Exec(t, pool, `SELECT setval('stint._job_ids', $1)`, blocker)
	expect(t, "the id that is reused", enqueue(t, pool, `'new'`), waiter)
	w.acknowledge(w.takeOnly(blocker))
	applyNotes(t, pool)

	testdb.Exec(t, pool, `SELECT stint._repair()`)
	expectQuery(t, pool, 0, `SELECT count(*) FROM stint._damage(true)`)
	expectSettled(t, pool, enqueue(t, pool, `'w', idempotency_key => 'k'`), "ready")
	expectQuery(t, pool, "blocker_lost", `SELECT reason FROM stint.dead_letters WHERE id = $1`, next)
}

func TestWaitingJobsCostOthersNothing(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	pages := func() int {
		total := 0
		for _, sql := range []string{
			`stint.enqueue('q')`, `stint._look('{q}', '{-200}', '{-infinity}', '{0}', '{202}')`, `stint._rescue(0)`, `stint._prune(10)`,
		} {
			least := 1 << 30
			for range 3 {
				plan := testdb.Value[[]struct{ Plan map[string]any }](t, pool, `EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT * FROM `+sql)
				least = min(least, int(plan[0].Plan["Shared Hit Blocks"].(float64)))
			}
			total += least
		}
		w.acknowledgeMany(w.take(3)...)
		return total
	}
	before := pages()
	tx := testdb.Begin(t, pool)
	blocker := enqueue(t, tx, `'other'`)
	fill(t, tx, 500, fmt.Sprintf(`'queue', 'q', 'payload', repeat('x', 1500), 'after', '[%d]'::jsonb`, blocker))
	commit(t, tx)
	if beside := pages(); beside > before+20 {
		t.Errorf("read %d pages beside 100 pages of waiting jobs, and %d without", beside, before)
	}
}
