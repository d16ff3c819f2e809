package worker_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

func TestReservedConnectionsStayTheQuickQueues(t *testing.T) {
	r := newRig(t)
	config := r.pool.Config()
	config.MaxConns = 6
	r.poolFrom(config)
	l := newLatch(t)
	hold := func(context.Context, pgx.Tx, *worker.Job[item]) error {
		l.wait()
		return nil
	}
	r.fill("slow", 20)
	r.start(worker.Config{},
		worker.Transactional(jobs.NewQueue[item]("slow"), hold),
		worker.Transactional(jobs.NewQueue[item]("quick"), hold, worker.Reserve(2)))
	for range 3 {
		within(t, l.reached)
	}
	r.fill("quick", 20)
	for range 2 {
		within(t, l.reached)
	}
	r.expect("quick=2 slow=3", runningByQueue)
}
