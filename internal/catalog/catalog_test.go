package catalog_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stintq/stint/inspect"
	"github.com/stintq/stint/internal/catalog"
	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func wantSame(t *testing.T, what string, got, want []string) {
	t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("%s has %v, and the catalog has %v", what, got, want)
	}
}

// constants returns the values of package jobs' string constants of one type.
func constants(t *testing.T, typeName string) (values []string) {
	t.Helper()
	files, _ := filepath.Glob("../../jobs/*.go")
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`\w +`+typeName+` += "(\w+)"`).FindAllSubmatch(source, -1) {
			values = append(values, string(match[1]))
		}
	}
	return values
}

// documented returns the values that a column's comment lists, as in "a, b or c.".
func documented(t *testing.T, db testdb.DB, relation, column string) []string {
	t.Helper()
	comment := testdb.Value[string](t, db,
		`SELECT col_description(attrelid, attnum) FROM pg_attribute WHERE attrelid = $1::text::regclass AND attname = $2`, relation, column)
	list, _, _ := strings.Cut(comment, ".")
	return regexp.MustCompile(`, | or `).Split(list, -1)
}

func TestGoAndSQLHaveTheSameStates(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	wantSame(t, "package jobs", constants(t, "State"), catalog.StateNames())
	wantSame(t, "the comment on stint.all_jobs.state", documented(t, pool, "stint.all_jobs", "state"), catalog.StateNames())
	for _, state := range catalog.States {
		testdb.Exec(t, pool, `SELECT FROM stint.matching(jsonb_build_object('state', $1::text))`, state.Name)
		if live := testdb.Value[bool](t, pool, `SELECT stint._is_live($1)`, state.Name); live != (state.Phase == catalog.Live) {
			t.Errorf("stint._is_live(%q) is %v, unlike the catalog", state.Name, live)
		}
	}
}

func TestEveryFinishedStateCanBeListed(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	for _, state := range catalog.States {
		if state.Phase != catalog.Finished {
			continue
		}
		id := testdb.Value[int64](t, pool, `SELECT stint.enqueue('q')`)
		testdb.Exec(t, pool, `SELECT stint._finish_many(ARRAY[$1::bigint], $2)`, id, state.Name)
		page, err := inspect.Jobs(t.Context(), pool, inspect.JobFilter{State: jobs.State(state.Name)})
		if err != nil || len(page.Jobs) != 1 || page.Jobs[0].ID != id {
			t.Errorf("%s: got %+v and %v, want job %d", state.Name, page, err, id)
		}
	}
}

func TestGoAndSQLHaveTheSameReasons(t *testing.T) {
	t.Parallel()
	pool, all := testdb.New(t), catalog.ReasonNames()
	wantSame(t, "package jobs", constants(t, "Reason"), all)
	wantSame(t, "the comment on stint.dead_letters.reason", documented(t, pool, "stint.dead_letters", "reason"), all)
	wantSame(t, "stint._needs_force",
		testdb.Value[[]string](t, pool, `SELECT array_agg(r) FROM unnest($1::text[]) AS r WHERE stint._needs_force(r)`, all),
		catalog.InDoubtReasons())
}
