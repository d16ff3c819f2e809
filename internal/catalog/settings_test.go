package catalog_test

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stintq/stint/internal/catalog"
	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
)

// kinds has each kind's column type, a value that it takes, and JSON that it refuses for queue "q".
var kinds = map[catalog.Kind]struct {
	column string
	good   any
	bad    string
}{
	catalog.Bool:     {"boolean", true, `"yes"`},
	catalog.Name:     {"text", "q", `""`},
	catalog.Queue:    {"text", "other", `"q"`},
	catalog.Count:    {"integer", 7, `0.5`},
	catalog.Rate:     {"double precision", 0.5, `0`},
	catalog.Duration: {"interval", 90 * time.Second, `"-1 hour"`},
}

func TestGoAndSQLHaveTheSameSettings(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	for table, of := range map[string]struct {
		settings []catalog.Setting
		structs  []any
	}{
		"stint.queues":   {catalog.QueueSettings, []any{jobs.Settings{}, jobs.Changes{}}},
		"stint.settings": {catalog.GlobalSettings, []any{jobs.GlobalSettings{}, jobs.GlobalChanges{}}},
	} {
		var columns, fields []string
		for _, s := range of.settings {
			columns, fields = append(columns, s.Name+" "+kinds[s.Kind].column), append(fields, s.Field)
		}
		wantSame(t, table, testdb.Value[[]string](t, pool, `
			SELECT array_agg(attname || ' ' || atttypid::regtype) FROM pg_attribute
			WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped AND attname !~ '^(_.*|name|guarantee)$'`,
			table), columns)
		for _, value := range of.structs {
			var got []string
			for field := range reflect.TypeOf(value).Fields() {
				if !slices.Contains([]string{"Name", "Guarantee", "Reset"}, field.Name) {
					got = append(got, field.Name)
				}
			}
			wantSame(t, reflect.TypeOf(value).String(), got, fields)
		}
	}
}

func TestEachSettingIsCheckedStoredAndResetAsItsRowSays(t *testing.T) {
	t.Parallel()
	pool, ctx := testdb.New(t), t.Context()
	configure := func(changes jobs.Changes) jobs.Settings {
		t.Helper()
		if err := jobs.Configure(ctx, pool, "q", changes); err != nil {
			t.Fatal(err)
		}
		settings, err := jobs.GetSettings(ctx, pool, "q")
		if err != nil {
			t.Fatal(err)
		}
		return settings
	}
	defaults := configure(jobs.Changes{})
	for _, s := range catalog.QueueSettings {
		kind, changes, want := kinds[s.Kind], jobs.Changes{}, defaults
		s.Set(&changes, kind.good)
		s.Set(&want, kind.good)
		if got := configure(changes); got != want {
			t.Errorf("setting %s gave %+v, want %+v", s.Name, got, want)
		}
		if got := configure(jobs.Changes{Reset: []string{s.Name}}); got != defaults || s.Get(got) != s.Default {
			t.Errorf("resetting %s gave %+v, want the default, %v", s.Name, got, s.Default)
		}
		if _, err := pool.Exec(ctx, `SELECT stint.configure_queue('q', $1)`, `{"`+s.Name+`": `+kind.bad+`}`); err == nil {
			t.Errorf("%s took %s", s.Name, kind.bad)
		}
	}
	for _, column := range []string{"name", "guarantee", "ctid", "keep_audit"} {
		if jobs.Configure(ctx, pool, "q", jobs.Changes{Reset: []string{column}}) == nil {
			t.Errorf("%s was taken for a queue's setting", column)
		}
	}
}

func TestANewColumnIsASettingWithNoChangeToAFunction(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	testdb.Exec(t, pool, `ALTER TABLE stint.queues ADD COLUMN cool_off interval NOT NULL DEFAULT '5 minutes'`)
	for _, step := range [][2]string{{`{"cool_off": "1 hour"}`, "01:00:00"}, {`{"cool_off": null}`, "00:05:00"}} {
		testdb.Exec(t, pool, `SELECT stint.configure_queue('q', $1)`, step[0])
		if got := testdb.Value[string](t, pool, `SELECT cool_off::text FROM stint.queues`); got != step[1] {
			t.Errorf("%s gave %s, want %s", step[0], got, step[1])
		}
	}
}
