package sql_test

import (
	"fmt"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

// waysIn are the statements that enqueue on q with the key k. They take a tenant, and give an id.
var waysIn = map[string]string{
	"enqueue": `SELECT stint.enqueue('q', %s => 'k', tenant => $1)`,
	"many":    `SELECT id FROM stint.enqueue_many(jsonb_build_array(jsonb_build_object('queue', 'q', '%s', 'k', 'tenant', $1::text)))`,
	"publish": `SELECT CASE stint.publish('t', %s => 'k', tenant => $1) WHEN 0 THEN 1 ELSE currval('stint._job_ids') END`,
}

func forEachWayIn(t *testing.T, key string, test func(t *testing.T, w worker, sql string)) {
	for name, sql := range waysIn {
		t.Run(name+" "+key, func(t *testing.T) {
			pool := database(t)
			testdb.Exec(t, pool, `SELECT stint.subscribe('t', 'q')`)
			test(t, newWorker(t, pool, "q", atLeastOnce), fmt.Sprintf(sql, key))
		})
	}
}

func TestKeysArePerTopic(t *testing.T) {
	pool := database(t)
	for _, key := range []string{"idempotency_key", "debounce_key"} {
		testdb.Exec(t, pool, `SELECT stint.subscribe('order.paid', $1), stint.subscribe('order.refunded', $1)`, key)
		for _, made := range []int{1, 0} {
			for _, topic := range []string{"order.paid", "order.refunded"} {
				expectQuery(t, pool, made, `SELECT stint.publish($1, to_jsonb($1::text), `+key+` => 'order-42')`, topic)
			}
			enqueue(t, pool, `'`+key+`', `+key+` => 'order-42'`)
		}
		expectQuery(t, pool, `"order.paid" order.paid, "order.refunded" order.refunded, {}`,
			`SELECT string_agg(concat_ws(' ', payload, metadata ->> 'topic'), ', ' ORDER BY id) FROM stint.jobs WHERE queue = $1`, key)
		testdb.Exec(t, pool, `SELECT stint.unsubscribe(topic, queue) FROM stint.subscriptions`)
	}
	expectQuery(t, pool, 3, `SELECT count(*) FROM stint.idempotency_keys WHERE key = 'order-42'`)
}

func TestKeyFromBeforeTopicsStillCounts(t *testing.T) {
	pool := database(t)
	testdb.Exec(t, pool, `SELECT stint.subscribe(t, 'q') FROM unnest('{paid,refunded,shipped}'::text[]) AS t;
		SELECT stint.enqueue('q', idempotency_key => 'k', metadata => '{"topic": "paid"}');
		SELECT stint.enqueue('q', debounce_key => 'k', metadata => '{"topic": "paid"}');
		UPDATE stint._keys SET any_topic = true; UPDATE stint.jobs SET _extras = '{"outbound_by_key": true}'`)
	for _, key := range []string{"idempotency_key", "debounce_key"} {
		expectQuery(t, pool, 1, `SELECT stint.publish('refunded', `+key+` => 'k')`)
		expectQuery(t, pool, 0, `SELECT stint.publish('paid', `+key+` => 'k')`)
	}
	testdb.Succeed(t, pool, "q", "1")
	testdb.Exec(t, pool, `DELETE FROM stint.finished_jobs`)
	for _, topic := range []string{"paid", "refunded", "shipped"} {
		expectQuery(t, pool, 0, `SELECT stint.publish($1, idempotency_key => 'k')`, topic)
	}
}

func TestKeyOfAnotherTenantIsRefused(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"idempotency_key", "debounce_key"} {
		forEachWayIn(t, key, func(t *testing.T, w worker, sql string) {
			for _, tenant := range []any{"a", nil, "a"} {
				expectQuery(t, w.db, 1, sql, tenant)
			}
			expect(t, "while it waits", try(w.db, sql, "b"), "ST409")
			l := w.takeOnly(1)
			expect(t, "while it runs", try(w.db, sql, "b"), "ST409")
			if key == "idempotency_key" {
				w.acknowledge(l)
				testdb.Exec(t, w.db, `DELETE FROM stint.finished_jobs`)
				expect(t, "after its history", try(w.db, sql, "b"), "ST409")
			}
		})
	}
}

func TestOneListCannotGiveAKeyToTwoTenants(t *testing.T) {
	pool := database(t)
	for _, key := range []string{"idempotency_key", "debounce_key"} {
		expect(t, key, try(pool, `SELECT FROM stint.enqueue_many((
			SELECT jsonb_agg(jsonb_build_object('queue', 'q', $1::text, 'k', 'tenant', i)) FROM generate_series(1, 2) AS i))`, key), "ST409")
	}
}

