package deploy

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/internal/localpg"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/schedule"
	"github.com/stintq/stint/worker"
)

// listening finds the sessions that show workers to be alive.
const listening = `SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ShareLock'
	AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`

func TestDroppedAnswerToCommitGivesOneEffect(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t)
	witness, p := withEffects(t, url), newProxy(t, url)
	for _, queue := range forms {
		p.commitsToDrop.Store(1)
		w := startEveryForm(t, p.url)
		id := enqueue(t, witness, queue, order{})
		awaitEmpty(t, witness)
		w.stop()
		if p.commitsToDrop.Load() > 0 {
			t.Errorf("%s: no answer was dropped", queue.Name())
		}
		expect(t, witness, "1", `SELECT count(*) FROM effects WHERE queue = $1`, queue.Name())
		expect(t, witness, "(succeeded,1,0,f)", `SELECT (state, attempts, crashes, possible_duplicate) FROM stint.all_jobs WHERE id = $1`, id)
	}
}

func TestSwallowedListenerIsReplacedWhilePollingGoesOn(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t)
	witness, p := withEffects(t, url), newProxy(t, url)
	startEveryForm(t, p.url)
	testdb.Await(t, witness, `SELECT _connected FROM stint.workers`)
	old := testdb.Value[int](t, witness, listening)

	p.swallowed.Store(1)
	enqueue(t, witness, inPgx, order{})
	awaitEmpty(t, witness)
	if p.listens.Load() != 1 {
		t.Error("the job waited for a new listener")
	}
	testdb.Await(t, witness, `SELECT EXISTS (`+listening+` AND pid <> $1)`, old)
	await(t, "a second LISTEN", func() bool { return p.listens.Load() == 2 })
}

// The server turns read-only for the sessions that are open, and stays writable for new ones. That
// is how a failover looks to a client whose old connections outlive it.
func TestConnectionsLeftOnAReadOnlyServerAreReplaced(t *testing.T) {
	t.Parallel()
	url := testdb.OwnServer(t)
	witness := withEffects(t, url+"&default_transaction_read_only=off")
	pool := testdb.Connect(t, url+"&pool_min_conns=8")
	db := openSQL(t, pool)
	var held []io.Closer
	for range 8 {
		conn, err := db.Conn(t.Context())
		check(t, err)
		held = append(held, conn)
	}
	for _, conn := range held {
		check(t, conn.Close())
	}
	await(t, "both pools to fill", func() bool { return pool.Stat().IdleConns() == 8 && db.Stats().Idle == 8 })
	startWorker(t, pool, worker.Config{}, everyForm(db)...)
	testdb.Await(t, witness, `SELECT _connected FROM stint.workers`)
	old := testdb.Value[int](t, witness, listening)

	testdb.Exec(t, witness, `ALTER DATABASE postgres SET default_transaction_read_only = off`)
	testdb.Exec(t, witness, `ALTER SYSTEM SET default_transaction_read_only = on`)
	testdb.Exec(t, witness, `SELECT pg_reload_conf()`)
	testdb.Await(t, pool, `SELECT current_setting('transaction_read_only') = 'on'`)

	// One at a time, so that a single job meets every stale connection.
	for _, queue := range forms {
		enqueue(t, witness, queue, order{})
		awaitEmpty(t, witness)
	}
	expect(t, witness, "(5,5)", `SELECT (count(*), count(DISTINCT queue)) FROM effects`)
	expect(t, witness, "(5,1,t)", `SELECT (count(*), max(attempts), max(crashes) <= 1) FROM stint.finished_jobs`)
	// If it stayed behind, other workers would take this one for dead.
	testdb.Await(t, witness, `SELECT EXISTS (`+listening+` AND pid <> $1)`, old)
}

// serverWithClock is ownServer with a clock that is off by a libfaketime offset, such as "+10m".
// No other test may be running.
func serverWithClock(t *testing.T, offset string) string {
	t.Helper()
	libraries, _ := filepath.Glob("/usr/lib/*/faketime/libfaketime.so.1")
	if len(libraries) == 0 {
		t.Fatal("install libfaketime")
	}
	for name, value := range map[string]string{
		"LD_PRELOAD": libraries[0], "FAKETIME": offset, "FAKETIME_DONT_FAKE_MONOTONIC": "1", "FAKETIME_DISABLE_SHM": "1", "NO_FAKE_STAT": "1",
	} {
		check(t, os.Setenv(name, value))
		defer os.Unsetenv(name)
	}
	return testdb.OwnServer(t)
}

