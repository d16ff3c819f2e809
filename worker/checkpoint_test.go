package worker_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

func (r *rig) expectCheckpoint(id int64, want string) {
	r.Helper()
	info, err := jobs.Get(r.Context(), r.db, id)
	if err != nil {
		r.Fatal(err)
	}
	if string(info.Checkpoint) != want {
		r.Errorf("job %d has the checkpoint %s, want %s", id, info.Checkpoint, want)
	}
}

func TestOnlyAnOutsideHandlersNextAttemptFindsTheCheckpoint(t *testing.T) {
	forEachKind(t, func(r *rig, kind string) {
		id, l := r.enqueue(1), newLatch(r.T)
		var started journal
		r.start(worker.Config{}, scripted[kind](started.then(func(ctx context.Context, job *worker.Job[item]) error {
			if err := job.Checkpoint(ctx, 10*job.Attempt); err != nil || job.Attempt > 1 {
				return err
			}
			l.wait()
			return worker.NotSent(errors.New("interrupted"))
		}), atOnce))
		l.awaitReached(r.T, 1)
		r.expectCheckpoint(id, "10")
		l.open()
		r.awaitJob(id, "succeeded attempts=2")
		r.expectCheckpoint(id, "20")
		want := form(kind).pick("", "10", "10")
		if seen := started.read(); seen[0].LastCheckpoint != nil || string(seen[1].LastCheckpoint) != want {
			r.Errorf("the attempts found %q and %q, want nothing and %q", seen[0].LastCheckpoint, seen[1].LastCheckpoint, want)
		}
	})
}

func TestAttemptThatLostItsLeaseCannotCheckpoint(t *testing.T) {
	r := newRig(t)
	id, stalled, successor := r.enqueue(1), newLatch(t), newLatch(t)
	late := make(chan error, 1)
	r.start(worker.Config{}, worker.AtLeastOnce(items, func(ctx context.Context, job *worker.Job[item]) error {
		if job.LastCheckpoint != nil {
			err := job.Checkpoint(ctx, "successor")
			successor.wait()
			return err
		}
		err := job.Checkpoint(ctx, "early")
		stalled.wait()
		late <- job.Checkpoint(context.WithoutCancel(ctx), "late")
		return errors.Join(err, errors.New("stalled"))
	}))
	stalled.awaitReached(t, 1)
	r.exec(`SELECT stint._release_claim(_lease_token) FROM stint.jobs`)
	successor.awaitReached(t, 1)
	stalled.open()
	if err := within(t, late); !errors.Is(err, worker.ErrLeaseLost) {
		t.Errorf("the stalled attempt's checkpoint gave %v, want ErrLeaseLost", err)
	}
	r.expectCheckpoint(id, `"successor"`)
}

func TestJobOfASplitBatchFindsNoCheckpointOfRolledBackWork(t *testing.T) {
	r := newRig(t)
	r.fill("items", 2)
	var started journal
	r.drain(worker.Config{Concurrency: 1}, scripted["TransactionalBatch"](started.then(func(ctx context.Context, job *worker.Job[item]) error {
		if job.Payload.N == 2 {
			return worker.Permanent(errors.New("no"))
		}
		return job.Checkpoint(ctx, "half way")
	})))
	started.expect(t, 1, 2, 1, 2)
	if got := string(started.read()[2].LastCheckpoint); got != "" {
		t.Errorf("run again, the job found the checkpoint %q", got)
	}
}

func TestTransactionalHandlerThatResumesFromItsCheckpointMissesNothing(t *testing.T) {
	forEach(t, txForms, func(r *rig, f form) {
		r.enqueue(0)
		r.drain(worker.Config{}, r.handler(f, func(ctx context.Context, job formJob) error {
			done, _ := strconv.Atoi(string(job.LastCheckpoint))
			for n := done + 1; n <= 5; n++ {
				if n == 4 && job.Attempt == 1 {
					return errBoom
				}
				if err := errors.Join(job.exec(ctx, insertEffect, n), job.Checkpoint(ctx, n)); err != nil {
					return err
				}
			}
			return nil
		}, atOnce))
		r.expectEffects("1 2 3 4 5")
	})
}

// Each checkpoint waits with its job's row locked, as it does for a synchronous standby that is away.
func TestStuckCheckpointsDelayNoRenewalAndNoOutcome(t *testing.T) {
	r := newRig(t)
	r.exec(`CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN new; END $$;
		CREATE TRIGGER stall AFTER UPDATE ON stint.jobs FOR EACH ROW WHEN (new.checkpoint IS DISTINCT FROM old.checkpoint) EXECUTE FUNCTION stall()`)
	standby := r.begin(`SELECT pg_advisory_xact_lock(1)`)
	r.fill("items", 20)
	r.start(worker.Config{Lease: shortLease}, bystander, r.handler(formAtMostOnce, func(ctx context.Context, job formJob) error {
		return job.Checkpoint(ctx, 1)
	}))
	r.start(worker.Config{Lease: shortLease}, worker.AtLeastOnce(jobs.NewQueue[item]("idle"), func(context.Context, *worker.Job[item]) error { return nil }))
	r.awaitLockWait(stallTime)
	r.expect("true", `SELECT min(seen_at) > clock_timestamp() - $1::interval FROM stint.workers`, stallTime-time.Second)
	r.fill("bystander", 1)
	r.await(`SELECT count(*) = 1 FROM stint.finished_jobs WHERE queue = 'bystander'`)
	r.commit(standby)
	r.expectUnharmed(21)
}
