package migrations_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/inspect"
	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/internal/freshdb"
	"github.com/stintq/stint/internal/localpg"
	"github.com/stintq/stint/internal/schema"
	"github.com/stintq/stint/migrations"
)

var psqlCommand = regexp.MustCompile(`(?m)^\\(un)?restrict .*$`)

// dump returns what pg_dump makes of a database, as SQL that needs no psql.
func dump(t *testing.T, pool *pgxpool.Pool, flags ...string) string {
	t.Helper()
	bin, err := localpg.BinDir(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	program, err := exec.LookPath(filepath.Join(bin, "pg_dump"))
	if err != nil {
		program = "pg_dump" // a downloaded server comes without it
	}
	text, err := exec.CommandContext(t.Context(), program, append(flags, "--no-owner", "--inserts", "--dbname", pool.Config().ConnString())...).Output()
	if err != nil {
		t.Fatalf("pg_dump: %v", err)
	}
	return psqlCommand.ReplaceAllString(string(text), "")
}

func restore(t *testing.T, dump string) *pgxpool.Pool {
	t.Helper()
	pool := testdb.Connect(t, testdb.Empty(t))
	testdb.Exec(t, pool, dump)
	pool.Reset() // A dump changes its session's settings.
	return pool
}

// firstRelease returns a database at schema version 2.
func firstRelease(t *testing.T) *pgxpool.Pool {
	t.Helper()
	script := schema.Prepare + `INSERT INTO stint._migrations (version_id, is_applied) VALUES (1, true), (2, true);`
	for _, name := range []string{"00001_tables.sql", "00002_functions.sql"} {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		script += "\n" + string(text)
	}
	return restore(t, script)
}

// roleNames returns names for roles, and drops those that exist once the test's later databases are gone.
func roleNames(t *testing.T, count int) (names []string) {
	t.Helper()
	server := testdb.Connect(t, testdb.Empty(t))
	for range count {
		names = append(names, freshdb.Name())
	}
	t.Cleanup(func() { testdb.Exec(t, server, "DROP ROLE IF EXISTS "+strings.Join(names, ", ")) })
	return names
}

func grant(t *testing.T, pool *pgxpool.Pool, role, access string) {
	t.Helper()
	testdb.Exec(t, pool, fmt.Sprintf(`CREATE ROLE %s; SELECT stint.grant_access('%[1]s', '%s')`, role, access))
}

// expectMayCall checks which of a few functions, one for each access, a role may call.
func expectMayCall(t *testing.T, pool *pgxpool.Pool, role, want string) {
	t.Helper()
	got := testdb.Value[string](t, pool, `SELECT coalesce(string_agg(f, ' '), '') FROM unnest('{enqueue,_claim,replay,_count_live}'::text[]) AS f
		WHERE has_schema_privilege($1::text, 'stint', 'USAGE') AND has_function_privilege($1::text, ('stint.' || f)::regproc, 'EXECUTE')`, role)
	if got != want {
		t.Errorf("%s may call %q, want %q", role, got, want)
	}
}

// expectFindings checks what doctor says of the schema. A server for tests has other findings too.
func expectFindings(t *testing.T, pool *pgxpool.Pool, want ...string) {
	t.Helper()
	diagnosis, err := inspect.Doctor(t.Context(), pool)
	if err != nil {
		t.Fatal(err)
	}
	found := slices.DeleteFunc(diagnosis.Findings, func(f inspect.Finding) bool { return !strings.Contains(f.NextStep, "stint migrate") })
	if !slices.EqualFunc(found, want, func(f inspect.Finding, check string) bool { return f.Check == check }) {
		t.Errorf("doctor found %+v, want %v", found, want)
	}
}

func expectValue(t *testing.T, pool *pgxpool.Pool, want, sql string) {
	t.Helper()
	if got := testdb.Value[string](t, pool, "SELECT coalesce(("+sql+")::text, 'null')"); got != want {
		t.Errorf("%s\n got %s\nwant %s", sql, got, want)
	}
}

func TestVersionFunctionKnowsTheVersion(t *testing.T) {
	t.Parallel()
	expectValue(t, testdb.New(t), fmt.Sprint(schema.Version), `SELECT stint._version()`)
}

func TestRestoreWithoutPrivileges(t *testing.T) {
	t.Parallel()
	roles := roleNames(t, 3)
	present, late, never := roles[0], roles[1], roles[2]
	source := testdb.New(t)
	grant(t, source, present, "reader")
	grant(t, source, late, "worker")
	grant(t, source, never, "operator")
	text := dump(t, source, "--no-acl")
	testdb.Exec(t, source, fmt.Sprintf(`DROP OWNED BY %s, %s; DROP ROLE %[1]s, %[2]s`, late, never))

	pool := restore(t, text)
	expectFindings(t, pool, "grants_lost")
	asPresent := testdb.Connect(t, withParameter(t, pool.Config().ConnString(), "role", present))
	expectFindings(t, asPresent, "grants_lost")
	up(t, pool)
	expectFindings(t, asPresent)
	expectMayCall(t, pool, present, "_count_live")
	expectValue(t, pool, "0", `SELECT count(*) FROM pg_proc WHERE pronamespace = 'stint'::regnamespace AND has_function_privilege('public', oid, 'EXECUTE')`)

	testdb.Exec(t, pool, `SELECT stint.revoke_access($1)`, never)
	testdb.Exec(t, pool, fmt.Sprintf(`CREATE ROLE %s; CREATE ROLE %s`, late, never))
	up(t, asPresent) // It may not repair, and its application must still start.
	expectFindings(t, pool, "grants_lost")
	up(t, pool)
	expectMayCall(t, pool, late, "enqueue _claim")
	expectMayCall(t, pool, never, "")
}

func TestAccessFollowsTheRoleAndNotItsName(t *testing.T) {
	t.Parallel()
	roles := roleNames(t, 5)
	blue, green, dropped, spare, renamed := roles[0], roles[1], roles[2], roles[3], roles[4]
	pool := firstRelease(t)
	grant(t, pool, blue, "worker")
	grant(t, pool, green, "reader")
	grant(t, pool, dropped, "operator")
	up(t, pool)

	testdb.Exec(t, pool, fmt.Sprintf(`
		ALTER ROLE %s RENAME TO %[4]s; ALTER ROLE %[2]s RENAME TO %[1]s; ALTER ROLE %[4]s RENAME TO %[2]s;
		DROP OWNED BY %[3]s; DROP ROLE %[3]s; CREATE ROLE %[3]s`, blue, green, dropped, spare))
	expectFindings(t, pool)
	up(t, pool)
	for _, db := range []*pgxpool.Pool{pool, restore(t, dump(t, pool, "--no-acl"))} {
		up(t, db)
		expectMayCall(t, db, blue, "_count_live")
		expectMayCall(t, db, green, "enqueue _claim")
		expectMayCall(t, db, dropped, "")
	}

	// This dump has the new name in its privileges, and the old one in its rows.
	testdb.Exec(t, pool, fmt.Sprintf(`ALTER ROLE %s RENAME TO %s`, green, renamed))
	restored := restore(t, dump(t, pool))
	testdb.Exec(t, restored, `REVOKE ALL ON FUNCTION stint._claim FROM `+renamed) // as if a migration had made it anew
	up(t, restored)
	expectMayCall(t, restored, renamed, "enqueue _claim")
	testdb.Exec(t, pool, `SELECT stint.revoke_access($1)`, renamed)
	expectMayCall(t, pool, renamed, "")
}

func TestSchemaOnlyDumpBecomesAWorkingDatabase(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) *pgxpool.Pool{
		"first release": firstRelease,
		"current":       func(t *testing.T) *pgxpool.Pool { return testdb.New(t) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			worker := roleNames(t, 1)[0]
			source := open(t)
			grant(t, source, worker, "worker")
			pool := restore(t, dump(t, source, "--schema-only"))
			expectFindings(t, pool, "schema_outdated")
			up(t, pool)
			expectCurrent(t, pool)
			expectFindings(t, pool)
			expectMayCall(t, pool, worker, "enqueue _claim")

			// It has rows wherever a new installation has.
			const filled = `SELECT string_agg(tablename, ' ' ORDER BY tablename) FROM pg_tables
				WHERE schemaname = 'stint' AND tablename NOT IN ('_access', 'audit_log')
				  AND query_to_xml(format('SELECT 1 FROM stint.%I', tablename), false, true, '')::text <> ''`
			expectValue(t, pool, testdb.Value[string](t, testdb.New(t), filled), filled)
			expectValue(t, pool, "true", `SELECT count(*) > 0 FROM stint._access WHERE access = 'worker'`)
			testdb.Exec(t, pool, `SELECT stint.enqueue('q')`)
			if n := testdb.Succeed(t, pool, "q", "1"); n != 1 {
				t.Errorf("%d jobs succeeded, want 1", n)
			}
		})
	}
}

