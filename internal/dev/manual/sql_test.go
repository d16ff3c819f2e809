package manual

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/internal/localpg"
	"github.com/stintq/stint/migrations"
)

// ownServer is for a page that makes roles or prepares a transaction. It returns a superuser's URL.
func ownServer(t *testing.T) string {
	t.Helper()
	server, err := localpg.Start(t.Context(), localpg.Config{Settings: map[string]string{"max_prepared_transactions": "1", "fsync": "off"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Stop(); err != nil {
			t.Error(err)
		}
	})
	return server.URL()
}

func TestSQLPageRuns(t *testing.T) {
	t.Parallel()
	server := ownServer(t)
	pool := testdb.Connect(t, server)
	if err := migrations.Up(t.Context(), pool); err != nil {
		t.Fatal(err)
	}
	for _, snippet := range snippets(t, "docs/sql.md", "sql") {
		runSQL(t, server, snippet)
	}
	expect(t, pool, `SELECT string_agg(payload ->> 'order_id', ' ' ORDER BY id) FROM stint.jobs WHERE queue = 'charges'`, "42 43 44 45")
}

func TestRolesNeedNoSuperuser(t *testing.T) {
	t.Parallel()
	server, sql := ownServer(t), snippets(t, "docs/deployment.md", "sql")
	psql(t, server, `CREATE DATABASE app;
		CREATE ROLE stint_owner LOGIN PASSWORD 'owner';
		CREATE ROLE storefront; CREATE ROLE billing; CREATE ROLE on_call; CREATE ROLE monitoring;
		`+sql[0])
	owner, err := url.Parse(server)
	must(t, err)
	owner.User, owner.Path = url.UserPassword("stint_owner", "owner"), "/app"
	pool := testdb.Connect(t, owner.String())
	must(t, migrations.Up(t.Context(), pool))
	psql(t, owner.String(), strings.Join(sql[1:], ""))
	expect(t, pool, `SELECT string_agg(rolname, ' ' ORDER BY rolname) FROM pg_roles
		WHERE NOT rolsuper AND has_function_privilege(oid, 'stint.enqueue'::regproc, 'EXECUTE')`, "billing on_call stint_owner storefront")
}

// The table has the columns of River's that the page uses.
func TestMovingALiveQueue(t *testing.T) {
	t.Parallel()
	database := testdb.URL(t)
	pool := testdb.Connect(t, database)
	testdb.Exec(t, pool, `CREATE TABLE river_job (kind text, state text, args jsonb, scheduled_at timestamptz, priority smallint);
		INSERT INTO river_job VALUES ('charge', 'available', '{"order_id": 1}', now(), 1), ('charge', 'running', '{"order_id": 2}', now(), 1),
			('charge', 'scheduled', '{"order_id": 3}', now() + interval '1 day', 4), ('refund', 'available', '{"order_id": 4}', now(), 1)`)
	for range 2 {
		runSQL(t, database, strings.Join(snippets(t, "docs/coming-from.md", "sql"), ""))
	}
	expect(t, pool, `SELECT string_agg(concat_ws(' ', payload -> 'order_id', state, priority), ', ' ORDER BY payload) FROM stint.all_jobs`,
		"1 ready 0, 3 scheduled 3, 42 ready 0")
	expect(t, pool, `SELECT string_agg(args ->> 'order_id', ' ' ORDER BY args) FROM river_job`, "2 4")
}

func TestFlowControlPageListsEverySetting(t *testing.T) {
	t.Parallel()
	page := read(t, "docs/flow-control.md")
	for _, setting := range testdb.Value[[]string](t, testdb.New(t), `SELECT array_agg(attname::text) FROM pg_attribute
		WHERE attrelid = 'stint.queues'::regclass AND attnum > 0 AND attname !~ '^(_|name$|guarantee$)'`) {
		if !strings.Contains(page, "`"+setting+"`") {
			t.Errorf("docs/flow-control.md lacks the setting %s", setting)
		}
	}
}

func TestSQLPageListsTheWholeSurface(t *testing.T) {
	t.Parallel()
	page := read(t, "docs/sql.md")
	for _, want := range testdb.Value[[]string](t, testdb.New(t), `SELECT array_agg(DISTINCT entry) FROM (
		SELECT format('%s%s(', $1::text, proname) FROM pg_proc WHERE pronamespace = 'stint'::regnamespace AND proname !~ '^_'
		UNION ALL
		SELECT format('| %1$s%2$s%1$s |', $1, relname) FROM pg_class
		WHERE relnamespace = 'stint'::regnamespace AND relkind IN ('r', 'v') AND relname !~ '^_'
		UNION ALL
		SELECT format('| %1$s%2$s%1$s |', $1, code[1]) FROM pg_proc, regexp_matches(prosrc, 'ST\d{3}', 'g') AS code
		WHERE pronamespace = 'stint'::regnamespace) AS surface (entry)`, "`") {
		if !strings.Contains(page, want) {
			t.Errorf("docs/sql.md lacks %q", want)
		}
	}
}
