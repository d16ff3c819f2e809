package stinttest_test

import (
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/stinttest"
)

func TestADatabaseLastsOneTest(t *testing.T) {
	t.Parallel()
	pool := stinttest.Database(t)
	var name string
	t.Run("inner", func(t *testing.T) {
		inner := stinttest.Database(t)
		name = testdb.Value[string](t, inner, `SELECT current_database()`)
		testdb.Exec(t, inner, `SELECT stint.enqueue('charges', '{"cents": 1}')`)
		stinttest.AssertEnqueued(t, inner, charges, charge{1})
		stinttest.AssertEnqueued(t, pool, charges)
	})
	if testdb.Value[bool](t, pool, `SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1)`, name) {
		t.Errorf("database %s outlived its test", name)
	}
}

// A process finds its server once, so this runs the test above in others.
func TestDatabaseNeedsOnlyCreatedb(t *testing.T) {
	t.Parallel()
	adminURL := testdb.Empty(t)
	admin := testdb.Connect(t, adminURL)
	u, err := url.Parse(testdb.Role(t, adminURL, ""))
	if err != nil {
		t.Fatal(err)
	}
	role := u.User.Username()
	u.RawQuery = strings.TrimPrefix(u.RawQuery+"&pool_max_conns=2&dbname="+u.Path[1:], "&")
	run := func() (string, error) {
		child := exec.Command(os.Args[0], "-test.run=^TestADatabaseLastsOneTest$")
		child.Env = append(os.Environ(), "TEST_DATABASE_URL="+u.String())
		output, err := child.CombinedOutput()
		return string(output), err
	}

	fix := `ALTER ROLE "` + role + `" CREATEDB`
	if output, err := run(); err == nil || !strings.Contains(output, fix) {
		t.Fatalf("a role with no privileges gave %v and\n%swant a failure with %s", err, output, fix)
	}
	testdb.Exec(t, admin, fix)
	if output, err := run(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	left := testdb.Value[[]string](t, admin, `SELECT ARRAY(SELECT datname::text FROM pg_database WHERE datdba = to_regrole($1))`, role)
	for _, name := range left {
		testdb.Exec(t, admin, "DROP DATABASE "+name)
	}
	if len(left) != 1 || !strings.HasPrefix(left[0], "stint_template_") {
		t.Errorf("it left %q, want only a template", left)
	}
}

func TestUsersDoNotLinkThePostgresDownloader(t *testing.T) {
	t.Parallel()
	list := exec.Command("go", "list", "-deps", ".")
	list.Stderr = t.Output()
	output, err := list.Output()
	if got := string(output); err != nil || !strings.Contains(got, "pgxpool") || strings.Contains(got, "embedded-postgres") {
		t.Errorf("go list gave %v and\n%s", err, got)
	}
}
