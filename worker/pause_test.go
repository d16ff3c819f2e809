package worker_test

import (
	"context"
	"testing"

	"github.com/stintq/stint/inspect"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

// holdWithPrefetch starts a worker with one slot on quick jobs, and returns once a handler is held
// while the worker has further jobs leased.
func (r *rig) holdWithPrefetch(config worker.Config, started *journal) *latch {
	r.Helper()
	r.fill("items", 1000)
	l := newLatch(r.T)
	config.Concurrency = 1
	r.start(config, bystander, worker.AtLeastOnce(items, started.then(func(ctx context.Context, job *worker.Job[item]) error {
		if job.Payload.N < 50 || len(l.reached) > 0 {
			return nil
		}
		var ahead bool
		err := r.db.QueryRow(ctx, `SELECT count(*) > 1 FROM stint.jobs WHERE id > $1 AND leased_until IS NOT NULL`, job.ID).Scan(&ahead)
		if ahead {
			l.wait()
		}
		return err
	})))
	if !eventually(func() bool { return len(l.reached) > 0 }) {
		r.Fatal("the worker never prefetched")
	}
	return l
}

func TestPauseStopsPrefetchedJobsToo(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]worker.Config{"listening": {}, "polling": {PollOnly: true}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			var started journal
			l := r.holdWithPrefetch(config, &started)
			before := len(started.read())
			if err := jobs.Pause(t.Context(), r.db, "items"); err != nil {
				t.Fatal(err)
			}
			// A claim that began before the pause may yet lease more.
			r.await(`SELECT NOT EXISTS (SELECT FROM pg_stat_activity
				WHERE datname = current_database() AND state = 'active' AND query ~ 'stint[.]_claim')`)
			r.await(`SELECT (` + leasedItems + `) = 1`)
			l.open()
			r.letClaim()
			r.awaitHold(inspect.HoldPaused)
			if n := len(started.read()) - before; n > 0 {
				t.Errorf("%d jobs started in the pause", n)
			}

			if err := jobs.Resume(t.Context(), r.db, "items"); err != nil {
				t.Fatal(err)
			}
			r.awaitEmpty()
			r.expect("1000", `SELECT count(*) FROM stint.finished_jobs WHERE queue = 'items' AND attempts = 1 AND crashes = 0 AND NOT possible_duplicate`)
		})
	}
}

func TestPausedQueueTakesJobsAndStartsNone(t *testing.T) {
	forEachKind(t, func(r *rig, kind string) {
		r.configure("items", jobs.Changes{Paused: new(true)})
		var started journal
		r.start(worker.Config{}, scripted[kind](started.note), bystander)
		r.enqueue(1, inLine)
		r.enqueue(2, inLine, jobs.Tenant("a"))
		r.letClaim()
		started.expect(r.T)
		r.configure("items", jobs.Changes{Paused: new(false)})
		r.awaitEmpty()
		started.expect(r.T, 1, 2)
	})
}

func TestDrainLeavesAPausedQueue(t *testing.T) {
	r := newRig(t)
	r.configure("items", jobs.Changes{Paused: new(true)})
	id := r.enqueue(1)
	r.drain(worker.Config{}, worker.AtLeastOnce(items, new(journal).note))
	r.expectJob(id, "ready")
}
