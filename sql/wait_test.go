package sql_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

// after is the argument of stint.enqueue that waits for ids, with further fields of options.
func after(more string, ids ...int64) string {
	return fmt.Sprintf(`options => '{"after": %s%s}'`, strings.ReplaceAll(fmt.Sprint(ids), " ", ","), more)
}

const regardless = `, "regardless": true`

// applyNotes lets a worker of no queue look, as often as it takes to apply every note but a future alarm.
// One that a lock has put off is tried once more.
func applyNotes(t testing.TB, db testdb.DB) {
	t.Helper()
	testdb.Exec(t, db, `UPDATE stint._wait_notes SET due_at = now() WHERE tries > 0`)
	for range 10_000 {
		if !testdb.Value[bool](t, db, `SELECT EXISTS (SELECT FROM stint._wait_notes
			WHERE due_at <= clock_timestamp() AND (tries = 0 OR due_at <= now()))`) {
			return
		}
		if testdb.Value[bool](t, db, `SELECT run_at - now BETWEEN '990 ms' AND '1 s' FROM stint._look('{}', '{}', '{}', '{}', '{}')`) {
			t.Fatal("stint._advance_waits failed: see the server's log")
		}
	}
	t.Fatal("notes keep coming")
}

// expectSettled applies the notes, and checks a job's state.
func expectSettled(t testing.TB, db testdb.DB, id int64, want string) {
	t.Helper()
	applyNotes(t, db)
	expectState(t, db, id, want)
}

func expectProgress(t testing.TB, db testdb.DB, id int64, want string) {
	t.Helper()
	expectQuery(t, db, want, `SELECT string_agg(value || ' ' || key, ', ' ORDER BY key) FROM jsonb_each_text(stint._get($1) -> 'blockers')`, id)
}

// forgetHistory lets retention pass for a queue's finished jobs.
func forgetHistory(t testing.TB, db testdb.DB, queue string) {
	t.Helper()
	testdb.Exec(t, db, `UPDATE stint.finished_jobs SET finished_at = finished_at - interval '2 days' WHERE queue = $1`, queue)
	for testdb.Value[int](t, db, `SELECT stint._prune(1000)`) > 0 {
	}
}

const waitRowsSQL = `SELECT (SELECT count(*) FROM stint._waiting_jobs) + (SELECT count(*) FROM stint._watches)
	+ (SELECT count(*) FROM stint._wait_notes)`

func TestWaitingJobsHaveTheColumnsOfJobs(t *testing.T) {
	pool := database(t)
	const columns = `SELECT string_agg(attname || ' ' || atttypid::regtype || ' ' || attcollation, ', ' ORDER BY attnum)
		FROM pg_attribute WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped`
	expectQuery(t, pool, testdb.Value[string](t, pool, columns, "stint.jobs"), columns, "stint._waiting_jobs")
}

func TestChainMovesOnInEachAcknowledgement(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	tx := testdb.Begin(t, pool)
	chain := []int64{enqueue(t, tx, `'q'`)}
	for i := range 3 {
		chain = append(chain, enqueue(t, tx, `'q', `+after("", chain[i])))
	}
	commit(t, tx)
	for i, id := range chain {
		expectState(t, pool, id, "ready")
		expectQuery(t, pool, true, `SELECT stint._is_plain(j) AND stint._claimable(j, false, 2) FROM stint.jobs AS j`)
		if l := w.takeOnly(id); i%2 == 0 {
			w.acknowledge(l)
		} else {
			w.acknowledgeMany(l)
		}
		expectQuery(t, pool, 0, `SELECT count(*) FROM stint._wait_notes`)
	}
	expectQuery(t, pool, 0, waitRowsSQL)
}

func TestBatchReleasesItsWaiterAfterTheLastInAnyOrder(t *testing.T) {
	pool := database(t)
	w, summary := newWorker(t, pool, "q", transactional), newWorker(t, pool, "summary", transactional)
	for _, last := range []int{0, 999, 1000, 2249} {
		for _, together := range []bool{false, true} {
			tx := testdb.Begin(t, pool)
			ids := fill(t, tx, 2250, `'queue', 'q'`)
			if !together {
				commit(t, tx)
				tx = testdb.Begin(t, pool)
			}
			waiter := enqueue(t, tx, `'summary', `+after("", ids...))
			commit(t, tx)
			applyNotes(t, pool)
			expectQuery(t, pool, 3, `SELECT count(*) FROM stint.jobs WHERE _extras IS NOT NULL`)

			leases := expectLeases(t, w.take(2250), ids...)
			w.acknowledgeMany(leases[last+1:]...)
			expectSettled(t, pool, waiter, "waiting")
			w.acknowledgeMany(leases[:last]...)
			expectSettled(t, pool, waiter, "waiting")
			expectProgress(t, pool, waiter, "1 running, 2249 succeeded")
			w.acknowledge(leases[last])
			applyNotes(t, pool)
			summary.acknowledge(summary.takeOnly(waiter))
			expectQuery(t, pool, 0, waitRowsSQL)
		}
	}
}

