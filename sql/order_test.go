package sql_test

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/dev/testdb"
)

const (
	inLine     = `'q', ordering_key => 'k'`
	manyInLine = `'queue', 'q', 'ordering_key', 'k'`
)

// work takes the jobs one at a time, in this order, and acknowledges each.
func (w worker) work(ids ...int64) {
	w.t.Helper()
	for _, id := range ids {
		w.acknowledge(w.takeOnly(id))
	}
}

func TestLineRunsInIDOrderWhateverThePriority(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	w.prefetch = true
	w.work(fill(t, pool, 12, manyInLine+`, 'priority', -(i % 3), 'tenant', nullif(i % 2, 0)`)...)
	expectQuery(t, pool, 0, `SELECT count(*) FROM stint.jobs`)
}

// A worker with one free slot must not need a claim for each job of a stuck line.
func TestLongStuckLineIsParkedInFewClaims(t *testing.T) {
	pool := database(t)
	ids, w := fill(t, pool, 10_000, manyInLine), newWorker(t, pool, "q", transactional)
	other := enqueue(t, pool, `'q', ordering_key => 'other'`)
	w.settle(expectLeases(t, w.take(1), ids[0])[0], retryLate)
	expectLeases(t, w.take(1), other)
	w.takeNone()

	testdb.Exec(t, pool, `UPDATE stint.jobs SET run_at = now() WHERE id = $1`, ids[0])
	w.work(ids[:3]...)
}

func TestLateCommitWaitsForTheStartedJob(t *testing.T) {
	pool := database(t)
	w, producer := newWorker(t, pool, "q", transactional), testdb.Begin(t, pool)
	first, second := enqueue(t, producer, inLine), enqueue(t, pool, inLine)

	claim := testdb.Begin(t, pool)
	l := w.in(claim).takeOnly(second)
	commit(t, producer)
	leases, _ := w.claim(10)
	expectLeases(t, leases)
	commit(t, claim)
	w.takeNone()
	w.settle(l, retryNow)
	w.work(second, first)
}

func TestSuccessorCommitsAfterItsPredecessorEnds(t *testing.T) {
	pool := database(t)
	w, producer := newWorker(t, pool, "q", transactional), testdb.Begin(t, pool)
	first, second := enqueue(t, pool, inLine), enqueue(t, producer, inLine)
	w.work(first)
	w.takeNone()
	commit(t, producer)
	w.work(second)
}

func TestJobParkedAsItsLineMovesIsNotStranded(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	l := w.takeOnly(enqueue(t, pool, inLine))
	second := enqueue(t, pool, inLine)

	parking := testdb.Begin(t, pool)
	w.in(parking).takeNone()
	w.acknowledge(l)
	leases, _ := w.claim(10)
	expectLeases(t, leases)
	commit(t, parking)
	w.work(second)
}

func TestOpenTransactionHoldsOnlyItsOwnLine(t *testing.T) {
	for name, sql := range map[string]string{
		"cancel":   `SELECT stint.cancel(id) FROM stint.jobs WHERE debounce_key = 'd'`,
		"debounce": `SELECT stint.enqueue('q', debounce_key => 'd', run_at => now() + interval '1 hour')`,
	} {
		for _, commits := range []bool{true, false} {
			t.Run(name, func(t *testing.T) {
				pool := database(t)
				w := newWorker(t, pool, "q", transactional)
				first, second, third := enqueue(t, pool, inLine), enqueue(t, pool, inLine+`, debounce_key => 'd'`), enqueue(t, pool, inLine)
				l := w.takeOnly(first)

				tx := testdb.Begin(t, pool)
				testdb.Exec(t, tx, sql)
				w.acknowledge(l)
				w.work(fill(t, pool, 2, `'queue', 'q', 'ordering_key', 'other'`)...)
				w.takeNone()
				if commits {
					commit(t, tx)
					w.work(third)
				} else {
					rollback(t, tx)
					w.work(second, third)
				}
			})
		}
	}
}

func TestScheduledJobJoinsItsLineWhenDue(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	later := enqueue(t, pool, inLine+`, run_at => now() + interval '1 hour'`)
	ids := fill(t, pool, 2, manyInLine)
	l := w.takeOnly(ids[0])
	testdb.Exec(t, pool, `UPDATE stint.jobs SET run_at = now() WHERE id = $1`, later)
	w.takeNone()
	w.acknowledge(l)
	w.work(later, ids[1])
}

func TestReplayDoesNotDisplaceAStartedJob(t *testing.T) {
	pool := database(t)
	ids, w := fill(t, pool, 3, manyInLine), newWorker(t, pool, "q", transactional)
	w.settle(w.takeOnly(ids[0]), giveUp)
	w.settle(w.takeOnly(ids[1]), retryNow)
	testdb.Exec(t, pool, `SELECT stint.replay($1, force => true)`, ids[0])
	w.work(ids[1], ids[0], ids[2])
}

func TestDeadLetterHoldsItsLineUntilSomeoneActs(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	configure(t, pool, "q", `{"hold_on_dead": true}`)
	for _, action := range []string{`replay(id)`, `resolve(id)`, `discard(id)`, `configure_queue(queue, '{"hold_on_dead": null}')`} {
		ids := fill(t, pool, 2, manyInLine)
		w.settle(w.takeOnly(ids[0]), giveUp)
		w.takeNone()
		testdb.Exec(t, pool, `SELECT stint.`+action+` FROM stint.dead_letters`)
		if action != `replay(id)` {
			ids = ids[1:]
		}
		w.work(ids...)
	}
}

// With one snapshot for the whole claim, it would not see whom the lock's last holder gave the turn.
func TestLinesRefuseAClaimAboveReadCommitted(t *testing.T) {
	pool := database(t)
	enqueue(t, pool, inLine)
	w, tx := newWorker(t, pool, "q", transactional), testdb.Begin(t, pool)
	testdb.Exec(t, tx, `SET TRANSACTION ISOLATION LEVEL `+string(pgx.RepeatableRead))
	expect(t, "claim", try(tx, claimSQL, w.claimArgs(1, 1, w.look())...), "ST400")
}
