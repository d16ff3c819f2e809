// Package sql_test tests the schema's functions directly, calling them as a worker does.
package sql_test

import (
	"context"
	"errors"
	"flag"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/dev/testdb"
)

func TestMain(m *testing.M) {
	// The command line overrides these: -rapid.checks=5000 explores further.
	for name, value := range map[string]string{"checks": "40", "steps": "80", "nofailfile": "true"} {
		if err := flag.Set("rapid."+name, value); err != nil {
			panic(err)
		}
	}
	// A rescue reads the advisory locks of every database, and other packages' tests lock small numbers.
	serial.Store(1 << 20)
	testdb.Main(m)
}

// database makes a test parallel and gives it a fresh database.
func database(t *testing.T) *pgxpool.Pool {
	t.Helper()
	t.Parallel()
	return testdb.New(t)
}

// enqueue passes arguments, which are SQL, to stint.enqueue.
func enqueue(t testing.TB, db testdb.DB, arguments string) int64 {
	t.Helper()
	return testdb.Value[int64](t, db, "SELECT stint.enqueue("+arguments+")")
}

// fill enqueues n jobs in bulk. fields are the arguments of jsonb_build_object, and may use i.
func fill(t testing.TB, db testdb.DB, n int, fields string) []int64 {
	t.Helper()
	return testdb.Value[[]int64](t, db, `SELECT array_agg(id) FROM stint.enqueue_many((
		SELECT jsonb_agg(jsonb_build_object(`+fields+`)) FROM generate_series(1, $1::integer) AS i))`, n)
}

func configure(t testing.TB, db testdb.DB, queue, settings string) {
	t.Helper()
	testdb.Exec(t, db, `SELECT stint.configure_queue($1, $2)`, queue, settings)
}

func commit(t testing.TB, tx pgx.Tx) {
	t.Helper()
	if err := tx.Commit(context.Background()); err != nil {
		t.Fatalf("commit: %v", err)
	}
}

func rollback(t testing.TB, tx pgx.Tx) {
	t.Helper()
	if err := tx.Rollback(context.Background()); err != nil {
		t.Fatalf("rollback: %v", err)
	}
}

// try runs a statement and returns its SQLSTATE, which is empty if it succeeded.
func try(db testdb.DB, sql string, args ...any) string {
	_, err := db.Exec(context.Background(), sql, args...)
	return sqlState(err)
}

func sqlState(err error) string {
	if err == nil {
		return ""
	}
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return err.Error()
}

func expect[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// expectQuery checks the single value that a query returns.
func expectQuery[T comparable](t testing.TB, db testdb.DB, want T, sql string, args ...any) {
	t.Helper()
	expect(t, sql, testdb.Value[T](t, db, sql, args...), want)
}

func expectState(t testing.TB, db testdb.DB, id int64, want string) {
	t.Helper()
	expectQuery(t, db, want, `SELECT coalesce(string_agg(state, ' and '), 'gone') FROM stint.all_jobs WHERE id = $1`, id)
}

// expectLeases checks which jobs were leased, in any order.
func expectLeases(t testing.TB, leases []lease, want ...int64) []lease {
	t.Helper()
	got, _ := columns(leases)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Fatalf("leased jobs %v, want %v", got, want)
	}
	return leases
}
