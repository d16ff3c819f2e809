package migrations_test

import (
	"errors"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/internal/schema"
	"github.com/stintq/stint/migrations"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// versions is the history of a current schema: goose's 0, then each file's number.
func versions(t *testing.T) []int {
	t.Helper()
	names, _ := filepath.Glob("*.sql")
	all := []int{0}
	for _, name := range names {
		version, err := strconv.Atoi(name[:5])
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, version)
	}
	return all
}

func up(t *testing.T, pool *pgxpool.Pool) {
	t.Helper()
	if err := migrations.Up(t.Context(), pool); err != nil {
		t.Fatal(err)
	}
}

func expectCurrent(t *testing.T, pool *pgxpool.Pool) {
	t.Helper()
	got := testdb.Value[[]int](t, pool, `SELECT array_agg(version_id ORDER BY id) FROM stint._migrations`)
	if want := versions(t); !slices.Equal(got, want) {
		t.Errorf("the history is %v, want %v", got, want)
	}
	if err := schema.Check(t.Context(), pool); err != nil {
		t.Error(err)
	}
}

func withParameter(t *testing.T, databaseURL, name, value string) string {
	t.Helper()
	u, err := url.Parse(databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	query := u.Query()
	query.Set(name, value)
	u.RawQuery = query.Encode()
	return u.String()
}

func TestVersionIsTheLastMigration(t *testing.T) {
	if last := slices.Max(versions(t)); last != schema.Version {
		t.Errorf("schema.Version is %d, but the last migration is %d", schema.Version, last)
	}
}

func TestUpLeavesTheApplicationsGooseAlone(t *testing.T) {
	// Not parallel: it uses goose's global registry, as an application may.
	goose.AddNamedMigrationContext("00001_theirs.go", nil, nil)
	defer goose.ResetGlobalMigrations()

	pool := testdb.Connect(t, testdb.Empty(t))
	db := stdlib.OpenDBFromPool(pool)
	defer db.Close()
	theirs, err := goose.NewProvider(goose.DialectPostgres, db, fstest.MapFS{
		"00050_orders.sql": {Data: []byte("-- +goose Up\nCREATE TABLE orders ();\n")},
	})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := theirs.Up(t.Context()); err != nil {
		t.Fatal(err)
	}

	up(t, pool)
	expectCurrent(t, pool)
	got := testdb.Value[[]int](t, pool, `SELECT array_agg(version_id ORDER BY id) FROM goose_db_version`)
	if want := []int{0, 1, 50}; !slices.Equal(got, want) {
		t.Errorf("the application's history is %v, want %v", got, want)
	}
}

func TestEightFirstMigrationsAtOnce(t *testing.T) {
	t.Parallel()
	// With this default, a snapshot taken before the lock would hide the winner's work.
	databaseURL := withParameter(t, testdb.Empty(t), "default_transaction_isolation", "serializable")
	pool, observer := testdb.Connect(t, databaseURL), testdb.Connect(t, databaseURL)

	// A migration that has begun holds them all at the start, where they wait with no timeout.
	gate := testdb.Begin(t, observer)
	testdb.Exec(t, gate, schema.Prepare)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			if err := migrations.Up(t.Context(), pool); err != nil {
				t.Error(err)
			}
		})
	}
	testdb.Await(t, observer, `SELECT count(*) = 8 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`)
	testdb.Exec(t, gate, `ROLLBACK`)
	wg.Wait()
	expectCurrent(t, pool)
}

func TestUpNeedsOneConnectionAndLeavesNothingOnIt(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"} {
		t.Run(mode, func(t *testing.T) {
			databaseURL := withParameter(t, testdb.Empty(t), "default_query_exec_mode", mode)
			pool := testdb.Connect(t, withParameter(t, databaseURL, "pool_max_conns", "1"))
			const session = `SELECT concat_ws(' ', pg_backend_pid(), current_setting('lock_timeout'), current_setting('search_path'),
				(SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()))`
			before := testdb.Value[string](t, pool, session)
			up(t, pool)
			if after := testdb.Value[string](t, pool, session); after != before {
				t.Errorf("the session changed from %q to %q", before, after)
			}
			expectCurrent(t, pool)
		})
	}
}

func TestUpAsAPlainRole(t *testing.T) {
	t.Parallel()
	for name, grant := range map[string]string{
		"database owner": "ALTER DATABASE {database} OWNER TO {role}",
		"schema owner":   "CREATE SCHEMA stint AUTHORIZATION {role}",
	} {
		t.Run(name, func(t *testing.T) {
			databaseURL := testdb.Empty(t)
			pool := testdb.Connect(t, testdb.Role(t, databaseURL, ""))
			if err := migrations.Up(t.Context(), pool); err == nil || !strings.Contains(err.Error(), "connect as the owner") {
				t.Fatalf("with no privilege, got %v, want advice to connect as the owner", err)
			}
			config := pool.Config().ConnConfig
			testdb.Exec(t, testdb.Connect(t, databaseURL),
				strings.NewReplacer("{database}", config.Database, "{role}", config.User).Replace(grant))
			up(t, pool)
			expectCurrent(t, pool)
		})
	}
}

func TestUpAcceptsANewerSchema(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	testdb.Exec(t, pool, `INSERT INTO stint._migrations (version_id, is_applied) VALUES ($1, true)`, schema.Version+1)
	up(t, pool)
}

func TestUpGivesUpOnALockedTable(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	dump := testdb.Begin(t, pool)
	testdb.Exec(t, dump, `LOCK stint.all_jobs, stint.queue_status IN ACCESS SHARE MODE`) // with its tables, as pg_dump does
	up(t, pool)                                                                          // a current schema needs no DDL

	// The last migration only replaces functions and views, so it can run again.
	testdb.Exec(t, pool, `DELETE FROM stint._migrations WHERE version_id = $1`, schema.Version)
	err := migrations.Up(t.Context(), pool)
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); !ok || pgErr.Code != "55P03" || !strings.Contains(err.Error(), "try again") {
		t.Fatalf("got %v, want a lock timeout that says to try again", err)
	}

	testdb.Exec(t, dump, `COMMIT`)
	up(t, pool)
	expectCurrent(t, pool)
}

func TestFailedUpChangesNothing(t *testing.T) {
	t.Parallel()
	pool := testdb.Connect(t, testdb.Empty(t))
	// This breaks the last migration, after the others have run.
	testdb.Exec(t, pool, `CREATE SCHEMA stint; CREATE TABLE stint.all_jobs ()`)
	if err := migrations.Up(t.Context(), pool); err == nil {
		t.Fatal("Up replaced a table with a view")
	}
	got := testdb.Value[[]string](t, pool, `SELECT array_agg(tablename) FROM pg_tables WHERE schemaname = 'stint'`)
	if !slices.Equal(got, []string{"all_jobs"}) {
		t.Errorf("a failed migration left the tables %v", got)
	}
}

func TestSQLInstallsAndUpgrades(t *testing.T) {
	t.Parallel()
	pool := testdb.Connect(t, testdb.Empty(t))
	apply := func(from int) {
		script, err := migrations.SQL(from)
		if err != nil {
			t.Fatal(err)
		}
		testdb.Exec(t, pool, script)
		expectCurrent(t, pool)
	}
	apply(0)
	testdb.Exec(t, pool, `DELETE FROM stint._migrations WHERE version_id = $1`, schema.Version)
	apply(schema.Version - 1)

	for _, from := range []int{-1, schema.Version + 1} {
		if _, err := migrations.SQL(from); err == nil {
			t.Errorf("SQL(%d) accepted a version that does not exist", from)
		}
	}
}
