package worker_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

func TestGracefulStopFinishesWhatRunsAndGivesBackTheRest(t *testing.T) {
	forEach(t, allForms, func(r *rig, f form) {
		r.fill("items", 400)
		l := newLatch(r.T)
		w := r.start(worker.Config{Concurrency: 1}, r.handler(f, func(ctx context.Context, job formJob) error {
			if job.Payload.N == 50 {
				l.wait()
			}
			return errors.Join(job.effect(ctx), ctx.Err())
		}))
		within(r.T, l.reached)
		w.cancel()
		r.await(`SELECT count(*) <= 10 FROM stint.jobs WHERE leased_until IS NOT NULL`)
		l.open()
		if err := w.stop(); err != nil {
			r.Fatal(err)
		}
		r.expectJob(50, "succeeded attempts=1")
		r.expect("ready", `SELECT string_agg(DISTINCT `+summary+`, ', ') FROM stint.all_jobs WHERE state <> 'succeeded'`)
		r.expect("true", `SELECT (SELECT count(*) FROM effects) = (SELECT count(*) FROM stint.finished_jobs)`)
		r.expect("0", `SELECT count(*) FROM stint.workers`)
	})
}

func TestForcedStopBetweenTwoInserts(t *testing.T) {
	forEach(t, txForms, func(r *rig, f form) {
		id, l, returned := r.enqueue(1), newLatch(r.T), make(chan error, 2)
		handler := r.handler(f, func(_ context.Context, job formJob) error {
			first := job.exec(context.Background(), insertEffect, 1)
			l.wait()
			returned <- errors.Join(first, job.exec(context.Background(), insertEffect, 2))
			return nil
		})
		w := r.start(worker.Config{ShutdownGrace: time.Millisecond}, handler)
		within(r.T, l.reached)
		if err := w.stop(); err == nil || !strings.Contains(err.Error(), "ignored their context") {
			r.Errorf("Run gave %v, though a handler is still running", err)
		}
		r.expectJob(id, "ready")
		if l.open(); within(r.T, returned) == nil {
			r.Error("the second insert went through")
		}
		r.expectEffects("")
		r.drain(worker.Config{}, handler)
		r.expectEffects("1 2")
	})
}

func TestTimeoutFreesTheLocksOfAHandlerThatIgnoresIt(t *testing.T) {
	for _, where := range []string{"in Go", "in a statement"} {
		t.Run(where, func(t *testing.T) {
			forEach(t, txForms, func(r *rig, f form) {
				r.exec(`INSERT INTO effects VALUES (0)`)
				id, l := r.enqueue(1), newLatch(r.T)
				w := r.start(worker.Config{}, r.handler(f, func(_ context.Context, job formJob) error {
					err := job.exec(context.Background(), `UPDATE effects SET n = n + $1`, 1)
					if job.Attempt == 1 && where == "in Go" {
						l.wait()
					} else if job.Attempt == 1 {
						_ = job.exec(context.Background(), `SELECT pg_sleep(600)`)
					}
					return err
				}, atOnce, worker.Timeout(2*time.Second)))
				w.awaitEvent(id, worker.EventSucceeded)
				l.open()
				r.await(`SELECT attempts > 1 FROM stint.finished_jobs`)
				if err := w.stop(); err != nil && where != "in Go" {
					r.Error(err)
				}
				r.expectEffects("1")
			})
		})
	}
}

func TestDrainWaitsForRunningJobsButNotForDelays(t *testing.T) {
	r := newRig(t)
	elsewhere, l := r.enqueue(1), newLatch(t)
	r.start(worker.Config{Concurrency: 1}, r.handler(formTx, func(ctx context.Context, job formJob) error {
		l.wait()
		return job.effect(ctx)
	}))
	within(t, l.reached)
	delayed, here := r.enqueue(2, jobs.Delay(time.Hour)), r.enqueue(3)
	r.drain(worker.Config{OnEvent: func(e worker.Event) {
		if e.Kind == worker.EventSucceeded {
			time.AfterFunc(200*time.Millisecond, l.open) // time for a wrong Drain to return
		}
	}}, r.handler(formTx, justEffect))
	r.expectJob(elsewhere, "succeeded attempts=1")
	r.expectJob(here, "succeeded attempts=1")
	r.expectJob(delayed, "scheduled")
}

func TestDrainWorksWhatItsJobsEnqueue(t *testing.T) {
	r := newRig(t)
	r.enqueue(5)
	r.drain(worker.Config{PollOnly: true}, r.handler(formTx, func(ctx context.Context, job formJob) error {
		return errors.Join(job.effect(ctx),
			job.exec(ctx, `SELECT stint.enqueue('items', jsonb_build_object('n', $1::integer - 1), priority => $1) WHERE $1 > 1`, job.Payload.N))
	}))
	r.expectEffects("1 2 3 4 5")
}

func TestEndedContext(t *testing.T) {
	r := newRig(t)
	r.fill("items", 2)
	ctx, cancel := context.WithCancel(t.Context())
	var w *probe
	w = r.newWorker(worker.Config{Concurrency: 1}, r.handler(formAtMostOnce, func(context.Context, formJob) error {
		if err := w.Run(ctx); err == nil || !strings.Contains(err.Error(), "running already") {
			t.Errorf("a second Run gave %v", err)
		}
		cancel()
		return nil
	}))
	for range 2 {
		if err := w.Drain(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("Drain gave %v, want its context's error", err)
		}
	}
	if err := w.Run(ctx); err != nil {
		t.Errorf("Run gave %v", err)
	}
	r.expectJob(1, "succeeded attempts=1")
	r.expectJob(2, "ready")
}

// It is not parallel, so that the only goroutines are its own.
func TestStartsAndStopsLeaveNothingBehind(t *testing.T) {
	r := rigAt(t, testdb.URL(t))
	r.poolWith("application_name=worker")
	r.fill("items", 1500)
	before := goleak.IgnoreCurrent()

	var calls atomic.Int32
	var cancel context.CancelFunc
	w := r.newWorker(worker.Config{}, r.handler(formTx, func(ctx context.Context, job formJob) error {
		n := calls.Add(1)
		if n%200 == 0 {
			cancel()
		}
		switch n % 20 {
		case 1:
			return errBoom
		case 2:
			panic("boom")
		}
		return job.effect(ctx)
	}, atOnce))
	for drained := false; !drained; {
		var ctx context.Context
		ctx, cancel = context.WithCancel(t.Context())
		err := w.Drain(ctx)
		cancel()
		if drained = err == nil; !drained && !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
	}
	r.expect("1500 1500", `SELECT count(*) || ' ' || count(DISTINCT n) FROM effects`)
	r.pool.Reset()
	r.await(`SELECT count(*) = 0 FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'worker'`)
	goleak.VerifyNone(t, before)
}
