package worker

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/schema"
)

const claimPlainSQL = `SELECT id, payload::text, run_at, created_at, coalesce(idempotency_key, '')
FROM stint._claim_plain($1::bigint, $2::bigint, $3::double precision, $4::text, $5::text::"char", $6::timestamptz, $7::bigint, $8::integer, $9::integer, $10::integer)`

// likelyPlain reports whether stint._claim_plain can stand in for p's claim, and will probably not decline.
func (p plan) likelyPlain() bool {
	r := p.requests[0]
	return len(p.requests) == 1 && len(r.Lanes) == 1 && r.Lanes[0].Lane == 0 && r.queue.plain
}

// fetchPlain is a quicker fetch, for a job that was just announced. It leaves the cursor for the next
// look to move. If it brings no jobs, that says nothing of the lane.
func (c *claimer) fetchPlain(ctx context.Context, token int64, p plan) ([]*attempt, error) {
	r := p.requests[0]
	q, l, want := r.queue, r.Lanes[0], r.Want
	if r.Slots == 0 {
		want = min(want, p.budget)
	}
	rows, err := c.claiming.Query(ctx, claimPlainSQL, c.id, token, c.config.Lease.Seconds(), q.queue, r.Guarantee, l.RunAt, l.ID, want, p.byteBudget, schema.Version)
	if err != nil {
		return nil, err
	}
	claimed, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (*attempt, error) {
		a := c.newAttempt(q, token)
		if err := row.Scan(&a.info.ID, (*[]byte)(&a.info.Payload), &a.info.RunAt, &a.info.CreatedAt, &a.info.IdempotencyKey); err != nil {
			return nil, err
		}
		return a, a.complete(nil)
	})
	if q.plain = len(claimed) > 0; q.plain {
		l.due = len(claimed) == want
	}
	return claimed, err
}
