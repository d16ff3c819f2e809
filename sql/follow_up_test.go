package sql_test

import (
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/dev/testdb"
)

const (
	replaySQL      = `SELECT stint.replay($1)`
	forceReplaySQL = `SELECT stint.replay($1, force => true)`
	resolveSQL     = `SELECT stint.resolve($1)`
	tooLateSQL     = `SELECT count(*) FROM stint._follow_ups WHERE succeeded_at IS NOT NULL`
)

// payoutInDoubt loses the lease of an at-most-once job whose queue has on_dead.
func payoutInDoubt(t *testing.T, pool *pgxpool.Pool) (payout lease, followUp int64) {
	t.Helper()
	configure(t, pool, "payouts", `{"on_dead": "refunds"}`)
	w := newWorker(t, pool, "payouts", atMostOnce)
	payout = w.takeOnly(enqueue(t, pool, `'payouts'`))
	expect(t, "rescue", w.lose(payout), "dead")
	return payout, testdb.Value[int64](t, pool, `SELECT max(id) FROM stint.jobs WHERE queue = 'refunds'`)
}

// successes are the ways in which a dead letter turns out to have had its effect.
var successes = map[string]func(*testing.T, testdb.DB, lease){
	"a late success": func(t *testing.T, db testdb.DB, l lease) {
		expectQuery(t, db, "resolved", succeedLateSQL, l.ID, l.Token)
	},
	"resolve": func(t *testing.T, db testdb.DB, l lease) { expectQuery(t, db, "resolved", resolveSQL, l.ID) },
	"a late unrecorded": func(t *testing.T, db testdb.DB, l lease) {
		expect(t, "settle", worker{t: t, db: db}.settle(l, verdict{"reason": "unrecorded", "error": "boom"}), "dead")
	},
}

func TestFollowUpThatHasNotStartedIsCancelled(t *testing.T) {
	pool := database(t)
	refunds := newWorker(t, pool, "refunds", transactional)
	for name, succeed := range successes {
		for stage, reach := range map[string]func(int64){
			"waiting":     func(int64) {},
			"rolled back": func(id int64) { refunds.settle(refunds.takeOnly(id), retryNow) },
			"dead":        func(id int64) { refunds.settle(refunds.takeOnly(id), giveUp) },
		} {
			t.Log(name, "with the follow-up", stage)
			payout, followUp := payoutInDoubt(t, pool)
			reach(followUp)
			succeed(t, pool, payout)
			expectState(t, pool, followUp, "cancelled")
		}
	}
	payout, followUp := payoutInDoubt(t, pool)
	expectQuery(t, pool, "needs_force", replaySQL, payout.ID)
	expectState(t, pool, followUp, "ready")
	expectQuery(t, pool, "replayed", forceReplaySQL, payout.ID)
	expectState(t, pool, followUp, "cancelled")
	expectQuery(t, pool, 0, `SELECT count(*) FROM stint._follow_ups`)
}

func TestDiscardLetsTheFollowUpRun(t *testing.T) {
	pool := database(t)
	payout, followUp := payoutInDoubt(t, pool)
	expectQuery(t, pool, "discarded", `SELECT stint.discard($1, force => true)`, payout.ID)
	newWorker(t, pool, "refunds", transactional).work(followUp)
	expectQuery(t, pool, 0, `SELECT count(*) FROM stint._follow_ups`)
}

func TestLateSuccessOfADiscardedJobWithdrawsItsFollowUp(t *testing.T) {
	pool := database(t)
	refunds := newWorker(t, pool, "refunds", transactional)
	for _, want := range []string{"cancelled", "succeeded"} {
		payout, followUp := payoutInDoubt(t, pool)
		expectQuery(t, pool, "discarded", `SELECT stint.discard($1, force => true)`, payout.ID)
		if want == "succeeded" {
			refunds.work(followUp)
		}
		expectQuery(t, pool, "duplicate", succeedLateSQL, payout.ID, payout.Token)
		expectState(t, pool, followUp, want)
	}
	expectQuery(t, pool, 1, tooLateSQL)
}

func TestRunningFollowUpIsStoppedOnlyIfItRollsBack(t *testing.T) {
	for name, succeed := range successes {
		t.Run(name, func(t *testing.T) {
			pool := database(t)
			payout, followUp := payoutInDoubt(t, pool)
			w := newWorker(t, pool, "refunds", transactional)
			l := w.takeOnly(followUp)
			succeed(t, pool, payout)
			expect(t, "told to cancel", len(w.heartbeat(l).Cancelled), 1)
			expect(t, "settle", w.settle(l, giveBack), "cancelled")
			expectQuery(t, pool, 0, tooLateSQL)

			payout, followUp = payoutInDoubt(t, pool)
			w = newWorker(t, pool, "refunds", atLeastOnce)
			l = w.takeOnly(followUp)
			succeed(t, pool, payout)
			expect(t, "told to cancel", len(w.heartbeat(l).Cancelled), 0)
			w.acknowledge(l)
			expectQuery(t, pool, 1, tooLateSQL)
		})
	}
}

