package jobs_test

import (
	"context"
	"math"
	"testing"
	"time"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
)

const replaysPerJob = `SELECT (count(*), max(n)) FROM (SELECT count(*) AS n FROM stint.audit_log WHERE action = 'replay' GROUP BY job_id) AS j`

func scopeOf(t *testing.T, conn jobs.DB, filter jobs.DeadFilter, opts ...jobs.ActionOption) *jobs.Scope {
	t.Helper()
	scope, err := jobs.DeadScope(t.Context(), conn, filter, opts...)
	wantErr(t, err, nil)
	return scope
}

// wantProgress compares all but the depths.
func wantProgress(t *testing.T, got, want jobs.Progress) {
	t.Helper()
	if got.Before, got.After = (jobs.Counts{}), (jobs.Counts{}); got != want {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestAScopeCountsWhatItLeavesOut(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	makeDead(t, pool, 1, "payouts", "outcome_unknown", "timeout")
	makeDead(t, pool, 1, "payouts", "unrecorded", "no table")
	makeDead(t, pool, 3, "payouts", "permanent", "closed")

	scope := scopeOf(t, pool, jobs.DeadFilter{Queue: "payouts", Limit: 2})
	if scope.Count != 2 || scope.LeftOut != 2 || scope.OverLimit != 1 || len(scope.Groups) != 1 {
		t.Fatalf("got %+v, want 2 taken, 2 left out and 1 over the limit", scope)
	}
	progress, err := scope.Replay(t.Context(), pool, jobs.Bulk{}, jobs.Note("reopened"))
	if want := (jobs.Progress{Done: 2, Before: jobs.Counts{Dead: 5}, After: jobs.Counts{Depth: 2, Dead: 3}}); err != nil || progress != want {
		t.Errorf("got %+v, %v; want %+v", progress, err, want)
	}
	wantRow(t, pool, `{"count": 2, "limit": 2, "queue": "payouts"}`,
		`SELECT details -> 'scope' FROM stint.audit_log WHERE job_id = 3 AND note = 'reopened' AND actor = session_user`)

	progress, err = scopeOf(t, pool, jobs.DeadFilter{}, jobs.Force()).Replay(t.Context(), pool, jobs.Bulk{})
	wantErr(t, err, nil)
	wantProgress(t, progress, jobs.Progress{Done: 3})
}

func TestReplayEndsThoughTheReplayedJobsKeepDying(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	makeDead(t, pool, 2100, "q", "exhausted", "down")
	scope := scopeOf(t, pool, jobs.DeadFilter{})
	progress, err := scope.Replay(t.Context(), pool, jobs.Bulk{
		OnProgress: func(jobs.Progress) { testdb.Bury(t, pool, "q", "exhausted", "still down") },
	})
	wantErr(t, err, nil)
	wantProgress(t, progress, jobs.Progress{Done: 2100})

	// They are all dead again, but not as the scope knew them.
	for _, act := range []func(context.Context, jobs.DB, jobs.Bulk, ...jobs.ActionOption) (jobs.Progress, error){scope.Replay, scope.Resolve, scope.Discard} {
		progress, err = act(t.Context(), pool, jobs.Bulk{})
		wantErr(t, err, nil)
		wantProgress(t, progress, jobs.Progress{Skipped: 2100})
	}
	wantRow(t, pool, "(2100,1)", replaysPerJob)
}

func TestTwoOperatorsReplayEachJobOnce(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	makeDead(t, pool, 10, "q", "exhausted", "down")
	first, second := scopeOf(t, pool, jobs.DeadFilter{Limit: 6}), scopeOf(t, pool, jobs.DeadFilter{})

	tx := testdb.Begin(t, pool)
	_, err := first.Replay(t.Context(), tx, jobs.Bulk{})
	wantErr(t, err, nil)
	var progress jobs.Progress
	done := make(chan error)
	go func() {
		var err error
		progress, err = second.Replay(t.Context(), pool, jobs.Bulk{})
		done <- err
	}()
	testdb.AwaitBlocked(t, pool)
	wantErr(t, tx.Commit(t.Context()), nil)
	wantErr(t, <-done, nil)
	wantProgress(t, progress, jobs.Progress{Done: 4, Skipped: 6})
	wantRow(t, pool, "(10,1)", replaysPerJob)
}

func TestAnInterruptedReplayCountsItsLastBatchAndARerunTakesTheRest(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	makeDead(t, pool, 1200, "q", "exhausted", "down")
	scope := scopeOf(t, pool, jobs.DeadFilter{})

	blocker := testdb.Begin(t, pool)
	testdb.Exec(t, blocker, `SELECT FROM stint.dead_letters WHERE id = 500 FOR UPDATE`)
	ctx, interrupt := context.WithCancel(t.Context())
	var progress jobs.Progress
	done := make(chan error)
	go func() {
		var err error
		progress, err = scope.Replay(ctx, pool, jobs.Bulk{})
		done <- err
	}()
	testdb.AwaitBlocked(t, pool)
	interrupt()
	wantErr(t, blocker.Rollback(t.Context()), nil)
	wantErr(t, <-done, context.Canceled)
	wantProgress(t, progress, jobs.Progress{Done: 1000, Remaining: 200})

	testdb.Bury(t, pool, "q", "exhausted", "still down")
	progress, err := scopeOf(t, pool, jobs.DeadFilter{Until: scope.Newest}).Replay(t.Context(), pool, jobs.Bulk{})
	wantErr(t, err, nil)
	wantProgress(t, progress, jobs.Progress{Done: 200})
	wantRow(t, pool, "(1200,1)", replaysPerJob)
}

func TestAWatchedReplayGoesOnOnlyWhileJobsSucceed(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		how       jobs.Bulk
		successes int // batches that succeed before the rest fail
		want      jobs.Progress
		err       error
	}{
		"good canaries": {jobs.Bulk{Canary: 3}, 1, jobs.Progress{Done: 40, Succeeded: 3}, nil},
		"bad canaries":  {jobs.Bulk{Canary: 3}, 0, jobs.Progress{Done: 3, Failed: 3, Remaining: 37}, jobs.ErrReplayStopped},
		"all canaries":  {jobs.Bulk{Canary: 99}, 1, jobs.Progress{Done: 40, Succeeded: 40}, nil},
		"no failures":   {jobs.Bulk{StopAfterFailures: 2}, 99, jobs.Progress{Done: 40, Succeeded: 40}, nil},
		"only failures": {jobs.Bulk{StopAfterFailures: 5}, 0, jobs.Progress{Done: 5, Failed: 5, Remaining: 35}, jobs.ErrReplayStopped},
		"late failures": {jobs.Bulk{Canary: 1, StopAfterFailures: 2}, 2, jobs.Progress{Done: 10, Succeeded: 4, Failed: 6, Remaining: 30}, jobs.ErrReplayStopped},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pool := testdb.New(t)
			makeDead(t, pool, 40, "q", "exhausted", "down")
			test.how.OnProgress = func(jobs.Progress) {
				if test.successes == 0 {
					testdb.Bury(t, pool, "q", "exhausted", "still down")
				} else if testdb.Succeed(t, pool, "q", "null") > 0 {
					test.successes--
				}
			}
			progress, err := scopeOf(t, pool, jobs.DeadFilter{}).Replay(t.Context(), pool, test.how)
			wantErr(t, err, test.err)
			wantProgress(t, progress, test.want)
		})
	}
}

