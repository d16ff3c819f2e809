package worker_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

var errBoom = errors.New("boom")

// firstTime has the job's effect and then, on the first call only, ends as fn does.
// flagged says whether the latest call was told of a possible duplicate.
func firstTime(fn func(context.Context, formJob) error) (handler func(context.Context, formJob) error, flagged *atomic.Bool) {
	var calls atomic.Int32
	flagged = new(atomic.Bool)
	return func(ctx context.Context, job formJob) error {
		flagged.Store(job.PossibleDuplicate)
		if err := job.effect(ctx); err != nil || calls.Add(1) > 1 {
			return err
		}
		return fn(ctx, job)
	}, flagged
}

// loseLease ends a job's lease as another worker's rescue would.
func (r *rig) loseLease(id int64) {
	r.Helper()
	r.await(`SELECT count(*) = 1 FROM stint.jobs AS j, stint._rescue_job(j.id, j._lease_token, j.leased_until) WHERE j.id = $1`, id)
}

// expectRerun checks a job whose first call had its effect and then ended in doubt.
func (r *rig) expectRerun(f form, id int64, flagged *atomic.Bool, counts string) {
	r.Helper()
	r.awaitJob(id, f.pick("succeeded "+counts, "succeeded "+counts+" duplicate", "dead outcome_unknown attempts=1 duplicate"))
	r.expectEffects(f.pick("1", "1 1", "1"))
	if got := flagged.Load(); got != (f == formAtLeastOnce) {
		r.Errorf("the handler last saw PossibleDuplicate = %t", got)
	}
}

func TestAfterAnError(t *testing.T) {
	forEach(t, allForms, func(r *rig, f form) {
		id := r.enqueue(1)
		fn, flagged := firstTime(func(context.Context, formJob) error { return errBoom })
		r.drain(worker.Config{}, r.handler(f, fn, atOnce))
		r.expectRerun(f, id, flagged, "attempts=2")
		r.expect("error: boom", `SELECT (errors -> 0 ->> 'kind') || ': ' || last_error FROM stint.all_jobs`)
	})
}

func TestAfterATimeout(t *testing.T) {
	forEach(t, allForms, func(r *rig, f form) {
		id := r.enqueue(1)
		fn, flagged := firstTime(func(ctx context.Context, _ formJob) error {
			<-ctx.Done()
			return worker.Permanent(ctx.Err()) // An interrupted handler cannot know that.
		})
		r.drain(worker.Config{}, r.handler(f, fn, atOnce, worker.Timeout(2*time.Second)))
		r.expectRerun(f, id, flagged, "attempts=2")
		r.expect("true", `SELECT errors -> 0 ->> 'kind' = 'timeout' AND last_error LIKE 'timed out after 2s%' FROM stint.all_jobs`)
	})
}

func TestAfterALostLease(t *testing.T) {
	forEach(t, allForms, func(r *rig, f form) {
		id := r.enqueue(1)
		started, cause := make(chan struct{}), make(chan error, 1)
		fn, flagged := firstTime(func(ctx context.Context, _ formJob) error {
			close(started)
			<-ctx.Done()
			cause <- context.Cause(ctx)
			return ctx.Err()
		})
		w := r.start(worker.Config{Lease: 3 * time.Second}, r.handler(f, fn))
		within(r.T, started)
		r.loseLease(id)
		if err := within(r.T, cause); !errors.Is(err, worker.ErrLeaseLost) {
			r.Errorf("the context ended with %v, want ErrLeaseLost", err)
		}
		r.expectRerun(f, id, flagged, "attempts=1 crashes=1")
		w.awaitEvent(id, worker.EventLeaseLost)
	})
}

func TestAfterAForcedStop(t *testing.T) {
	forEach(t, allForms, func(r *rig, f form) {
		id := r.enqueue(1, jobs.MaxAttempts(1))
		started := make(chan struct{})
		fn, flagged := firstTime(func(ctx context.Context, _ formJob) error {
			close(started)
			<-ctx.Done()
			if cause := context.Cause(ctx); !errors.Is(cause, worker.ErrStopped) {
				r.Errorf("the context ended with %v, want ErrStopped", cause)
			}
			return ctx.Err()
		})
		w := r.start(worker.Config{ShutdownGrace: time.Millisecond}, r.handler(f, fn))
		within(r.T, started)
		if err := w.stop(); err != nil {
			r.Fatal(err)
		}
		r.expectJob(id, f.pick("ready", "ready duplicate", "dead outcome_unknown attempts=1 duplicate"))
		w.expectEvents(id, f.pick("started interrupted", "started interrupted", "started dead"))

		r.drain(worker.Config{}, r.handler(f, fn))
		r.expectRerun(f, id, flagged, "attempts=1")
	})
}

