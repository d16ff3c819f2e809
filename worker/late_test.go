package worker_test

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/worker"
)

func writeEffect(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, insertEffect, 100)
	return err
}

// succeedLate has a handler report success, with the result "sent", after its lease was rescued.
func (r *rig) succeedLate(f form, hook func(context.Context, pgx.Tx) error) (int64, *probe) {
	r.Helper()
	id, l := r.enqueue(1), newLatch(r.T)
	w := r.start(worker.Config{Concurrency: 1}, r.handler(f, func(_ context.Context, job formJob) error {
		l.wait()
		job.SetResult("sent")
		if hook != nil {
			job.OnSuccess(hook)
		}
		return nil
	}))
	within(r.T, l.reached)
	r.exec(`SELECT stint.configure_queue('items', '{"paused": true}')`)
	r.loseLease(id)
	l.open()
	return id, w
}

func TestLateSuccess(t *testing.T) {
	for name, hook := range map[string]func(context.Context, pgx.Tx) error{"plain": nil, "OnSuccess": writeEffect} {
		t.Run(name+"/resolves outcome_unknown", func(t *testing.T) {
			r := newRig(t)
			id, w := r.succeedLate(formAtMostOnce, hook)
			w.awaitEvent(id, worker.EventSucceeded)
			r.expect(`succeeded "sent" f`, `SELECT concat_ws(' ', state, result, possible_duplicate) FROM stint.all_jobs`)
			r.expect("1", `SELECT count(*) FROM stint.audit_log WHERE action = 'resolve' AND job_id = $1`, id)
			r.expectEffects(map[string]string{"OnSuccess": "100"}[name])
		})
		t.Run(name+"/else marks a duplicate", func(t *testing.T) {
			r := newRig(t)
			id, w := r.succeedLate(formAtLeastOnce, hook)
			w.awaitEvent(id, worker.EventDuplicated)
			r.expectJob(id, "ready crashes=1 duplicate")
			r.expectEffects("")
		})
	}
}

func TestLateSuccessWhoseOnSuccessFailsIsUnrecorded(t *testing.T) {
	r := newRig(t)
	id, w := r.succeedLate(formAtMostOnce, func(context.Context, pgx.Tx) error { return errBoom })
	if e := w.awaitEvent(id, worker.EventDead); e.Reason != "unrecorded" {
		t.Errorf("the event's reason is %q", e.Reason)
	}
	r.expect(`unrecorded "sent" OnSuccess: boom`, `SELECT concat_ws(' ', reason, result, last_error) FROM stint.dead_letters`)
}

func TestSuccessAfterTheHandlerWasGivenUpOn(t *testing.T) {
	forEach(t, outsideForms, func(r *rig, f form) {
		id, l := r.enqueue(1), newLatch(r.T)
		r.start(worker.Config{}, r.handler(f, func(_ context.Context, job formJob) error {
			l.wait()
			job.OnSuccess(writeEffect)
			return nil
		}, worker.Timeout(time.Second), worker.MaxAttempts(1)))
		r.awaitJob(id, f.pick("", "dead exhausted attempts=1 duplicate", "dead outcome_unknown attempts=1 duplicate"))
		r.exec(`UPDATE stint.dead_letters SET possible_duplicate = false`) // so that the mark shows
		l.open()
		r.await(`SELECT state = $1 AND (state <> 'dead' OR possible_duplicate) FROM stint.all_jobs`, f.pick("", "dead", "succeeded"))
		r.expectEffects(f.pick("", "", "100"))
	})
}

func TestOnSuccessCommitsWithTheAcknowledgement(t *testing.T) {
	forEach(t, allForms, func(r *rig, f form) {
		r.enqueue(1)
		r.drain(worker.Config{}, r.handler(f, func(_ context.Context, job formJob) error {
			if job.OnSuccess(writeEffect); job.Attempt == 1 {
				return worker.NotSent(errBoom)
			}
			return nil
		}, atOnce))
		r.expectEffects("100")
		r.expect("true", `SELECT e.xmin::text = f.xmin::text FROM effects AS e, stint.finished_jobs AS f`)
	})
}

func TestOnSuccessErrorIsATransactionalHandlersOwn(t *testing.T) {
	forEach(t, txForms, func(r *rig, f form) {
		id := r.enqueue(1)
		fn, _ := firstTime(func(_ context.Context, job formJob) error {
			job.OnSuccess(writeEffect)
			job.OnSuccess(func(context.Context, pgx.Tx) error { return errBoom })
			return nil
		})
		r.drain(worker.Config{}, r.handler(f, fn, atOnce))
		r.expectJob(id, "succeeded attempts=2")
		r.expectEffects("1")
	})
}

func TestOnSuccessIsTriedAgainWithoutSendingAgain(t *testing.T) {
	forEach(t, outsideForms, func(r *rig, f form) {
		id := r.enqueue(1)
		var tries atomic.Int32
		r.drain(worker.Config{}, r.handler(f, func(ctx context.Context, job formJob) error {
			job.OnSuccess(func(ctx context.Context, tx pgx.Tx) error {
				if err := writeEffect(ctx, tx); err != nil || tries.Add(1) > 2 {
					return err
				}
				return errBoom
			})
			return job.effect(ctx)
		}))
		r.expectJob(id, "succeeded attempts=1")
		r.expectEffects("1 100")
	})
}

func TestUnrecorded(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		then    func(context.Context, pgx.Tx, *latch) error
		effects string
	}{
		"error":  {func(context.Context, pgx.Tx, *latch) error { return errBoom }, "1"},
		"panic":  {func(context.Context, pgx.Tx, *latch) error { panic("boom") }, "1"},
		"Goexit": {func(context.Context, pgx.Tx, *latch) error { runtime.Goexit(); return nil }, "1"},
		"hang":   {func(_ context.Context, _ pgx.Tx, l *latch) error { l.wait(); return nil }, "1"},
		"COMMIT": {func(ctx context.Context, tx pgx.Tx, _ *latch) error {
			_, err := tx.Exec(ctx, `COMMIT`)
			return err
		}, "1"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			id, l := r.enqueue(1), newLatch(t)
			w := r.start(worker.Config{}, r.handler(formAtLeastOnce, func(ctx context.Context, job formJob) error {
				job.SetResult("sent")
				job.OnSuccess(func(ctx context.Context, tx pgx.Tx) error {
					return errors.Join(writeEffect(ctx, tx), c.then(ctx, tx, l))
				})
				return job.effect(context.WithoutCancel(ctx)) // The timeout is for the function that hangs.
			}, atOnce, worker.Timeout(2*time.Second)))
			r.awaitJob(id, "dead unrecorded attempts=1 duplicate")
			l.open()
			if err := w.stop(); err != nil {
				t.Error(err)
			}
			w.expectEvents(id, "started dead")
			r.expect(`"sent"`, `SELECT result FROM stint.dead_letters`)
			r.expect("needs_force", `SELECT stint.replay($1)`, id)
			r.expectEffects(c.effects)
		})
	}
}
