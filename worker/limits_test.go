package worker_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stintq/stint/inspect"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

const leasedItems = `SELECT count(*) FROM stint.jobs WHERE queue = 'items' AND leased_until IS NOT NULL`

func TestEightWorkersShareOneSlot(t *testing.T) {
	r := newRig(t)
	r.configure("items", jobs.Changes{MaxRunning: new(1)})
	r.fill("items", 60)
	running := newCensus()
	for range 8 {
		r.start(worker.Config{}, worker.AtLeastOnce(items, func(context.Context, *worker.Job[item]) error {
			running.stay("items")
			return nil
		}))
	}
	r.awaitEmpty()
	running.expectAtMost(t, 1)
}

func TestMaxRunningIsReachedAndNotPassed(t *testing.T) {
	forEachKind(t, func(r *rig, kind string) {
		r.configure("items", jobs.Changes{MaxRunning: new(2)})
		r.fill("items", 20)
		l := newLatch(r.T)
		r.start(worker.Config{}, scripted[kind](l.holding()), bystander)
		l.awaitReached(r.T, 1)
		r.letClaim()
		r.expect("2", leasedItems)
		r.awaitHold(inspect.HoldMaxRunning)
		l.open()
		r.awaitEmpty()
	})
}

func TestRunningWorkerFollowsMaxRunning(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]worker.Config{"listening": {}, "polling": {PollOnly: true}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.fill("items", 2)
			l := newLatch(t)
			r.start(config, worker.AtLeastOnce(items, l.holding()), bystander)
			l.awaitReached(t, 2)

			// The two that started before there was a limit count towards it.
			r.configure("items", jobs.Changes{MaxRunning: new(3)})
			r.fill("items", 8)
			l.awaitReached(t, 1)
			r.configure("items", jobs.Changes{MaxRunning: new(5)})
			l.awaitReached(t, 2)
			r.configure("items", jobs.Changes{MaxRunning: new(1)})
			r.letClaim()
			r.expect("5", leasedItems)
			r.configure("items", jobs.Changes{Reset: []string{"max_running"}})
			l.awaitReached(t, 5)
		})
	}
}

func TestEachTenantGetsItsOwnLimit(t *testing.T) {
	r := newRig(t)
	r.configure("items", jobs.Changes{MaxRunningPerTenant: new(2)})
	r.fillWith(1, 90, `jsonb_build_object('tenant', 't' || nullif(n % 3, 0), 'priority', n % 2)`)
	l, running := newLatch(t), newCensus()
	for range 2 {
		r.start(worker.Config{}, bystander, worker.AtLeastOnce(items, func(_ context.Context, job *worker.Job[item]) error {
			l.wait()
			running.stay(job.Tenant)
			return nil
		}))
	}
	l.awaitReached(t, 6)
	r.letClaim()
	r.expect("6", leasedItems)
	r.awaitHold(inspect.HoldMaxRunningPerTenant)
	l.open()
	r.awaitEmpty()
	running.expectAtMost(t, 2)
}

func TestLimitedQueueWaitsForAFreeSlot(t *testing.T) {
	r := newRig(t)
	r.configure("items", jobs.Changes{MaxRunning: new(5)})
	r.fill("items", 10)
	l := newLatch(t)
	r.start(worker.Config{Concurrency: 2}, worker.AtLeastOnce(items, l.holding()))
	l.awaitReached(t, 2)
	r.awaitHold(inspect.HoldSlotsFull)
	r.expect("2", leasedItems)
}

func TestHundredsOfQueuesShareAGroupAmongWorkers(t *testing.T) {
	r := newRig(t)
	const queues = 600 // More than a group's waiting list holds.
	r.exec(`SELECT stint.configure_queue('q' || i, '{"limit_group": "g", "max_running": 5}'), stint.enqueue('q' || i)
		FROM generate_series(1, $1::integer) AS i`, queues)
	var handlers []worker.Handler
	for i := range queues {
		handlers = append(handlers, worker.AtLeastOnce(jobs.NewQueue[item](fmt.Sprint("q", i+1)),
			func(context.Context, *worker.Job[item]) error { return nil }))
	}
	for range 3 {
		r.start(worker.Config{Concurrency: 20}, handlers...)
	}
	r.await(`SELECT count(*) = $1 FROM stint.finished_jobs`, queues)
}
