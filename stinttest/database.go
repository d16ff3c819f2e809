package stinttest

import (
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/freshdb"
	"github.com/stintq/stint/migrations"
)

var migrated = freshdb.NewTemplate(migrations.SQL, migrations.Up)

// Database returns a pool on a new database that has stint's schema and nothing else, and is
// dropped when the test ends. Its URL is pool.Config().ConnString().
//
// The server is the one at TEST_DATABASE_URL, whose role needs CREATEDB. The first call leaves a
// database named stint_template_… there, which later calls and runs copy; it may be dropped between
// runs. If the variable is not set, an installed Postgres is started for this process alone, and
// ends with it. A test that cannot get a database fails.
func Database(t testing.TB) *pgxpool.Pool {
	t.Helper()
	return freshdb.Connect(t, migrated.Clone(t))
}
