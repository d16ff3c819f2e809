package worker_test

import (
	"context"
	"testing"
	"time"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

func TestDiscardEndsAJobWithNoDeadLetterOrFollowUp(t *testing.T) {
	forEach(t, allForms, func(r *rig, f form) {
		r.exec(`SELECT stint.configure_queue('items', '{"on_dead": "follow-ups"}')`)
		kept, id := r.enqueue(1), r.enqueue(2, jobs.IdempotencyKey("k"))
		w := r.drain(worker.Config{}, r.handler(f, func(ctx context.Context, job formJob) error {
			if err := job.effect(ctx); err != nil || job.ID == kept {
				return err
			}
			return worker.Discard(worker.Permanent(errBoom))
		}))
		r.expectJob(kept, "succeeded attempts=1")
		r.expectJob(id, "discarded attempts=1"+f.pick("", " duplicate", " duplicate"))
		r.expect(errBoom.Error(), `SELECT last_error FROM stint.all_jobs WHERE id = $1`, id)
		r.expectEffects(f.pick("1", "1 2", "1 2"))
		r.expect("2", `SELECT count(*) FROM stint.all_jobs`)
		r.expect("1 0", `SELECT discarded || ' ' || died FROM stint._statistics WHERE period = 'ever'`)
		w.awaitEvent(id, worker.EventDiscarded)
		if freed := r.enqueue(2, jobs.IdempotencyKey("k")) != id; freed != (f.pick("rolled back", "", "") != "") {
			r.Errorf("the key was freed: %t", freed)
		}
	})
}

func TestDiscardOverrulesOtherAdviceButNotATimeout(t *testing.T) {
	r := newRig(t)
	unsent, snoozed, late := r.enqueue(1), r.enqueue(2), r.enqueue(3)
	r.drain(worker.Config{}, worker.AtLeastOnce(items, func(ctx context.Context, job *worker.Job[item]) error {
		switch job.ID {
		case unsent:
			return worker.Discard(worker.NotSent(worker.Unready(errBoom)))
		case snoozed:
			return worker.Discard(worker.Snooze(time.Hour))
		}
		<-ctx.Done()
		return worker.Discard(ctx.Err())
	}, worker.Timeout(time.Second), worker.Backoff(time.Hour, time.Hour)))
	r.expectJob(unsent, "discarded attempts=1")
	r.expectJob(snoozed, "discarded attempts=1 duplicate")
	r.expectJob(late, "scheduled attempts=1 duplicate")
}

func TestNotSentCountsWhenItWrapsTheCauseOfAStop(t *testing.T) {
	r := newRig(t)
	id, started := r.enqueue(1), make(chan struct{})
	w := r.start(worker.Config{ShutdownGrace: time.Millisecond}, worker.AtMostOnce(items, func(ctx context.Context, _ *worker.Job[item]) error {
		close(started)
		<-ctx.Done()
		return worker.NotSent(context.Cause(ctx))
	}))
	within(t, started)
	if err := w.stop(); err != nil {
		t.Fatal(err)
	}
	r.expectJob(id, "ready")
}
