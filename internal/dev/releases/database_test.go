package releases

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/migrations"
	"github.com/stintq/stint/worker"
)

func upgraded(t *testing.T, release string) database {
	t.Helper()
	d := restore(t, release)
	check(t, migrations.Up(t.Context(), d.owner))
	return d
}

// rowQueries returns a query for each table and sequence, which lists its rows by the columns that it has now.
func rowQueries(t *testing.T, db testdb.DB) []string {
	return testdb.Value[[]string](t, db, `SELECT array_agg(query) FROM (
		SELECT format('SELECT ARRAY(SELECT to_jsonb(r)::text FROM (SELECT %s FROM stint.%I) AS r)',
			string_agg(quote_ident(attname), ', ' ORDER BY attnum), relname)
		FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
		WHERE relnamespace = 'stint'::regnamespace AND relkind IN ('r', 'S') AND relname !~ '^_migrations'
			AND attnum > 0 AND NOT attisdropped AND attname <> 'log_cnt'
		GROUP BY relname) AS queries (query)`)
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

func TestMigrationNamesAUsersViewThatIsInItsWay(t *testing.T) {
	t.Parallel()
	d := restore(t, root+"/testdata/releases/be7c0a3")
	testdb.Exec(t, d.owner, `CREATE VIEW stint.my_replays AS SELECT stint.replay(1)`)
	if err := migrations.Up(t.Context(), d.owner); err == nil || !strings.Contains(err.Error(), "my_replays") {
		t.Errorf("got %v", err)
	}
	testdb.Exec(t, d.owner, `DROP VIEW stint.my_replays`)
	check(t, migrations.Up(t.Context(), d.owner))
}

func TestMigrationKeepsEveryRow(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(t *testing.T, release string) {
		d := restore(t, release)
		queries := append(rowQueries(t, d.owner),
			// The dump's application has views on stint's. A lease may end meanwhile, so a live job's state is left out.
			`SELECT ARRAY(SELECT (to_jsonb(j) - CASE WHEN leased_until IS NULL THEN '' ELSE 'state' END)::text FROM my_jobs AS j)`,
			`SELECT ARRAY(SELECT (to_jsonb(k) - CASE WHEN completed_at IS NULL THEN 'state' ELSE '' END)::text FROM my_keys AS k)`,
			`SELECT ARRAY(SELECT (queue, dead, paused)::text FROM my_status)`)
		before := map[string][]string{}
		for _, query := range queries {
			before[query] = testdb.Value[[]string](t, d.owner, query)
		}

		check(t, migrations.Up(t.Context(), d.owner))

		d.owner.Reset() // A column may have a new type, which a prepared statement does not survive.
		for query, before := range before {
			after := testdb.Value[[]string](t, d.owner, query)
			if lost, added := without(before, after), without(after, before); len(lost)+len(added) > 0 || len(before) != len(after) {
				t.Errorf("%s\nlost:\n%s\nadded:\n%s", query, strings.Join(lost, "\n"), strings.Join(added, "\n"))
			}
		}
	})
}

// definitions lists what the schema is made of, apart from who may use it.
const definitions = `SELECT array_agg(line) FROM (
	SELECT pg_get_functiondef(oid) || coalesce(obj_description(oid, 'pg_proc'), '') FROM pg_proc WHERE pronamespace = 'stint'::regnamespace
	UNION ALL
	SELECT concat_ws(' ', relname, relkind, reloptions, pg_get_viewdef(oid), pg_get_indexdef(oid), obj_description(oid, 'pg_class'))
	FROM pg_class WHERE relnamespace = 'stint'::regnamespace
	UNION ALL
	SELECT concat_ws(' ', table_name, column_name, udt_name, collation_name, is_nullable, column_default)
	FROM information_schema.columns WHERE table_schema = 'stint') AS definitions (line)`

func TestUpgradedSchemaIsThatOfANewInstall(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(t *testing.T, release string) {
		have := testdb.Value[[]string](t, upgraded(t, release).owner, definitions)
		want := testdb.Value[[]string](t, testdb.New(t), definitions)
		if lacks, extra := without(want, have), without(have, want); len(lacks)+len(extra) > 0 {
			t.Errorf("the upgrade lacks:\n%s\nand has instead:\n%s", strings.Join(lacks, "\n"), strings.Join(extra, "\n"))
		}
	})
}

