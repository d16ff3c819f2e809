package handler

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/worker"
)

// The statement waits for an advisory lock, which the test holds.
const heldInsert = `INSERT INTO effects SELECT 1 FROM pg_advisory_xact_lock(1), pg_sleep(0.05)`

func TestOnlyAChangeWithNoReturningIsRowless(t *testing.T) {
	t.Parallel()
	for sql, want := range map[string]bool{
		`/* x */ insert INTO t VALUES ($1)`: true, `UPDATE t SET a = 'returning', "returning" = 1`: true, `DELETE FROM t`: true,
		`INSERT INTO t VALUES (1) returning a`: false, `SELECT 1 FOR UPDATE`: false, `f`: false, `CALL p($1)`: false,
		`WITH d AS (DELETE FROM t) SELECT 1`: false,
	} {
		if got := statement(t, sql).rowless; got != want {
			t.Errorf("%s: rowless is %v", sql, got)
		}
	}
}

func TestARowlessStatementCommitsOnlyWithItsAcknowledgement(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ meanwhile, want string }{
		"held": {`SELECT`, "1 effect, succeeded after 50 ms"},
		"lost": {`UPDATE stint.jobs SET _lease_token = 1`, "0 effect, running"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pool := testdb.New(t)
			testdb.Exec(t, pool, `CREATE TABLE effects (n int)`)
			enqueue(t, pool, "q", `{}`)
			hold := testdb.Begin(t, pool)
			testdb.Exec(t, hold, `SELECT pg_advisory_xact_lock(1)`)

			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			w, err := worker.New(pool, worker.Config{Logger: new(zerolog.Nop())}, (&SQL{Statement: statement(t, heldInsert)}).Handler("q"))
			if err != nil {
				t.Fatal(err)
			}
			stopped := make(chan error, 1)
			go func() { stopped <- w.Run(ctx) }()
			testdb.AwaitBlocked(t, pool)
			testdb.Exec(t, hold, c.meanwhile)
			err = hold.Commit(ctx)
			stop()
			if err := errors.Join(err, <-stopped); err != nil {
				t.Fatal(err)
			}
			got := testdb.Value[string](t, pool, `
				SELECT concat((SELECT count(*) FROM effects), ' effect, ', state,
				              (SELECT ' after 50 ms' FROM stint.finished_jobs WHERE finished_at - started_at >= interval '50 ms'))
				FROM stint.all_jobs`)
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

// noCancel loses requests to cancel a statement, as a pooler may.
type noCancel struct{ net.Conn }

func (c noCancel) Write(p []byte) (int, error) {
	if len(p) > 8 && binary.BigEndian.Uint32(p[4:]) == 80877102 {
		return 0, errors.Join(net.ErrClosed, c.Close())
	}
	return c.Conn.Write(p)
}

func TestABatchThatTimedOutDoesNotCommitLater(t *testing.T) {
	t.Parallel()
	observer := testdb.New(t)
	config := observer.Config()
	dial := config.ConnConfig.DialFunc
	config.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		return noCancel{conn}, err
	}
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	testdb.Exec(t, observer, `CREATE TABLE effects (batch int); SELECT stint.enqueue('q'), stint.enqueue('q')`)
	hold := testdb.Begin(t, observer)
	testdb.Exec(t, hold, `SELECT pg_advisory_xact_lock(1)`)

	h := &SQL{Batch: 2, Statement: statement(t, `INSERT INTO effects SELECT jsonb_array_length($1) FROM pg_advisory_xact_lock(1)`)}
	w, err := worker.New(pool, worker.Config{Logger: new(zerolog.Nop())}, h.Handler("q", worker.Timeout(2*time.Second), slowRetry))
	if err != nil {
		t.Fatal(err)
	}
	drained := make(chan error, 1)
	go func() { drained <- w.Drain(t.Context()) }()
	// The batch still waits, and a half of it waits behind it.
	testdb.Await(t, observer, `SELECT count(*) > 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`)
	if err := errors.Join(hold.Commit(t.Context()), <-drained); err != nil {
		t.Fatal(err)
	}
	if testdb.Value[bool](t, observer, `SELECT EXISTS (SELECT FROM effects WHERE batch = 2)`) {
		t.Error("the batch committed after its timeout")
	}
}

func TestMiddlewareCanStillUndoARowlessStatement(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	testdb.Exec(t, pool, `CREATE TABLE effects (n int)`)
	id := enqueue(t, pool, "q", `{}`)
	refuse := func(ctx context.Context, _ *worker.JobInfo, next func(context.Context) error) error {
		return errors.Join(next(ctx), errors.New("no"))
	}
	w, err := worker.New(pool, worker.Config{Logger: new(zerolog.Nop()), Middleware: []worker.Middleware{refuse}},
		(&SQL{Statement: statement(t, heldInsert)}).Handler("q", slowRetry))
	if err == nil {
		err = w.Drain(t.Context())
	}
	if got, effects := outcome(t, pool, id), testdb.Value[int](t, pool, `SELECT count(*) FROM effects`); err != nil || got != "scheduled no" || effects != 0 {
		t.Errorf("the job is %q with %d effects, and the worker returned %v", got, effects, err)
	}
}
