package jobs_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
)

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func wantStateError(t *testing.T, err error, state jobs.State) {
	t.Helper()
	if got, ok := errors.AsType[*jobs.StateError](err); !ok || got.Job.State != state {
		t.Fatalf("got %v, want a StateError that says %s", err, state)
	}
}

func TestAJobWithEveryOptionDiesIsReplayedAndDiesAgain(t *testing.T) {
	t.Parallel()
	for name, key := range map[string]jobs.Option{"idempotent": jobs.IdempotencyKey("k"), "debounced": jobs.DebounceKey("k")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pool := testdb.New(t)
			ref, err := jobs.NewQueue[int]("q").Enqueue(t.Context(), pool, 7, key, jobs.Priority(-3), jobs.MaxAttempts(1),
				jobs.CorrelationID("c"), jobs.Metadata(map[string]int{"m": 1}), jobs.OrderingKey("o"), jobs.Tenant("t"))
			wantErr(t, err, nil)
			const kept = `SELECT to_jsonb(j) - '{state,attempts,reason,last_error,errors,run_at,finished_at,worker}'::text[] FROM stint.all_jobs AS j`
			enqueued := testdb.Value[string](t, pool, `SELECT (`+kept+`)::text`)

			testdb.Bury(t, pool, "q", "exhausted", "first")
			wantErr(t, jobs.Replay(t.Context(), pool, ref.ID, jobs.Note("fixed")), nil)
			wantRow(t, pool, "(ready,0)", `SELECT (state, attempts) FROM stint.all_jobs`)
			wantRow(t, pool, enqueued, kept)

			testdb.Bury(t, pool, "q", "exhausted", "second")
			wantRow(t, pool, "(dead,1,second,2)", `SELECT (state, attempts, last_error, jsonb_array_length(errors)) FROM stint.all_jobs`)
			wantRow(t, pool, enqueued, kept)
			wantRow(t, pool, "(replay,q,1,fixed)", `SELECT (action, queue, job_id, note) FROM stint.audit_log`)
		})
	}
}

func TestReplayRepairsAPayloadAndKeepsTheOldOne(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	makeDead(t, pool, 1, "q", "undecodable", "no cents")
	wantErr(t, jobs.Replay(t.Context(), pool, 1, jobs.NewPayload(json.RawMessage(`{"cents": 5}`))), nil)
	wantRow(t, pool, `{"cents": 5}`, `SELECT payload FROM stint.jobs`)
	wantRow(t, pool, `{}`, `SELECT details -> 'old_payload' FROM stint.audit_log`)
}

func TestRefusalsSayWhyAndLeaveATransactionUsable(t *testing.T) {
	t.Parallel()
	pool, ctx := testdb.New(t), t.Context()
	makeDead(t, pool, 1, "q", "outcome_unknown", "timeout")
	testdb.Exec(t, pool, `SELECT stint.enqueue('q', '{}')`)
	tx := testdb.Begin(t, pool)

	wantErr(t, jobs.Replay(ctx, tx, 1), jobs.ErrNeedsForce)
	wantErr(t, jobs.Discard(ctx, tx, 1), jobs.ErrNeedsForce)
	wantErr(t, jobs.Replay(ctx, tx, 1, jobs.Force(), jobs.NewPayload("\x00")), jobs.ErrInvalid)
	wantErr(t, jobs.Replay(ctx, tx, 1, jobs.Force(), jobs.Note(strings.Repeat("x", 1025))), jobs.ErrInvalid)
	wantErr(t, jobs.Discard(ctx, tx, 1, jobs.Force(), jobs.NewPayload(1)), jobs.ErrInvalid)
	wantErr(t, jobs.Resolve(ctx, tx, 1, strings.Repeat("x", 1<<20)), jobs.ErrInvalid)
	for _, err := range []error{jobs.Replay(ctx, tx, 2), jobs.Resolve(ctx, tx, 2, nil), jobs.Discard(ctx, tx, 2), jobs.Erase(ctx, tx, 2)} {
		wantStateError(t, err, jobs.StateReady)
	}
	for _, err := range []error{jobs.Replay(ctx, tx, 3), jobs.Resolve(ctx, tx, 3, nil), jobs.Discard(ctx, tx, 3), jobs.Erase(ctx, tx, 3)} {
		wantErr(t, err, jobs.ErrNotFound)
	}
	wantErr(t, jobs.Replay(ctx, tx, 1, jobs.Force()), nil)
	wantErr(t, tx.Commit(ctx), nil)
	wantRow(t, pool, "(replay,true)", `SELECT (action, details -> 'force') FROM stint.audit_log`)
}

func TestResolveAndDiscardKeepAKeyOnlyIfTheJobMayHaveHappened(t *testing.T) {
	t.Parallel()
	url, ctx := testdb.URL(t), t.Context()
	pool := testdb.Connect(t, url)
	for i, reason := range []string{"outcome_unknown", "outcome_unknown", "permanent"} {
		testdb.Exec(t, pool, `SELECT stint.enqueue('q', '{}', idempotency_key => $1)`, "abc"[i:i+1])
		testdb.Bury(t, pool, "q", reason, "no")
	}
	handle := stdlib.OpenDBFromPool(testdb.Connect(t, testdb.Role(t, url, "operator")))
	defer handle.Close()
	operator := jobs.SQL(handle)

	wantErr(t, jobs.Resolve(ctx, operator, 1, 42), nil)
	progress, err := scopeOf(t, operator, jobs.DeadFilter{}).Discard(ctx, operator, jobs.Bulk{})
	if err != nil || progress.Done != 1 {
		t.Fatalf("got %+v, %v; want one discarded", progress, err)
	}
	wantErr(t, jobs.Discard(ctx, operator, 2, jobs.Force()), nil)
	wantRow(t, pool, "{succeeded,discarded,discarded}", `SELECT array_agg(state ORDER BY id) FROM stint.all_jobs`)
	wantRow(t, pool, `{"a": 42, "b": null}`, `SELECT jsonb_object_agg(key, result) FROM stint.idempotency_keys`)
	wantRow(t, pool, "{resolve,discard,discard}", `SELECT array_agg(action ORDER BY id) FROM stint.audit_log WHERE job_id IS NOT NULL`)
}

func TestResolvingAScopeKeepsEachReportedResult(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	makeDead(t, pool, 2, "q", "unrecorded", "no table")
	testdb.Exec(t, pool, `UPDATE stint.dead_letters SET result = to_jsonb(id)`)
	progress, err := scopeOf(t, pool, jobs.DeadFilter{}, jobs.Force()).Resolve(t.Context(), pool, jobs.Bulk{})
	wantErr(t, err, nil)
	wantProgress(t, progress, jobs.Progress{Done: 2})
	wantRow(t, pool, "{1,2}", `SELECT array_agg(result ORDER BY id) FROM stint.finished_jobs WHERE state = 'succeeded' AND NOT possible_duplicate`)
}
