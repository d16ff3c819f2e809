package sql_test

import (
	"fmt"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

// The plain functions are quicker ways to do what the general ones do, and must leave the same rows.

// claimPlain tries the quick way, with room for 100 bytes.
func (w worker) claimPlain(want int) []lease {
	w.t.Helper()
	return testdb.Value[[]lease](w.t, w.db, `
		SELECT coalesce(jsonb_agg(jsonb_build_object('id', id, 'token', $2::bigint)), '[]')
		FROM stint._claim_plain($1, $2, 3600, $3, $4::text::"char", '-infinity', 0, $5, 100, 4)`, w.id, serial.Add(1), w.queue, w.guarantee, want)
}

func TestPlainClaimLeasesAsAnyOtherDoes(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", atMostOnce)
	enqueue(t, pool, `'q', run_at => now() + interval '1 hour'`)
	enqueue(t, pool, `'other'`)
	ids := fill(t, pool, 4, `'queue', 'q'`)

	open := testdb.Begin(t, pool)
	expectLeases(t, w.in(open).claimPlain(2), ids[0], ids[1])
	expectLeases(t, w.claimPlain(1), ids[2])
	commit(t, open)
	w.takeOnly(ids[3])
	expectLeases(t, w.claimPlain(10))

	expectQuery(t, pool, 1, `
		SELECT count(DISTINCT to_jsonb(j) - '{id,_lease_token,leased_until,_wakes}'::text[]) FROM stint.jobs AS j
		WHERE leased_until > now() + interval '59 minutes' HAVING count(*) = 4`)
}

func TestPlainClaimDeclinesWhatNeedsCare(t *testing.T) {
	pool := database(t)
	// A new column that may be null is tried too, and fails here until stint._claim_plain knows it.
	columns := testdb.Value[[]string](t, pool, `
		SELECT array_agg(format('UPDATE stint.jobs SET %I = ''1'' WHERE queue = $1', attname)) FROM pg_attribute
		WHERE attrelid = 'stint.jobs'::regclass AND attnum > 0 AND NOT attnotnull AND attname <> ALL (
			'{leased_until, worker_id, _guarantee, producer, idempotency_key, tenant, _open_debounce}')`)
	for i, sql := range append(columns,
		`SELECT stint.configure_queue($1, '{"paused": true}')`,
		`SELECT stint.configure_queue($1, '{"max_running": 9}')`,
		`SELECT stint.configure_queue($1, '{"max_running_per_tenant": 9}')`,
		`SELECT stint.configure_queue($1, '{"rate": 9}')`,
		`SELECT stint.configure_queue($1, '{"limit_group": "g"}')`,
		`SELECT stint.enqueue($1, to_jsonb(repeat('x', 100)))`,
		`UPDATE stint.jobs SET crashes = 1 WHERE queue = $1`,
		`UPDATE stint.jobs SET possible_duplicate = true WHERE queue = $1`,
		`INSERT INTO stint._cancellations SELECT id FROM stint.jobs WHERE queue = $1`,
	) {
		queue := fmt.Sprint("q", i)
		w := newWorker(t, pool, queue, atLeastOnce)
		id := enqueue(t, pool, `'`+queue+`'`)
		before := testdb.Begin(t, pool)
		expectLeases(t, w.in(before).claimPlain(10), id)
		rollback(t, before)

		testdb.Exec(t, pool, sql, queue)
		expect(t, "jobs leased after "+sql, len(w.claimPlain(10)), 0)
	}
}

func TestPlainListIsEnqueuedAsAnyOtherIs(t *testing.T) {
	pool := database(t)
	tx := testdb.Begin(t, pool)
	testdb.Exec(t, tx, `SET LOCAL application_name = 'shop'; SET LOCAL stint.correlation_id = 'parent'`)
	plain := testdb.Value[[]int64](t, tx, `SELECT stint._enqueue_many_plain('q', '[{"n": 1}, null, "x"]')`)
	general := fill(t, tx, 3, `'queue', 'q', 'payload', '[{"n": 1}, null, "x"]'::jsonb -> (i - 1)`)
	const rows = `SELECT jsonb_agg(to_jsonb(j) - '{id,run_at,created_at}'::text[] ORDER BY array_position($1, id))::text FROM stint.jobs AS j WHERE id = ANY ($1)`
	expectQuery(t, tx, testdb.Value[string](t, tx, rows, general), rows, plain)

	expect(t, "a large payload", try(pool, `SELECT stint._enqueue_many_plain('q', jsonb_build_array(1, repeat('x', 1 << 20)))`), "ST413")
	expect(t, "no queue", try(pool, `SELECT stint._enqueue_many_plain('', '[1]')`), "ST400")
}