func TestKeyOfACancelledJobIsFreeOrRefused(t *testing.T) {
	t.Parallel()
	forEachWayIn(t, "idempotency_key", func(t *testing.T, w worker, sql string) {
		l := w.takeOnly(testdb.Value[int64](t, w.db, sql, nil))
		expectQuery(t, w.db, "requested", cancelSQL, l.ID)
		expect(t, "while it is being cancelled", try(w.db, sql, nil), "ST409")
		w.settle(l, giveBack)

		l = w.takeOnly(testdb.Value[int64](t, w.db, sql, nil))
		w.settle(l, verdict{"error": "boom", "charge": "attempt", "may_have_sent": true})
		expectQuery(t, w.db, "cancelled", cancelSQL, l.ID)
		expect(t, "once it may have been sent", try(w.db, sql, nil), "ST409")
	})
}

func TestKeyOfADeletedJobIsFreeUnlessItHadFinished(t *testing.T) {
	t.Parallel()
	forEachWayIn(t, "idempotency_key", func(t *testing.T, w worker, sql string) {
		const truncate = `TRUNCATE stint.jobs, stint.dead_letters, stint.finished_jobs`
		for _, removal := range []string{truncate, `DELETE FROM stint.jobs`} {
			testdb.Exec(t, w.db, sql, nil)
			expectQuery(t, w.db, 1, `SELECT count(*) FROM stint.jobs`)
			testdb.Exec(t, w.db, removal)
		}
		w.acknowledge(w.takeOnly(testdb.Value[int64](t, w.db, sql, nil)))
		testdb.Exec(t, w.db, truncate)
		testdb.Exec(t, w.db, sql, nil)
		w.takeNone()
		expectQuery(t, w.db, `"done"`, `SELECT result::text FROM stint.idempotency_keys`)
	})
}

func TestMovedKeyIsTakenInBothQueuesUntilItIsFreed(t *testing.T) {
	t.Parallel()
	forEachWayIn(t, "idempotency_key", func(t *testing.T, w worker, sql string) {
		const outboundKey = `SELECT stint._outbound_key(j)::text FROM stint.jobs AS j`
		testdb.Exec(t, w.db, sql, nil)
		key := testdb.Value[string](t, w.db, outboundKey)
		for _, move := range [][]any{{"q", "a"}, {"a", "q"}, {"q", "b"}} {
			expectQuery(t, w.db, 1, `SELECT moved FROM stint.move_queue($1, $2)`, move...)
			expectQuery(t, w.db, 1, sql, nil)
			expectQuery(t, w.db, key, outboundKey)
		}
		testdb.Succeed(t, w.db, "b", "1")
		configure(t, w.db, "b", `{"keep_finished": "0"}`)
		testdb.Exec(t, w.db, `SELECT stint._prune(10)`)
		expectQuery(t, w.db, 1, sql, nil)
		configure(t, w.db, "b", `{"keep_keys": "0"}`)
		testdb.Exec(t, w.db, `SELECT stint._prune(10)`)
		expectQuery(t, w.db, 0, `SELECT count(*) FROM stint.idempotency_keys`)
	})
}

func TestWorkerThatDerivesKeysItselfGetsNoJobItWouldGetWrong(t *testing.T) {
	pool := database(t)
	enqueue(t, pool, `'typo'`)
	testdb.Exec(t, pool, `SELECT stint.move_queue('typo', 'q')`)
	enqueue(t, pool, `'q', idempotency_key => 'later'`)
	enqueue(t, pool, `'q', idempotency_key => 'later too', tenant => 'a'`)
	stored, keyless := enqueue(t, pool, `'q', idempotency_key => 'stored'`), enqueue(t, pool, `'q'`)
	testdb.Exec(t, pool, `UPDATE stint.jobs SET _extras = '{"outbound_by_key": true}' WHERE id = $1`, stored)

	expectQuery(t, pool, 0, `SELECT count(*) FROM stint._claim_plain(1, 1, 60, 'q', 'l', now() - interval '1 hour', 2, 10, 100)`)
	w := newWorker(t, pool, "q", atLeastOnce)
	expectQuery(t, pool, fmt.Sprint(stored, keyless), `SELECT string_agg(id::text, ' ' ORDER BY id)
		FROM stint._claim($1, $2, 3600, $3, 1 << 24, true, $4) WHERE id > 0`, w.claimArgs(1, 10, w.look())...)
}

func TestWorkerThatDerivesKeysItselfGetsNoSuchJobWhenItsTurnComes(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", atLeastOnce)
	first, keyed := enqueue(t, pool, inLine), enqueue(t, pool, inLine+`, idempotency_key => 'later'`)
	w.acknowledge(w.takeOnly(first))

	past := []cursor{{RunAt: testdb.Value[string](t, pool, `SELECT clock_timestamp()::text`)}}
	expectQuery(t, pool, 0, `SELECT count(*) FROM stint._claim($1, $2, 3600, $3, 1 << 24, true, $4) WHERE id > 0`,
		w.claimArgs(1, 10, past)...)
	w.takeOnly(keyed)
}
