package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
)

func bulkDatabase(t *testing.T, sql string) *pgxpool.Pool {
	t.Parallel()
	pool := testdb.New(t)
	testdb.Exec(t, pool, sql)
	return pool
}

func planOf(t *testing.T, pool *pgxpool.Pool, action jobs.BulkAction, filter jobs.Filter, opts ...jobs.ActionOption) *jobs.Plan {
	t.Helper()
	plan, err := jobs.PlanBulk(t.Context(), pool, action, filter, opts...)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func runPlan(t *testing.T, pool *pgxpool.Pool, plan *jobs.Plan) *jobs.Plan {
	t.Helper()
	if err := plan.Run(t.Context(), pool, jobs.Bulk{}); err != nil {
		t.Fatal(err)
	}
	return plan
}

func expectText(t *testing.T, db testdb.DB, want, sql string, args ...any) {
	t.Helper()
	if got := testdb.Value[string](t, db, `SELECT coalesce((`+sql+`)::text, '')`, args...); got != want {
		t.Errorf("%s\n got %s\nwant %s", sql, got, want)
	}
}

const statesSQL = `SELECT string_agg(n || ' ' || state, ', ' ORDER BY state) FROM (SELECT state, count(*) AS n FROM stint.all_jobs GROUP BY 1) AS s`

func TestListTakesEachFieldOfTheFilter(t *testing.T) {
	pool := bulkDatabase(t, `
		SELECT stint.enqueue('a', '{"customer": 1, "tags": ["x", "y"]}', tenant => 't', correlation_id => 'c');
		SELECT stint.enqueue('b', '{"customer": 2}', metadata => '{"source": "web"}', run_at => now() + interval '1 day');
		SELECT stint.cancel(stint.enqueue('a'));
		UPDATE stint.jobs SET created_at = '2020-01-01Z' WHERE id = 1;
		SELECT stint.enqueue('many') FROM generate_series(1, 1500)`)
	then := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	for want, filters := range map[string][]jobs.Filter{
		"[3 1]": {{Queue: "a"}},
		"[1]":   {{Tenant: "t"}, {CorrelationID: "c"}, {Until: then}, {Payload: map[string]any{"tags": []string{"y"}}}},
		"[2]":   {{Metadata: map[string]any{"source": "web"}}, {CorrelationID: "2"}},
		"[3 2]": {{States: []jobs.State{jobs.StateCancelled, jobs.StateScheduled}}},
		"[3]":   {{Queue: "a", Since: then.Add(time.Second)}},
	} {
		for _, filter := range filters {
			var ids []int64
			for job, err := range jobs.List(t.Context(), pool, filter) {
				if err != nil {
					t.Fatal(err)
				}
				ids = append(ids, job.ID)
			}
			if fmt.Sprint(ids) != want {
				t.Errorf("%+v lists %v, want %s", filter, ids, want)
			}
		}
	}
	next := int64(1503)
	for job, err := range jobs.List(t.Context(), pool, jobs.Filter{}) {
		if err != nil || job.ID != next {
			t.Fatalf("got %v and %v, want job %d", job, err, next)
		}
		next--
	}
	expectText(t, pool, fmt.Sprint(next), `SELECT count(*) - 1500 FROM stint.matching('{"queue": "many", "state": "ready"}')`)
}

func TestABulkRequestThatMakesNoSenseNamesItsFault(t *testing.T) {
	pool := bulkDatabase(t, `SELECT stint.enqueue('q')`)
	for arguments, want := range map[string]string{
		`'cancel', '{}'`: "filter is empty", `'cancel', NULL`: "JSON object", `'delete', '{"queue": "q"}'`: `action "delete"`,
		`'cancel', '{"queu": "q"}'`: `field "queu"`, `'cancel', '{"queue": "q", "tenant": null}'`: "tenant cannot be null",
		`'cancel', '{"tenant": ""}'`: "tenant cannot", `'cancel', '{"state": "done"}'`: "state cannot", `'cancel', '{"state": []}'`: "state cannot",
		`'cancel', '{"payload": {}}'`: "payload cannot", `'cancel', '{"since": "2020-01-01"}'`: "since cannot",
		`'cancel', '{"since": "2021-01-01Z", "until": "2020-01-01Z"}'`: "after its until",
		`'cancel', '{"queue": "q"}', '{"force": true}'`:                `no option "force"`,
		`'reschedule', '{"queue": "q"}'`:                               "nothing would change",
		`'reschedule', '{"queue": "q"}', '{"run_at": "tomorrow"}'`:     "run_at cannot",
		`'reschedule', '{"queue": "q"}', '{"priority": 101}'`:          "priority must",
	} {
		if _, err := pool.Exec(t.Context(), `SELECT stint.plan_bulk(`+arguments+`)`); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", arguments, err, want)
		}
	}
	if _, err := jobs.PlanBulk(t.Context(), pool, jobs.BulkErase, jobs.Filter{}); !errors.Is(err, jobs.ErrInvalid) {
		t.Errorf("an empty filter: %v", err)
	}
	expectText(t, pool, "0", `SELECT count(*) FROM stint.bulk_runs`)
}

