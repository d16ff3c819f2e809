package sql_test

import (
	"fmt"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

// expectFenced checks that no write of an attempt that lost its lease is accepted.
func expectFenced(w worker, l lease) {
	w.t.Helper()
	expect(w.t, "acknowledge", try(w.db, acknowledgeSQL, l.ID, l.Token), "ST410")
	expect(w.t, "acknowledge a batch", try(w.db, acknowledgeManySQL, []int64{l.ID}, []int64{l.Token}, true), "ST410")
	expect(w.t, "lost in bulk", len(w.acknowledgeMany(l)), 1)
	expect(w.t, "fail", w.settle(l, giveUp), "lost")
	expect(w.t, "lost on renewal", len(w.heartbeat(l).Lost), 1)
	expectQuery(w.t, w.db, false, `SELECT stint._checkpoint($1, $2, '1')`, l.ID, l.Token)
}

func TestStalledAttemptIsFenced(t *testing.T) {
	pool := database(t)
	testdb.Exec(t, pool, `CREATE TABLE ledger (attempt integer)`)
	id, w := enqueue(t, pool, `'q'`), newWorker(t, pool, "q", transactional)

	first, stalled := w.takeOnly(id), testdb.Begin(t, pool)
	testdb.Exec(t, stalled, `INSERT INTO ledger VALUES (1)`)
	expect(t, "rescue", w.lose(first), "waiting")
	second := w.takeOnly(id)
	expectFenced(w, first)
	expect(t, "acknowledge", try(stalled, acknowledgeSQL, id, first.Token), "ST410")
	if stalled.Commit(t.Context()) == nil {
		t.Error("the stalled attempt committed")
	}

	tx := testdb.Begin(t, pool)
	testdb.Exec(t, tx, `INSERT INTO ledger VALUES (2)`)
	w.in(tx).acknowledge(second)
	commit(t, tx)
	expectFenced(w, first)
	expectQuery(t, pool, "{2}", `SELECT array_agg(attempt)::text FROM ledger`)
	expectQuery(t, pool, "succeeded 1 1", `SELECT concat_ws(' ', state, attempts, crashes) FROM stint.all_jobs`)
}

func TestClaimSkipsJobsOfAnOpenClaim(t *testing.T) {
	pool := database(t)
	ids, w := fill(t, pool, 2, `'queue', 'q'`), newWorker(t, pool, "q", transactional)
	tx := testdb.Begin(t, pool)
	expectLeases(t, w.in(tx).take(1), ids[0])
	w.takeOnly(ids[1])
	rollback(t, tx)
	w.takeOnly(ids[0])
}

func TestRescueYieldsToAnAcknowledgement(t *testing.T) {
	pool := database(t)
	id, w := enqueue(t, pool, `'q'`), newWorker(t, pool, "q", transactional)
	l := w.takeOnly(id)
	w.expire(l)

	tx := testdb.Begin(t, pool)
	w.in(tx).acknowledge(l)
	expect(t, "rescue", w.rescue(), "")
	expect(t, "renewal", fmt.Sprint(w.heartbeat(l)), fmt.Sprint(beat{Registered: true, Skipped: []int64{id}}))
	expect(t, "release while COMMIT is in doubt", w.settle(l, giveBack), "busy")
	commit(t, tx)
	expect(t, "rescue", w.rescue(), "")
	expect(t, "release after COMMIT", w.settle(l, giveBack), "succeeded")
	expectState(t, pool, id, "succeeded")
}

func TestAcknowledgementYieldsToARescue(t *testing.T) {
	pool := database(t)
	id, w := enqueue(t, pool, `'q'`), newWorker(t, pool, "q", transactional)
	l := w.takeOnly(id)
	w.expire(l)

	tx := testdb.Begin(t, pool)
	expect(t, "rescue", w.in(tx).rescue(), "waiting")
	answer := make(chan string, 1)
	go func() { answer <- try(pool, acknowledgeSQL, id, l.Token) }()
	testdb.AwaitBlocked(t, pool)
	commit(t, tx)
	expect(t, "acknowledge", <-answer, "ST410")
	expectState(t, pool, id, "ready")
}

func TestBatchWithOneLostLeaseCommitsNothing(t *testing.T) {
	pool := database(t)
	ids, w := fill(t, pool, 3, `'queue', 'q'`), newWorker(t, pool, "q", transactional)
	leases := append(w.take(1), w.take(2)...)
	w.lose(leases[0])
	_, tokens := columns(leases)
	expect(t, "all or none", try(pool, acknowledgeManySQL, ids, tokens, true), "ST410")
	expectState(t, pool, ids[1], "running")
	expect(t, "lost", fmt.Sprint(w.acknowledgeMany(leases...)), fmt.Sprint(ids[:1]))
	expectQuery(t, pool, 2, `SELECT count(*) FROM stint.finished_jobs`)
}

func TestFifthCrashIsADeadLetter(t *testing.T) {
	pool := database(t)
	id, w := enqueue(t, pool, `'q'`), newWorker(t, pool, "q", transactional)
	prefetcher := w
	prefetcher.prefetch = true
	for range 4 {
		expect(t, "rescue", w.lose(w.takeOnly(id)), "waiting")
		leases, _ := prefetcher.claim(10)
		expectLeases(t, leases)
	}
	expect(t, "rescue", w.lose(w.takeOnly(id)), "dead")
	expectQuery(t, pool, "crashed 0 5", `SELECT concat_ws(' ', reason, attempts, crashes) FROM stint.dead_letters`)
}

func TestClaimTakesOneSuspect(t *testing.T) {
	pool := database(t)
	ids, w := fill(t, pool, 3, `'queue', 'q'`), newWorker(t, pool, "q", transactional)
	for range 2 {
		for _, l := range w.take(2) {
			w.lose(l)
		}
	}
	leases, _ := w.claim(10)
	expectLeases(t, leases, ids[0], ids[2])
}

func TestClosedConnectionFreesOnlyTransactionalJobs(t *testing.T) {
	pool := database(t)
	inside, outside := enqueue(t, pool, `'inside'`), enqueue(t, pool, `'outside'`)
	w, rescuer := newWorker(t, pool, "inside", transactional), newWorker(t, pool, "other", transactional)
	w.takeOnly(inside)
	w.queue, w.guarantee = "outside", atMostOnce
	sending := w.takeOnly(outside)

	connection := testdb.Begin(t, pool)
	testdb.Exec(t, connection, `SELECT pg_advisory_xact_lock($1)`, w.id)
	testdb.Exec(t, pool, `SELECT stint._heartbeat($1, 3600, true, '{}', '{}', '{}')`, w.id)
	expect(t, "rescue from a live worker", rescuer.rescue(), "")
	rollback(t, connection)
	expect(t, "rescue from a closed connection", rescuer.rescue(), "waiting")
	expectState(t, pool, outside, "running")
	expect(t, "rescue after the lease", rescuer.lose(sending), "dead")
}

func TestRescueWaitsOneLeaseAfterARestart(t *testing.T) {
	pool := database(t)
	id := enqueue(t, pool, `'q'`)
	w, rescuer := newWorker(t, pool, "q", atMostOnce), newWorker(t, pool, "q", atMostOnce)
	w.expire(w.takeOnly(id))
	lastSeenBeforeStart := `UPDATE stint.workers SET seen_at = pg_postmaster_start_time() - interval '1 second',
		expires_at = clock_timestamp() + $2::text::interval WHERE id = $1`
	testdb.Exec(t, pool, lastSeenBeforeStart, w.id, "1 hour")
	expect(t, "rescue within a lease of the start", rescuer.rescue(), "")
	testdb.Exec(t, pool, lastSeenBeforeStart, w.id, "-1 second")
	expect(t, "rescue after it", rescuer.rescue(), "dead")
	expect(t, "still registered", w.heartbeat().Registered, false)
}

func TestLateSuccessMeetsAReplay(t *testing.T) {
	pool := database(t)
	id, w := enqueue(t, pool, `'q'`), newWorker(t, pool, "q", atMostOnce)
	l := w.takeOnly(id)
	expect(t, "rescue", w.lose(l), "dead")
	// It soon gives up on a lock, for its worker to call it again. Here one call must outlast the replay.
	testdb.Exec(t, pool, `ALTER FUNCTION stint._succeed_late SET lock_timeout = 0`)

	tx := testdb.Begin(t, pool)
	expectQuery(t, tx, "replayed", `SELECT stint.replay($1, force => true)`, id)
	answer := make(chan string, 1)
	go func() { answer <- try(pool, succeedLateSQL, id, l.Token) }()
	testdb.AwaitBlocked(t, pool)
	commit(t, tx)
	expect(t, "late success", <-answer, "")
	expectQuery(t, pool, "ready t", `SELECT concat_ws(' ', state, possible_duplicate) FROM stint.all_jobs`)
}

func TestLateSuccessResolvesOnce(t *testing.T) {
	pool := database(t)
	id, w := enqueue(t, pool, `'q', idempotency_key => 'k'`), newWorker(t, pool, "q", atMostOnce)
	l := w.takeOnly(id)
	w.lose(l)
	expectQuery(t, pool, "resolved", succeedLateSQL, id, l.Token)
	expectQuery(t, pool, "succeeded", succeedLateSQL, id, l.Token)
	expectQuery(t, pool, `succeeded f "late"`, `SELECT concat_ws(' ', state, possible_duplicate, result) FROM stint.all_jobs`)
}

func TestOutsideClaimIsDurable(t *testing.T) {
	pool := database(t)
	for guarantee, want := range map[string]string{transactional: "off", atLeastOnce: "on", atMostOnce: "on"} {
		for _, claim := range []func(worker, int) []lease{worker.take, worker.claimPlain} {
			id, w := enqueue(t, pool, `'q'`), newWorker(t, pool, "q", guarantee)
			tx := testdb.Begin(t, pool)
			testdb.Exec(t, tx, `SET LOCAL synchronous_commit = local`)
			expectLeases(t, claim(w.in(tx), 1), id)
			expectQuery(t, tx, want, `SHOW synchronous_commit`)
			commit(t, tx)
		}
	}
}

func TestUnansweredClaimIsGivenBackUncharged(t *testing.T) {
	pool := database(t)
	ids, w := fill(t, pool, 3, `'queue', 'q'`), newWorker(t, pool, "q", atMostOnce)
	w.take(1)
	expectQuery(t, pool, 2, `SELECT stint._release_claim($1)`, w.take(2)[0].Token)
	expectLeases(t, w.take(10), ids[1:]...)
	expectQuery(t, pool, 0, `SELECT sum(attempts + crashes) FROM stint.jobs`)
}

func TestErrorsKeepTheFirstAndTheLast19(t *testing.T) {
	pool := database(t)
	id, w := enqueue(t, pool, `'q'`), newWorker(t, pool, "q", transactional)
	for range 24 {
		w.settle(expectLeases(t, w.take(1), id)[0], retryNow)
	}
	w.settle(w.takeOnly(id), giveUp)
	expectQuery(t, pool, "[1, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25]",
		`SELECT jsonb_path_query_array(errors, '$[*].attempt')::text FROM stint.dead_letters`)
}

func TestFollowUpsDoNotLoop(t *testing.T) {
	pool := database(t)
	configure(t, pool, "a", `{"on_dead": "b"}`)
	configure(t, pool, "b", `{"on_dead": "a", "max_depth": 1}`)
	ids := fill(t, pool, 2, `'queue', 'a', 'correlation_id', 'c'`)
	a, b := newWorker(t, pool, "a", transactional), newWorker(t, pool, "b", transactional)
	for _, l := range a.take(2) {
		a.settle(l, giveUp)
	}
	expectQuery(t, pool, 2, `SELECT count(*) FROM stint.jobs WHERE queue = 'b' AND correlation_id = 'c'
		AND payload @> '{"queue": "a", "reason": "exhausted", "last_error": "boom"}' AND (payload -> 'job_id')::bigint = ANY ($1)`, ids)

	followUp := b.take(1)[0]
	b.settle(followUp, giveUp)
	expectQuery(t, pool, "replayed", `SELECT stint.replay($1)`, followUp.ID)
	for _, l := range b.take(2) {
		b.settle(l, giveUp)
	}
	expectQuery(t, pool, "4 dead", `SELECT count(*) || ' ' || string_agg(DISTINCT state, ' ') FROM stint.all_jobs`)
}

func TestRescueExcusesARestartFiveTimes(t *testing.T) {
	pool := database(t)
	id, w := enqueue(t, pool, `'q'`), newWorker(t, pool, "q", transactional)
	testdb.Exec(t, pool, `UPDATE stint.workers SET _server_started_at = _server_started_at - interval '1 day'`)
	for range 5 {
		expect(t, "rescue", w.lose(w.takeOnly(id)), "waiting")
	}
	expectQuery(t, pool, 0, `SELECT crashes FROM stint.jobs`)
	for range 4 {
		expect(t, "rescue", w.lose(w.takeOnly(id)), "waiting")
	}
	expect(t, "rescue", w.lose(w.takeOnly(id)), "dead")
}

func TestCrashLongAfterARestartCounts(t *testing.T) {
	pool := database(t)
	id, w := enqueue(t, pool, `'q'`), newWorker(t, pool, "q", transactional)
	testdb.Exec(t, pool, `UPDATE stint.workers SET _server_started_at = _server_started_at - interval '1 day'`)
	w.heartbeat()
	w.lose(w.takeOnly(id))
	expectQuery(t, pool, 0, `SELECT crashes FROM stint.jobs`)
	testdb.Exec(t, pool, `UPDATE stint.workers SET _restart_seen_at = _restart_seen_at - interval '1 minute'`)
	w.lose(w.takeOnly(id))
	expectQuery(t, pool, 1, `SELECT crashes FROM stint.jobs`)
}

func TestLeaseThatALockKeptFromBeingRenewedIsNotRescued(t *testing.T) {
	pool := database(t)
	id, w := enqueue(t, pool, `'q'`), newWorker(t, pool, "q", atMostOnce)
	l := w.takeOnly(id)
	w.expire(l)
	tx := testdb.Begin(t, pool)
	testdb.Exec(t, tx, `SELECT stint._checkpoint($1, $2, '1')`, l.ID, l.Token)
	expect(t, "skipped", len(w.heartbeat(l).Skipped), 1)
	commit(t, tx)
	expect(t, "rescue", w.rescue(), "")
	testdb.Exec(t, pool, `UPDATE stint.workers SET _spared_until = clock_timestamp()`)
	expect(t, "rescue a lease later", w.rescue(), "dead")
}

func TestJobThatCannotBeEndedHoldsUpNoRescueAndNoClaim(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	w.acknowledge(w.takeOnly(enqueue(t, pool, `'q'`)))
	testdb.Exec(t, pool, `SELECT setval('stint._job_ids', 1, false)`)
	ids := fill(t, pool, 2, `'queue', 'q'`)
	leases := w.take(2)
	expectQuery(t, pool, "requested", `SELECT stint.cancel($1)`, ids[0])
	w.expire(leases[0])
	w.expire(leases[1])
	expect(t, "rescue", w.rescue(), "waiting")

	testdb.Exec(t, pool, `SELECT stint._release_claim($1)`, leases[0].Token)
	expectLeases(t, w.take(2), ids...)
}