func TestLateSuccessDoesNotWaitForAnOpenCancelOfTheFollowUp(t *testing.T) {
	pool := database(t)
	payout, followUp := payoutInDoubt(t, pool)
	tx := testdb.Begin(t, pool)
	expectQuery(t, tx, "cancelled", cancelSQL, followUp)
	expectQuery(t, impatient(t, pool), "resolved", succeedLateSQL, payout.ID, payout.Token)
	rollback(t, tx)
	newWorker(t, pool, "refunds", transactional).takeNone()
	expectState(t, pool, followUp, "cancelled")
}

func TestReplayAfterAFollowUpNeedsForce(t *testing.T) {
	pool := database(t)
	configure(t, pool, "shipping", `{"on_dead": "refunds"}`)
	configure(t, pool, "refunds", `{"keep_finished": "0"}`)
	shipping, refunds := newWorker(t, pool, "shipping", transactional), newWorker(t, pool, "refunds", transactional)
	id := enqueue(t, pool, `'shipping'`)
	shipping.settle(shipping.takeOnly(id), giveUp)
	expectQuery(t, pool, "replayed", replaySQL, id)
	refunds.takeNone()

	shipping.settle(shipping.takeOnly(id), giveUp)
	refund := refunds.take(1)[0]
	expectQuery(t, pool, "needs_force", replaySQL, id)
	refunds.acknowledge(refund)
	testdb.Exec(t, pool, `SELECT stint._prune(100)`)
	expectState(t, pool, refund.ID, "gone")
	expectQuery(t, pool, "needs_force", replaySQL, id)
	expectQuery(t, pool, "replayed", forceReplaySQL, id)

	// The order stays refunded, though its latest follow-up has not started.
	shipping.settle(shipping.takeOnly(id), giveUp)
	expectQuery(t, pool, "needs_force", replaySQL, id)
}

func TestReplayLosesToAClaimOfTheFollowUp(t *testing.T) {
	pool := database(t)
	configure(t, pool, "shipping", `{"on_dead": "refunds"}`)
	shipping, refunds := newWorker(t, pool, "shipping", transactional), newWorker(t, pool, "refunds", atLeastOnce)
	id := enqueue(t, pool, `'shipping'`)
	shipping.settle(shipping.takeOnly(id), giveUp)
	expect(t, "claimed", len(refunds.in(testdb.Begin(t, pool)).take(1)), 1)
	expectQuery(t, pool, "needs_force", replaySQL, id)
}

func TestUnrecordedJobGetsNoFollowUp(t *testing.T) {
	pool := database(t)
	configure(t, pool, "q", `{"on_dead": "refunds"}`)
	enqueue(t, pool, `'q'`)
	expect(t, "buried", testdb.Bury(t, pool, "q", "unrecorded", "boom"), 1)
	expectQuery(t, pool, 0, `SELECT count(*) FROM stint.jobs`)
}

func TestDeadLetterFromBeforeFollowUpsWereTracked(t *testing.T) {
	pool := database(t)
	payout, followUp := payoutInDoubt(t, pool)
	configure(t, pool, "shipping", `{"on_dead": "refunds"}`)
	configure(t, pool, "held", `{"hold_on_dead": true}`)
	answers := map[int64]string{
		enqueue(t, pool, `'shipping'`):                  "needs_force",
		enqueue(t, pool, inLine):                        "needs_force",
		enqueue(t, pool, `'q', debounce_key => 'd'`):    "needs_force",
		enqueue(t, pool, `'q'`):                         "replayed",
		enqueue(t, pool, `'held', ordering_key => 'k'`): "replayed",
	}
	for _, queue := range []string{"shipping", "q", "held"} {
		testdb.Bury(t, pool, queue, "exhausted", "boom")
	}
	testdb.Exec(t, pool, `UPDATE stint.dead_letters SET _tracked = false; TRUNCATE stint._follow_ups, stint._dead_keys`)

	for id, want := range answers {
		expectQuery(t, pool, want, replaySQL, id)
	}
	expectQuery(t, pool, "resolved", resolveSQL, payout.ID)
	expectState(t, pool, followUp, "cancelled")
	testdb.Exec(t, pool, `SELECT stint.replay(id, force => true) FROM stint.dead_letters`)
	expectQuery(t, pool, 0, `SELECT count(*) FROM stint.jobs WHERE queue = 'refunds'`)
}
