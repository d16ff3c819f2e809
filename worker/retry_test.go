package worker_test

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

// dueIn is the minutes until a job is due, rounded.
const dueIn = `SELECT round(extract(epoch FROM run_at - clock_timestamp()) / 60) FROM stint.jobs WHERE id = $1`

func failWith(err error) func(context.Context, formJob) error {
	return func(context.Context, formJob) error { return err }
}

func TestRetriesAreCapped(t *testing.T) {
	r := newRig(t)
	usual, own := r.enqueue(1), r.enqueue(2, jobs.MaxAttempts(25))
	w := r.drain(worker.Config{}, r.handler(formTx, failWith(errBoom), atOnce, worker.MaxAttempts(3)))
	r.expectJob(usual, "dead exhausted attempts=3")
	w.expectEvents(usual, "started retried started retried started dead")
	r.expectJob(own, "dead exhausted attempts=25")
	r.expect("20 1 7", `SELECT concat_ws(' ', jsonb_array_length(errors), errors -> 0 -> 'attempt', errors -> 1 -> 'attempt')
		FROM stint.dead_letters WHERE id = $1`, own)
}

func TestFailureWaitsOutItsBackoff(t *testing.T) {
	r := newRig(t)
	id := r.enqueue(1)
	w := r.drain(worker.Config{}, r.handler(formTx, failWith(errBoom), worker.Backoff(time.Hour, 9*time.Hour)))
	r.expectJob(id, "scheduled attempts=1")
	delay := w.awaitEvent(id, worker.EventRetried).Delay
	if delay < 45*time.Minute || delay > 75*time.Minute {
		t.Errorf("the delay is %v, want an hour, give or take a quarter", delay)
	}
	r.expect("true", `SELECT abs((`+dueIn+`) - $2::float8) < 2`, id, delay.Minutes())
}

func TestRetryAfter(t *testing.T) {
	forEach(t, allForms, func(r *rig, f form) {
		id := r.enqueue(1)
		r.drain(worker.Config{}, r.handler(f, failWith(worker.RetryAfter(2*time.Hour, errBoom)), atOnce))
		r.expectJob(id, f.pick("scheduled attempts=1", "scheduled attempts=1 duplicate", "dead outcome_unknown attempts=1 duplicate"))
		r.expect(f.pick("120", "120", ""), dueIn, id)
	})
}

func TestSnoozeUsesNoAttempt(t *testing.T) {
	forEach(t, allForms, func(r *rig, f form) {
		id := r.enqueue(1, jobs.MaxAttempts(1))
		var calls atomic.Int32
		w := r.drain(worker.Config{}, r.handler(f, func(ctx context.Context, job formJob) error {
			delays := []time.Duration{0, -time.Hour, 2 * time.Hour}
			return errors.Join(job.effect(ctx), worker.Snooze(delays[calls.Add(1)-1]))
		}))
		r.expectJob(id, "scheduled")
		r.expect("120", dueIn, id)
		r.expect("[]", `SELECT errors FROM stint.all_jobs`)
		r.expectEffects(f.pick("", "1 1 1", "1 1 1"))
		w.expectEvents(id, "started snoozed started snoozed started snoozed")
	})
}

// With no count kept anywhere in the job, its 40,000th snooze is the same as its first.
func TestSnoozeChangesNothingButTheTime(t *testing.T) {
	forEach(t, allForms, func(r *rig, f form) {
		r.enqueue(1, jobs.MaxAttempts(1))
		const row = `SELECT (to_jsonb(j) - 'run_at' - '_guarantee')::text FROM stint.jobs AS j`
		before := testdb.Value[string](r, r.db, row)
		r.drain(worker.Config{}, r.handler(f, func(context.Context, formJob) error { return worker.Snooze(time.Hour) }))
		r.expect("60", dueIn, 1)
		r.expect(before, row)
	})
}

func TestLongestDelaysAreRecorded(t *testing.T) {
	r := newRig(t)
	r.fill("items", 2)
	r.drain(worker.Config{}, r.handler(formTx, func(_ context.Context, job formJob) error {
		return []error{worker.Snooze(math.MaxInt64), worker.RetryAfter(math.MaxInt64, errBoom)}[job.Payload.N-1]
	}, worker.Timeout(math.MaxInt64)))
	r.expect("2", `SELECT count(*) FROM stint.jobs WHERE run_at > now() + interval '290 years'`)
}

type nilError struct{ text string }

func (e *nilError) Error() string { return e.text }

func TestPanicAndGoexitFailTheAttemptAndFreeTheSlot(t *testing.T) {
	forEach(t, allForms, func(r *rig, f form) {
		r.fill("items", 4)
		r.drain(worker.Config{Concurrency: 1}, r.handler(f, func(ctx context.Context, job formJob) error {
			err := job.effect(ctx)
			switch job.Payload.N {
			case 1:
				panic(worker.Snooze(0))
			case 2:
				runtime.Goexit()
			case 3:
				return (*nilError)(nil)
			}
			return err
		}, worker.MaxAttempts(1)))
		for id := range int64(3) {
			r.expectJob(id+1, f.pick("dead exhausted attempts=1", "dead exhausted attempts=1 duplicate", "dead outcome_unknown attempts=1 duplicate"))
		}
		r.expectEffects(f.pick("4", "1 2 3 4", "1 2 3 4"))
		r.expect("true", `SELECT last_error LIKE 'panic: %retry_test.go%' FROM stint.dead_letters WHERE id = 1`)
	})
}

func TestAnyErrorTextIsStored(t *testing.T) {
	r := newRig(t)
	texts := []string{"a\x00b\xffc", "x" + strings.Repeat("é", 9000), ""}
	r.fill("items", len(texts))
	r.drain(worker.Config{}, r.handler(formTx, func(_ context.Context, job formJob) error {
		return errors.New(texts[job.Payload.N-1])
	}, atOnce, worker.MaxAttempts(2)))
	for i, want := range []string{"a\uFFFDb\uFFFDc", "x" + strings.Repeat("é", 4095), ""} {
		r.expectJob(int64(i+1), "dead exhausted attempts=2")
		r.expect(want, `SELECT last_error FROM stint.dead_letters WHERE id = $1`, i+1)
	}
}

func TestAtMostOnceThatTimedOutUnstartedIsNotInDoubt(t *testing.T) {
	r := newRig(t)
	id := r.enqueue(1)
	slowly := worker.Validate(func(json.RawMessage) error {
		time.Sleep(time.Second)
		return nil
	})
	r.drain(worker.Config{}, r.handler(formAtMostOnce, justEffect, slowly, worker.Timeout(1), worker.MaxAttempts(1)))
	r.expectJob(id, "dead exhausted attempts=1")
	r.expectEffects("")
}
