package sql_test

import (
	"fmt"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

const cancelSQL = `SELECT stint.cancel($1)`

func TestCancelOfAWaitingJobFollowsItsTransaction(t *testing.T) {
	pool := database(t)
	id, w := enqueue(t, pool, `'q'`), newWorker(t, pool, "q", transactional)
	tx := testdb.Begin(t, pool)
	expectQuery(t, tx, "cancelled", cancelSQL, id)
	w.takeNone()
	rollback(t, tx)
	w.takeOnly(id)
}

func TestOpenCancelHoldsNoWorkerUp(t *testing.T) {
	pool := database(t)
	ids, w := fill(t, pool, 2, `'queue', 'q'`), newWorker(t, pool, "q", transactional)
	finishes, fails := w.take(1)[0], w.take(1)[0]
	tx := testdb.Begin(t, pool)
	for _, id := range ids {
		expectQuery(t, tx, "requested", cancelSQL, id)
	}
	expect(t, "renewal", fmt.Sprint(w.heartbeat(finishes, fails)), fmt.Sprint(beat{Registered: true}))
	w.acknowledge(finishes)
	expect(t, "failure", w.settle(fails, retryNow), "waiting")
	commit(t, tx)

	w.takeNone()
	expectState(t, pool, finishes.ID, "succeeded")
	expectState(t, pool, fails.ID, "cancelled")
	expectQuery(t, pool, 0, `SELECT count(*) FROM stint._cancellations`)
}

func TestCancelBehindAnOpenClaimIsARequest(t *testing.T) {
	pool := database(t)
	id, w := enqueue(t, pool, `'q'`), newWorker(t, pool, "q", transactional)
	tx := testdb.Begin(t, pool)
	l := w.in(tx).takeOnly(id)
	expectQuery(t, pool, "requested", cancelSQL, id)
	commit(t, tx)
	expect(t, "told to cancel", fmt.Sprint(w.heartbeat(l).Cancelled), fmt.Sprint([]int64{id}))
	expect(t, "settle", w.settle(l, giveBack), "cancelled")
}

func TestCancelInMidSendIsOutcomeUnknown(t *testing.T) {
	pool := database(t)
	id, w := enqueue(t, pool, `'q', idempotency_key => 'k'`), newWorker(t, pool, "q", atMostOnce)
	l := w.takeOnly(id)
	expectQuery(t, pool, "requested", cancelSQL, id)
	expect(t, "rescue", w.lose(l), "dead")
	expectQuery(t, pool, "discarded", `SELECT stint.discard($1, force => true)`, id)
	expect(t, "the key's job", enqueue(t, pool, `'q', idempotency_key => 'k'`), id)
}
