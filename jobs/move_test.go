package jobs_test

import (
	"errors"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
)

func wantMove(t *testing.T, db jobs.DB, want jobs.MoveResult) {
	t.Helper()
	wantEqual(t, must(jobs.MoveQueue(t.Context(), db, "old", "new", jobs.Note("typo"))), want)
}

// failOnce gives a leased job back, to be tried again at once.
func failOnce(t *testing.T, pool *pgxpool.Pool, id int64) {
	t.Helper()
	testdb.Exec(t, pool, `SELECT stint._settle(jsonb_build_array(jsonb_build_object(
		'id', $1::bigint, 'token', 1, 'kind', 'error', 'charge', 'attempt', 'error', 'oops', 'delay_us', 0)), 'test')`, id)
}

// wantTurns works off the queue "new", and expects each claim to give one job, in this order.
func wantTurns(t *testing.T, pool *pgxpool.Pool, ids ...int64) {
	t.Helper()
	for _, id := range ids {
		wantEqual(t, testdb.Lease(t, pool, "new"), []int64{id})
		testdb.Exec(t, pool, `SELECT stint._acknowledge($1, 1, 'test', 0, NULL)`, id)
	}
}

func TestMoveTakesWaitingJobsWithTheirKeys(t *testing.T) {
	t.Parallel()
	url, ctx := testdb.URL(t), t.Context()
	pool, operator := testdb.Connect(t, url), testdb.Connect(t, testdb.Role(t, url, "operator"))
	put(t, pool, "old")
	testdb.Lease(t, pool, "old")
	keyed := put(t, pool, "old", jobs.IdempotencyKey("free"))
	debounced := put(t, pool, "old", jobs.DebounceKey("free"))
	put(t, pool, "old", jobs.IdempotencyKey("both"))
	put(t, pool, "old", jobs.DebounceKey("both"))
	put(t, pool, "new", jobs.IdempotencyKey("both"))
	rival := put(t, pool, "new", jobs.DebounceKey("both"))
	testdb.Exec(t, pool, `SELECT stint._succeed_late($1, 2, 'test', NULL)`, put(t, pool, "old").ID)

	wantMove(t, operator, jobs.MoveResult{Moved: 3, Running: 1, KeyTaken: 1, PossibleDuplicate: 1})
	wantEqual(t, put(t, pool, "new", jobs.IdempotencyKey("free")).ID, keyed.ID)
	wantEqual(t, put(t, pool, "new", jobs.DebounceKey("free")).ID, debounced.ID)
	wantEqual(t, put(t, pool, "new", jobs.DebounceKey("both")).ID, rival.ID)
	wantRow(t, pool, "{both,free}", `SELECT array_agg(key ORDER BY key) FROM stint.idempotency_keys WHERE queue = 'old'`)
	wantRow(t, pool, "{2,3,5}", `SELECT array_agg(job_id ORDER BY job_id) FROM stint.audit_log
		WHERE (action, queue, note, details) = ('move', 'new', 'typo', '{"from": "old"}'::jsonb)`)
	wantEqual(t, must(jobs.MoveQueue(ctx, pool, "old", "new", jobs.Force())), jobs.MoveResult{Moved: 1, Running: 1, KeyTaken: 1})
}

func TestMoveMergesOrderedLinesAndNeverRunsTwoOfOneKey(t *testing.T) {
	t.Parallel()
	pool, line := testdb.New(t), jobs.OrderingKey("k")
	for _, queue := range []string{"old", "new", "old", "new"} {
		put(t, pool, queue, line)
	}
	wantEqual(t, testdb.Lease(t, pool, "old"), []int64{1})
	wantEqual(t, testdb.Lease(t, pool, "new"), []int64{2})
	wantMove(t, pool, jobs.MoveResult{Running: 1, InLine: 1})

	// Job 1 keeps its turn through the retry, and job 2 has the other line's.
	failOnce(t, pool, 1)
	wantMove(t, pool, jobs.MoveResult{InLine: 2})

	testdb.Exec(t, pool, `SELECT stint._acknowledge(2, 1, 'test', 0, NULL)`)
	wantMove(t, pool, jobs.MoveResult{Moved: 2})
	wantTurns(t, pool, 1, 3, 4)
}

func TestMovedJobsThatWereParkedAreNotStranded(t *testing.T) {
	t.Parallel()
	pool, line := testdb.New(t), jobs.OrderingKey("k")
	wantErr(t, jobs.Configure(t.Context(), pool, "old", jobs.Changes{HoldOnDead: new(true)}), nil)
	for range 3 {
		put(t, pool, "old", line)
	}
	testdb.Bury(t, pool, "old", "permanent", "oops")
	wantMove(t, pool, jobs.MoveResult{InLine: 2})

	testdb.Exec(t, pool, `SELECT stint.discard(1)`)
	wantMove(t, pool, jobs.MoveResult{Moved: 2})
	wantRow(t, pool, "0", `SELECT count(*) FROM stint._turns WHERE queue = 'old' AND ordering_key = 'k'`)
	wantTurns(t, pool, 2, 3)
}

func TestMoveWaitsForWhatIsUncommittedInTheTarget(t *testing.T) {
	t.Parallel()
	for name, race := range map[string]struct {
		option jobs.Option
		want   jobs.MoveResult
	}{
		"key":      {jobs.IdempotencyKey("k"), jobs.MoveResult{KeyTaken: 1}},
		"debounce": {jobs.DebounceKey("k"), jobs.MoveResult{Moved: 1}},
		"turn":     {jobs.OrderingKey("k"), jobs.MoveResult{InLine: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pool, ctx := testdb.New(t), t.Context()
			id := put(t, pool, "old", race.option).ID
			tx := testdb.Begin(t, pool)
			put(t, tx, "new", race.option)
			if name == "turn" {
				testdb.Lease(t, pool, "old")
				failOnce(t, pool, id)
				testdb.Lease(t, tx, "new")
			}
			var got jobs.MoveResult
			done := make(chan error, 1)
			go func() {
				var err error
				got, err = jobs.MoveQueue(ctx, pool, "old", "new")
				done <- err
			}()
			testdb.AwaitBlocked(t, pool)
			wantErr(t, errors.Join(tx.Commit(ctx), <-done), nil)
			wantEqual(t, got, race.want)
		})
	}
}

func TestMovedJobsCountTowardsMaxDepth(t *testing.T) {
	t.Parallel()
	pool, ctx := testdb.New(t), t.Context()
	must(jobs.NewQueue[any]("old").EnqueueMany(ctx, pool, make([]jobs.Item[any], 200)))
	wantErr(t, jobs.Configure(ctx, pool, "new", jobs.Changes{MaxDepth: new(100)}), nil)
	put(t, pool, "new")
	wantMove(t, pool, jobs.MoveResult{Moved: 200})
	_, err := jobs.NewQueue[any]("new").Enqueue(ctx, pool, nil)
	wantErr(t, err, jobs.ErrQueueFull)
}

func TestMoveRefusesOneQueueOrAnOldSnapshot(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	_, err := jobs.MoveQueue(t.Context(), pool, "old", "old")
	wantErr(t, err, jobs.ErrInvalid)
	tx := testdb.Begin(t, pool)
	testdb.Exec(t, tx, `SET TRANSACTION ISOLATION LEVEL REPEATABLE READ`)
	_, err = jobs.MoveQueue(t.Context(), tx, "old", "new")
	wantErr(t, err, jobs.ErrInvalid)
}
