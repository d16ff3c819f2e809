package sql_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/dev/testdb"
)

// few is the most buffers that a step on one job may touch. Reading the smallest index of a backlog takes more.
const few = 120

// backlog is how many rows the large tables have.
const backlog = 100_000

// session returns one connection to a database whose statistics change only when the test says so.
// It has a server to itself, since other databases add to a statement's buffers: their DDL resets
// the session's caches, and their transactions keep its dead rows from being pruned.
func session(t *testing.T) (*pgxpool.Pool, *pgxpool.Conn) {
	t.Helper()
	t.Parallel()
	pool := testdb.Connect(t, testdb.OwnServer(t))
	for _, table := range testdb.Value[[]string](t, pool, `SELECT array_agg(tablename::text) FROM pg_tables WHERE schemaname = 'stint'`) {
		testdb.Exec(t, pool, `ALTER TABLE stint.`+table+` SET (autovacuum_enabled = false)`)
	}
	conn, err := pool.Acquire(t.Context())
	expect(t, "acquire", err, nil)
	t.Cleanup(conn.Release)
	testdb.Exec(t, conn, `SET plan_cache_mode = force_generic_plan; SET enable_hashjoin = off; SET enable_mergejoin = off`)
	return pool, conn
}

// metered runs a worker's statements, and notes the most buffers that any of them touches.
type metered struct {
	testdb.DB
	t    *testing.T
	most int
	sql  string
}

// measure runs a statement and rolls it back.
func (m *metered) measure(sql string, args []any) {
	testdb.Exec(m.t, m.DB, `BEGIN`)
	defer testdb.Exec(m.t, m.DB, `ROLLBACK`)
	plan := testdb.Value[[]struct {
		Plan struct {
			Hit  int `json:"Shared Hit Blocks"`
			Read int `json:"Shared Read Blocks"`
		}
	}](m.t, m.DB, `EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) `+sql, args...)[0].Plan
	if n := plan.Hit + plan.Read; n > m.most {
		m.most, m.sql = n, sql
	}
}

func (m *metered) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	m.measure(sql, args)
	return m.DB.Exec(ctx, sql, args...)
}

func (m *metered) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	m.measure(sql, args)
	return m.DB.QueryRow(ctx, sql, args...)
}

// lives takes a few urgent jobs of queue q through every state, and leaves none of them live.
func lives(t *testing.T, db testdb.DB, options string) {
	t.Helper()
	w := worker{t: t, db: db, id: serial.Add(1), queue: "q", guarantee: atLeastOnce, tenants: map[int]string{}}
	options = `'q', priority => -1` + options
	first := enqueue(t, db, options+fmt.Sprintf(`, idempotency_key => 'key %d'`, w.id))
	expect(t, "repeat", enqueue(t, db, options+fmt.Sprintf(`, idempotency_key => 'key %d'`, w.id)), first)
	second := enqueue(t, db, options+`, debounce_key => 'd'`)
	expect(t, "debounce", enqueue(t, db, options+`, debounce_key => 'd'`), second)
	third := fill(t, db, 1, fmt.Sprintf(`'queue', 'q', 'priority', -1, 'idempotency_key', 'bulk %d'`, w.id))[0]
	expectQuery(t, db, "cancelled", cancelSQL, third)

	l := expectLeases(t, w.take(1), first)[0]
	w.heartbeat(l)
	expectQuery(t, db, true, `SELECT stint._checkpoint($1, $2, '1')`, l.ID, l.Token)
	w.settle(l, giveBack)
	l = expectLeases(t, w.take(1), first)[0]
	w.settle(l, giveUp)
	expectQuery(t, db, "duplicate", succeedLateSQL, l.ID, l.Token)
	w.acknowledge(expectLeases(t, w.take(1), second)[0])
	expectQuery(t, db, "replayed", `SELECT stint.replay($1, force => $2)`, first, strings.Contains(options, "ordering_key"))
	w.acknowledgeMany(expectLeases(t, w.take(1), first)...)
	expectQuery(t, db, "succeeded", `SELECT stint._get($1) ->> 'state'`, first)
	lone := enqueue(t, db, `'lone'`)
	w.queue = "lone"
	w.acknowledgeMany(expectLeases(t, w.claimPlain(10), lone)...)
	testdb.Exec(t, db, `SELECT stint._prune(10)`)
}