func TestDelaysAndLeasesFollowTheDatabasesClock(t *testing.T) {
	urls := map[time.Duration]string{10 * time.Minute: serverWithClock(t, "+10m"), -10 * time.Minute: serverWithClock(t, "-10m")}
	t.Parallel()
	for offset, url := range urls {
		t.Run(offset.String(), func(t *testing.T) {
			t.Parallel()
			pool := testdb.Connect(t, url)
			if off := time.Until(testdb.Value[time.Time](t, pool, `SELECT now()`)); off.Round(time.Minute) != offset {
				t.Fatalf("the server's clock is off by %v", off)
			}
			const lease = 5 * time.Second
			for range 2 { // Each would rescue the other's job if it misjudged the lease.
				startWorker(t, testdb.Connect(t, url), worker.Config{Lease: lease},
					worker.AtLeastOnce(atLeast, func(ctx context.Context, _ *worker.Job[order]) error {
						time.Sleep(lease + time.Second)
						return ctx.Err()
					}),
					worker.Transactional(inPgx, func(_ context.Context, _ pgx.Tx, job *worker.Job[order]) error {
						if job.Payload.Fail == "once" && job.Attempt == 1 {
							return worker.RetryAfter(time.Second, errors.New("busy"))
						}
						return nil
					}))
			}
			// A delay counts from the call, which is a little before created_at.
			before := testdb.Value[time.Time](t, pool, `SELECT now()`)
			long := enqueue(t, pool, atLeast, order{})
			delayed := enqueue(t, pool, inPgx, order{}, jobs.Delay(time.Second))
			retried := enqueue(t, pool, inPgx, order{Fail: "once"})
			awaitEmpty(t, pool)
			expect(t, pool, "(succeeded,1,0)", `SELECT (state, attempts, crashes) FROM stint.all_jobs WHERE id = $1`, long)
			expect(t, pool, "2", `SELECT count(*) FROM stint.finished_jobs
				WHERE id IN ($1, $2) AND run_at - $3::timestamptz >= '1 second' AND started_at - run_at BETWEEN '0' AND '1 minute'`,
				delayed, retried, before)

			_, err := schedule.Set(t.Context(), pool, schedule.Schedule{Name: "often", Cron: "@every 1s", Queue: "ticks"})
			check(t, err)
			testdb.Await(t, pool, `SELECT count(*) > 1 FROM stint.jobs`)
			expect(t, pool, "true", `SELECT now() - last_tick BETWEEN '0' AND '1 minute' FROM stint.schedules`)
			testdb.Await(t, pool, `SELECT bool_and(now() - at BETWEEN '0' AND '5 minutes') FROM stint._statistics WHERE period = 'minute'`)
		})
	}
}

func TestWorkerStartsAndMigrationGivesUpDuringADump(t *testing.T) {
	t.Parallel()
	next, url := nextRelease(t), testdb.URL(t)
	witness := withEffects(t, url)
	bin, err := localpg.BinDir(t.Context())
	check(t, err)
	pgDump, err := exec.LookPath(filepath.Join(bin, "pg_dump"))
	if err != nil {
		pgDump = "pg_dump"
	}

	// With nobody reading its output, it stops while it holds its locks.
	dump := exec.CommandContext(t.Context(), pgDump, "--dbname", url)
	output, err := dump.StdoutPipe()
	check(t, err)
	check(t, dump.Start())
	_, err = output.Read(make([]byte, 1))
	check(t, err)

	current(t).run(t, url, "migrate")
	w := startEveryForm(t, url)
	if said, err := next.command(t, url, "migrate").CombinedOutput(); err == nil || !strings.Contains(string(said), "nothing was changed") {
		t.Errorf("the migration gave %v: %s", err, said)
	}
	for _, queue := range forms {
		enqueue(t, witness, queue, order{})
	}
	awaitEmpty(t, witness)
	expect(t, witness, "5", `SELECT count(*) FROM effects`)
	expectNoTrouble(t, &w.log)

	_, err = io.Copy(io.Discard, output)
	check(t, errors.Join(err, dump.Wait()))
	next.run(t, url, "migrate")
}