func TestAfterALostConnection(t *testing.T) {
	forEach(t, txForms, func(r *rig, f form) {
		id := r.enqueue(1, jobs.MaxAttempts(1))
		fn, flagged := firstTime(func(ctx context.Context, job formJob) error {
			return worker.Permanent(job.exec(ctx, `SELECT pg_terminate_backend(pg_backend_pid())`))
		})
		r.drain(worker.Config{}, r.handler(f, fn))
		r.expectRerun(f, id, flagged, "attempts=1 crashes=1")
	})
}

func TestNotSentIsRetriedAndNotFlagged(t *testing.T) {
	forEach(t, allForms, func(r *rig, f form) {
		id := r.enqueue(1)
		r.drain(worker.Config{}, r.handler(f, func(ctx context.Context, job formJob) error {
			if job.Attempt < 3 {
				return fmt.Errorf("dial: %w", worker.NotSent(errBoom))
			}
			return job.effect(ctx)
		}, atOnce))
		r.expectJob(id, "succeeded attempts=3")
		r.expectEffects("1")
	})
}

func TestPermanentIsAPlainDeadLetter(t *testing.T) {
	forEach(t, allForms, func(r *rig, f form) {
		id := r.enqueue(1)
		fn, _ := firstTime(func(context.Context, formJob) error { return fmt.Errorf("card: %w", worker.Permanent(errBoom)) })
		r.drain(worker.Config{}, r.handler(f, fn, atOnce))
		r.expectJob(id, "dead permanent attempts=1")
		r.expectEffects(f.pick("", "1", "1"))
		r.expect("card: boom", `SELECT last_error FROM stint.dead_letters`)
	})
}

// The stalled attempt is not told: it reaches its acknowledgement while another holds the job.
func TestStalledAttemptCannotCommitOrFail(t *testing.T) {
	for name, outcome := range map[string]error{"commit": nil, "fail": worker.Permanent(errBoom)} {
		t.Run(name, func(t *testing.T) {
			forEach(t, txForms, func(r *rig, f form) {
				id := r.enqueue(1)
				first, second := newLatch(r.T), newLatch(r.T)
				heldBy := func(l *latch, outcome error) worker.Handler {
					return r.handler(f, func(ctx context.Context, job formJob) error {
						err := job.effect(ctx)
						l.wait()
						return errors.Join(err, outcome)
					})
				}
				stalled := r.start(worker.Config{Concurrency: 1, Lease: time.Hour}, heldBy(first, outcome))
				within(r.T, first.reached)
				r.loseLease(id)
				r.start(worker.Config{}, heldBy(second, nil))
				within(r.T, second.reached)

				first.open()
				stalled.awaitEvent(id, worker.EventLeaseLost)
				r.expectJob(id, "running crashes=1")
				r.expectEffects("")
				second.open()
				r.awaitJob(id, "succeeded attempts=1 crashes=1")
				r.expectEffects("1")
			})
		})
	}
}

func TestRescueCannotUndoAnAcknowledgement(t *testing.T) {
	forEach(t, txForms, func(r *rig, f form) {
		// The trigger holds COMMIT up, after the acknowledgement.
		r.exec(`CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
			CREATE TRIGGER hold AFTER INSERT ON stint.finished_jobs FOR EACH ROW EXECUTE FUNCTION hold()`)
		holder := r.begin(`SELECT pg_advisory_xact_lock(1)`)
		id := r.enqueue(1)
		w := r.start(worker.Config{Lease: time.Second}, r.handler(f, justEffect))
		testdb.AwaitBlocked(r, r.db)

		r.await(`SELECT leased_until < clock_timestamp() FROM stint.jobs`)
		r.expect("0", `SELECT count(*) FROM stint._rescue(0)`)
		_ = holder.Rollback(r.Context())
		w.awaitEvent(id, worker.EventSucceeded)
		r.expect("succeeded", `SELECT state FROM stint.all_jobs`)
		r.expectEffects("1")
	})
}