// Plans made while a table was tiny outlive its growth, and so do its statistics.
func TestNoStepReadsALargeTable(t *testing.T) {
	pool, conn := session(t)
	variants := []string{``, `, tenant => 'x'`, `, ordering_key => 'k'`, `, ordering_key => 'k', tenant => 'x'`}
	check := func(when string) {
		for _, options := range variants {
			m := &metered{DB: conn, t: t}
			lives(t, m, options)
			if m.most > few {
				t.Errorf("%s, with options %q: %d buffers for %s", when, options, m.most, m.sql)
			}
		}
	}
	warm := func() {
		for _, options := range variants {
			lives(t, conn, options)
		}
	}

	configure(t, pool, "q", `{"max_running": 100, "max_depth": 100000000}`)
	enqueue(t, pool, `'q', priority => 100`)
	testdb.Exec(t, pool, `ANALYZE`)
	warm()
	testdb.Exec(t, pool, `UPDATE stint._limits SET recount_at = NULL`)
	// Jobs that are due, jobs for later in the measured lane, and jobs parked behind a dead letter.
	testdb.Exec(t, pool, fmt.Sprintf(`
		INSERT INTO stint.jobs (id, run_at, created_at, _bytes, priority, _lane, _parked, queue, payload, ordering_key, tenant, _open_debounce)
		SELECT nextval('stint._job_ids'), now() + (i %% 4 = 1)::integer * interval '1 day', now(), 2, priority, stint._lane(priority, tenant),
		       i %% 4 = 2, 'q', '{}', CASE WHEN i %% 4 = 2 THEN 'held' WHEN i %% 4 = 3 THEN i::text END, tenant, md5(i::text)
		FROM generate_series(1, %[1]d) AS i, LATERAL (SELECT -(i %% 4 IN (1, 2))::integer, CASE WHEN i %% 4 = 3 THEN md5(i::text) END) AS o (priority, tenant);
		INSERT INTO stint.dead_letters (id, queue, payload, reason, last_error, errors, attempts, crashes, possible_duplicate,
		                                died_at, run_at, created_at, priority, correlation_id, ordering_key, holds_line, _follow_up, _cause)
		SELECT -i, 'q', '{}', 'exhausted', '', '[]', 1, 0, false, now(), now(), now(), 0, '', 'held', i = 1, false, '' FROM generate_series(1, %[1]d / 4) AS i;
		INSERT INTO stint.finished_jobs (id, run_at, created_at, finished_at, attempts, crashes, priority, possible_duplicate, state, queue, payload)
		SELECT -i - %[1]d, now(), now(), now(), 1, 0, 0, false, 'succeeded', 'q', '{}' FROM generate_series(1, %[1]d / 4) AS i;
		INSERT INTO stint._keys SELECT -i - %[1]d, 'q', md5(i::text) FROM generate_series(1, %[1]d / 4) AS i`, backlog))
	check("with plans for one row")

	testdb.Exec(t, conn, `DISCARD PLANS`)
	warm()
	check("with statistics for one row")

	testdb.Exec(t, pool, `ANALYZE`)
	warm()
	check("with fresh statistics")
}

func TestTenantsJobsForLaterCostAClaimNothing(t *testing.T) {
	pool, conn := session(t)
	w, m := newWorker(t, conn, "q", transactional), &metered{DB: conn, t: t}
	configure(t, pool, "q", `{"max_running_per_tenant": 5}`)
	w.work(enqueue(t, pool, `'q', tenant => 'x'`))
	fill(t, pool, 10_000, `'queue', 'q', 'tenant', repeat(md5((i % 100)::text), 4), 'delay', '1 day'`)
	testdb.Exec(t, pool, `UPDATE stint._limits SET recount_at = NULL`)
	w.in(m).takeOnly(enqueue(t, pool, `'q', tenant => 'x'`))
	if m.most > few {
		t.Errorf("%d buffers for %s", m.most, m.sql)
	}
}

func TestCursorSkipsWhatAnOldSnapshotKeeps(t *testing.T) {
	pool, conn := session(t)
	ids := fill(t, pool, 10_001, `'queue', 'q'`)
	testdb.Exec(t, testdb.Begin(t, pool), `SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT FROM stint.jobs LIMIT 1`)
	w := newWorker(t, conn, "q", transactional)
	head := w.look()
	leases, resume := w.claimFrom(head, 10_000)
	w.acknowledgeMany(leases...)

	fromHead, fromCursor := &metered{DB: conn, t: t}, &metered{DB: conn, t: t}
	fromHead.measure(claimSQL, w.claimArgs(1, 1, head))
	fromCursor.measure(`SELECT stint._look('{q}', '{0}', ARRAY[$1::text::timestamptz], ARRAY[$2::bigint], '{1}')`, []any{resume[0].RunAt, resume[0].ID})
	leases, _ = w.in(fromCursor).claimFrom(resume, 1)
	expectLeases(t, leases, ids[10_000])
	if fromCursor.most > few || fromHead.most <= few {
		t.Errorf("%d buffers from the cursor and %d from the head, want under and over %d", fromCursor.most, fromHead.most, few)
	}
}

func TestClaimAndRenewalWriteNoIndexEntry(t *testing.T) {
	pool := database(t)
	fill(t, pool, 1000, `'queue', 'q', 'payload', jsonb_build_object('order_id', i), 'idempotency_key', i, 'tenant', nullif(i % 2, 0)`)
	w := newWorker(t, pool, "q", transactional)
	// The counters also hold what the connection did in earlier transactions and has not yet reported.
	hot := func(step func(worker)) int {
		const counter = `SELECT pg_stat_get_xact_tuples_hot_updated('stint.jobs'::regclass)`
		tx := testdb.Begin(t, pool)
		defer commit(t, tx)
		before := testdb.Value[int](t, tx, counter)
		step(w.in(tx))
		return testdb.Value[int](t, tx, counter) - before
	}
	expect(t, "HOT claims", hot(func(w worker) { w.take(1000) }), 1000)

	// Few enough to fit their page unpruned, since any transaction on the server can delay pruning.
	fill(t, pool, 5, `'queue', 'q'`)
	leases := w.take(5)
	expect(t, "HOT renewals", hot(func(w worker) { w.heartbeat(leases...) }), 5)
}