func TestBulkCancelTakesOnlyWhatItPreviewed(t *testing.T) {
	pool := bulkDatabase(t, `SELECT stint.enqueue('q', idempotency_key => n::text) FROM generate_series(1, 3) AS n`)
	testdb.Lease(t, pool, "q")
	testdb.Exec(t, pool, `SELECT stint._acknowledge(1, 1, 'w', 0, NULL); SELECT stint.enqueue('q') FROM generate_series(1, 2500);
		SELECT stint.enqueue('q', options => '{"after": [2]}'), stint.enqueue('other', options => '{"after": [4]}')`)
	filter := jobs.Filter{Queue: "q"}
	preview, err := jobs.PreviewBulk(t.Context(), pool, jobs.BulkCancel, filter)
	if want := "[{q ready  2500} {q running  2} {q succeeded ended 1} {q waiting  1}]"; err != nil || fmt.Sprint(preview.Groups) != want || preview.Total != 2503 {
		t.Fatalf("got %+v and %v, want %s", preview, err, want)
	}

	plan := planOf(t, pool, jobs.BulkCancel, filter, jobs.Note("why"))
	testdb.Exec(t, pool, `SELECT stint.enqueue('q'), stint._acknowledge(3, 1, 'w', 0, NULL)`)
	if runPlan(t, pool, plan); plan.Done != 2502 || plan.Skipped != 1 {
		t.Errorf("got %+v", plan)
	}
	testdb.Await(t, pool, `SELECT stint._state(2505) = 'cancelled' FROM stint._look('{}', '{}', '{}', '{}', '{}')`)
	expectText(t, pool, "2502 cancelled, 1 ready, 1 running, 2 succeeded", statesSQL)
	expectText(t, pool, "2", `SELECT string_agg(job_id::text, ' ') FROM stint._cancellations`)
	expectText(t, pool, "bulk_cancel why 2502", `SELECT string_agg(concat_ws(' ', action, note, details -> 'done'), ', ') FROM stint.audit_log WHERE queue = 'q'`)
}

func TestBulkRescheduleWaitsForALockedJobAndMovesWaiters(t *testing.T) {
	pool := bulkDatabase(t, `SELECT stint.enqueue('q') FROM generate_series(1, 3); SELECT stint.enqueue('q', options => '{"after": [1]}')`)
	other := testdb.Begin(t, pool)
	testdb.Exec(t, other, `SELECT stint.reschedule(2, priority => 1)`)
	plan := planOf(t, pool, jobs.BulkReschedule, jobs.Filter{Queue: "q"}, jobs.NewRunAt(time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)), jobs.NewPriority(7))
	release := sync.OnceValue(func() error { return other.Commit(t.Context()) })
	if err := plan.Run(t.Context(), pool, jobs.Bulk{OnProgress: func(jobs.Progress) { _ = release() }}); err != nil || plan.Done != 4 {
		t.Fatalf("got %+v and %v", plan, err)
	}
	expectText(t, pool, "4", `SELECT count(*) FROM stint.all_jobs WHERE run_at = '2100-01-01Z' AND priority = 7`)
}

