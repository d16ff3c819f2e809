// Package testdb gives each test a database of its own on a real PostgreSQL server.
//
// The server is the one at TEST_DATABASE_URL, whose role must be a superuser, or else a private one
// that starts on first use, and is downloaded if need be. A test that cannot get a database fails.
package testdb

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/freshdb"
	_ "github.com/stintq/stint/internal/localpg/download" // for a machine with no Postgres
	"github.com/stintq/stint/migrations"
)

var migrated = freshdb.NewTemplate(migrations.SQL, migrations.Up)

// Main runs a package's tests, then stops the private server, and returns the exit code.
//
//	func TestMain(m *testing.M) { testdb.Main(m) }
func Main(m *testing.M) int {
	if flag.Lookup("rapid.seed") != nil {
		_ = flag.Set("rapid.seed", strconv.FormatUint(Seed(), 10))
	}
	code := m.Run()
	if err := freshdb.Stop(); err != nil {
		fmt.Fprintln(os.Stderr, "testdb:", err)
	}
	return code
}

// New returns a pool of 8 connections to a fresh, migrated database that lasts as long as the test.
func New(t testing.TB) *pgxpool.Pool {
	t.Helper()
	return Connect(t, URL(t))
}

// URL returns the URL of a fresh, migrated database that lasts as long as the test.
func URL(t testing.TB) string {
	t.Helper()
	return migrated.Clone(t)
}

// Empty returns the URL of a fresh database with no schema, which lasts as long as the test.
func Empty(t testing.TB) string {
	t.Helper()
	return freshdb.Empty(t)
}

// OwnServer is URL on a server that lasts as long as the test, for one that other databases would
// disturb, or that changes the server. It costs a second.
func OwnServer(t testing.TB) string {
	t.Helper()
	server, err := freshdb.StartServer(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Stop(); err != nil {
			t.Error(err)
		}
	})
	pool := Connect(t, server.URL())
	defer pool.Close()
	if err := migrations.Up(t.Context(), pool); err != nil {
		t.Fatal(err)
	}
	return server.URL()
}

// Connect returns a pool that is closed when the test ends. It has 8 connections, unless the URL
// sets pool_max_conns. Its URL is pool.Config().ConnString().
func Connect(t testing.TB, databaseURL string) *pgxpool.Pool {
	t.Helper()
	return freshdb.Connect(t, databaseURL)
}

// Role returns databaseURL as a fresh login role, which stint.grant_access has given that access.
// With an empty access, the role has no privileges.
func Role(t testing.TB, databaseURL, access string) string {
	t.Helper()
	u, err := url.Parse(databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	name, password := freshdb.Name(), rand.Text()
	mustRun(t, databaseURL, fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", name, password))
	t.Cleanup(func() {
		mustRun(t, databaseURL, fmt.Sprintf("REASSIGN OWNED BY %[1]s TO CURRENT_USER; DROP OWNED BY %[1]s; DROP ROLE %[1]s", name))
	})
	if access != "" {
		mustRun(t, databaseURL, "SELECT stint.grant_access($1, $2)", name, access)
	}
	u.User = url.UserPassword(name, password)
	return u.String()
}

// mustRun runs sql on a connection of its own, so that nothing stays open between tests.
func mustRun(t testing.TB, databaseURL, sql string, args ...any) {
	t.Helper()
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(ctx)
	Exec(t, conn, sql, args...)
}