// rewind leaves every sequence as a cut-over by logical replication does.
const rewind = `SELECT setval(oid, 1, false) FROM pg_class WHERE relnamespace = 'stint'::regnamespace AND relkind = 'S'`

func TestUpRepairsSequencesAndReusedIDs(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	testdb.Exec(t, pool, `SELECT stint.configure_queue('pruned', '{"keep_finished": "0 seconds"}'), stint.configure_queue('limited', '{"max_depth": 1}')`)
	testdb.Exec(t, pool, `SELECT stint.enqueue(q, idempotency_key => 'k') FROM unnest('{pruned,done,dead,done}'::text[]) AS q`)
	testdb.Exec(t, pool, `SELECT stint.enqueue('done') FROM generate_series(1, 5)`)
	testdb.Succeed(t, pool, "pruned", `"kept"`)
	testdb.Succeed(t, pool, "done", `"done"`)
	testdb.Bury(t, pool, "dead", "permanent", "no")
	testdb.Exec(t, pool, `SELECT stint._prune(100)`)
	const outboundKey = `SELECT stint._outbound_key(jsonb_populate_record(NULL::stint.jobs, to_jsonb(d)))::text FROM stint.dead_letters AS d`
	before := testdb.Value[string](t, pool, outboundKey)
	expectFindings(t, pool)

	testdb.Exec(t, pool, rewind)
	expectValue(t, pool, "{1,2,3}", `SELECT array_agg(stint.enqueue('new')) FROM generate_series(1, 3)`)
	expectFindings(t, pool, "ids_behind", "data_missing")
	up(t, pool)
	expectFindings(t, pool)

	expectValue(t, pool, "{1,2,3}", `SELECT array_agg(id ORDER BY id) FROM stint.jobs`)
	expectValue(t, pool, before, outboundKey)
	expectValue(t, pool, `pruned "kept", done "done", dead null`, `
		SELECT string_agg(concat(j ->> 'queue', ' ', j -> 'result'), ', ')
		FROM unnest('{pruned,done,dead}'::text[]) AS q, stint._get(stint.enqueue(q, idempotency_key => 'k')) AS j`)
	if n := testdb.Succeed(t, pool, "new", "1"); n != 3 {
		t.Errorf("%d jobs succeeded, want 3", n)
	}
	expectValue(t, pool, "true", `SELECT stint.enqueue('limited') > (SELECT max(id) FROM stint.all_jobs)`)
	if _, err := pool.Exec(t.Context(), `SELECT stint.enqueue('limited')`); err == nil {
		t.Error("max_depth is not enforced")
	}

	// The sequence has since passed the old ids by itself.
	testdb.Exec(t, pool, `SELECT setval('stint._job_ids', 6), stint.enqueue('new'), setval('stint._job_ids', 1000)`)
	expectFindings(t, pool, "ids_behind")
	up(t, pool)
	expectValue(t, pool, "new", `SELECT queue FROM stint.all_jobs WHERE id = 7`)
}

