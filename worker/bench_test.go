package worker_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/internal/localpg"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/migrations"
	"github.com/stintq/stint/worker"
)

const (
	benchConnections = 16
	benchInsert      = `INSERT INTO ledger VALUES ($1, $2)`
)

type benchPayload struct {
	N int64 `json:"n"`
}

var benchQueue = jobs.NewQueue[benchPayload]("bench")

// BenchmarkAgainstBare reports each handler's rate as a multiple ("x-bare") of a bare
// BEGIN, INSERT, COMMIT on as many connections. It starts a server of its own, so that
// fsync is on.
func BenchmarkAgainstBare(b *testing.B) {
	pool := benchPool(b)

	b.Run("Transactional", func(b *testing.B) {
		const n = 40_000
		compareToBare(b, pool, n, `'key-' || gen_random_uuid()`, worker.Transactional(benchQueue,
			func(ctx context.Context, tx pgx.Tx, job *worker.Job[benchPayload]) error {
				_, err := tx.Exec(ctx, benchInsert, job.Payload.N, 999)
				return err
			}))
		if got := testdb.Value[int](b, pool, `SELECT count(*) FROM ledger`); got != n {
			b.Errorf("the ledger has %d rows, want %d", got, n)
		}
	})
	b.Run("AtLeastOnce", func(b *testing.B) {
		compareToBare(b, pool, 200_000, `NULL`, worker.AtLeastOnce(benchQueue,
			func(context.Context, *worker.Job[benchPayload]) error { return nil }))
	})
}

func compareToBare(b *testing.B, pool *pgxpool.Pool, n int, keySQL string, handler worker.Handler) {
	w, err := worker.New(pool, worker.Config{Logger: new(zerolog.Nop())}, handler)
	if err != nil {
		b.Fatal(err)
	}
	var rate, ratio float64
	for range b.N {
		bare := bareRate(b, pool)
		testdb.Exec(b, pool, `TRUNCATE ledger, stint.jobs, stint.finished_jobs, stint._keys`)
		for range n / 20_000 {
			testdb.Exec(b, pool, `SELECT count(*) FROM stint.enqueue_many((
				SELECT jsonb_agg(jsonb_build_object('queue', 'bench', 'payload', jsonb_build_object('n', i), 'idempotency_key', `+keySQL+`))
				FROM generate_series(1, 20000) AS i))`)
		}
		testdb.Exec(b, pool, `CHECKPOINT`)

		began := time.Now()
		if err := w.Drain(b.Context()); err != nil {
			b.Fatal(err)
		}
		drained := float64(n) / time.Since(began).Seconds()
		rate, ratio = rate+drained, ratio+drained/bare
		if got := testdb.Value[int](b, pool, `SELECT count(*) FROM stint.finished_jobs`); got != n {
			b.Fatalf("%d jobs finished, want %d", got, n)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(rate/float64(b.N), "jobs/s")
	b.ReportMetric(ratio/float64(b.N), "x-bare")
}

func bareRate(b *testing.B, pool *pgxpool.Pool) float64 {
	const n = 30_000
	var next atomic.Int64
	var group sync.WaitGroup
	began := time.Now()
	for range benchConnections {
		group.Go(func() {
			ctx := context.Background()
			for i := next.Add(1); i <= n; i = next.Add(1) {
				err := pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
					_, err := tx.Exec(ctx, benchInsert, i, 999)
					return err
				})
				if err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
	return n / time.Since(began).Seconds()
}

func benchPool(b *testing.B) *pgxpool.Pool {
	server, err := localpg.Start(b.Context(), localpg.Config{})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = server.Stop() })
	config, err := pgxpool.ParseConfig(server.URL())
	if err != nil {
		b.Fatal(err)
	}
	config.MaxConns = benchConnections + 1 // Handlers leave one free.
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(pool.Close)
	if err := migrations.Up(b.Context(), pool); err != nil {
		b.Fatal(err)
	}
	testdb.Exec(b, pool, `CREATE TABLE ledger (n bigint NOT NULL, cents bigint NOT NULL)`)
	return pool
}
