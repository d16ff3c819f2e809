package handler

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/worker"
)

func statement(t *testing.T, sql string) Statement {
	t.Helper()
	s, err := ParseStatement(sql)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return s
}

func TestSQLOutcomes(t *testing.T) {
	t.Parallel()
	want := map[string]string{
		`double`:                            `succeeded 42`,
		`public."Void"`:                     `succeeded`,
		`SELECT $1->>'n';`:                  `succeeded "21"`,
		`SELECT $1 -- $3; 'x`:               `succeeded {"n": 21, "big": 12345678901234567890.10}`,
		`SELECT $2->'attempt'`:              `succeeded 1`,
		`SELECT $2->'attempt' a, $1->'n' n`: `succeeded {"a": 1, "n": 21}`,
		`SELECT 1 WHERE false`:              `succeeded`,
		`SELECT NULL::int`:                  `succeeded`,
		`SELECT ''`:                         `succeeded ""`,
		`SELECT FROM generate_series(1, 3)`: `succeeded`,
		`SELECT 1.10 n, date '2030-01-02' d, ARRAY[true] a, '\x01'::bytea b, '00000000-0000-0000-0000-000000000001'::uuid u`: `succeeded {"a": [true], "b": "\\x01", "d": "2030-01-02", "n": 1.10, "u": "00000000-0000-0000-0000-000000000001"}`,
		`SELECT $a$ $1; $a$ || E'\'$2' || '$3' /* /* ; */ $4 */`:                                                             `succeeded " $1; '$2$3"`,
		`INSERT INTO effects VALUES (1)`:                                                                `succeeded`,
		`INSERT INTO effects VALUES (refuse($1))`:                                                       `permanent ERROR: no ${TOKEN} (SQLSTATE ST422)`,
		`INSERT INTO deferred VALUES (1), (1)`:                                                          `scheduled commit: ERROR: duplicate key value violates unique constraint "once" (SQLSTATE 23505)`,
		`INSERT INTO effects VALUES (2) RETURNING refuse($1)`:                                           `permanent ERROR: no ${TOKEN} (SQLSTATE ST422)`,
		`WITH e AS (INSERT INTO effects VALUES (3)) SELECT 1 / (2 - n) FROM generate_series(1, 2) AS n`: `scheduled ERROR: division by zero (SQLSTATE 22012)`,
	}
	for _, mode := range []string{"cache_statement", "exec", "simple_protocol"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			url := testdb.URL(t)
			separator := map[bool]string{true: "&", false: "?"}[strings.Contains(url, "?")]
			pool := testdb.Connect(t, url+separator+"default_query_exec_mode="+mode)
			testdb.Exec(t, pool, `
				CREATE TABLE effects (n int);
				CREATE TABLE deferred (n int CONSTRAINT once UNIQUE DEFERRABLE INITIALLY DEFERRED);
				CREATE FUNCTION double(p jsonb) RETURNS int LANGUAGE sql RETURN (p->>'n')::int * 2;
				CREATE FUNCTION "Void"(p jsonb) RETURNS void LANGUAGE plpgsql AS 'BEGIN END';
				CREATE FUNCTION refuse(p jsonb) RETURNS int LANGUAGE plpgsql AS $$BEGIN RAISE 'no `+token+`' USING ERRCODE = 'ST422'; END$$`)
			ids := map[string]int64{}
			var handlers []worker.Handler
			for i, sql := range slices.Collect(maps.Keys(want)) {
				queue, h := string(rune('a'+i)), &SQL{Statement: statement(t, sql), Secrets: secrets()}
				if err := h.Check(t.Context(), pool); err != nil {
					t.Errorf("%s: %v", sql, err)
				}
				ids[sql] = enqueue(t, pool, queue, `{"n": 21, "big": 12345678901234567890.10}`)
				handlers = append(handlers, h.Handler(queue, slowRetry))
			}
			drain(t, pool, handlers...)
			for sql, id := range ids {
				if got := outcome(t, pool, id); got != want[sql] {
					t.Errorf("%s:\n got %s\nwant %s", sql, got, want[sql])
				}
			}
			if got := testdb.Value[string](t, pool, `SELECT array_agg(n)::text FROM effects`); got != "{1}" {
				t.Errorf("the effects are %s, want only that of the job that succeeded", got)
			}
		})
	}
}

func TestSQLBatchChargesOnlyTheJobThatFails(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	testdb.Exec(t, pool, `
		CREATE TABLE effects (n int CHECK (n <> 13), batch int);
		SELECT stint.enqueue('q', to_jsonb(n)) FROM generate_series(1, 40) AS n`)
	h := &SQL{Batch: 100, Statement: statement(t, `
		WITH e AS (INSERT INTO effects SELECT n::int, jsonb_array_length($2) FROM jsonb_array_elements($1) AS n)
		SELECT jsonb_agg(n::int * 2 ORDER BY i) FROM jsonb_array_elements($1) WITH ORDINALITY AS p(n, i)`)}
	drain(t, pool, h.Handler("q", worker.MaxAttempts(1)))
	got := testdb.Value[string](t, pool, `SELECT concat_ws(' ', count(*), count(DISTINCT n), max(batch) > 1,
		(SELECT count(*) FROM stint.finished_jobs WHERE result::int = payload::int * 2), (SELECT payload FROM stint.dead_letters)) FROM effects`)
	if want := "39 39 t 39 13"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSQLCheckRefusesWhatCannotRun(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	for sql, want := range map[string]string{"missing": "function missing(jsonb) does not exist", "SELECT (1, 2)": "a record with no names"} {
		if err := (&SQL{Statement: statement(t, sql)}).Check(t.Context(), pool); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", sql, err, want)
		}
	}
}

func TestParseStatementRefuses(t *testing.T) {
	t.Parallel()
	for sql, want := range map[string]string{
		"SELECT 1; SELECT 2": "more than one", "/**/ commit;": "the worker begins", "SELECT $3": "there is no $3", " -- nothing\n;": "empty",
		"SELECT 'a": "not closed", `SELECT E'a\'`: "not closed", "SELECT $x$ $y$": "not closed", "SELECT /* /* */": "not closed",
	} {
		if _, err := ParseStatement(sql); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", sql, err, want)
		}
	}
}
