package worker_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

var numbered = jobs.NewQueue[int]("numbered")

func drainTogether(t *testing.T, pool *pgxpool.Pool, fn func(context.Context, pgx.Tx, *worker.Job[int]) error, options ...worker.Option) {
	t.Helper()
	testdb.Exec(t, pool, `CREATE TABLE applied (seq bigint GENERATED ALWAYS AS IDENTITY, n integer, key text)`)
	w, err := worker.New(pool, worker.Config{Logger: new(zerolog.Nop())},
		worker.Transactional(numbered, func(ctx context.Context, tx pgx.Tx, job *worker.Job[int]) error {
			if _, err := tx.Exec(ctx, `INSERT INTO applied (n, key) VALUES ($1, $2)`, job.Payload, job.OrderingKey); err != nil {
				return err
			}
			return fn(ctx, tx, job)
		}, options...))
	if err == nil {
		err = w.Drain(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, pool *pgxpool.Pool, want, query string) {
	t.Helper()
	if got := testdb.Value[string](t, pool, `SELECT concat((`+query+`))`); got != want {
		t.Errorf("%s\n got %s\nwant %s", query, got, want)
	}
}

func TestJobsThatRunTogetherKeepTheirOwnOutcomeAndContext(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	testdb.Exec(t, pool, `SELECT stint.enqueue('numbered', to_jsonb(n), tenant => 't' || n, correlation_id => 'c' || n) FROM generate_series(1, 40) AS n`)
	drainTogether(t, pool, func(ctx context.Context, tx pgx.Tx, job *worker.Job[int]) error {
		if job.SetResult(-job.Payload); job.Payload == 7 {
			return worker.Permanent(errors.New("no"))
		}
		follow := func(ctx context.Context, tx pgx.Tx) error {
			_, err := jobs.NewQueue[int]("next").Enqueue(ctx, tx, job.Payload)
			if err == nil {
				_, err = tx.Exec(ctx, fmt.Sprintf(`SELECT stint.enqueue('next', '%d')`, job.Payload))
			}
			return err
		}
		job.OnSuccess(follow)
		return follow(ctx, tx)
	}, worker.Together(10))
	wantText(t, pool, "(39,39,t)", `SELECT (count(*), count(DISTINCT n), count(DISTINCT xmin::text) < 15) FROM applied`)
	wantText(t, pool, "39", `SELECT count(*) FROM stint.finished_jobs WHERE result::integer = -payload::integer AND attempts = 1`)
	wantText(t, pool, "156", `SELECT count(*) FROM stint.jobs WHERE tenant = 't' || payload::text AND correlation_id = 'c' || payload::text`)
}

func TestARunCommitsInOrderWhateverFails(t *testing.T) {
	t.Parallel()
	pool, random := testdb.New(t), rand.New(rand.NewPCG(testdb.Seed(), 0))
	const total = 600
	var failures [total + 1]atomic.Int32
	for range 30 {
		failures[1+random.IntN(total)].Store(5)
	}
	// Job 100 cannot be decoded, and job 200 has an option, which ends a run.
	testdb.Exec(t, pool, `SELECT stint.enqueue('numbered', CASE n WHEN 100 THEN '"x"' ELSE to_jsonb(n) END, ordering_key => 'k' || n % 3,
		options => CASE n WHEN 200 THEN '{"expires_in": "1 hour"}'::jsonb END) FROM generate_series(1, $1::int) AS n`, total)
	drainTogether(t, pool, func(_ context.Context, _ pgx.Tx, job *worker.Job[int]) error {
		if failures[job.Payload].Add(-1) >= 0 {
			return errors.New("not yet")
		}
		return nil
	}, worker.Together(16), worker.InOrder(), worker.Backoff(time.Nanosecond, time.Nanosecond))
	wantText(t, pool, "(599,599,t)", `SELECT (count(*), count(DISTINCT n), count(DISTINCT xmin::text) < 300) FROM applied`)
	wantText(t, pool, "", `SELECT min(n) FROM (SELECT n, lag(n) OVER (PARTITION BY key ORDER BY seq) AS before FROM applied) AS a WHERE n < before`)
}

func TestARunEndsAtADeadLetterThatHoldsItsLine(t *testing.T) {
	for _, fifth := range []string{`5`, `"undecodable"`} {
		t.Run(fifth, func(t *testing.T) {
			t.Parallel()
			pool := testdb.New(t)
			testdb.Exec(t, pool, `SELECT stint.configure_queue('numbered', '{"hold_on_dead": true}')`)
			testdb.Exec(t, pool, `SELECT stint.enqueue('numbered', CASE n WHEN 5 THEN $1::text::jsonb ELSE to_jsonb(n) END, ordering_key => 'k')
				FROM generate_series(1, 9) AS n`, fifth)
			drainTogether(t, pool, func(_ context.Context, _ pgx.Tx, job *worker.Job[int]) error {
				if job.Payload == 5 {
					return worker.Permanent(errors.New("no"))
				}
				return nil
			}, worker.Together(16), worker.InOrder())
			wantText(t, pool, "{1,2,3,4}", `SELECT array_agg(n ORDER BY seq) FROM applied`)
			// The rest were given back, and count as never tried: one that is put off leaves the line.
			wantText(t, pool, "0", `SELECT count(_guarantee) FROM stint.jobs`)
		})
	}
}

func TestAQueueThatKeepsNoHistoryWritesOnlyWhatCanBeRead(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	testdb.Exec(t, pool, `SELECT stint.configure_queue('none', '{"keep_finished": "0 seconds"}');
		SELECT stint.enqueue('none'), stint.enqueue('none', idempotency_key => 'k'), stint.enqueue('kept'), stint.enqueue('none')`)
	testdb.Lease(t, pool, "none")
	testdb.Lease(t, pool, "kept")
	wantText(t, pool, "{4}", `SELECT stint._acknowledge_many(array_agg(id ORDER BY id), array_agg(_lease_token + id / 4 ORDER BY id), 'w', '{0,0,0,0}', NULL, false)
		FROM stint.jobs`)
	wantText(t, pool, "{2,3,4}", `SELECT array_agg(id ORDER BY id) FROM stint.all_jobs`)
}
