package schema_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/internal/schema"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestCheckSaysToMigrate(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	for _, step := range []struct{ sql, want string }{
		{`DELETE FROM stint._migrations WHERE version_id > 1`, "have version 1, need"},
		{`DROP TABLE stint._migrations`, "not installed"},
		{`DROP SCHEMA stint CASCADE`, "not installed"},
	} {
		testdb.Exec(t, pool, step.sql)
		err := schema.Check(t.Context(), pool)
		if !errors.Is(err, schema.ErrOutdated) || !strings.Contains(err.Error(), step.want) || !strings.Contains(err.Error(), `"stint migrate"`) {
			t.Errorf("after %s: got %v, want ErrOutdated with %q and the command to run", step.sql, err, step.want)
		}
	}
}

func TestCheckPassesOnlyForRolesWithAccess(t *testing.T) {
	t.Parallel()
	databaseURL := testdb.URL(t)
	err := schema.Check(t.Context(), testdb.Connect(t, testdb.Role(t, databaseURL, "")))
	if err == nil || errors.Is(err, schema.ErrOutdated) || !strings.Contains(err.Error(), "stint.grant_access") {
		t.Errorf("with no access: got %v, want advice to call stint.grant_access", err)
	}
	for _, access := range []string{"producer", "worker", "operator", "reader"} {
		if err := schema.Check(t.Context(), testdb.Connect(t, testdb.Role(t, databaseURL, access))); err != nil {
			t.Errorf("as %s: %v", access, err)
		}
	}
}
