package worker_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stintq/stint/internal/localpg"
	"github.com/stintq/stint/migrations"
	"github.com/stintq/stint/worker"
)

// rigOnOwnServer also returns a function that crashes the server and starts it again.
func rigOnOwnServer(t *testing.T, settings map[string]string) (*rig, func() error) {
	t.Helper()
	t.Parallel()
	settings["fsync"] = "off"
	server, err := localpg.Start(t.Context(), localpg.Config{Settings: settings})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Stop() })
	r := rigAt(t, server.URL())
	if err := migrations.Up(t.Context(), r.db); err != nil {
		t.Fatal(err)
	}
	var one sync.Mutex
	return r, func() error {
		one.Lock()
		defer one.Unlock()
		defer r.db.Reset()
		return errors.Join(server.Crash(), server.Restart(t.Context()))
	}
}

func TestDatabasesRestartIsNoJobsCrash(t *testing.T) {
	r, restart := rigOnOwnServer(t, map[string]string{})
	r.poolWith("pool_max_conns=31")
	r.fill("items", 30)
	l := newLatch(t)
	r.start(worker.Config{Lease: time.Minute}, r.handler(formTx, func(ctx context.Context, job formJob) error {
		select {
		case <-l.opened:
			return job.effect(ctx)
		default:
			return job.exec(ctx, `SELECT pg_sleep(60)`)
		}
	}))
	for i := range 2 {
		r.await(`SELECT count(*) = 30 FROM pg_stat_activity WHERE wait_event = 'PgSleep'`)
		r.exec(`CHECKPOINT`) // The leases must outlive the crash.
		if i == 1 {
			l.open()
		}
		if err := restart(); err != nil {
			t.Fatal(err)
		}
	}
	r.awaitEmpty()
	r.expect("30", `SELECT count(*) FROM stint.finished_jobs WHERE attempts = 1 AND crashes = 0 AND errors -> 0 ->> 'kind' = 'restart'`)
}

func TestJobThatBringsTheServerDownEndsUpDead(t *testing.T) {
	// The server flushes nothing by itself, so that a lease which did not wait for the disk is lost.
	r, restart := rigOnOwnServer(t, map[string]string{"wal_writer_delay": "10s"})
	id := r.enqueue(1)
	r.exec(`UPDATE stint.jobs SET crashes = 4, errors = (SELECT jsonb_agg('{"kind": "restart", "attempt": 1}'::jsonb) FROM generate_series(1, 4))`)
	w := r.start(worker.Config{Lease: time.Minute}, r.handler(formTx, func(ctx context.Context, job formJob) error {
		return errors.Join(job.effect(ctx), restart(), job.effect(ctx))
	}))
	w.awaitEvent(id, worker.EventDead)
	r.expectJob(id, "dead crashed crashes=5")
}
