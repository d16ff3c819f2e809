package worker_test

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

const (
	shortLease = 4 * time.Second
	// stallTime is longer than that lease, and than the worker waits for a silent connection.
	stallTime = 6 * time.Second
)

func (r *rig) commit(tx pgx.Tx) {
	r.Helper()
	if err := tx.Commit(r.Context()); err != nil {
		r.Fatal(err)
	}
}

// awaitLockWait returns d after some statement has come to wait for a lock.
func (r *rig) awaitLockWait(d time.Duration) {
	r.Helper()
	testdb.AwaitBlocked(r, r.db)
	time.Sleep(d)
}

// expectUnharmed waits for all jobs to end, and checks that n succeeded at the first try.
func (r *rig) expectUnharmed(n int) {
	r.Helper()
	r.await(`SELECT NOT EXISTS (SELECT FROM stint.jobs)`)
	r.expect("true", `SELECT count(*) = $1 FROM stint.finished_jobs WHERE state = 'succeeded' AND errors IS NULL`, n)
	r.expect("", `SELECT string_agg(DISTINCT errors -> 0 ->> 'error', ', ') FROM stint.all_jobs`)
	r.expect("0", `SELECT count(*) FROM stint.audit_log WHERE action = 'resolve'`)
}

// untilOpened is a handler that fails if its context ends before the latch opens.
func untilOpened(l *latch) func(context.Context, formJob) error {
	return func(ctx context.Context, _ formJob) error {
		l.wait()
		return context.Cause(ctx)
	}
}

func TestLockedTableCostsNoLease(t *testing.T) {
	t.Parallel()
	// The cases only wait, so they do it side by side.
	var rigs []*rig
	var locks []pgx.Tx
	l := newLatch(t)
	for _, tables := range []string{"stint.jobs", "stint.jobs IN SHARE MODE", "stint.workers", "stint._cancellations"} {
		r := rigAt(t, testdb.URL(t))
		r.fill("items", 3)
		r.start(worker.Config{Lease: shortLease}, r.handler(formAtMostOnce, untilOpened(l)))
		l.awaitReached(t, 3)
		rigs, locks = append(rigs, r), append(locks, r.begin(`LOCK TABLE `+tables))
	}
	rigs[len(rigs)-1].awaitLockWait(stallTime)
	for i, r := range rigs {
		// This rescuer is first in line, and knows nothing of the stall.
		testdb.Exec(t, locks[i], `SELECT stint._rescue(0)`)
		r.commit(locks[i])
		r.exec(`SELECT stint._rescue(0)`)
	}
	l.open()
	for _, r := range rigs {
		r.expectUnharmed(3)
	}
}

func TestHandlersCannotTakeTheWorkersOwnConnections(t *testing.T) {
	r := newRig(t)
	r.pool = testdb.Connect(t, testdb.Role(t, r.url, "worker")+"&pool_max_conns=31&pool_max_conn_lifetime=300ms")
	role := r.pool.Config().ConnConfig.User
	r.exec(`ALTER ROLE ` + role + ` CONNECTION LIMIT 12`)
	r.fill("items", 30)
	r.fill("payouts", 1)
	l := newLatch(t)
	r.start(worker.Config{Lease: shortLease},
		r.handler(formTx, untilOpened(l)),
		worker.AtMostOnce(jobs.NewQueue[item]("payouts"), func(ctx context.Context, job *worker.Job[item]) error {
			l.wait()
			return job.Checkpoint(ctx, 1)
		}))
	r.await(`SELECT count(*) >= 12 FROM pg_stat_activity WHERE usename = $1`, role)

	// Like a handler, this takes any place that comes free.
	greedy := testdb.Connect(t, r.pool.Config().ConnString())
	var taken []pgx.Tx
	for until := time.Now().Add(stallTime); time.Now().Before(until); time.Sleep(20 * time.Millisecond) {
		if tx, err := greedy.Begin(t.Context()); err == nil {
			taken = append(taken, tx)
		}
	}
	r.expect("0", `SELECT count(*) FROM stint.jobs WHERE leased_until < clock_timestamp()`)
	for _, tx := range taken {
		r.commit(tx)
	}
	greedy.Close()
	l.open()
	r.expectUnharmed(31)
}

func TestOwnConnectionsAreReplacedAtTheirLifetime(t *testing.T) {
	r := newRig(t)
	r.poolWith("pool_max_conn_lifetime=100ms&application_name=worker")
	r.start(worker.Config{Lease: shortLease}, r.handler(formAtLeastOnce, justEffect))
	r.await(`SELECT _connected FROM stint.workers`)
	since := testdb.Value[time.Time](t, r.db, `SELECT clock_timestamp()`)
	r.await(`SELECT count(*) = 1 FROM pg_stat_activity
		WHERE datname = current_database() AND application_name = 'worker' AND backend_start < $1`, since) // the listener
}
