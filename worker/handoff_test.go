package worker_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

func TestAcknowledgementLeasesTheNextJobOfItsLine(t *testing.T) {
	// A job that was handed off has its lease from the transaction that finished the one before.
	const noteHandOff = `INSERT INTO effects SELECT $1::integer FROM stint.jobs AS j, stint.finished_jobs AS f
		WHERE j.id = $2 AND f.id = j.id - 1 AND f.xmin = j.xmin`
	for name, handler := range map[string]func(*rig) worker.Handler{
		"transactional": func(*rig) worker.Handler {
			return worker.Transactional(items, func(ctx context.Context, tx pgx.Tx, job *worker.Job[item]) error {
				_, err := tx.Exec(ctx, noteHandOff, job.Payload.N, job.ID)
				return err
			})
		},
		"at least once": func(r *rig) worker.Handler {
			return worker.AtLeastOnce(items, func(ctx context.Context, job *worker.Job[item]) error {
				_, err := r.pool.Exec(ctx, noteHandOff, job.Payload.N, job.ID)
				return err
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			// Only a quick handler gets hand-offs, and on a busy machine none may be for a while.
			eventually(func() bool {
				r.exec(`TRUNCATE stint.finished_jobs`)
				for n := range 200 {
					r.enqueue(n, jobs.OrderingKey("k"))
				}
				r.drain(worker.Config{}, handler(r))
				return testdb.Value[bool](t, r.db, `SELECT EXISTS (TABLE effects)`)
			})
			// Now and then the line goes through a claim.
			r.expect("true", `SELECT count(*) BETWEEN 1 AND 196 FROM effects`)
			r.expect("200 true", `SELECT count(*) || ' ' || bool_and(in_order) FROM (
				SELECT finished_at > lag(finished_at) OVER (ORDER BY id) FROM stint.finished_jobs) AS f (in_order)`)
		})
	}
}

func TestPauseStopsALineThatIsBeingHandedOff(t *testing.T) {
	r := newRig(t)
	for n := range 20 {
		r.enqueue(n, jobs.OrderingKey("k"))
	}
	r.drain(worker.Config{}, worker.AtLeastOnce(items, func(ctx context.Context, job *worker.Job[item]) error {
		_, err := r.pool.Exec(ctx, `SELECT stint.configure_queue('items', '{"paused": true}') WHERE $1 = 9`, job.Payload.N)
		return err
	}))
	r.expect("10", `SELECT count(*) FROM stint.finished_jobs`)
}