func TestUpgradeWithSequencesBehind(t *testing.T) {
	t.Parallel()
	pool := firstRelease(t)
	testdb.Exec(t, pool, `SELECT stint.cancel(stint.enqueue('q'))`)
	testdb.Exec(t, pool, rewind)
	up(t, pool)
	expectCurrent(t, pool)
	expectValue(t, pool, "2", `SELECT stint.enqueue('q')`)
}

func TestRepairWaitsForAnOpenEnqueueOfAReusedID(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	testdb.Exec(t, pool, `SELECT stint.cancel(stint.enqueue('old')) FROM generate_series(1, 3)`)
	testdb.Exec(t, pool, rewind)
	testdb.Exec(t, pool, `ALTER FUNCTION stint._repair SET lock_timeout = 0`) // or it gives up after two seconds
	producer := testdb.Begin(t, pool)
	testdb.Exec(t, producer, `SELECT stint.enqueue('new')`)
	done := make(chan error)
	go func() { done <- migrations.Up(t.Context(), pool) }()
	testdb.AwaitBlocked(t, pool)
	testdb.Exec(t, producer, `COMMIT`)
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	expectValue(t, pool, "(4,4)", `SELECT (count(*), count(DISTINCT id)) FROM stint.all_jobs`)
}

func TestMaxDepthHoldsBeforeAnyRepair(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	// As logical replication writes the row.
	testdb.Exec(t, pool, `SET LOCAL session_replication_role = replica; INSERT INTO stint.queues (name, max_depth) VALUES ('q', 20)`)
	testdb.Exec(t, pool, `SELECT setval('stint._job_ids', 19); SELECT stint.enqueue('q')`)
	testdb.Succeed(t, pool, "q", "1")
	testdb.Exec(t, pool, `SELECT setval('stint._job_ids', 1, false)`)
	for range 40 {
		_, _ = pool.Exec(t.Context(), `SELECT stint.enqueue('q')`)
	}
	expectValue(t, pool, "true", `SELECT count(*) BETWEEN 20 AND 22 FROM stint.jobs`)
}
