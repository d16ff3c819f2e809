package worker_test

import (
	"context"
	"encoding/json"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/correlation"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

func TestConnectionThatDiedInThePoolCostsNothing(t *testing.T) {
	forEach(t, []form{formTx, formSQL, formAtMostOnce}, func(r *rig, f form) {
		config := r.pool.Config()
		config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
		r.poolFrom(config)
		r.exec(`CREATE TABLE backends (pid integer)`)
		const note = `INSERT INTO backends SELECT pg_backend_pid() WHERE $1`
		r.start(worker.Config{}, r.handler(f, func(ctx context.Context, job formJob) error {
			if f == formAtMostOnce {
				job.OnSuccess(func(ctx context.Context, tx pgx.Tx) error { return errOf(tx.Exec(ctx, note, true)) })
			} else if job.Payload.N != 2 { // That one's first statement is its acknowledgement.
				return job.exec(ctx, note, true)
			}
			return nil
		}))
		for n := range 3 {
			r.awaitJob(r.enqueue(n), "succeeded attempts=1")
			r.exec(`SELECT pg_terminate_backend(pid, 10000) FROM backends JOIN pg_stat_activity USING (pid) WHERE datname = current_database()`)
		}
	})
}

func TestIdleSessionTimeoutChargesNoJob(t *testing.T) {
	forEach(t, []form{formTx, formSQL}, func(r *rig, f form) {
		// The pool does not check a connection that has been idle for under a second.
		r.poolWith("idle_session_timeout=500")
		// Only jobs' sessions get it. It would fail a worker's start if that paused before turning it off.
		config := r.pool.Config()
		config.BeforeConnect = func(ctx context.Context, config *pgx.ConnConfig) error {
			if ctx.Value(correlation.Key{}) == nil {
				delete(config.RuntimeParams, "idle_session_timeout")
			}
			return nil
		}
		r.poolFrom(config)
		r.start(worker.Config{}, r.handler(f, func(ctx context.Context, job formJob) error {
			return job.exec(ctx, `INSERT INTO effects SELECT pg_backend_pid() WHERE $1`, true)
		}))
		for n := range 2 {
			r.awaitJob(r.enqueue(n), "succeeded attempts=1")
			r.await(`SELECT NOT EXISTS (SELECT FROM effects JOIN pg_stat_activity ON pid = n WHERE datname = current_database())`)
		}
	})
}

func TestOnSuccessWaitsForAConnection(t *testing.T) {
	r := newRig(t)
	var full atomic.Bool
	var refusals atomic.Int32
	config := r.pool.Config()
	// Only jobs are refused. The worker keeps its own connections, so the database seems well.
	config.PrepareConn = func(ctx context.Context, _ *pgx.Conn) (bool, error) {
		if ctx.Value(correlation.Key{}) != nil && full.Load() {
			refusals.Add(1)
			return true, &pgconn.PgError{Code: "53300"}
		}
		return true, nil
	}
	r.poolFrom(config)
	full.Store(true)
	id := r.enqueue(1)
	r.start(worker.Config{}, r.handler(formAtMostOnce, func(_ context.Context, job formJob) error {
		job.OnSuccess(writeEffect)
		return nil
	}))
	// Three tries at the longest pause come after five at shorter ones.
	if !eventually(func() bool { return refusals.Load() > 8 }) {
		t.Fatalf("it gave up after %d refusals", refusals.Load())
	}
	full.Store(false)
	r.awaitJob(id, "succeeded attempts=1")
	r.expectEffects("100")
}

func TestTimeoutAppliesToDecoding(t *testing.T) {
	forEach(t, []form{formBatch, formAtMostOnce}, func(r *rig, f form) {
		l := newLatch(r.T)
		r.enqueue(1, jobs.MaxAttempts(1))
		r.enqueue(2)
		effect := func(ctx context.Context, job formJob) error { return job.effect(context.WithoutCancel(ctx)) }
		w := r.start(worker.Config{}, r.handler(f, effect, worker.Timeout(time.Second), atOnce,
			worker.Validate(func(payload json.RawMessage) error {
				if string(payload) == `{"n": 1}` {
					l.wait()
				}
				return nil
			})))
		r.awaitJob(1, "dead exhausted attempts=1")
		r.await(`SELECT state = 'succeeded' FROM stint.all_jobs WHERE id = 2`)
		// On a slow machine the second job's own effect may time out, but it is not charged for the first's decoding.
		r.expect("1", `SELECT attempts - (SELECT count(*) FROM jsonb_array_elements(errors) AS e
			WHERE e ->> 'kind' = 'timeout' AND e ->> 'error' NOT LIKE '%decoded%' AND $1) FROM stint.all_jobs WHERE id = 2`, f == formBatch)
		r.expect("true", `SELECT last_error LIKE '%timed out after 1s while its payload was decoded%' FROM stint.dead_letters`)
		l.open()
		r.expectEffects("2")
		// A stop does not wait for an abandoned batch, which the latch has only just let go.
		if err := w.stop(); err != nil && (f != formBatch || !strings.HasSuffix(err.Error(), "handlers ignored their context and are still running")) {
			r.Errorf("Run: %v", err)
		}
	})
}
