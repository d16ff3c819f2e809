package releases

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/internal/freshdb"
)

// A database is a release's dump, restored. It has a pool for its owner, and for a role with each access.
type database struct {
	owner *pgxpool.Pool
	as    map[string]*pgxpool.Pool
}

// makeCurrent moves the dump's times forward, as if its worker had died just now, so that retention,
// leases and due times are the same on any day. Outbound keys derive from created_at, and statistics
// are keyed by the minute, so those stay.
const makeCurrent = `
DO $$
DECLARE
    shift interval := make_interval(secs => floor(extract(epoch FROM now() - (SELECT max(seen_at) FROM stint.workers))) - 1);
    r record;
BEGIN
    FOR r IN
        SELECT table_name, string_agg(format('%I = %1$I + $1', column_name), ', ') AS changes
        FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
        WHERE table_schema = 'stint' AND table_type = 'BASE TABLE' AND udt_name = 'timestamptz'
          AND column_name <> 'created_at' AND table_name <> '_statistics'
        GROUP BY table_name
    LOOP
        EXECUTE format('UPDATE stint.%I SET %s', r.table_name, r.changes) USING shift;
    END LOOP;
END
$$`

func restore(t *testing.T, release string) database {
	t.Helper()
	databaseURL := testdb.Empty(t)
	d := database{testdb.Connect(t, databaseURL), map[string]*pgxpool.Pool{}}

	// Roles belong to the server, which other tests share, so each restore renames them.
	prefix, password := freshdb.Name()+"_", rand.Text()
	for _, access := range []string{"producer", "worker", "reader", "operator"} {
		testdb.Exec(t, d.owner, fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", prefix+access, password))
		t.Cleanup(func() { testdb.Exec(t, d.owner, fmt.Sprintf("DROP OWNED BY %s; DROP ROLE %[1]s", prefix+access)) })
		u, err := url.Parse(databaseURL)
		check(t, err)
		u.User = url.UserPassword(prefix+access, password)
		d.as[access] = testdb.Connect(t, u.String())
	}
	if _, err := d.owner.Exec(t.Context(), strings.ReplaceAll(read(t, release, "database.sql"), "dumped_role_", prefix)); err != nil {
		t.Fatalf("restore %s: %v", release, err)
	}
	d.owner.Reset() // A dump changes its session's settings.
	testdb.Exec(t, d.owner, makeCurrent)
	return d
}
