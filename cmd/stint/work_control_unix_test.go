//go:build unix

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/stintq/stint/internal/dev/testdb"
)

// drainFile runs "stint work --drain" on a file.
func drainFile(t *testing.T, url, file string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "stint.yaml")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	root := newRoot()
	root.SetArgs([]string{"work", "--drain", "--log-level", "error", "--config", path, "--database-url", url})
	if err := root.ExecuteContext(t.Context()); err != nil {
		t.Fatal(err)
	}
}

const outcomesSQL = `SELECT string_agg(concat_ws(' ', coalesce(reason, state), coalesce(result::text, last_error)), E'\n' ORDER BY id) FROM stint.all_jobs`

func TestWorkLooksUpEachCustomersEndpoint(t *testing.T) {
	t.Parallel()
	secret := strings.Repeat("c2Vj", 8)
	verifier, _ := standard.NewWebhook(secret)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path == "/gone" {
			w.WriteHeader(http.StatusGone)
			return
		}
		_, _ = fmt.Fprint(w, verifier.Verify(body, r.Header), " ", secret, r.Header.Get("Stint-Job-Id"))
	}))
	defer server.Close()
	url := testdb.URL(t)
	pool := testdb.Connect(t, url)
	testdb.Exec(t, pool, fmt.Sprintf(`CREATE TABLE endpoints AS SELECT * FROM (VALUES
		('well', '%[1]s', '%[2]s'), ('gone', '%[1]s/gone', NULL), ('weak', '%[1]s', 'changeme'), ('twice', '%[1]s', NULL), ('twice', '%[1]s', NULL)
		) AS e (customer, url, secret);
		SELECT stint.enqueue('hooks', tenant => t) FROM unnest('{well,gone,weak,twice,none}'::text[]) AS t;
		SELECT stint.enqueue('guarded', tenant => 'well')`, server.URL, secret))
	drainFile(t, url, `
queues:
  hooks:
    http:
      endpoint: SELECT url, secret FROM endpoints WHERE customer = $2->>'tenant'
      allow: [127.0.0.1]
    guarantee: at-least-once
    discard_statuses: [410]
    break_after: 5
    tenants:
      well: {rate: 5}
  guarded:
    http: {endpoint: "SELECT replace(url, 'http:', 'https:') FROM endpoints WHERE customer = $2->>'tenant'"}
    guarantee: at-most-once
`)
	got := strings.Split(testdb.Value[string](t, pool, outcomesSQL), "\n")
	for i, want := range []string{
		`succeeded "<nil> [endpoint]"`, "discarded HTTP 410 Gone", "permanent the endpoint's secret: a secret needs 24 bytes",
		"permanent the endpoint's statement returned several rows", "discarded the job has no endpoint", "permanent the endpoint's address, ",
	} {
		if !strings.HasPrefix(got[i], want) {
			t.Errorf("job %d: got %s, want %s", i+1, got[i], want)
		}
	}
	if got := testdb.Value[string](t, pool, `SELECT name || ' ' || rate FROM stint.tenants`); got != "well 5" {
		t.Error(got)
	}
}

func TestWorkHandlersDiscardKeepLogsAndReadBlockers(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t)
	pool := testdb.Connect(t, url)
	testdb.Exec(t, pool, `CREATE FUNCTION drop_it(jsonb) RETURNS void LANGUAGE plpgsql AS $$BEGIN RAISE 'left' USING ERRCODE = 'ST204'; END$$;
		SELECT stint.enqueue('level'); SELECT stint.enqueue('drops'); SELECT stint.enqueue('exits');
		SELECT stint.enqueue('program', '7', options => '{"after": [1]}');
		SELECT stint.enqueue('statement', options => '{"after": [1, 2], "regardless": true}')`)
	drainFile(t, url, `
queues:
  level: {sql: "SELECT current_setting('transaction_isolation')", isolation: serializable, rank: -1}
  drops: {sql: drop_it}
  exits: {command: [sh, -c, "echo no account >&2; exit 66"], guarantee: at-least-once, discard_exit_codes: [66], keep_logs: true}
  program: {command: cat, guarantee: at-least-once, with_blockers: true}
  statement:
    sql: SELECT array_agg(state ORDER BY blocker_id) FROM stint.blockers WHERE job_id = ($2->>'id')::bigint
`)
	want := `succeeded "serializable"
discarded ERROR: left (SQLSTATE ST204)
discarded exit status 66: no account
succeeded {"payload": 7, "blockers": [{"id": 1, "queue": "level", "state": "succeeded", "result": "serializable"}]}
succeeded ["succeeded", "discarded"]`
	if got := testdb.Value[string](t, pool, outcomesSQL); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if got := testdb.Value[string](t, pool, `SELECT text FROM stint.logs WHERE job_id = 3`); got != "no account\n" {
		t.Errorf("the kept log is %q", got)
	}
}