func TestRerunMakesOneNewJobForEachThoughInterrupted(t *testing.T) {
	pool := bulkDatabase(t, `INSERT INTO stint.queues (name, guarantee) VALUES ('q', 'transactional');
		SELECT stint.enqueue('q', to_jsonb(n), idempotency_key => n::text, tenant => 't', priority => 3, options => '{"expires_in": "1 day"}')
		FROM generate_series(1, 2500) AS n`)
	testdb.Succeed(t, pool, "q", `"done"`)
	filter := jobs.Filter{Queue: "q"}
	ctx, interrupt := context.WithCancel(t.Context())
	plan := planOf(t, pool, jobs.BulkRerun, filter)
	if err := plan.Run(ctx, pool, jobs.Bulk{OnProgress: func(jobs.Progress) { interrupt() }}); !errors.Is(err, context.Canceled) || plan.Done != 1000 {
		t.Fatalf("got %+v and %v", plan, err)
	}
	// The first new jobs have finished, and match the filter too.
	testdb.Succeed(t, pool, "q", `"done"`)

	var callers sync.WaitGroup
	for _, again := range []*jobs.Plan{planOf(t, pool, jobs.BulkRerun, filter), plan} {
		callers.Go(func() {
			if err := again.Run(t.Context(), pool, jobs.Bulk{}); err != nil || again.ID != plan.ID {
				t.Errorf("got %+v and %v", again, err)
			}
		})
	}
	callers.Wait()
	expectText(t, pool, "2500 2500", `SELECT count(*) || ' ' || count(DISTINCT payload) FROM stint.all_jobs
		WHERE id > 2500 AND idempotency_key IS NULL AND options IS NULL AND tenant = 't' AND priority = 3`)
	old, err := jobs.Get(t.Context(), pool, 2500)
	if err != nil {
		t.Fatal(err)
	}
	if rerun, err := jobs.Get(t.Context(), pool, old.RerunAs); err != nil || rerun.RerunOf != 2500 || string(rerun.Payload) != "2500" {
		t.Errorf("got %+v and %v", rerun, err)
	}
	if got := fmt.Sprint(planOf(t, pool, jobs.BulkRerun, filter).Groups); got != "[{q ready not_finished 1500} {q succeeded  1000} {q succeeded rerun_before 2500}]" {
		t.Error(got)
	}
}

func TestRerunLeavesOutErasedJobsAndOutsideEffects(t *testing.T) {
	pool := bulkDatabase(t, `SELECT stint.enqueue('q', to_jsonb(n), ordering_key => 'k', run_at => now() + interval '1 day') FROM generate_series(1, 4) AS n;
		SELECT stint.cancel(n) FROM generate_series(4, 1, -1) AS n; SELECT stint.erase(1)`)
	filter := jobs.Filter{Queue: "q"}
	if got := fmt.Sprint(planOf(t, pool, jobs.BulkRerun, filter).Groups); got != "[{q cancelled erased 1} {q cancelled needs_force 3}]" {
		t.Error(got)
	}
	runPlan(t, pool, planOf(t, pool, jobs.BulkRerun, filter, jobs.Force()))
	expectText(t, pool, "2k 3k 4k", `SELECT string_agg(payload || ordering_key, ' ' ORDER BY id) FROM (SELECT id, payload::text, ordering_key FROM stint.jobs) AS j`)
}

// mentionsSQL lists the tables of the schema in which a row has the text $1.
const mentionsSQL = `SELECT string_agg(tablename, ' ' ORDER BY tablename) FROM pg_tables WHERE schemaname = 'stint'
	AND strpos(query_to_xml(format('SELECT t::text FROM stint.%I AS t', tablename), false, false, '')::text, $1) > 0`

