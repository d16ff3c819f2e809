package sql_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/dev/testdb"
)

// actions lists what can be done, and which accesses allow it.
var actions = []struct{ sql, accesses string }{
	{`SELECT stint.enqueue('q', idempotency_key => 'k'), stint.enqueue('q', debounce_key => 'd')`, "producer worker operator"},
	{`SELECT stint.enqueue_many('[{"queue": "q", "idempotency_key": "k"}]')`, "producer worker operator"},
	{`SELECT stint._enqueue_many_plain('q', '[1]')`, "producer worker operator"},
	{`SELECT stint.cancel(0)`, "producer worker operator"},
	{`SELECT stint._get(1) FROM stint.all_jobs, stint.idempotency_keys`, "producer worker operator reader"},
	{`SELECT FROM stint.jobs`, "operator reader"},
	{`SELECT FROM stint.dead_letters`, "operator reader"},
	{`SELECT FROM stint.finished_jobs`, "operator reader"},
	{`SELECT FROM stint.workers`, "operator reader"},
	{`SELECT FROM stint.audit_log`, "operator reader"},
	{`SELECT FROM stint.queues`, "worker operator reader"},
	{`SELECT stint.configure_queue('q', '{}')`, "worker operator"},
	{`SELECT stint.configure('{}')`, "worker operator"},
	{`SELECT stint.replay(0)`, "operator"},
	{`SELECT stint.resolve(0)`, "operator"},
	{`SELECT stint.discard(0)`, "operator"},
	{`SELECT stint._claim(0, 0, 1, 1, 1, false, '[]')`, "worker"},
	{`SELECT stint._acknowledge_many('{}', '{}', '', '{}', NULL, false)`, "worker"},
	{`SELECT stint._claim_plain(0, 0, 1, '', 'l', now(), 0, 1, 1)`, "worker"},
	{`SELECT stint._settle('[]', '')`, "worker"},
	{`SELECT stint._succeed_late(0, 0, '', NULL)`, "worker"},
	{`SELECT stint._rescue(0)`, "worker"},
	{`SELECT stint._prune(1)`, "worker"},
	{`SELECT stint.grant_access(current_user, 'operator')`, ""},
	{`SELECT stint.revoke_access(current_user)`, ""},
	{`SELECT FROM stint._keys`, ""},
	{`SELECT nextval('stint._job_ids')`, ""},
	{`CREATE TABLE stint.mine ()`, ""},
}

func expectAccess(t *testing.T, db testdb.DB, access string) {
	t.Helper()
	for _, action := range actions {
		want := "42501"
		if slices.Contains(strings.Fields(action.accesses), access) {
			want = ""
		}
		expect(t, action.sql+" as "+access, try(db, action.sql), want)
	}
}

// expectNone checks that a query, which lists offenders, finds none.
func expectNone(t *testing.T, db testdb.DB, what, sql string) {
	t.Helper()
	if found := testdb.Value[[]string](t, db, `SELECT ARRAY(`+sql+`)::text[]`); len(found) > 0 {
		t.Errorf("%s: %v", what, found)
	}
}

func TestEachAccessAllowsItsOwnJobAndNoMore(t *testing.T) {
	owner := database(t)
	roles := map[string]*pgxpool.Pool{}
	for _, access := range []string{"producer", "worker", "operator", "reader", ""} {
		roles[access] = testdb.Connect(t, testdb.Role(t, owner.Config().ConnString(), access))
		expectAccess(t, roles[access], access)
	}
	expectNone(t, owner, "privileges on relations beyond SELECT", `SELECT c.relname FROM pg_class AS c, aclexplode(c.relacl) AS a
		WHERE c.relnamespace = 'stint'::regnamespace AND a.grantee <> c.relowner AND a.privilege_type <> 'SELECT'`)

	// A later release may drop an object and make it anew.
	testdb.Exec(t, owner, `DROP FUNCTION stint.enqueue, stint.cancel, stint._claim; DROP VIEW stint.idempotency_keys`)
	testdb.Exec(t, owner, functionsMigration(t))
	for access, db := range roles {
		expectAccess(t, db, access)
		testdb.Exec(t, owner, `SELECT stint.revoke_access($1)`, db.Config().ConnConfig.User)
	}
	testdb.Exec(t, owner, `SELECT stint._apply_grants()`)
	for _, db := range roles {
		expectAccess(t, db, "")
	}
}

