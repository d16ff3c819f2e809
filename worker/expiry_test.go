package worker_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/worker"
)

const pastExpirySQL = `SELECT (options ->> 'expires_at')::timestamptz < clock_timestamp() FROM stint.all_jobs WHERE id = $1`

func TestAJobThatExpiresWhileItWaitsForAConnectionDoesNotStart(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t)
	admin, pool := testdb.Connect(t, url), testdb.Connect(t, url+"&pool_max_conns=1")
	events := make(chan worker.EventKind, 100)
	w, err := worker.New(pool, worker.Config{Logger: new(zerolog.Nop()), OnEvent: func(e worker.Event) { events <- e.Kind }},
		worker.Transactional(numbered, func(_ context.Context, _ pgx.Tx, job *worker.Job[int]) error {
			if job.Payload == 2 {
				t.Error("it started after its expiry")
			}
			return nil
		}))
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- w.Run(ctx) }()
	defer func() { stop(); <-stopped }()
	testdb.Exec(t, admin, `SELECT stint.enqueue('numbered', '1')`)
	for <-events != worker.EventSucceeded {
	}

	held := testdb.Begin(t, pool)
	testdb.Exec(t, admin, `SELECT stint.enqueue('numbered', '2', options => '{"expires_in": "1 second"}')`)
	testdb.Await(t, admin, pastExpirySQL, 2)
	if err := held.Rollback(t.Context()); err != nil {
		t.Fatal(err)
	}
	testdb.Await(t, admin, `SELECT count(*) = 2 FROM stint.finished_jobs`)
	wantText(t, admin, "expired", `SELECT state FROM stint.all_jobs WHERE id = 2`)
}

func TestAJobThatExpiresBeforeItsTurnInASharedTransactionDoesNotStart(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	testdb.Exec(t, pool, `SELECT stint.enqueue('numbered', '1'), stint.enqueue('numbered', '2', options => '{"expires_in": "2 seconds"}')`)
	drainTogether(t, pool, func(context.Context, pgx.Tx, *worker.Job[int]) error {
		testdb.Await(t, pool, pastExpirySQL, 2)
		return nil
	}, worker.Together(2), worker.Concurrency(1))
	wantText(t, pool, "{1}", `SELECT array_agg(n) FROM applied`)
}
