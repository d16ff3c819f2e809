//go:build unix

// The example needs no Go. This test runs its files as they are, with the real command.
package nogo_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/stinttest"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestASignupReachesAFunctionAnEndpointAndAScript(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(".")); err != nil {
		t.Fatal(err)
	}
	build := exec.Command("go", "build", "-buildvcs=false", "-o", dir, "github.com/stintq/stint/cmd/stint")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	pool := stinttest.Database(t)
	testdb.Exec(t, pool, read(t, "schema.sql"))
	testdb.Exec(t, pool, `INSERT INTO signups (email, plan) VALUES ('a@example.com', 'team'), ('b@example.com', 'gold')`)
	testdb.Exec(t, pool, `BEGIN; INSERT INTO signups (email, plan) VALUES ('c@example.com', 'solo'); ROLLBACK`)

	work := exec.CommandContext(t.Context(), "./stint", "work", "--drain")
	work.Dir, work.Stderr = dir, t.Output()
	work.Env = append(os.Environ(), "DATABASE_URL="+pool.Config().ConnString(), "CRM_URL="+startCRM(t))
	if err := work.Run(); err != nil {
		t.Fatal(err)
	}

	expect := func(query, want string) {
		t.Helper()
		if got := testdb.Value[string](t, pool, "SELECT ("+query+")::text"); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", query, got, want)
		}
	}
	expect(`SELECT (email, days) FROM trials JOIN signups ON id = signup_id`, "(a@example.com,30)")
	expect(`SELECT (queue, reason, payload->>'email') FROM stint.dead_letters`, "(trials,permanent,b@example.com)")
	expect(`SELECT array_agg(result->>'email' ORDER BY id) FROM stint.finished_jobs WHERE queue = 'crm'`,
		"{a@example.com,b@example.com}")

	const export = ` FROM stint.finished_jobs WHERE queue = 'exports' AND payload->>'email' = 'a@example.com'`
	file := testdb.Value[string](t, pool, `SELECT result #>> '{}'`+export)
	expect(`SELECT payload`+export, read(t, filepath.Join(dir, file)))
}

// startCRM runs the endpoint on a free port until the test ends.
func startCRM(t *testing.T) (url string) {
	t.Helper()
	crm := exec.CommandContext(t.Context(), "python3", "crm.py", "0")
	crm.Stderr = t.Output()
	stdout, err := crm.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := crm.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = crm.Wait() })
	if _, err := fmt.Fscanln(stdout, &url); err != nil {
		t.Fatal("crm.py printed no URL: ", err)
	}
	return url
}

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