func TestACanaryThatDoesNotSucceedStopsTheReplay(t *testing.T) {
	t.Parallel()
	for fate, want := range map[string]jobs.Progress{
		`SELECT 'no worker'`:     {Done: 1, Pending: 1, Remaining: 1},
		`SELECT stint.cancel(1)`: {Done: 1, Failed: 1, Remaining: 1},
		`UPDATE stint.jobs SET attempts = 1, run_at = now() + interval '1 hour'`: {Done: 1, Failed: 1, Remaining: 1},
	} {
		pool := testdb.New(t)
		makeDead(t, pool, 2, "q", "exhausted", "down")
		progress, err := scopeOf(t, pool, jobs.DeadFilter{}).Replay(t.Context(), pool, jobs.Bulk{
			Canary: 1, Patience: 20 * time.Millisecond, OnProgress: func(jobs.Progress) { testdb.Exec(t, pool, fate) },
		})
		wantErr(t, err, jobs.ErrReplayStopped)
		wantProgress(t, progress, want)
	}
}

func TestARateSpreadsAReplayOut(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	makeDead(t, pool, 20, "q", "exhausted", "down")
	scope, started := scopeOf(t, pool, jobs.DeadFilter{}), time.Now()
	_, err := scope.Replay(t.Context(), pool, jobs.Bulk{Rate: 50, OnProgress: func(p jobs.Progress) {
		if allowed := 5 + 50*time.Since(started).Seconds(); float64(p.Done) > allowed {
			t.Errorf("%d jobs were replayed when the rate allowed %.1f", p.Done, allowed)
		}
	}})
	wantErr(t, err, nil)
	wantRow(t, pool, "(20,1)", replaysPerJob)
}

func TestABadBulkChangesNothing(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	makeDead(t, pool, 1, "q", "exhausted", "down")
	scope := scopeOf(t, pool, jobs.DeadFilter{})
	for _, how := range []jobs.Bulk{{Rate: -1}, {Rate: math.NaN()}, {Canary: -1}, {StopAfterFailures: -1}, {Patience: -1}} {
		_, err := scope.Replay(t.Context(), pool, how)
		wantErr(t, err, jobs.ErrInvalid)
	}
	for _, opt := range []jobs.ActionOption{jobs.Note("\x00"), jobs.Force(), jobs.NewPayload(1)} {
		_, err := scope.Replay(t.Context(), pool, jobs.Bulk{}, opt)
		wantErr(t, err, jobs.ErrInvalid)
	}
	_, err := jobs.DeadScope(t.Context(), pool, jobs.DeadFilter{}, jobs.Note("it would be lost"))
	wantErr(t, err, jobs.ErrInvalid)
	_, err = scope.Discard(t.Context(), pool, jobs.Bulk{Canary: 1})
	wantErr(t, err, jobs.ErrInvalid)
	_, err = scope.Replay(t.Context(), testdb.Begin(t, pool), jobs.Bulk{Canary: 1})
	wantErr(t, err, jobs.ErrInvalid)
	wantRow(t, pool, "dead", `SELECT state FROM stint.all_jobs`)
}
