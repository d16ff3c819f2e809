package worker_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/stinttest"
	"github.com/stintq/stint/worker"
)

func TestAnHoursOutageMakesNoDeadLetterAndThenDrains(t *testing.T) {
	r := newRig(t)
	r.exec(`SELECT stint.configure_queue('items', '{"break_after": 5}')`)
	r.fill("items", 200)
	var down atomic.Bool
	var calls atomic.Int32
	down.Store(true)
	handler := worker.AtLeastOnce(items, func(context.Context, *worker.Job[item]) error {
		if calls.Add(1); down.Load() {
			return errors.New("503")
		}
		return nil
	}, worker.MaxAttempts(2))

	r.drain(worker.Config{Concurrency: 10}, handler)
	before := calls.Load()
	for range 20 {
		stinttest.Advance(t, r.db, 3*time.Minute)
		r.drain(worker.Config{}, handler)
	}
	if trials := calls.Load() - before; trials < 20 || trials > 25 {
		t.Errorf("%d jobs were tried in 20 rounds", trials)
	}
	r.expect("0", `SELECT count(*) FROM stint.dead_letters`)

	down.Store(false)
	stinttest.Advance(t, r.db, time.Minute)
	r.drain(worker.Config{}, handler)
	r.expect("200", `SELECT count(*) FROM stint.finished_jobs WHERE state = 'succeeded'`)
}

func TestHangingTenantsEndUpWithATenthOfTheSlots(t *testing.T) {
	r := newRig(t)
	r.exec(`SELECT stint.configure_queue('items', '{"break_after": 2}');
		SELECT stint.enqueue('items', tenant => 'hangs ' || n % 30) FROM generate_series(1, 600) AS n`)
	// A worker of its own opens the breakers: a claim that is under way as they open may still lease jobs.
	r.drain(worker.Config{}, worker.AtLeastOnce(items, func(context.Context, *worker.Job[item]) error {
		return errors.New("no reply")
	}))
	r.expect("30 0", `SELECT open_breakers || ' ' || running FROM stint.queue_status`)

	var hanging atomic.Int32
	held := newLatch(t)
	r.start(worker.Config{Concurrency: 20}, worker.AtLeastOnce(items, func(_ context.Context, job *worker.Job[item]) error {
		if job.Tenant != "well" {
			hanging.Add(1)
			held.wait()
		}
		return nil
	}))
	within(t, held.reached)
	within(t, held.reached)
	for range 50 {
		r.enqueue(1, jobs.Tenant("well"))
	}
	r.await(`SELECT count(*) = 50 FROM stint.finished_jobs`)
	if n := hanging.Load(); n != 2 {
		t.Errorf("%d jobs hang, want 2", n)
	}
}

func TestALimitedTenantsNextJobStartsWhenOneEnds(t *testing.T) {
	r := newRig(t)
	if err := jobs.ConfigureTenant(t.Context(), r.db, "items", "one", jobs.TenantChanges{MaxRunning: new(1)}); err != nil {
		t.Fatal(err)
	}
	r.exec(`SELECT stint.configure_tenant('items', 'paused', '{"paused": true}');
		SELECT stint.enqueue('items', tenant => t) FROM generate_series(1, 30), unnest('{one,paused,free}'::text[]) AS t`)
	var running atomic.Int32
	r.drain(worker.Config{}, worker.AtLeastOnce(items, func(ctx context.Context, job *worker.Job[item]) error {
		if job.Tenant == "one" {
			defer running.Add(-1)
			if running.Add(1) > 1 {
				t.Error("two jobs of the tenant run at once")
			}
		}
		return r.pool.Ping(ctx)
	}))
	r.expect("paused 30", `SELECT tenant || ' ' || count(*) FROM stint.jobs GROUP BY tenant`)
}
