package worker_test

import (
	"context"
	"testing"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

func (r *rig) drainIntoOutboundKeys() {
	r.drain(worker.Config{}, r.handler(formAtMostOnce, func(_ context.Context, job formJob) error {
		job.SetResult(job.OutboundKey)
		return nil
	}))
}

// Outside services remember these keys: the values here must never change.
func TestOutboundKeyIsFrozen(t *testing.T) {
	r := newRig(t)
	r.enqueue(1)
	r.enqueue(2, jobs.IdempotencyKey("order-42"))
	r.exec(`UPDATE stint.jobs SET created_at = '2026-01-02 03:04:05.678901+00'`)
	r.exec(`UPDATE stint.jobs SET _extras = '{"outbound_by_key": true}' WHERE id = 2`) // as schema version 2 left it
	const want = "e64267d7-7648-8b67-9714-f3825f947ff0 cbb7ab46-5c21-8621-9e5d-0bc61a05fae9"
	r.expect(want, `SELECT string_agg(stint._outbound_key(j)::text, ' ' ORDER BY id) FROM stint.jobs AS j`)
	r.drainIntoOutboundKeys()
	r.expect(want, `SELECT string_agg(result #>> '{}', ' ' ORDER BY id) FROM stint.finished_jobs`)
}

func TestJobsThatShareAnIdempotencyKeyHaveTheirOwnOutboundKeys(t *testing.T) {
	r := newRig(t)
	for n := range 2 {
		r.enqueue(n, jobs.IdempotencyKey("order-1"))
		r.drainIntoOutboundKeys()
		r.exec(`DELETE FROM stint._keys`) // as after keep_keys
	}
	r.expect("2", `SELECT count(DISTINCT result) FROM stint.finished_jobs`)
}
