package worker_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

func TestSubscribersFailApartAndEachDeathHasAFollowUp(t *testing.T) {
	r := newRig(t)
	answering := func(err error) func(context.Context, *worker.Job[int]) error {
		return func(context.Context, *worker.Job[int]) error { return err }
	}
	refused := errors.New("refused")
	r.exec(`SELECT stint.subscribe('paid', q), stint.configure_queue(q, '{"on_dead": "alerts"}') FROM unnest('{a,b,c,d,e}'::text[]) AS q`)
	r.expect("5", `SELECT stint.publish('paid', '42')`)
	r.drain(worker.Config{},
		worker.AtLeastOnce(jobs.NewQueue[int]("a"), answering(nil)),
		worker.AtLeastOnce(jobs.NewQueue[int]("b"), answering(refused), worker.MaxAttempts(1)),
		worker.AtLeastOnce(jobs.NewQueue[int]("c"), answering(worker.Permanent(refused))),
		worker.AtMostOnce(jobs.NewQueue[int]("d"), answering(refused)),
		worker.AtLeastOnce(jobs.NewQueue[string]("e"), func(context.Context, *worker.Job[string]) error { return nil }))

	r.expect("a succeeded", `SELECT string_agg(queue || ' ' || state, ', ') FROM stint.finished_jobs`)
	r.expect("b exhausted, c permanent, d outcome_unknown, e undecodable", `
		SELECT string_agg(d.queue || ' ' || d.reason, ', ' ORDER BY d.queue) FROM stint.dead_letters AS d JOIN stint.jobs AS j
		ON j.queue = 'alerts' AND j.payload - 'may_have_had_effect' = jsonb_build_object('job_id', d.id, 'queue', d.queue, 'reason', d.reason, 'last_error', d.last_error)`)
	r.expect("1", `SELECT count(DISTINCT correlation_id) FROM stint.all_jobs`)
}