func TestStoredKeysStillDeduplicate(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(t *testing.T, release string) {
		d := restore(t, release)
		type key struct {
			Queue, Key, Topic string
			JobID             int64
		}
		rows, _ := d.owner.Query(t.Context(), `
			SELECT k.queue, k.key, coalesce(j.metadata->>'topic', ''), k.job_id
			FROM stint.idempotency_keys AS k LEFT JOIN stint.all_jobs AS j ON j.id = k.job_id`)
		keys, err := pgx.CollectRows(rows, pgx.RowToStructByPos[key])
		check(t, err)
		debounced := testdb.Value[[]string](t, d.owner, `SELECT array_agg(CASE WHEN metadata ? 'topic'
			THEN format('SELECT stint.publish(%L, debounce_key => %L)', metadata->>'topic', debounce_key)
			ELSE format('SELECT stint.enqueue(%L, debounce_key => %L)', queue, debounce_key) END)
			FROM stint.jobs WHERE debounce_key IS NOT NULL`)
		if !slices.ContainsFunc(keys, func(k key) bool { return k.Topic != "" }) || len(debounced) == 0 {
			t.Fatal("the dump has no published job with a key, or no debounced job")
		}
		const ids = `SELECT array_agg(id ORDER BY id) FROM stint.all_jobs`
		before := testdb.Value[[]int64](t, d.owner, ids)

		check(t, migrations.Up(t.Context(), d.owner))

		producer := d.as["producer"]
		for _, k := range keys {
			if k.Topic != "" {
				testdb.Exec(t, producer, `SELECT stint.publish($1, idempotency_key => $2)`, k.Topic, k.Key)
			}
			if id := testdb.Value[int64](t, producer, `SELECT stint.enqueue($1, idempotency_key => $2)`, k.Queue, k.Key); id != k.JobID {
				t.Errorf("the key %s of %s gave job %d, want %d", k.Key, k.Queue, id, k.JobID)
			}
		}
		for _, repeat := range debounced {
			testdb.Exec(t, producer, repeat)
		}
		if after := testdb.Value[[]int64](t, d.as["reader"], ids); !slices.Equal(after, before) {
			t.Errorf("repeating the stored keys changed the jobs from %v to %v", before, after)
		}
	})
}

// handled.jsonl has what the release's own worker gave its handlers, after the same steps.
func TestStoredJobsRunAsTheReleaseRanThem(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(t *testing.T, release string) {
		d := upgraded(t, release)
		want := map[int64]map[string]any{}
		handlers := map[string]worker.Handler{}
		for line := range strings.Lines(read(t, release, "handled.jsonl")) {
			var fields map[string]any
			check(t, json.Unmarshal([]byte(line), &fields))
			delete(fields, "RunAt")
			want[int64(fields["ID"].(float64))] = fields
			queue := jobs.NewQueue[json.RawMessage](fields["Queue"].(string))
			handlers[queue.Name()] = worker.AtLeastOnce(queue, func(context.Context, *worker.Job[json.RawMessage]) error { return nil })
		}
		// What such a checkpoint tells of was rolled back. The release passed it on all the same.
		for _, id := range testdb.Value[[]int64](t, d.owner, `SELECT ARRAY(SELECT id FROM stint.jobs WHERE _guarantee = 't')`) {
			want[id]["LastCheckpoint"] = nil
		}
		last := testdb.Value[int64](t, d.owner, `SELECT max(id) FROM stint.all_jobs`)

		var mu sync.Mutex
		var handled []worker.JobInfo
		record := func(ctx context.Context, job *worker.JobInfo, next func(context.Context) error) error {
			mu.Lock()
			handled = append(handled, *job)
			mu.Unlock()
			return next(ctx)
		}
		config := worker.Config{Middleware: []worker.Middleware{record}, Logger: new(zerolog.New(t.Output()).Level(zerolog.WarnLevel))}
		w, err := worker.New(d.as["worker"], config, slices.Collect(maps.Values(handlers))...)
		check(t, err)
		running, cancel := context.WithCancel(t.Context())
		stopped := make(chan error, 1)
		go func() { stopped <- w.Run(running) }()
		stop := sync.OnceFunc(func() { cancel(); check(t, <-stopped) })
		defer stop()

		testdb.Exec(t, d.as["operator"], `SELECT stint.configure_queue(name, '{"paused": false}') FROM stint.queues WHERE paused`)
		testdb.Await(t, d.owner, `SELECT NOT EXISTS (SELECT FROM stint.jobs WHERE leased_until IS NOT NULL OR queue = 'follow_ups')`)
		if stuck := testdb.Value[int](t, d.owner, `SELECT count(*) FROM stint.jobs WHERE queue = 'lines'`); stuck != 3 {
			t.Errorf("%d jobs wait in a backoff, behind it and behind a dead letter, want 3", stuck)
		}
		testdb.Exec(t, d.owner, `UPDATE stint.jobs SET run_at = now() WHERE run_at > now()`)
		testdb.Exec(t, d.as["operator"], `SELECT stint.replay(id, force => true) FROM stint.dead_letters`)
		testdb.Await(t, d.owner, `SELECT bool_and(queue = 'ticks') FROM stint.jobs`) // and the schedule has ticked
		stop()

		for _, job := range handled {
			fields, expected := want[job.ID]
			delete(want, job.ID)
			if expected {
				compareFields(t, job, fields)
			} else if job.ID <= last {
				t.Errorf("job %d ran twice, or should not have run", job.ID)
			}
		}
		if len(want) > 0 {
			t.Errorf("jobs %v did not run", slices.Sorted(maps.Keys(want)))
		}
	})
}

// compareFields looks only at the fields that the release had.
func compareFields(t *testing.T, job worker.JobInfo, want map[string]any) {
	t.Helper()
	job.CreatedAt = job.CreatedAt.UTC()
	text, err := json.Marshal(job)
	check(t, err)
	var got map[string]any
	check(t, json.Unmarshal(text, &got))
	for name := range want {
		if !reflect.DeepEqual(got[name], want[name]) {
			t.Errorf("job %d has the %s %v, and in the release had %v", job.ID, name, got[name], want[name])
		}
	}
}
