package sql_test

import (
	"fmt"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

func (w worker) tryHandOff(key string) []lease {
	w.t.Helper()
	return testdb.Value[[]lease](w.t, w.db, `
		SELECT coalesce(jsonb_agg(jsonb_build_object('id', id, 'token', $2::bigint)), '[]')
		FROM stint._hand_off($1, $2, 3600, $3, $4::text::"char", $5)`, w.id, serial.Add(1), w.queue, w.guarantee, key)
}

// handOff acknowledges a job and, in the same statement, asks for the next of its line.
func (w worker) handOff(l lease, key string) []lease {
	w.t.Helper()
	return testdb.Value[[]lease](w.t, w.db, `
		SELECT coalesce(jsonb_agg(jsonb_build_object('id', h.id, 'token', $4::bigint)), '[]')
		FROM stint._acknowledge($1, $2, 'worker', 0, '"done"') AS done,
		     stint._hand_off($3, $4, 3600, $5, $6::text::"char", $7 || done::text) AS h`,
		l.ID, l.Token, w.id, serial.Add(1), w.queue, w.guarantee, key)
}

func TestHandOffLeasesAsAClaimDoes(t *testing.T) {
	pool := database(t)
	ids, w := fill(t, pool, 3, manyInLine), newWorker(t, pool, "q", atLeastOnce)
	const row = `SELECT (to_jsonb(j) - '{id,_lease_token,leased_until,_wakes}'::text[])::text FROM stint.jobs AS j WHERE id = $1`
	first := w.takeOnly(ids[0])
	claimed := testdb.Value[string](t, pool, row, first.ID)
	second := expectLeases(t, w.handOff(first, "k"), ids[1])[0]
	expectQuery(t, pool, claimed, row, second.ID)
	expectQuery(t, pool, 0, `SELECT count(*) FROM stint._turns`)
	w.takeNone()
	expectLeases(t, w.handOff(expectLeases(t, w.handOff(second, "k"), ids[2])[0], "k"))
}

func TestHandOffLeavesToAClaimWhatNeedsCare(t *testing.T) {
	pool := database(t)
	for i, c := range []struct{ options, sql string }{
		{options: `, tenant => 'x'`},
		{options: `, debounce_key => 'd'`},
		{options: `, options => '{"expires_in": "1 hour"}'`},
		{sql: `SELECT stint.configure_queue($1, '{"paused": true}')`},
		{sql: `SELECT stint.configure_queue($1, '{"rate": 9}')`},
		{sql: `SELECT stint.configure_queue($1, '{"max_running": 9}')`},
		{sql: `SELECT stint.configure_queue($1, '{"break_after": 9}')`},
		{sql: `UPDATE stint.jobs SET crashes = 1 WHERE queue = $1`},
	} {
		queue := fmt.Sprint("q", i)
		w, line := newWorker(t, pool, queue, transactional), `'`+queue+`', ordering_key => 'k'`
		l := w.takeOnly(enqueue(t, pool, line))
		second := enqueue(t, pool, line+c.options)
		w.takeNone()
		if c.sql != "" {
			testdb.Exec(t, pool, c.sql, queue)
		}
		expect(t, "jobs handed off with "+c.options+c.sql, len(w.handOff(l, "k")), 0)
		configure(t, pool, queue, `{"paused": false}`)
		w.takeOnly(second)
	}
}

func TestHandOffPassesOverAJobThatIsToBeCancelled(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	l := w.takeOnly(enqueue(t, pool, inLine))
	second, parking := enqueue(t, pool, inLine), testdb.Begin(t, pool)
	w.in(parking).takeNone()
	expectQuery(t, pool, "requested", cancelSQL, second)
	commit(t, parking)
	expectLeases(t, w.handOff(l, "k"))
	w.takeNone()
	expectState(t, pool, second, "cancelled")
}

func TestOnlyTheTransactionThatEndsAJobHandsOff(t *testing.T) {
	pool := database(t)
	ids, w := fill(t, pool, 2, manyInLine), newWorker(t, pool, "q", atLeastOnce)
	w.acknowledge(w.takeOnly(ids[0]))
	expectLeases(t, w.tryHandOff("k"))
	w.work(ids[1])
}

func TestEarlierJobThatCommitsDuringAHandOffWaitsItsTurn(t *testing.T) {
	pool := database(t)
	w, producer := newWorker(t, pool, "q", transactional), testdb.Begin(t, pool)
	late := enqueue(t, producer, inLine)
	ids := fill(t, pool, 2, manyInLine)
	first, handler := w.takeOnly(ids[0]), testdb.Begin(t, pool)
	second := expectLeases(t, w.in(handler).handOff(first, "k"), ids[1])[0]
	commit(t, producer)
	w.takeNone()
	commit(t, handler)
	w.takeNone()
	expectLeases(t, w.handOff(second, "k"), late)
}