func TestErasingATenantLeavesNothingOfIt(t *testing.T) {
	const email = "customer@example.com"
	pool := bulkDatabase(t, strings.ReplaceAll(`
		SELECT stint.configure_queue('dies', '{"on_dead": "alerts", "break_after": 9}'), stint.configure_tenant('runs', '@', '{"rate": 100}');
		SELECT stint.enqueue('old', '"@"', tenant => '@', idempotency_key => 'old @');
		SELECT stint.enqueue('done', '"@"', tenant => '@', idempotency_key => '@', metadata => '{"to": "@"}', correlation_id => '@', ordering_key => '@');
		SELECT stint.enqueue('dies', '"@"', tenant => '@', debounce_key => '@', ordering_key => '@');
		SELECT stint.enqueue('runs', '"@"', tenant => '@', options => '{"unique_key": "@"}');
		SELECT stint.enqueue('waits', '"@"', tenant => '@', options => '{"after": [4]}');
		SELECT stint.enqueue('other', tenant => 'other', options => '{"after": [1, 2]}');
		SELECT stint.subscribe('topic', 'hears');
		SELECT stint.publish('topic', '"@"', tenant => '@', idempotency_key => '@');
		SET stint.tenant = '@'; SELECT stint.enqueue('child', '"@"'); RESET stint.tenant`, "@", email))
	testdb.Succeed(t, pool, "old", `"`+email+`"`)
	testdb.Succeed(t, pool, "done", `"`+email+`"`)
	testdb.Bury(t, pool, "dies", "exhausted", email)
	testdb.Exec(t, pool, `SELECT stint.replay(3, to_jsonb('new ' || $1::text), note => 'of ' || $1)`, email)
	testdb.Bury(t, pool, "dies", "exhausted", email)
	testdb.Lease(t, pool, "runs")
	testdb.Exec(t, pool, `SELECT stint._report(4, 1, 1, 2, $1), stint._checkpoint(4, 1, to_jsonb($1::text), true)`, email)
	testdb.Exec(t, pool, `DELETE FROM stint.finished_jobs WHERE queue = 'old'`)
	filter := jobs.Filter{Tenant: email}
	runPlan(t, pool, planOf(t, pool, jobs.BulkReschedule, filter, jobs.NewPriority(1)))
	planOf(t, pool, jobs.BulkErase, filter)

	// The running job stops once it is asked to.
	plan := planOf(t, pool, jobs.BulkErase, filter)
	err := plan.Run(t.Context(), pool, jobs.Bulk{OnProgress: func(jobs.Progress) {
		testdb.Exec(t, pool, `SELECT stint._settle(jsonb_build_array(jsonb_build_object('id', 4, 'token', 1, 'error', $1::text)), 'w')`, email)
	}})
	if err != nil || plan.Missed != 0 || plan.Done != plan.Total {
		t.Fatalf("got %+v and %v", plan, err)
	}
	expectText(t, pool, "", mentionsSQL, email)
	expectText(t, pool, "other", `SELECT string_agg(queue, ' ') FROM stint.all_jobs`)
	expectText(t, pool, "succeeded succeeded", `SELECT string_agg(state, ' ') FROM stint.blockers WHERE job_id = 6`)
}

func TestErasingByPayloadKeepsKeysAndScrubsFollowUps(t *testing.T) {
	pool := bulkDatabase(t, `SELECT stint.configure_queue('q', '{"on_dead": "alerts"}');
		SELECT stint.enqueue('q', '{"to": "secret"}', idempotency_key => 'k'), stint.enqueue('kept', '{"to": "other"}')`)
	testdb.Bury(t, pool, "q", "exhausted", "secret")
	runPlan(t, pool, planOf(t, pool, jobs.BulkErase, jobs.Filter{Payload: map[string]string{"to": "secret"}}))
	expectText(t, pool, "", mentionsSQL, "secret")
	expectText(t, pool, "1", `SELECT stint.enqueue('q', idempotency_key => 'k')`)
	expectText(t, pool, "1 discarded, 2 ready", statesSQL)
}

func TestErasureTellsOfJobsThatCameAfterItsPlan(t *testing.T) {
	pool := bulkDatabase(t, `SELECT stint.enqueue('q', tenant => 't')`)
	plan := planOf(t, pool, jobs.BulkErase, jobs.Filter{Tenant: "t"})
	testdb.Exec(t, pool, `SELECT stint.enqueue('q', tenant => 't')`)
	if runPlan(t, pool, plan); plan.Done != 1 || plan.Missed != 1 {
		t.Errorf("got %+v", plan)
	}
}
