package claim

import (
	"cmp"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/engine/conn"
	"github.com/stintq/stint/internal/engine/job"
)

// After maxHandOffs in a row a line goes through a claim, which other workers may win.
const maxHandOffs = 50

const handOffSQL = `SELECT id, payload::text, run_at, created_at, coalesce(idempotency_key, ''), details::text
FROM stint._hand_off($1::bigint, $2::bigint, $3::double precision, $4::text, $5::text::"char", $6::text)`

// HandOff returns what to send with a job's acknowledgement, or nil if the next job of its line is better left
// to a claim. Any goroutine may call it.
func (c *Claimer) HandOff(ending *job.Attempt) *job.HandOff {
	q := ending.Queue
	if ending.OrderingKey == "" || ending.Tenant != "" || ending.HandOffs == maxHandOffs ||
		q.BatchSize > 1 || q.Flow || q.Isolation != 0 || !c.Slots.Spare(q) {
		return nil
	}
	next := job.Info{Queue: q, Token: cmp.Or(ending.Unanswered.Load(), conn.NewToken()), ClaimedAt: time.Now(), HandOffs: ending.HandOffs + 1}
	query := &pgx.QueuedQuery{SQL: handOffSQL, Arguments: []any{
		c.WorkerID, next.Token, c.Lease.Seconds(), q.Name, q.Guarantee.Code(), ending.OrderingKey,
	}}
	query.Query(func(rows pgx.Rows) error {
		var details []byte
		_, err := pgx.ForEachRow(rows,
			[]any{&next.ID, (*[]byte)(&next.Payload), &next.RunAt, &next.CreatedAt, &next.IdempotencyKey, &details},
			func() error { return next.ReadDetails(details) })
		return err
	})
	return &job.HandOff{Query: query, End: func(err error) {
		if conn.InDoubt(err) {
			ending.Unanswered.Store(next.Token)
		} else if err == nil && next.ID != 0 {
			ending.Unanswered.Store(0)
			ending.HandedOff.Store(true)
			c.Slots.Admit([]job.Info{next}, nil)
		}
	}}
}
