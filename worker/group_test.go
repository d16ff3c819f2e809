package worker_test

import (
	"context"
	"testing"
	"time"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

var groupQueues = []string{"items", "letters", "parcels"}

// startGroup gives each of groupQueues a backlog and a limit that they share, and serves them from
// one worker or from one each.
func (r *rig) startGroup(limit jobs.Changes, backlog int, apart bool, s script) {
	r.Helper()
	r.configure(groupQueues[0], limit)
	var handlers []worker.Handler
	for _, name := range groupQueues {
		r.configure(name, jobs.Changes{LimitGroup: new("provider")})
		r.fill(name, backlog)
		handlers = append(handlers, worker.AtLeastOnce(jobs.NewQueue[item](name), s))
	}
	if !apart {
		r.start(worker.Config{}, handlers...)
		return
	}
	for _, h := range handlers {
		r.start(worker.Config{}, h)
	}
}

func TestGroupSharesItsRunningLimit(t *testing.T) {
	r := newRig(t)
	running := newCensus()
	r.startGroup(jobs.Changes{MaxRunning: new(2)}, 20, true, func(context.Context, *worker.Job[item]) error {
		running.stay("provider")
		return nil
	})
	r.awaitEmpty()
	running.expectAtMost(t, 2)
}

func TestGroupSharesItsRate(t *testing.T) {
	r := newRig(t)
	r.startGroup(jobs.Changes{Rate: new(0.001), Burst: new(5)}, 20, true, new(journal).note)
	r.await(`SELECT cardinality(waiting) = 3 FROM stint._limits ORDER BY 1 DESC`)
	r.await(`SELECT count(*) >= 5 FROM stint.finished_jobs`)
	r.expect("55", `SELECT count(*) FROM stint.jobs WHERE leased_until IS NULL`)
}

func TestQueuesOfAGroupTakeTurns(t *testing.T) {
	t.Parallel()
	for setting, limit := range map[string]jobs.Changes{"max_running": {MaxRunning: new(1)}, "rate": {Rate: new(25.0), Burst: new(1)}} {
		for workers, apart := range map[string]bool{"one worker": false, "a worker each": true} {
			t.Run(setting+" with "+workers, func(t *testing.T) {
				r := newRig(t)
				var started journal
				r.startGroup(limit, 1000, apart, started.then(func(context.Context, *worker.Job[item]) error {
					time.Sleep(40 * time.Millisecond)
					return nil
				}))
				// A worker that has registered may still be a long way from its first claim.
				r.await(`SELECT count(DISTINCT queue) = 3 FROM stint.finished_jobs`)
				from, shares := len(started.read()), map[string]int{}
				for _, e := range started.await(t, from+36)[from : from+36] {
					shares[e.Queue]++
				}
				for _, name := range groupQueues {
					if shares[name] < 6 {
						t.Fatalf("36 starts were shared as %v", shares)
					}
				}
			})
		}
	}
}

func TestNeitherLanesNorRankKeepAGroupsPlaceFromAnotherQueue(t *testing.T) {
	r := newRig(t)
	r.exec(`SELECT stint.configure_queue(q, '{"limit_group": "g", "max_running": 1}') FROM unnest('{a,b}'::text[]) AS q;
		SELECT stint.enqueue('a', tenant => nullif(i % 2, 0)::text) FROM generate_series(1, 2000) AS i`)
	r.fill("b", 10)
	nothing := func(context.Context, *worker.Job[item]) error { return nil }
	r.start(worker.Config{}, worker.AtLeastOnce(jobs.NewQueue[item]("a"), nothing, worker.Concurrency(5)),
		worker.AtLeastOnce(jobs.NewQueue[item]("b"), nothing, worker.Rank(1)))
	r.await(`SELECT count(*) = 10 FROM stint.finished_jobs WHERE queue = 'b'`)
	r.expect("true", `SELECT count(*) < 500 FROM stint.finished_jobs
		WHERE finished_at < (SELECT max(finished_at) FROM stint.finished_jobs WHERE queue = 'b')`)
}

func TestGroupDoesNotWaitForAQueueWhoseWorkerLeft(t *testing.T) {
	r := newRig(t)
	for _, name := range groupQueues {
		r.configure(name, jobs.Changes{LimitGroup: new("provider"), MaxRunning: new(1)})
		r.fill(name, 5)
	}
	l := newLatch(t)
	r.start(worker.Config{}, worker.AtLeastOnce(items, l.holding(1)))
	l.awaitReached(t, 1)
	leaver := r.start(worker.Config{}, worker.AtLeastOnce(jobs.NewQueue[item]("letters"), l.holding()), bystander)
	r.letClaim()
	if err := leaver.stop(); err != nil {
		t.Fatal(err)
	}
	l.open()
	r.await(`SELECT NOT EXISTS (SELECT FROM stint.jobs WHERE queue = 'items')`)
}
