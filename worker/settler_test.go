package worker_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/worker"
)

func TestSuccessWithAReusedIDHoldsUpNoOtherAndIsNotSentAgain(t *testing.T) {
	forEach(t, outsideForms, func(r *rig, f form) {
		r.enqueue(0)
		testdb.Succeed(r, r.db, "items", `{}`)
		r.exec(`SELECT setval('stint._job_ids', 1, false)`)
		r.fill("items", 20)
		for range 2 {
			r.drain(worker.Config{}, r.handler(f, func(ctx context.Context, job formJob) error {
				job.SetResult("sent")
				return job.effect(ctx)
			}))
		}
		r.expect("20 20", `SELECT count(*) || ' ' || count(DISTINCT n) FROM effects`)
		r.expect("20", `SELECT count(*) FROM stint.finished_jobs`)
		r.expect(`1 unrecorded "sent" t`, `SELECT concat_ws(' ', id, reason, result, last_error ~ 'finished_jobs_pkey') FROM stint.dead_letters`)
	})
}

func TestFailureThatCannotBeRecordedHoldsUpNoOther(t *testing.T) {
	r := newRig(t)
	r.exec(`ALTER TABLE stint.dead_letters ADD CONSTRAINT refuse CHECK (id <> 1)`)
	r.fill("items", 20)
	w := r.start(worker.Config{}, r.handler(formAtLeastOnce, func(ctx context.Context, job formJob) error {
		if err := job.effect(ctx); err != nil || job.Payload.N > 10 {
			return err
		}
		return worker.Permanent(errBoom)
	}))
	r.await(`SELECT array_agg(id) = '{1}' FROM stint.jobs`)
	if !eventually(func() bool {
		return len(w.logged("message", `cannot record a job's outcome; keeping its lease and retrying; run "stint doctor"`)) > 0
	}) {
		t.Error("the log does not name the job")
	}
	r.exec(`ALTER TABLE stint.dead_letters DROP CONSTRAINT refuse`)
	r.awaitJob(1, "dead permanent attempts=1")
	r.expect("20", `SELECT count(*) FROM effects`)
}

func TestOutcomesThatWaitForTheDatabaseAreBounded(t *testing.T) {
	t.Parallel()
	large := strings.Repeat("x", 500_000)
	for name, end := range map[string]func(formJob) error{
		"results": func(job formJob) error { job.SetResult(large); return nil },
		"errors":  func(formJob) error { return worker.Permanent(errors.New(large)) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.fill("items", 400)
			stall := r.begin(`LOCK TABLE stint.finished_jobs, stint.dead_letters IN SHARE MODE`)
			var large, small atomic.Int32
			var lifted atomic.Bool
			r.start(worker.Config{Concurrency: 4, Logger: new(zerolog.Nop())}, r.handler(formAtLeastOnce, func(_ context.Context, job formJob) error {
				// Quick jobs come first, so that the worker claims far ahead.
				if lifted.Load() || small.Add(1) <= 200 {
					return nil
				}
				large.Add(1)
				return end(job)
			}))
			if !eventually(func() bool { return large.Load() >= 33 }) {
				t.Fatalf("only %d jobs ran", large.Load())
			}
			r.awaitLockWait(500 * time.Millisecond)
			if n := large.Load(); n > 34+4 {
				t.Errorf("%d outcomes of 500 kB wait in memory, want 16 MiB and one for each slot", n)
			}
			lifted.Store(true)
			r.commit(stall)
			r.awaitEmpty()
		})
	}
}
