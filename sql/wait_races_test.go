package sql_test

import (
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

// Each step of these tests would hang if it waited for a transaction that is open.

func TestLastTwoBlockersFinishAtOnce(t *testing.T) {
	pool := database(t)
	w, summary := newWorker(t, pool, "q", transactional), newWorker(t, pool, "w", transactional)
	for first := range 2 {
		ids := fill(t, pool, 2, `'queue', 'q'`)
		waiter := enqueue(t, pool, `'w', `+after("", ids...))
		leases := expectLeases(t, w.take(2), ids...)
		a, b := testdb.Begin(t, pool), testdb.Begin(t, pool)
		w.in(a).acknowledge(leases[first])
		w.in(b).acknowledge(leases[1-first])
		commit(t, a)
		expectSettled(t, pool, waiter, "waiting")
		commit(t, b)
		applyNotes(t, pool)
		summary.acknowledge(summary.takeOnly(waiter))
		summary.takeNone()
		expectQuery(t, pool, 0, waitRowsSQL)
	}
}

func TestBlockerEndsWhileTheEnqueueIsUncommitted(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	for _, want := range []string{"ready", "cancelled"} {
		for _, endsFirst := range []bool{true, false} {
			ids := fill(t, pool, 2, `'queue', 'q'`)
			producer, ending := testdb.Begin(t, pool), testdb.Begin(t, pool)
			waiter := enqueue(t, producer, `'w', `+after("", ids...))
			if want == "ready" {
				w.in(ending).acknowledgeMany(w.take(2)...)
			} else {
				// This is not the blocker that would be watched, and the other never ends.
				expectQuery(t, ending, "cancelled", `SELECT stint.cancel($1)`, ids[0])
				w.settle(w.takeOnly(ids[1]), giveUp)
			}
			if endsFirst {
				producer, ending = ending, producer
			}
			commit(t, producer)
			applyNotes(t, pool)
			commit(t, ending)
			expectSettled(t, pool, waiter, want)
		}
	}
}

func TestAcknowledgementThatMeetsAWorkerSettingUpTheWatch(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	l := w.takeOnly(enqueue(t, pool, `'q'`))
	// The first watch marks the blocker, so the second only locks it.
	first := enqueue(t, pool, `'w', `+after("", l.ID))
	applyNotes(t, pool)
	other := enqueue(t, pool, `'other'`)
	second := enqueue(t, pool, `'w', `+after("", l.ID, other))
	applyNotes(t, pool)
	o := newWorker(t, pool, "other", transactional)
	o.acknowledge(o.takeOnly(other))

	watching := testdb.Begin(t, pool)
	applyNotes(t, watching)
	acknowledged := make(chan string)
	go func() { acknowledged <- try(pool, acknowledgeSQL, l.ID, l.Token) }()
	testdb.AwaitBlocked(t, pool)
	commit(t, watching)
	expect(t, "acknowledge", <-acknowledged, "")
	expectState(t, pool, first, "ready")
	expectState(t, pool, second, "ready")
}

func TestAcknowledgementWithAnOldSnapshotStillReleases(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	l := w.takeOnly(enqueue(t, pool, `'q'`))
	enqueue(t, pool, `'w', `+after("", l.ID))
	applyNotes(t, pool)
	old := testdb.Begin(t, pool)
	testdb.Exec(t, old, `SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1`)
	waiter := enqueue(t, pool, `'w', `+after("", l.ID))
	applyNotes(t, pool)
	w.in(old).acknowledge(l)
	commit(t, old)
	expectSettled(t, pool, waiter, "ready")
}

func TestWhatIsRolledBackLeavesNothingHalfDone(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	ids := fill(t, pool, 2, `'queue', 'q'`)
	producer := testdb.Begin(t, pool)
	enqueue(t, producer, `'w', `+after("", append(fill(t, producer, 2, `'queue', 'q'`), ids...)...))
	rollback(t, producer)
	expectQuery(t, pool, 0, waitRowsSQL+` + (SELECT count(*) FROM stint.blockers)`)

	single, both := enqueue(t, pool, `'w', `+after("", ids[0])), enqueue(t, pool, `'w', `+after("", ids...))
	leases := expectLeases(t, w.take(2), ids...)
	crashing := testdb.Begin(t, pool)
	w.in(crashing).acknowledgeMany(leases...)
	rollback(t, crashing)
	expectSettled(t, pool, single, "waiting")

	// The worker dies after the commit, and the next while it releases.
	w.acknowledgeMany(leases...)
	crashing = testdb.Begin(t, pool)
	expectSettled(t, crashing, both, "ready")
	rollback(t, crashing)
	expectSettled(t, pool, both, "ready")
	expectState(t, pool, single, "ready")
}

func TestCancelOfAWaiterRacesWithItsRelease(t *testing.T) {
	pool := database(t)
	w, summary := newWorker(t, pool, "q", transactional), newWorker(t, pool, "w", transactional)
	prepare := func() (lease, int64) {
		blocker := enqueue(t, pool, `'q'`)
		waiter := enqueue(t, pool, `'w', `+after("", blocker))
		return w.takeOnly(blocker), waiter
	}

	l, waiter := prepare()
	releasing := testdb.Begin(t, pool)
	w.in(releasing).acknowledge(l)
	expectQuery(t, pool, "requested", `SELECT stint.cancel($1)`, waiter)
	summary.takeNone()
	commit(t, releasing)
	summary.takeNone()
	expectState(t, pool, waiter, "cancelled")

	l, waiter = prepare()
	cancelling := testdb.Begin(t, pool)
	expectQuery(t, cancelling, "cancelled", `SELECT stint.cancel($1)`, waiter)
	w.acknowledge(l)
	expectSettled(t, pool, waiter, "waiting")
	expectQuery(t, pool, "true false", `SELECT stint._busy('{w}') || ' ' || stint._busy('{q}')`)
	rollback(t, cancelling)
	expectSettled(t, pool, waiter, "ready")
}

func TestRetentionRacesWithTheEnqueue(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	const resultSQL = `SELECT result::text FROM stint.blockers WHERE job_id = $1 AND state = 'succeeded'`

	// It had succeeded when the producer looked.
	l := w.takeOnly(enqueue(t, pool, `'q'`))
	w.acknowledge(l)
	producer := testdb.Begin(t, pool)
	waiter := enqueue(t, producer, `'w', `+after("", l.ID))
	forgetHistory(t, pool, "q")
	commit(t, producer)
	expectSettled(t, pool, waiter, "ready")
	expectQuery(t, pool, `"done"`, resultSQL, waiter)

	// Retention has looked for waiters, and commits after a worker has counted the blockers.
	ids := fill(t, pool, 2, `'queue', 'q'`)
	leases := expectLeases(t, w.take(2), ids...)
	producer, pruning := testdb.Begin(t, pool), testdb.Begin(t, pool)
	waiter = enqueue(t, producer, `'w', `+after("", ids...))
	w.acknowledge(leases[0])
	w.acknowledge(leases[1])
	testdb.Exec(t, pruning, `DELETE FROM stint.finished_jobs`)
	commit(t, producer)
	expectSettled(t, pool, waiter, "ready")
	commit(t, pruning)
	expectQuery(t, pool, `"done"`, resultSQL, waiter)
}

func TestWaiterWhoseBlockerIsLostNeverRunsOnAGuess(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	configure(t, pool, "w", `{"hold_on_dead": true}`)
	ids := fill(t, pool, 2, `'queue', 'q'`)
	leases := expectLeases(t, w.take(2), ids...)
	producer := testdb.Begin(t, pool)
	waiter := enqueue(t, producer, `'w', ordering_key => 'k', `+after("", ids...))
	only := enqueue(t, producer, `'w', `+after(regardless, ids[0]))
	w.acknowledge(leases[0])
	forgetHistory(t, pool, "q")
	commit(t, producer)
	applyNotes(t, pool)
	expectQuery(t, pool, 2, `SELECT count(*) FROM stint.dead_letters WHERE reason = 'blocker_lost' AND NOT holds_line`)
	expectProgress(t, pool, waiter, "1 lost, 1 running")

	testdb.Exec(t, pool, `SELECT stint.replay($1), stint.replay($2)`, waiter, only)
	expectSettled(t, pool, only, "ready")
	expectState(t, pool, waiter, "waiting")
	w.acknowledge(leases[1])
	expectSettled(t, pool, waiter, "ready")
}