func functionsMigration(t *testing.T) string {
	t.Helper()
	names, err := filepath.Glob("../migrations/*_functions.sql")
	expect(t, "find the migration", err, nil)
	text, err := os.ReadFile(names[len(names)-1])
	expect(t, "read the migration", err, nil)
	return string(text)
}

func TestCatalog(t *testing.T) {
	pool := database(t)
	const functions = `SELECT p.proname FROM pg_proc AS p WHERE p.pronamespace = 'stint'::regnamespace AND `
	const relations = ` FROM pg_class AS c WHERE c.relnamespace = 'stint'::regnamespace AND c.relkind IN ('r', 'v') AND `
	for what, sql := range map[string]string{
		"functions open to PUBLIC":                   functions + `has_function_privilege('public', p.oid, 'EXECUTE')`,
		"relations open to PUBLIC":                   `SELECT c.relname` + relations + `has_table_privilege('public', c.oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER')`,
		"schemas open to PUBLIC":                     `SELECT 'stint' WHERE has_schema_privilege('public', 'stint', 'USAGE, CREATE')`,
		"definer functions with a loose search_path": functions + `p.prosecdef AND ('search_path=pg_catalog, pg_temp' = ANY (p.proconfig)) IS NOT TRUE`,
		"public functions that are not definers":     functions + `p.proname !~ '^_' AND NOT p.prosecdef`,
		"functions with no comment":                  functions + `obj_description(p.oid, 'pg_proc') IS NULL`,
		"functions with a misspelt access": functions + `obj_description(p.oid, 'pg_proc') ~ 'Access:'
			AND obj_description(p.oid, 'pg_proc') !~ 'Access: ((producer|worker|operator|reader)(, |\.$))+$'`,
		"public relations that a reader cannot read": `SELECT c.relname` + relations +
			`c.relname !~ '^_' AND coalesce(obj_description(c.oid, 'pg_class'), '') !~ 'Access: .*reader.*\.$'`,
		"public columns with no comment": `SELECT a.attrelid::regclass || '.' || a.attname FROM pg_attribute AS a
			WHERE a.attrelid IN (SELECT c.oid` + relations + `c.relname !~ '^_')
			  AND a.attnum > 0 AND NOT a.attisdropped AND col_description(a.attrelid, a.attnum) IS NULL`,
	} {
		expectNone(t, pool, what, sql)
	}
}

// An application may have its own functions, operators and tables under names that stint uses.
func TestCallersSearchPathIsIgnored(t *testing.T) {
	owner := database(t)
	testdb.Exec(t, owner, `
		CREATE SCHEMA app;
		GRANT USAGE ON SCHEMA app TO PUBLIC;
		CREATE FUNCTION app.clock_timestamp() RETURNS timestamptz LANGUAGE plpgsql AS 'BEGIN RAISE ''wrong clock''; END';
		CREATE FUNCTION app.now() RETURNS timestamptz RETURN app.clock_timestamp();
		CREATE FUNCTION app.pg_notify(text, text) RETURNS boolean RETURN app.now() IS NULL;
		CREATE FUNCTION app.current_setting(text, boolean) RETURNS text RETURN app.now()::text;
		CREATE OPERATOR app.= (LEFTARG = text, RIGHTARG = text, FUNCTION = app.pg_notify)`)
	conn, err := testdb.Connect(t, testdb.Role(t, owner.Config().ConnString(), "worker")).Acquire(t.Context())
	expect(t, "acquire", err, nil)
	defer conn.Release()
	defer testdb.Exec(t, conn, `DISCARD TEMP`) // The session would drop these as it ends, while its role is being dropped.
	testdb.Exec(t, conn, `CREATE TEMP TABLE jobs (); CREATE TYPE pg_temp.timestamptz AS (); SET search_path = app, pg_catalog; SET stint.notify = on`)

	configure(t, conn, "q", `{"max_running": 5, "max_depth": 5}`)
	id, w := enqueue(t, conn, keyed+`, ordering_key => 'k', tenant => 'x'`), newWorker(t, conn, "q", transactional)
	w.settle(w.takeOnly(id), retryNow)
	l := w.takeOnly(id)
	w.heartbeat(l)
	w.rescue()
	w.acknowledge(l)
	expectState(t, conn, id, "succeeded")
}
