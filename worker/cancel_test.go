package worker_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

func (r *rig) cancelJob(db jobs.DB, id int64, want jobs.Cancellation) {
	r.Helper()
	if got, err := jobs.Cancel(r.Context(), db, id); got != want || err != nil {
		r.Fatalf("cancelling job %d gave %q, %v; want %q", id, got, err, want)
	}
}

// untilCancelled runs item n until its context ends. It sends nil at the start, and then the cause.
func untilCancelled(n int) (script, <-chan error) {
	steps := make(chan error, 100)
	return func(ctx context.Context, job *worker.Job[item]) error {
		if job.Payload.N != n {
			return nil
		}
		steps <- nil
		<-ctx.Done()
		steps <- context.Cause(ctx)
		return ctx.Err()
	}, steps
}

func TestCancelledWaitingJobNeverRuns(t *testing.T) {
	r := newRig(t)
	committed, rolledBack := r.enqueue(1), r.enqueue(2)
	first, second := testdb.Begin(t, r.db), testdb.Begin(t, r.db)
	r.cancelJob(first, committed, jobs.CancelDone)
	r.cancelJob(second, rolledBack, jobs.CancelDone)
	var started journal
	r.start(worker.Config{}, worker.AtLeastOnce(items, started.note))
	r.awaitJob(r.enqueue(3), "succeeded attempts=1")

	testdb.Exec(t, first, `COMMIT`)
	testdb.Exec(t, second, `ROLLBACK`)
	r.awaitEmpty()
	started.expect(t, 3, 2)
	r.expectJob(committed, "cancelled")
	r.cancelJob(r.db, rolledBack, jobs.CancelTooLate)
}

func TestCancelEndsARunningJob(t *testing.T) {
	forEachKind(t, func(r *rig, kind string) {
		s, steps := untilCancelled(1)
		id := r.enqueue(1)
		r.start(worker.Config{PollOnly: true}, scripted[kind](s))
		_ = within(r.T, steps)
		r.cancelJob(r.db, id, jobs.CancelRequested)
		if cause := within(r.T, steps); !errors.Is(cause, jobs.ErrCancelled) {
			r.Errorf("the context ended with %v, want ErrCancelled", cause)
		}
		r.awaitJob(id, map[string]string{
			"Transactional": "cancelled", "TransactionalBatch": "cancelled",
			"AtLeastOnce": "cancelled duplicate", "AtMostOnce": "dead outcome_unknown attempts=1 duplicate",
		}[kind])
		r.expectEffects("")
	})
}

func TestCancelRollsBackAHandlerThatIgnoresIt(t *testing.T) {
	r := newRig(t)
	id, l := r.enqueue(1), newLatch(t)
	p := r.start(worker.Config{Concurrency: 1}, scripted["Transactional"](l.holding(1)))
	l.awaitReached(t, 1)
	r.cancelJob(r.db, id, jobs.CancelRequested)
	p.awaitEvent(id, worker.EventCancelled)
	l.open()
	// The only slot is free once the first handler has returned.
	r.awaitJob(r.enqueue(2), "succeeded attempts=1")
	r.expectJob(id, "cancelled")
	r.expectEffects("2")
}

func TestCancelledAtMostOnceJobSaysWhatHappened(t *testing.T) {
	t.Parallel()
	for want, answer := range map[string]error{"cancelled": worker.NotSent(errors.New("stopped in time")), "succeeded attempts=1": nil} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t)
			s, steps := untilCancelled(1)
			id := r.enqueue(1)
			r.start(worker.Config{}, worker.AtMostOnce(items, func(ctx context.Context, job *worker.Job[item]) error {
				_ = s(ctx, job)
				return answer
			}))
			_ = within(t, steps)
			r.cancelJob(r.db, id, jobs.CancelRequested)
			r.awaitJob(id, want)
		})
	}
}

func TestCancelInABatchSparesTheOthers(t *testing.T) {
	r := newRig(t)
	r.fill("items", 4)
	id := r.enqueue(5)
	r.fillWith(6, 8, `'{}'`)
	s, steps := untilCancelled(5)
	r.start(worker.Config{Concurrency: 1}, scripted["TransactionalBatch"](s))
	_ = within(t, steps)
	r.expect("8", leasedItems)
	r.cancelJob(r.db, id, jobs.CancelRequested)
	r.awaitEmpty()
	r.expectJob(id, "cancelled")
	r.expectEffects("1 2 3 4 6 7 8")
	r.expect("7", `SELECT count(*) FROM stint.finished_jobs WHERE attempts = 1 AND crashes = 0 AND errors IS NULL`)
}

func TestCancelledPrefetchedJobNeverRuns(t *testing.T) {
	r := newRig(t)
	var started journal
	l := r.holdWithPrefetch(worker.Config{}, &started)
	before := started.read()
	next := before[len(before)-1].ID + 1
	if _, err := jobs.Cancel(t.Context(), r.db, next); err != nil {
		t.Fatal(err)
	}
	r.awaitJob(next, "cancelled")
	l.open()
	r.awaitEmpty()
	if n := len(started.read()); n != 999 {
		t.Errorf("%d of 1,000 jobs started, want all but one", n)
	}
}

func TestCancelFreesItsTurnAndItsSlot(t *testing.T) {
	r := newRig(t)
	r.configure("items", jobs.Changes{MaxRunning: new(1)})
	first, second := r.enqueue(1, inLine), r.enqueue(2, inLine)
	s, steps := untilCancelled(1)
	r.start(worker.Config{}, scripted["Transactional"](s))
	_ = within(t, steps)
	r.cancelJob(r.db, first, jobs.CancelRequested)
	r.awaitJob(second, "succeeded attempts=1")
	r.expectEffects("2")
}
