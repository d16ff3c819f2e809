package releases

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/internal/schema"
	"github.com/stintq/stint/migrations"
)

// pending returns the SQL that upgrades a database, without its BEGIN and COMMIT. first ends with the
// first DO block of the first migration, which is where it takes its locks.
func pending(t *testing.T, db schema.DB) (first, rest string) {
	t.Helper()
	version, err := schema.Installed(t.Context(), db)
	check(t, err)
	script, err := migrations.SQL(version)
	check(t, err)
	script = script[strings.IndexByte(script, '\n'):strings.LastIndex(script, "COMMIT;")]
	const end = "\n$$;\n"
	at := strings.Index(script, fmt.Sprintf("\n-- %05d_", version+1))
	if at < 0 {
		return script, "" // The release has today's schema.
	}
	at += strings.Index(script[at:], end) + len(end)
	return script[:at], script[at:]
}

func run(t *testing.T, tx pgx.Tx, script string) {
	t.Helper()
	_, err := tx.Exec(t.Context(), script)
	check(t, err)
}

// startBlockedMigration returns once the migration waits for a lock. It does so for only two seconds,
// which a slow machine may miss, and its idle session then shows that it has given up.
func startBlockedMigration(t *testing.T, d database) <-chan error {
	t.Helper()
	pool, migrated := testdb.Connect(t, d.owner.Config().ConnString()), make(chan error, 1)
	go func() { migrated <- migrations.Up(t.Context(), pool) }()
	testdb.Await(t, d.owner, `SELECT EXISTS (SELECT FROM pg_stat_activity
		WHERE datname = current_database() AND (wait_event_type = 'Lock' OR query = 'rollback'))`)
	return migrated
}

const relationIDs = `SELECT array_agg(oid) FROM pg_class WHERE relnamespace = 'stint'::regnamespace AND relkind IN ('r', 'v')`

func TestMigrationTakesEveryLockFirst(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(t *testing.T, release string) {
		d := restore(t, release)
		first, rest := pending(t, d.owner)
		relations := testdb.Value[[]uint32](t, d.owner, relationIDs)
		// These are the locks that something may have to wait for. The strongest covers the others.
		const held = `SELECT ARRAY(
			SELECT format('%s in %s', relation::regclass, CASE WHEN bool_or(mode = 'AccessExclusiveLock') THEN 'AccessExclusiveLock'
				ELSE string_agg(mode, ', ' ORDER BY mode) END)
			FROM pg_locks WHERE pid = pg_backend_pid() AND relation = ANY ($1) AND mode !~ '^(AccessShare|Row)' GROUP BY relation)`
		tx := testdb.Begin(t, d.owner)
		run(t, tx, first)
		before := testdb.Value[[]string](t, tx, held, relations)
		run(t, tx, rest)
		if late := without(testdb.Value[[]string](t, tx, held, relations), before); len(late) > 0 {
			t.Errorf("the migration's first statement must also lock:\n%s", strings.Join(late, "\n"))
		}
	})
}

// Whichever relation a transaction has when the migration comes, it can go on to any other.
func TestMigrationDeadlocksWithNobody(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(t *testing.T, release string) {
		for name, steps := range map[string][2]string{
			"a reader of all_jobs": {`SELECT FROM stint.dead_letters`, `SELECT FROM stint.all_jobs`},
			"a reader of status":   {`SELECT FROM stint.jobs`, `SELECT FROM stint.queue_status, stint.idempotency_keys`},
			"a producer":           {`SELECT stint.enqueue('mail')`, `SELECT stint.enqueue('mail', idempotency_key => 'new')`},
			"an operator":          {`SELECT FROM stint.dead_letters FOR UPDATE`, `SELECT stint.replay(id) FROM stint.dead_letters`},
			"a worker":             {`SELECT FROM stint.jobs FOR UPDATE`, `SELECT stint._rescue(1)`},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				d := restore(t, release)
				if _, rest := pending(t, d.owner); rest == "" {
					return
				}
				tx := testdb.Begin(t, d.owner)
				testdb.Exec(t, tx, steps[0])
				migrated := startBlockedMigration(t, d)
				testdb.Exec(t, tx, steps[1])
				check(t, tx.Commit(t.Context()))
				// On a slow machine it may have given up, which a deadlock's error does not say.
				if err := <-migrated; err != nil && !strings.Contains(err.Error(), "55P03") {
					t.Fatal(err)
				}
				check(t, migrations.Up(t.Context(), d.owner))
			})
		}
	})
}

