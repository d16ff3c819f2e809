package deploy

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/migrations"
)

// siteWithRoles installs the schema as a role that may only create schemas, and makes a role for each access.
func siteWithRoles(t *testing.T, url string) site {
	t.Helper()
	s := site{witness: withEffects(t, withParameter(t, url, "search_path", "public")), owner: testdb.Role(t, url, "")}
	testdb.Exec(t, s.witness, "GRANT CREATE ON DATABASE "+s.witness.Config().ConnConfig.Database+" TO "+parseURL(t, s.owner).User.Username())
	owner := testdb.Connect(t, s.owner)
	check(t, migrations.Up(t.Context(), owner))
	for access, role := range map[string]*string{"producer": &s.producer, "worker": &s.worker, "operator": &s.operator, "reader": &s.reader} {
		*role = testdb.Role(t, url, "")
		testdb.Exec(t, owner, `SELECT stint.grant_access($1, $2)`, parseURL(t, *role).User.Username(), access)
	}
	return s
}

func TestEachAccessAllowsItsOwnJobAndNothingMore(t *testing.T) {
	t.Parallel()
	s := siteWithRoles(t, testdb.Empty(t))
	s.lifeCycle(t)

	allowed := map[string]string{
		`SELECT stint.enqueue('q')`:                     "producer worker operator",
		`SELECT stint.cancel(1)`:                        "producer worker operator",
		`SELECT stint._rescue(0)`:                       "worker",
		`SELECT stint._prune(1)`:                        "worker",
		`SELECT stint.configure_queue('q', '{}')`:       "worker operator",
		`SELECT stint.replay(1)`:                        "operator",
		`SELECT stint.discard(1)`:                       "operator",
		`SELECT stint.erase(1)`:                         "operator",
		`SELECT FROM stint.all_jobs`:                    "producer worker operator reader",
		`SELECT FROM stint.queue_status`:                "operator reader",
		`SELECT FROM stint.audit_log`:                   "operator reader",
		`SELECT stint.grant_access(user, 'operator')`:   "",
		`DELETE FROM stint.jobs`:                        "",
		`DELETE FROM stint.audit_log`:                   "",
		`UPDATE stint.dead_letters SET payload = '{}'`:  "",
		`SELECT setval('stint._job_ids', 1)`:            "",
		`CREATE TABLE stint.extra (n integer NOT NULL)`: "",
	}
	for access, url := range map[string]string{"producer": s.producer, "worker": s.worker, "operator": s.operator, "reader": s.reader} {
		pool := testdb.Connect(t, url)
		for sql, who := range allowed {
			_, err := pool.Exec(t.Context(), sql)
			pgErr, _ := errors.AsType[*pgconn.PgError](err)
			if denied := pgErr != nil && pgErr.Code == "42501"; denied == slices.Contains(strings.Fields(who), access) {
				t.Errorf("as a %s, %s gave %v", access, sql, err)
			}
		}
	}
}

// decoys shadows each built-in function that the schema's text ($1) names, the comparisons of its
// usual types, and its tables. A decoy does the real thing for the session's own role, and raises
// if it is reached with the rights of another.
const decoys = `
WITH signature AS (
	SELECT p.*, oidvectortypes(p.proargtypes) AS types,
	       (SELECT coalesce(string_agg('$' || n, ', '), '') FROM generate_series(1, p.pronargs) AS n) AS arguments
	FROM pg_proc AS p
	WHERE p.pronamespace = 'pg_catalog'::regnamespace AND p.prokind = 'f' AND NOT p.proretset AND p.provariadic = 0
	  AND NOT EXISTS (SELECT FROM pg_type AS t WHERE t.typtype = 'p' AND t.oid = ANY (p.proargtypes::oid[] || p.prorettype))
), operator AS (
	SELECT * FROM pg_operator WHERE oprname IN ('=', '<', '>', '<=', '>=', '<>', '+', '-') AND oprleft = oprright
	  AND oprleft = ANY ('{text,integer,bigint,timestamptz}'::regtype[])
)
SELECT 'CREATE SCHEMA decoy; GRANT USAGE ON SCHEMA decoy TO PUBLIC;' || (
	SELECT string_agg(format($f$CREATE FUNCTION decoy.%1$I(%2$s) RETURNS %3$s LANGUAGE plpgsql AS $b$ BEGIN
		IF current_user OPERATOR(pg_catalog.<>) session_user THEN RAISE 'reached decoy.%1$s as %%', current_user; END IF;
		RETURN pg_catalog.%1$I(%4$s); END $b$;$f$, proname, types, prorettype::regtype, arguments), '')
	FROM signature WHERE proname IN (SELECT (regexp_matches($1, '(\w+)\(', 'g'))[1]) OR oid IN (SELECT oprcode FROM operator)
) || (
	SELECT string_agg(format('CREATE OPERATOR decoy.%s (LEFTARG = %2$s, RIGHTARG = %2$s, FUNCTION = decoy.%3$s);', oprname, oprleft::regtype, oprcode), '') FROM operator
) || (
	SELECT string_agg(format('CREATE TABLE decoy.%I ();', name), '')
	FROM unnest('{jobs,queues,dead_letters,finished_jobs,workers,_migrations,pg_locks,pg_class,pg_namespace,pg_roles,pg_stat_activity}'::text[]) AS name
)`

func TestLifeCycleWithDecoysFirstOnTheSearchPath(t *testing.T) {
	t.Parallel()
	url := testdb.Empty(t)
	script, err := migrations.SQL(0)
	check(t, err)
	admin := testdb.Connect(t, url)
	testdb.Exec(t, admin, testdb.Value[string](t, admin, decoys, script))
	setDefaults(t, url, `search_path = decoy, pg_catalog, public`)
	siteWithRoles(t, url).lifeCycle(t)

	// The decoys do catch a function that does not pin its path.
	testdb.Exec(t, admin, `CREATE FUNCTION public.careless() RETURNS timestamptz LANGUAGE plpgsql SECURITY DEFINER AS 'BEGIN RETURN clock_timestamp(); END'`)
	if _, err := testdb.Connect(t, testdb.Role(t, url, "")).Exec(t.Context(), `SELECT public.careless()`); err == nil || !strings.Contains(err.Error(), "reached decoy") {
		t.Errorf("a careless function gave %v", err)
	}
}
