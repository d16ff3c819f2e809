package testdb

import (
	"testing"

	"github.com/stintq/stint/internal/catalog"
	"github.com/stintq/stint/internal/schema"
)

// claimAll leases a queue's due jobs, up to $2, under the token 1.
const claimAll = `
SELECT id FROM stint._claim(1, 1, 60, $2, 2000000000, true, jsonb_build_array(jsonb_build_object(
	'queue', $1::text, 'guarantee', $3::text, 'want', $2::integer, 'slots', $2::integer,
	'lanes', (SELECT coalesce(jsonb_agg(jsonb_build_object('lane', _lane, 'run_at', '-infinity', 'id', 0, 'tenant', '') ORDER BY _lane / 2, _lane DESC), '[]')
	          FROM (SELECT DISTINCT _lane FROM stint.jobs WHERE queue = $1) AS lanes))), $4)
WHERE id <> 0`

const claimLimit = 1_000_000

// Bury claims every due job of a queue and makes it a dead letter, as a worker would, and returns
// how many there were. In message, {id} stands for the job's id.
func Bury(t testing.TB, db DB, queue, reason, message string) int {
	t.Helper()
	guarantee := "t"
	if catalog.ReasonOf(reason).InDoubt {
		guarantee = "m"
	}
	ids := Value[[]int64](t, db, `SELECT ARRAY(`+claimAll+`)`, queue, claimLimit, guarantee, schema.Version)
	Exec(t, db, `
		SELECT stint._settle(jsonb_agg(jsonb_build_object(
			'id', id, 'token', 1, 'kind', 'error', 'charge', 'attempt', 'reason', $2::text,
			'error', replace($3, '{id}', id::text), 'may_have_sent', $4::boolean)), 'test')
		FROM unnest($1::bigint[]) AS id GROUP BY id / 1000`, ids, reason, message, guarantee == "m")
	return len(ids)
}

// Succeed claims every due job of a queue and acknowledges it with a result in JSON, as a worker
// would, and returns how many there were.
func Succeed(t testing.TB, db DB, queue, result string) int {
	t.Helper()
	ids := Value[[]int64](t, db, `SELECT ARRAY(`+claimAll+`)`, queue, claimLimit, "t", schema.Version)
	Exec(t, db, `SELECT stint._acknowledge(id, 1, 'test', 0, $2::text::jsonb) FROM unnest($1::bigint[]) AS id`, ids, result)
	return len(ids)
}

// Lease claims what it can of a queue's jobs under the token 1, and returns their ids in order.
func Lease(t testing.TB, db DB, queue string) []int64 {
	t.Helper()
	return Value[[]int64](t, db, `SELECT ARRAY(`+claimAll+` ORDER BY id)`, queue, claimLimit, "t", schema.Version)
}
