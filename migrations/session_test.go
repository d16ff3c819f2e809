package migrations_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/migrations"
)

const settingsSQL = `SELECT string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings WHERE name NOT LIKE 'plpgsql.%'`

func TestSQLLeavesAnotherToolsSessionAsItWas(t *testing.T) {
	t.Parallel()
	whole, err := migrations.SQL(0)
	if err != nil {
		t.Fatal(err)
	}
	inner := whole[strings.Index(whole, "\n"):strings.LastIndex(whole, "COMMIT;")]
	for name, c := range map[string]struct{ annotation, script string }{
		"in the tool's transaction": {"", inner},
		"in its own":                {"-- +goose NO TRANSACTION\n", whole},
		"in both":                   {"", whole},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pool := testdb.Connect(t, withParameter(t, testdb.Empty(t), "pool_max_conns", "1"))
			testdb.Exec(t, pool, `CREATE SCHEMA app; SET search_path = app; SET statement_timeout = '1min'; SET lock_timeout = '7s'`)
			before := testdb.Value[string](t, pool, settingsSQL)
			db := stdlib.OpenDBFromPool(pool)
			defer db.Close()
			theirs, err := goose.NewProvider(goose.DialectPostgres, db, fstest.MapFS{"00001_stint.sql": {Data: []byte(
				c.annotation + "-- +goose Up\n-- +goose StatementBegin\n" + c.script + "\n-- +goose StatementEnd\n" +
					"CREATE TABLE seen AS " + settingsSQL + ";\n",
			)}}, goose.WithDisableGlobalRegistry(true))
			if err == nil {
				_, err = theirs.Up(t.Context())
			}
			if err != nil {
				t.Fatal(err)
			}
			expectCurrent(t, pool)
			expectValue(t, pool, before, `TABLE app.seen`)
			expectValue(t, pool, before, settingsSQL)
		})
	}
}

func TestUpMakesOneSchemaWhateverTheSettings(t *testing.T) {
	t.Parallel()
	databaseURL := testdb.Empty(t)
	plain, odd := testdb.Connect(t, databaseURL), withParameter(t, databaseURL, "pool_max_conns", "1")
	for name, value := range map[string]string{
		"client_encoding": "EUC_JP", "standard_conforming_strings": "off", "backslash_quote": "off", "array_nulls": "off",
		"transform_null_equals": "on", "quote_all_identifiers": "on", "check_function_bodies": "off", "row_security": "off",
		"DateStyle": "German", "IntervalStyle": "sql_standard", "TimeZone": "Pacific/Chatham", "search_path": "nowhere",
	} {
		odd = withParameter(t, odd, name, value)
	}
	pool := testdb.Connect(t, odd)
	before := testdb.Value[string](t, pool, settingsSQL)
	up(t, pool)
	expectValue(t, pool, before, settingsSQL)
	if dump(t, plain, "--schema-only") != dump(t, testdb.New(t), "--schema-only") {
		t.Error("the schema differs from one installed under the default settings")
	}

	// A function's body is parsed under its caller's settings.
	expectValue(t, pool, "order # got status 503", `SELECT stint._cause('order 42 got status 503')`)
	expectValue(t, plain, "null", `SELECT string_agg(proname, ' ') FROM pg_proc WHERE pronamespace = 'stint'::regnamespace
		AND regexp_replace(prosrc, $$--[^\n]*|\mE'[^']*'$$, '', 'g') ~ '\\' AND ('standard_conforming_strings=on' = ANY (proconfig)) IS NOT TRUE`)
}

func TestUpNamesAReadOnlyDefault(t *testing.T) {
	t.Parallel()
	err := migrations.Up(t.Context(), testdb.Connect(t, withParameter(t, testdb.Empty(t), "default_transaction_read_only", "on")))
	if err == nil || !strings.Contains(err.Error(), "default_transaction_read_only") {
		t.Errorf("got %v, want the setting's name", err)
	}
}