func TestBlockersThatHaveAlreadyEnded(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	done, keyed := enqueue(t, pool, `'q'`), enqueue(t, pool, `'q', idempotency_key => 'k'`)
	dead, cancelled := enqueue(t, pool, `'q'`), enqueue(t, pool, `'q'`)
	testdb.Exec(t, pool, `SELECT stint.cancel($1)`, cancelled)
	leases := expectLeases(t, w.take(3), done, keyed, dead)
	w.acknowledge(leases[0])
	w.acknowledge(leases[1])
	w.settle(leases[2], giveUp)
	testdb.Exec(t, pool, `DELETE FROM stint.finished_jobs WHERE id = $1`, keyed)

	for options, want := range map[string]string{
		after(""):                                        "ready",
		after(regardless):                                "ready",
		after("", done, done, keyed):                     "ready",
		after("", done, dead):                            "waiting",
		after("", dead, cancelled):                       "cancelled",
		after(regardless, dead, cancelled):               "ready",
		after("", done) + `, run_at => now() + '1 hour'`: "scheduled",
	} {
		id := enqueue(t, pool, `'w', `+options)
		expectState(t, pool, id, want)
		expectSettled(t, pool, id, want)
	}
	expectQuery(t, pool, fmt.Sprintf("job %d, which it waited for, was cancelled", cancelled),
		`SELECT last_error FROM stint.all_jobs WHERE queue = 'w' AND state = 'cancelled'`)
}

func TestDeadBlockerHoldsItsWaiterUntilItSucceeds(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	for _, resolve := range []bool{true, false} {
		ids := fill(t, pool, 2, `'queue', 'q'`)
		leases := expectLeases(t, w.take(2), ids...)
		w.settle(leases[0], giveUp)
		waiter := enqueue(t, pool, `'w', `+after("", ids...))
		next := enqueue(t, pool, `'w', `+after("", waiter))
		w.acknowledge(leases[1])
		expectSettled(t, pool, waiter, "waiting")
		expectProgress(t, pool, waiter, "1 dead, 1 succeeded")
		expectQuery(t, pool, fmt.Sprintf("(%d,q,2,f)", ids[0]), `SELECT string_agg(d::text, ' ') FROM stint._dead_blockers(5) AS d`)

		testdb.Exec(t, pool, `SELECT stint.replay($1)`, ids[0])
		expectProgress(t, pool, waiter, "1 ready, 1 succeeded")
		if l := w.takeOnly(ids[0]); resolve {
			w.settle(l, giveUp)
			expectSettled(t, pool, waiter, "waiting")
			testdb.Exec(t, pool, `SELECT stint.resolve($1, '"done"')`, ids[0])
		} else {
			w.acknowledge(l)
		}
		expectSettled(t, pool, waiter, "ready")
		expectState(t, pool, next, "waiting")
		expectQuery(t, pool, 2, `SELECT count(*) FROM stint.blockers WHERE job_id = $1 AND result = '"done"'`, waiter)
		expectQuery(t, pool, 0, `SELECT count(*) FROM stint._dead_blockers(5)`)
	}
}

func TestBlockerThatWillNeverSucceedCancelsTheGraph(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	for action, cause := range map[string]string{"cancel": "was cancelled", "discard": "was discarded", "erase": "was discarded", "": "expired"} {
		blocker, other := enqueue(t, pool, `'q', `+inAnHour), enqueue(t, pool, `'other'`)
		waiter := enqueue(t, pool, `'w', idempotency_key => 'k', `+after("", blocker, other))
		next, cleanup := enqueue(t, pool, `'w', `+after("", waiter)), enqueue(t, pool, `'w', `+after(regardless, waiter))
		applyNotes(t, pool)
		if cause == "was discarded" {
			w.settle(w.takeOnly(blocker), giveUp)
		}
		if action == "" {
			outlive(t, pool)
			w.rescue()
		} else {
			testdb.Exec(t, pool, `SELECT stint.`+action+`($1)`, blocker)
		}
		expectSettled(t, pool, next, "cancelled")
		expectState(t, pool, cleanup, "ready")
		expectState(t, pool, other, "ready")
		expectQuery(t, pool, fmt.Sprintf("job %d, which it waited for, %s", blocker, cause),
			`SELECT a.note FROM stint.all_jobs AS j JOIN stint.audit_log AS a ON a.job_id = j.id AND a.note = j.last_error WHERE j.id = $1`, waiter)
	}
	expectQuery(t, pool, 0, waitRowsSQL)
}

func TestRegardlessCountsADeathThatAReplayUndoes(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	for dies := range 2 {
		ids := fill(t, pool, 2, `'queue', 'q'`)
		waiter := enqueue(t, pool, `'w', `+after(regardless, ids...))
		leases := expectLeases(t, w.take(2), ids...)
		w.settle(leases[dies], giveUp)
		testdb.Exec(t, pool, `SELECT stint.replay($1)`, ids[dies])
		// That death came before this job, and does not count for it.
		later := enqueue(t, pool, `'w', `+after(regardless, ids[dies]))
		expectSettled(t, pool, waiter, "waiting")
		w.acknowledge(leases[1-dies])
		expectSettled(t, pool, waiter, "ready")
		expectState(t, pool, later, "waiting")
		w.acknowledge(w.takeOnly(ids[dies]))
		expectSettled(t, pool, later, "ready")
	}
}