func TestMigrationThatGivesUpLetsProducersThroughMeanwhile(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(t *testing.T, release string) {
		d := restore(t, release)
		if _, rest := pending(t, d.owner); rest == "" {
			return
		}
		testdb.Exec(t, testdb.Begin(t, d.owner), `SELECT FROM stint.all_jobs`)
		migrated := startBlockedMigration(t, d)
		testdb.Exec(t, d.as["producer"], `SET LOCAL lock_timeout = '1500ms'; SELECT stint.enqueue('mail')`)
		if err := <-migrated; err == nil || !strings.Contains(err.Error(), "nothing was changed") {
			t.Errorf("the migration gave %v", err)
		}
	})
}

// A call that waits for the migration has begun in the old functions, and goes on in the new ones.
func TestCallsThatWaitForTheMigrationSucceed(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(t *testing.T, release string) {
		d := restore(t, release)
		first, rest := pending(t, d.owner)
		if rest == "" {
			return
		}
		calls := []string{
			`SELECT stint.enqueue('mail')`,
			`SELECT stint.enqueue('mail', idempotency_key => 'new')`,
			`SELECT stint.enqueue('brief', idempotency_key => 'pruned')`,
			`SELECT stint.enqueue('mail', idempotency_key => 'other', tenant => 'acme', ordering_key => 'line')`,
			`SELECT stint.enqueue('limited', debounce_key => 'doc-9')`,
			`SELECT stint.enqueue('limited', debounce_key => 'doc-10')`,
			`SELECT stint.enqueue_many('[{"queue": "mail"}, {"queue": "mail"}]')`,
			`SELECT stint.enqueue_many('[{"queue": "mail", "idempotency_key": "many", "priority": 1}]')`,
			`SELECT stint.publish('order.paid', idempotency_key => 'order-44')`,
			fmt.Sprintf(`SELECT stint.cancel(%d)`, testdb.Value[int64](t, d.owner, `SELECT id FROM stint.jobs WHERE queue = 'paused'`)),
		}
		migration := testdb.Begin(t, d.owner)
		run(t, migration, first+rest)
		done := make(chan error, len(calls))
		for _, call := range calls {
			conn, err := pgx.Connect(t.Context(), d.as["producer"].Config().ConnString())
			check(t, err)
			go func() {
				defer conn.Close(context.Background())
				if _, err = conn.Exec(t.Context(), call); err != nil {
					err = fmt.Errorf("%s: %w", call, err)
				}
				done <- err
			}()
		}
		testdb.Await(t, d.owner, `SELECT count(*) = $1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`, len(calls))
		check(t, migration.Commit(t.Context()))
		for range calls {
			if err := <-done; err != nil {
				t.Error(err)
			}
		}
	})
}

// smallTables have a row for each queue, worker, role or schedule, or notes that the next claim removes.
// Every other table grows with the jobs.
var smallTables = []string{
	"_access", "_cancellations", "_turns", "_chores", "_declarations", "_depths", "_flushes", "_limits", "_migrations",
	"queues", "schedules", "subscriptions", "workers",
}

// A migration is one transaction that blocks every enqueue, so its time must not grow with the jobs.
func TestMigrationLeavesLargeTablesAlone(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(t *testing.T, release string) {
		d := restore(t, release)
		first, rest := pending(t, d.owner)
		tables := testdb.Value[[]string](t, d.owner, `SELECT array_agg(tablename::text) FROM pg_tables WHERE schemaname = 'stint'`)
		tables = slices.DeleteFunc(tables, func(table string) bool { return slices.Contains(smallTables, table) })
		// A rewritten table and a new index have new files. Checking a constraint or filling a column reads rows.
		const work = `SELECT ARRAY(
			SELECT format('%s is in file %s', c.relname, c.relfilenode)
			FROM pg_stat_xact_user_tables AS s
			JOIN pg_class AS c ON c.oid = s.relid OR c.oid IN (SELECT indexrelid FROM pg_index WHERE indrelid = s.relid)
			WHERE s.schemaname = 'stint' AND s.relname = ANY ($1)
			UNION ALL
			SELECT format('%s has had %s rows read in full scans, and %s written', relname, seq_tup_read, n_tup_ins + n_tup_upd + n_tup_del)
			FROM pg_stat_xact_user_tables WHERE schemaname = 'stint' AND relname = ANY ($1))`
		tx := testdb.Begin(t, d.owner)
		before := testdb.Value[[]string](t, tx, work, tables)
		run(t, tx, first+rest)
		if done := without(testdb.Value[[]string](t, tx, work, tables), before); len(done) > 0 {
			t.Errorf("after the migration:\n%s", strings.Join(done, "\n"))
		}
	})
}
