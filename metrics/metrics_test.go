package metrics_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/metrics"
	"github.com/stintq/stint/worker"
)

func TestMain(m *testing.M) { testdb.Main(m) }

var quiet = new(zerolog.Nop())

// exporter reads the database at every request.
func exporter(db jobs.DB) http.Handler {
	return metrics.Handler(db, metrics.Config{MaxAge: time.Nanosecond, Timeout: time.Minute, Logger: quiet})
}

func get(handler http.Handler, path string) (int, string) {
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequestWithContext(context.Background(), http.MethodGet, path, nil))
	return response.Code, response.Body.String()
}

// scrape fails the test unless each of the lines is exported.
func scrape(t *testing.T, handler http.Handler, lines ...string) string {
	t.Helper()
	code, page := get(handler, "/metrics")
	for _, line := range lines {
		if code != http.StatusOK || !strings.Contains(page, "\n"+line+"\n") {
			t.Fatalf("/metrics answered %d, without %s:\n%s", code, line, page)
		}
	}
	return page
}

// busy has a queue with two successes, a retry and a dead letter, and another that was never worked.
func busy(t *testing.T) *pgxpool.Pool {
	t.Helper()
	pool := testdb.New(t)
	testdb.Exec(t, pool, `SELECT stint.configure_queue('mail', '{"owner": "growth \"eu\""}')`)
	testdb.Exec(t, pool, `SELECT stint.enqueue('mail', to_jsonb(p)) FROM unnest('{ok,ok,retry,die}'::text[]) AS p`)
	testdb.Exec(t, pool, `SELECT stint.enqueue('mial', '{}')`)
	w, err := worker.New(pool, worker.Config{Logger: quiet}, worker.AtLeastOnce(jobs.NewQueue[string]("mail"),
		func(_ context.Context, job *worker.Job[string]) error {
			return map[string]error{
				"retry": worker.RetryAfter(time.Hour, errors.New("busy")),
				"die":   worker.Permanent(errors.New("no such address")),
			}[job.Payload]
		}))
	if err != nil {
		t.Fatal(err)
	}
	if err := w.Drain(t.Context()); err != nil {
		t.Fatal(err)
	}
	return pool
}

func TestEveryExporterReportsWhatWorkersDid(t *testing.T) {
	t.Parallel()
	pool := busy(t)
	reader := testdb.Connect(t, testdb.Role(t, pool.Config().ConnString(), "reader"))
	for _, db := range []jobs.DB{pool, reader} {
		scrape(t, exporter(db),
			`stint_up 1`,
			`stint_queues_omitted 0`,
			`stint_queue_info{guarantee="at-least-once",owner="growth \"eu\"",queue="mail"} 1`,
			`stint_jobs_succeeded_total{queue="mail"} 2`,
			`stint_jobs_retried_total{queue="mail"} 1`,
			`stint_jobs_died_total{queue="mail"} 1`,
			`stint_jobs_scheduled{queue="mail"} 1`,
			`stint_dead_letters{queue="mail"} 1`,
			`stint_run_seconds_bucket{queue="mail",le="300"} 4`,
			`stint_wait_seconds_count{queue="mail"} 4`,
			`stint_completion_seconds_count{queue="mail"} 2`,
			`stint_jobs_ready{queue="mial"} 1`,
			`stint_workers{queue="mial"} 0`,
			`stint_possible_duplicates_total{queue="mial"} 0`,
			`stint_queue_held{queue="mial",reason="no_worker"} 1`,
			`stint_finding{check="no_worker",queue="mial"} 1`)
	}
	if problems, err := testutil.CollectAndLint(metrics.NewCollector(pool, metrics.Config{Timeout: time.Minute})); err != nil || len(problems) > 0 {
		t.Errorf("Prometheus's linter found %v, %v", problems, err)
	}
}

func TestQueuesInTroubleSurviveTheLimit(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	testdb.Exec(t, pool, `SELECT stint.configure_queue('idle' || n, '{"owner": "x"}') FROM generate_series(1, 20) AS n`)
	testdb.Exec(t, pool, `SELECT stint.enqueue('waiting', '{}'), stint.enqueue('zombies', '{}')`)
	testdb.Bury(t, pool, "zombies", "permanent", "no")
	page := scrape(t, metrics.Handler(pool, metrics.Config{MaxQueues: 2, Timeout: time.Minute}),
		`stint_queues_omitted 20`, `stint_dead_letters{queue="zombies"} 1`, `stint_jobs_ready{queue="waiting"} 1`)
	if strings.Contains(page, "idle") {
		t.Errorf("a queue past the limit is exported:\n%s", page)
	}
}

type countingDB struct {
	jobs.DB
	queries atomic.Int64
}

func (c *countingDB) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	c.queries.Add(1)
	return c.DB.QueryRow(ctx, sql, args...)
}

func TestManyRequestsCostOneReading(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	cost := func(requests int) int64 {
		db := &countingDB{DB: pool}
		handler := metrics.Handler(db, metrics.Config{MaxAge: time.Hour, Timeout: time.Minute})
		var group sync.WaitGroup
		for range requests {
			group.Go(func() { get(handler, "/metrics") })
			group.Go(func() { get(handler, "/healthz") })
		}
		group.Wait()
		return db.queries.Load()
	}
	if one, many := cost(1), cost(20); one == 0 || many != one {
		t.Errorf("one scrape took %d queries, and twenty took %d", one, many)
	}
}

func TestAnOutageShowsAndEnds(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	testdb.Exec(t, pool, `SELECT stint.enqueue('mail', '{}')`)
	handler := exporter(pool)
	check := func(up string, wantCode int, wantBody string) string {
		t.Helper()
		if code, body := get(handler, "/healthz"); code != wantCode || !strings.Contains(body, wantBody) {
			t.Errorf("/healthz answered %d %q, want %d %q", code, body, wantCode, wantBody)
		}
		return scrape(t, handler, "stint_up "+up)
	}
	check("1", http.StatusOK, "ok")
	testdb.Exec(t, pool, `ALTER SCHEMA stint RENAME TO away`)
	check("0", http.StatusServiceUnavailable, "stint migrate")
	testdb.Exec(t, pool, `ALTER SCHEMA away RENAME TO stint`)
	check("1", http.StatusOK, "ok")
	pool.Close()
	if page := check("0", http.StatusServiceUnavailable, "the log says why"); strings.Contains(page, "mail") {
		t.Errorf("stale figures are exported:\n%s", page)
	}
}

func TestABlockedReadingTimesOut(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	testdb.Exec(t, testdb.Begin(t, pool), `LOCK stint.jobs`)
	scrape(t, metrics.Handler(pool, metrics.Config{Timeout: 200 * time.Millisecond, Logger: quiet}), "stint_up 0")
}
