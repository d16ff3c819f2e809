package jobs_test

import (
	"database/sql"
	"encoding/json"
	"strings"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
)

func openSQL(t *testing.T, driver, url string) *sql.DB {
	db := must(sql.Open(driver, url))
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func withParam(url, param string) string {
	if strings.Contains(url, "?") {
		return url + "&" + param
	}
	return url + "?" + param
}

func TestEveryDriverAndExecModeBehavesAlike(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t)
	dbs := map[string]jobs.DB{"pgx-stdlib": jobs.SQL(openSQL(t, "pgx", url))}
	if !strings.Contains(url, "sslmode") { // lib/pq insists on TLS by default
		url = withParam(url, "sslmode=disable")
	}
	dbs["lib-pq"] = jobs.SQL(openSQL(t, "postgres", url))
	for _, mode := range []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"} {
		dbs[mode] = testdb.Connect(t, withParam(url, "default_query_exec_mode="+mode))
	}
	for name, db := range dbs {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(t *testing.T, enqueue enqueuer) { exercise(t, db, enqueue) })
		})
	}
}

func exercise(t *testing.T, db jobs.DB, enqueue enqueuer) {
	ctx, odd := t.Context(), "'\"\\ $1 é\n"
	queue := jobs.NewQueue[any](t.Name() + odd)
	at := time.Date(2100, 1, 2, 3, 4, 5, 6999, time.FixedZone("", 3600))
	opts := []jobs.Option{
		jobs.IdempotencyKey("k" + odd), jobs.RunAt(at), jobs.Priority(-7), jobs.MaxAttempts(3), jobs.CorrelationID("c" + odd),
		jobs.Metadata(map[string]int{"a": 1}), jobs.OrderingKey("o" + odd), jobs.Tenant("t" + odd),
	}
	ref := must(enqueue(ctx, queue, db, []any{int64(9007199254740993), "'\\"}, opts...))
	job := must(jobs.Get(ctx, db, ref.ID))
	wantEqual(t, job.RunAt.UnixMicro(), at.UnixMicro())
	wantEqual(t, *job, jobs.Info{
		ID: ref.ID, Queue: queue.Name(), State: jobs.StateScheduled, Payload: json.RawMessage(`[9007199254740993, "'\\"]`),
		Errors: []jobs.Failure{}, CreatedAt: job.CreatedAt, RunAt: job.RunAt, Priority: -7, MaxAttempts: 3,
		IdempotencyKey: "k" + odd, CorrelationID: "c" + odd, Metadata: json.RawMessage(`{"a": 1}`), OrderingKey: "o" + odd, Tenant: "t" + odd,
	})
	wantEqual(t, must(enqueue(ctx, queue, db, nil, opts...)), jobs.Ref{ID: ref.ID, Duplicate: true, State: jobs.StateScheduled})

	wantErr(t, jobs.Configure(ctx, db, queue.Name(), jobs.Changes{MaxDepth: new(1)}), nil)
	wantEqual(t, must(jobs.GetSettings(ctx, db, queue.Name())).MaxDepth, 1)
	_, err := enqueue(ctx, queue, db, nil, jobs.Delay(time.Hour))
	if wantErr(t, err, jobs.ErrQueueFull); !strings.Contains(err.Error(), "raise max_depth") {
		t.Errorf("%v lacks the hint", err)
	}
	wantEqual(t, must(jobs.MoveQueue(ctx, db, queue.Name(), t.Name())).Moved, 1)
	wantEqual(t, must(jobs.Cancel(ctx, db, ref.ID)), jobs.CancelDone)
	_, err = jobs.Wait[any](ctx, db, ref.ID)
	wantErr(t, err, jobs.ErrCancelled)
}

func TestASQLTransactionDecidesWhetherTheJobExists(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t)
	db := openSQL(t, "pgx", url)
	for _, end := range []func(*sql.Tx) error{(*sql.Tx).Rollback, (*sql.Tx).Commit} {
		tx := must(db.Begin())
		_, err := jobs.Wait[any](t.Context(), jobs.SQL(tx), put(t, jobs.SQL(tx), "q").ID)
		wantErr(t, err, jobs.ErrInvalid)
		wantErr(t, end(tx), nil)
	}
	wantRow(t, testdb.Connect(t, url), "{2}", `SELECT array_agg(id) FROM stint.jobs`)
}

func TestAFailureToCommitIsReportedThoughTheRowCameFirst(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t)
	pool := testdb.Connect(t, url)
	testdb.Exec(t, pool, `
		CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'refused at commit'; END $$;
		CREATE CONSTRAINT TRIGGER refuse AFTER INSERT ON stint.jobs INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION refuse()`)
	for _, db := range []jobs.DB{pool, jobs.SQL(openSQL(t, "pgx", url))} {
		if ref, err := anything.Enqueue(t.Context(), db, nil); err == nil || !strings.Contains(err.Error(), "refused at commit") {
			t.Errorf("%T: got %+v and %v", db, ref, err)
		}
	}
}

func TestTextIsUnchangedWhateverTheClientEncoding(t *testing.T) {
	bothWays(t, func(t *testing.T, enqueue enqueuer) {
		url := testdb.URL(t)
		latin1 := testdb.Connect(t, withParam(url, "client_encoding=LATIN1"))
		ref := must(enqueue(t.Context(), anything, latin1, "é€", jobs.IdempotencyKey("é€")))
		wantRow(t, testdb.Connect(t, url), "é€é€", `SELECT (payload #>> '{}') || idempotency_key FROM stint.jobs`)
		info := must(jobs.Get(t.Context(), latin1, ref.ID))
		wantEqual(t, string(info.Payload)+info.IdempotencyKey, `"é€"é€`)
	})
}
