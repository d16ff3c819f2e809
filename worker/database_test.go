package worker_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/internal/localpg"
	"github.com/stintq/stint/internal/schema"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/migrations"
	"github.com/stintq/stint/worker"
)

func TestMissingOrOldSchemaSaysWhatToRun(t *testing.T) {
	old := newRig(t)
	old.exec(`DELETE FROM ` + schema.Table + ` WHERE version_id > 1`)
	for _, r := range []*rig{old, rigAt(t, testdb.Empty(t))} {
		err := r.newWorker(worker.Config{}, r.handler(formTx, justEffect)).Run(t.Context())
		if !errors.Is(err, worker.ErrSchemaOutdated) || !strings.Contains(err.Error(), "stint migrate") {
			t.Errorf("Run gave %v", err)
		}
	}
}

func TestWorkerAccessIsEnough(t *testing.T) {
	r := newRig(t)
	r.pool = testdb.Connect(t, testdb.Role(t, r.url, "worker"))
	for _, f := range allForms {
		r.exec(`TRUNCATE effects, stint.dead_letters`)
		r.fill("items", 3)
		w := r.drain(worker.Config{}, r.handler(f, func(ctx context.Context, job formJob) error {
			if job.Payload.N == 1 {
				return worker.NotSent(errBoom)
			}
			job.OnSuccess(writeEffect)
			return errors.Join(job.Checkpoint(ctx, 1), job.exec(ctx, `SELECT stint.enqueue('children', '{}')`))
		}, atOnce, worker.MaxAttempts(2)))
		r.expectEffects("100 100")
		r.expect("exhausted boom", `SELECT reason || ' ' || last_error FROM stint.dead_letters`)
		if log := strings.Join(w.log, ""); strings.Contains(log, "permission denied") {
			t.Errorf("%s:\n%s", f, log)
		}
	}
}

func TestRoleWithoutWorkerAccessIsToldTheGrant(t *testing.T) {
	r := newRig(t)
	for _, access := range []string{"", "producer"} {
		r.pool = testdb.Connect(t, testdb.Role(t, r.url, access))
		err := r.newWorker(worker.Config{}, r.handler(formTx, justEffect)).Drain(t.Context())
		if err == nil || !strings.Contains(err.Error(), "grant_access") {
			t.Errorf("with access %q, Drain gave %v", access, err)
		}
	}
}

func TestWorkerOutlastsADatabaseCrash(t *testing.T) {
	t.Parallel()
	server, err := localpg.Start(t.Context(), localpg.Config{Settings: map[string]string{"fsync": "off"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Stop() })
	r := rigAt(t, server.URL())
	if err := migrations.Up(t.Context(), r.db); err != nil {
		t.Fatal(err)
	}
	r.fill("items", 3)
	r.fill("outside", 1)
	l := newLatch(t)
	r.start(worker.Config{Lease: time.Minute}, holding("outside", l), r.handler(formTx, func(ctx context.Context, job formJob) error {
		defer l.wait()
		return job.effect(ctx)
	}, worker.MaxAttempts(1)))
	for range 4 {
		within(t, l.reached)
	}

	if err := server.Crash(); err != nil {
		t.Fatal(err)
	}
	l.open()
	if err := server.Restart(t.Context()); err != nil {
		t.Fatal(err)
	}
	r.db.Reset()
	r.await(`SELECT (` + listeners + `) = 1`)
	r.enqueue(4)
	// The leases last longer than this waits: the worker releases its own jobs.
	r.await(`SELECT count(*) = 5 FROM stint.finished_jobs`)
	r.expectEffects("1 2 3 4")
	r.expectJob(4, "succeeded attempts=1")
}

func TestPoolFullOfDeadConnectionsCostsAJobOneCrash(t *testing.T) {
	r := newRig(t)
	config := r.pool.Config()
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false } // as when all were just used
	r.poolFrom(config)
	var conns []*pgxpool.Conn
	for range config.MaxConns {
		conn, err := r.pool.Acquire(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		conns = append(conns, conn)
	}
	for _, conn := range conns {
		r.exec(`SELECT pg_terminate_backend($1, 30000)`, conn.Conn().PgConn().PID())
		conn.Release()
	}
	id := r.enqueue(1)
	r.drain(worker.Config{}, r.handler(formTx, justEffect))
	r.expect("succeeded true", `SELECT state || ' ' || (crashes <= 1) FROM stint.all_jobs WHERE id = $1`, id)
}

func TestRunningWorkerRemovesOldHistoryAndKeepsResults(t *testing.T) {
	r := newRig(t)
	keyed := r.enqueue(0, jobs.IdempotencyKey("order-42"))
	r.fill("items", 2500)
	testdb.Succeed(t, r.db, "items", `{"n": 9}`)
	r.exec(`UPDATE stint.finished_jobs SET finished_at = now() - interval '25 hours' WHERE id <> 2`)

	r.start(worker.Config{}, r.handler(formTx, justEffect))
	r.await(`SELECT array_agg(id) = '{2}' FROM stint.finished_jobs`)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if result, err := jobs.Wait[item](ctx, r.db, keyed); err != nil || result.N != 9 {
		t.Errorf("Wait gave %v, %v", result, err)
	}
}

func TestFullDiskAtTheAcknowledgementCostsNothing(t *testing.T) {
	forEach(t, allForms, func(r *rig, f form) {
		r.exec(`CREATE SEQUENCE writes;
			CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
				IF nextval('public.writes') <= 3 THEN RAISE disk_full; END IF;
				RETURN new;
			END $$;
			CREATE TRIGGER refuse BEFORE INSERT ON stint.finished_jobs FOR EACH ROW EXECUTE FUNCTION refuse()`)
		id := r.enqueue(1)
		r.drain(worker.Config{}, r.handler(f, func(_ context.Context, job formJob) error {
			job.OnSuccess(writeEffect)
			return nil
		}, worker.MaxAttempts(1)))
		r.expectJob(id, "succeeded attempts=1")
		r.expectEffects("100")
	})
}
