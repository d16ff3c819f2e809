package worker_test

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

func TestBatchCommitsTogether(t *testing.T) {
	r := newRig(t)
	r.fill("items", 25)
	r.drain(worker.Config{}, r.handler(formBatch, func(ctx context.Context, job formJob) error {
		job.SetResult(job.Payload.N)
		return job.effect(ctx)
	}))
	r.expect("10 10 5", `SELECT string_agg(n::text, ' ' ORDER BY n DESC) FROM (SELECT count(*) AS n FROM effects GROUP BY xmin::text) AS batches`)
	r.expect("25", `SELECT count(*) FROM stint.finished_jobs WHERE result = payload -> 'n'`)
}

func TestOnlyABatchsFailingJobsAreCharged(t *testing.T) {
	r := newRig(t)
	r.fill("items", 40)
	r.drain(worker.Config{}, r.handler(formBatch, func(ctx context.Context, job formJob) error {
		switch job.OnSuccess(writeEffect); job.Payload.N {
		case 1:
			return errBoom
		case 2:
			return worker.Permanent(errBoom)
		case 17:
			panic("boom")
		case 40:
			return job.exec(ctx, `SELECT 1/0`)
		}
		return job.effect(ctx)
	}, atOnce, worker.MaxAttempts(2)))
	r.expect("1 exhausted 2, 2 permanent 1, 17 exhausted 2, 40 exhausted 2",
		`SELECT string_agg(concat_ws(' ', id, reason, attempts), ', ' ORDER BY id) FROM stint.dead_letters`)
	r.expect("36", `SELECT count(*) FROM stint.finished_jobs WHERE attempts = 1 AND crashes = 0 AND errors IS NULL`)
	r.expect("72 37", `SELECT count(*) || ' ' || count(DISTINCT n) FROM effects`)
}

func TestBatchThatHangsIsSplit(t *testing.T) {
	r := newRig(t)
	// On a slow machine the first job may time out by itself too. It is decoded once for each call.
	r.enqueue(1, jobs.MaxAttempts(10))
	r.enqueue(2, jobs.MaxAttempts(1))
	var calls atomic.Int32
	countCalls := worker.Validate(func(payload json.RawMessage) error {
		if string(payload) == `{"n": 1}` {
			calls.Add(1)
		}
		return nil
	})
	l := newLatch(t)
	r.start(worker.Config{}, r.handler(formBatch, func(ctx context.Context, job formJob) error {
		if job.Payload.N == 2 {
			l.wait()
		}
		return job.effect(ctx)
	}, worker.Timeout(1500*time.Millisecond), atOnce, countCalls))
	r.await(`SELECT count(*) = 1 FROM stint.finished_jobs`)
	r.expectJob(1, fmt.Sprintf("succeeded attempts=%d", calls.Load()-1)) // The call that it shared is free.
	r.awaitJob(2, "dead exhausted attempts=1")
	r.expectEffects("1")
	l.open()
	r.await(`SELECT running = '{}' FROM stint.workers`)
}

func TestBatchGoesOnWithoutAJobWhoseLeaseWasLost(t *testing.T) {
	r := newRig(t)
	r.fill("items", 6)
	l := newLatch(t)
	var calls atomic.Int32
	r.start(worker.Config{Concurrency: 1}, worker.TransactionalBatch(items, 10, func(ctx context.Context, tx pgx.Tx, batch []*worker.Job[item]) error {
		if calls.Add(1) == 1 {
			l.wait()
		}
		for _, job := range batch {
			if _, err := tx.Exec(ctx, insertEffect, job.Payload.N); err != nil {
				return err
			}
		}
		return nil
	}))
	within(t, l.reached)
	r.loseLease(4)
	l.open()
	r.await(`SELECT count(*) = 6 FROM stint.finished_jobs`)
	r.expectEffects("1 2 3 4 5 6")
	r.expect("4", `SELECT string_agg(id::text, ' ') FROM stint.finished_jobs WHERE errors IS NOT NULL`)
}

func TestBatchIsRolledBackForCancellationsOnlyOnce(t *testing.T) {
	r := newRig(t)
	r.fill("items", 50)
	var calls atomic.Int32
	r.drain(worker.Config{Concurrency: 1}, worker.TransactionalBatch(items, 50, func(ctx context.Context, _ pgx.Tx, batch []*worker.Job[item]) error {
		if calls.Add(1) > 2 {
			return worker.Permanent(errBoom)
		}
		if _, err := jobs.Cancel(ctx, r.db, batch[0].ID); err != nil {
			return err
		}
		if calls.Load() == 1 {
			<-ctx.Done()
			return ctx.Err()
		}
		// The second heartbeat from now shows that the worker has heard of it.
		for range 2 {
			r.await(`SELECT seen_at > $1 FROM stint.workers`, testdb.Value[time.Time](r, r.db, `SELECT clock_timestamp()`))
		}
		return ctx.Err()
	}))
	r.expectJob(1, "cancelled")
	r.expect("49", `SELECT count(*) FROM stint.finished_jobs WHERE state = 'succeeded' AND errors IS NULL`)
}

func TestPauseStopsTheSplittingOfABatch(t *testing.T) {
	r := newRig(t)
	r.fill("items", 64)
	var calls atomic.Int32
	r.drain(worker.Config{Concurrency: 1}, worker.TransactionalBatch(items, 64, func(ctx context.Context, _ pgx.Tx, _ []*worker.Job[item]) error {
		if calls.Add(1) == 3 {
			if _, err := r.db.Exec(ctx, `SELECT stint.configure_queue('items', '{"paused": true}')`); err != nil {
				t.Error(err)
			}
		}
		return worker.Permanent(errBoom)
	}))
	if n := calls.Load(); n != 3 {
		t.Errorf("the handler was called %d times, want none after the third", n)
	}
	r.expect("64", `SELECT count(*) FROM stint.jobs WHERE leased_until IS NULL AND attempts = 0 AND errors IS NULL`)
}
