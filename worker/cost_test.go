package worker_test

import (
	"context"
	"net"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/cli/handler"
	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/worker"
)

type countingConn struct {
	net.Conn
	writes *atomic.Int64
}

func (c countingConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

// It is not parallel, since it counts the whole process's allocations.
func TestWhatAJobCosts(t *testing.T) {
	rowless, err := handler.ParseStatement(`INSERT INTO effects VALUES ($1)`)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name                    string
		jobs                    int
		handler                 worker.Handler
		roundTrips, allocations float64
	}{
		{"outside", 10_000, worker.AtLeastOnce(benchQueue, func(context.Context, *worker.Job[benchPayload]) error { return nil }), 0.1, 25},
		{"transactional", 2000, worker.Transactional(benchQueue, func(ctx context.Context, tx pgx.Tx, job *worker.Job[benchPayload]) error {
			_, err := tx.Exec(ctx, `SELECT $1::bigint`, job.Payload.N)
			return err
		}), 2.5, 150},
		{"rowless sql", 2000, (&handler.SQL{Statement: rowless}).Handler(benchQueue.Name()), 1.5, 150},
	} {
		t.Run(c.name, func(t *testing.T) {
			config := testdb.New(t).Config()
			var writes atomic.Int64
			wrapConns(config, func(conn net.Conn) net.Conn { return countingConn{conn, &writes} })
			pool, err := pgxpool.NewWithConfig(t.Context(), config)
			if err != nil {
				t.Fatal(err)
			}
			defer pool.Close()
			testdb.Exec(t, pool, `CREATE TABLE effects (payload jsonb)`)
			testdb.Exec(t, pool, `SELECT FROM stint.enqueue_many((
				SELECT jsonb_agg(jsonb_build_object('queue', 'bench', 'payload', jsonb_build_object('n', n))) FROM generate_series(1, $1::integer) AS n))`, c.jobs)
			w, err := worker.New(pool, worker.Config{Logger: new(zerolog.Nop())}, c.handler)
			if err != nil {
				t.Fatal(err)
			}

			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			if err := w.Drain(t.Context()); err != nil {
				t.Fatal(err)
			}
			runtime.ReadMemStats(&after)

			done := float64(testdb.Value[int](t, pool, `SELECT count(*) FROM stint.finished_jobs`))
			roundTrips, allocations := float64(writes.Load())/done, float64(after.Mallocs-before.Mallocs)/done
			t.Logf("a job took %.2f round trips and %.0f allocations", roundTrips, allocations)
			if int(done) != c.jobs || roundTrips > c.roundTrips || allocations > c.allocations {
				t.Errorf("%v jobs finished; want %d, at no more than %v round trips and %v allocations each", done, c.jobs, c.roundTrips, c.allocations)
			}
		})
	}
}