func TestManyWaitersAndLongChainsAreHandledInSteps(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	tx := testdb.Begin(t, pool)
	blocker := enqueue(t, tx, `'q'`)
	fill(t, tx, 700, fmt.Sprintf(`'queue', 'w', 'after', '[%d]'::jsonb`, blocker))
	head := enqueue(t, tx, `'chain'`)
	fill(t, tx, 300, fmt.Sprintf(`'queue', 'chain', 'after', jsonb_build_array(%d + i - 1)`, head))
	commit(t, tx)

	w.acknowledge(w.takeOnly(blocker))
	testdb.Exec(t, pool, `SELECT stint.cancel($1)`, head)
	const counts = `SELECT count(*) FILTER (WHERE state = 'ready') || ' ready, ' || count(*) FILTER (WHERE state = 'cancelled') || ' cancelled' FROM stint.all_jobs`
	expectQuery(t, pool, "101 ready, 1 cancelled", counts)
	applyNotes(t, pool)
	expectQuery(t, pool, "700 ready, 301 cancelled", counts)
	expectQuery(t, pool, 0, waitRowsSQL)
}

func TestBadBlockersEnqueueNothing(t *testing.T) {
	pool := database(t)
	configure(t, pool, "forgetful", `{"keep_finished": "0 seconds"}`)
	testdb.Exec(t, pool, `SELECT stint.subscribe('t', 'w')`)
	good, debounced, forgetful := enqueue(t, pool, `'q'`), enqueue(t, pool, `'q', debounce_key => 'd'`), enqueue(t, pool, `'forgetful'`)
	for options, want := range map[string]string{
		fmt.Sprintf(`{"after": [%d, 999]}`, good):             "ST404",
		fmt.Sprintf(`{"after": [%d]}`, debounced):             "ST400",
		fmt.Sprintf(`{"after": [%d]}`, forgetful):             "ST400",
		`{"after": [1` + strings.Repeat(",1", 100_000) + `]}`: "ST413",
		`{"after": 1}`: "ST400", `{"after": [1.5]}`: "ST400", `{"after": [null]}`: "ST400", `{"after": [[1]]}`: "ST400",
		`{"after": [0]}`: "ST400", `{"after": [1e30]}`: "ST400", `{"regardless": true}`: "ST400", `{"after": [1], "regardless": "yes"}`: "ST400",
	} {
		for _, sql := range []string{
			`SELECT stint.enqueue('w', options => $1)`,
			`SELECT stint.publish('t', options => $1)`,
			`SELECT stint.enqueue_many(jsonb_build_array('{"queue": "w"}'::jsonb, '{"queue": "w"}' || $1::jsonb))`,
		} {
			expect(t, fmt.Sprintf("%s with %.60s", sql, options), try(pool, sql, options), want)
		}
	}
	expect(t, "a debounced waiter", try(pool, `SELECT stint.enqueue('w', debounce_key => 'd', `+after("", good)+`)`), "ST400")
	expect(t, "a job that waits for itself",
		try(pool, `SELECT stint.enqueue('w', options => jsonb_build_object('after', ARRAY[nextval('stint._job_ids') + 1]))`), "ST404")
	expectQuery(t, pool, 0, `SELECT (SELECT count(*) FROM stint.all_jobs WHERE queue = 'w') + (SELECT count(*) FROM stint.blockers)`)
}

func TestAlarmReleasesAJobThatKeptItsLine(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	id, behind := enqueue(t, pool, `'q', ordering_key => 'k'`), enqueue(t, pool, `'q', ordering_key => 'k'`)
	suspend := func() {
		testdb.Exec(t, pool, `WITH j AS (DELETE FROM stint.jobs WHERE id = $1 RETURNING *) SELECT stint._suspend(j::text::stint.jobs) FROM j`, id)
		testdb.Exec(t, pool, `INSERT INTO stint._wait_notes (kind, job_id, due_at) VALUES ('alarm', $1, now() + '1 hour')`, id)
	}
	w.settle(w.takeOnly(id), giveBack)
	suspend()
	enqueue(t, pool, `'q', ordering_key => 'k'`)
	w.takeNone()
	expectQuery(t, pool, true, `SELECT lane = 1 AND run_at > now + '59 minutes' FROM stint._look('{}', '{}', '{}', '{}', '{}')`)
	testdb.Exec(t, pool, `UPDATE stint._wait_notes SET due_at = now()`)
	w.settle(w.takeOnly(id), giveBack)
	expectQuery(t, pool, 0, waitRowsSQL)

	suspend()
	testdb.Exec(t, pool, `INSERT INTO stint._cancellations (job_id) VALUES ($1)`, id)
	testdb.Exec(t, pool, `SELECT stint._prune(1)`)
	w.takeOnly(behind)
	expectQuery(t, pool, 0, waitRowsSQL)
}
