package deploy

import (
	"context"
	"errors"
	"io"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/worker"
)

// It is not parallel, because it measures the process.
func TestStartsAndStopsLeaveNothingBehind(t *testing.T) {
	const rounds, perRound = 50, 2000
	url := testdb.URL(t)
	witness, pool := testdb.Connect(t, url+"&pool_max_conns=1"), testdb.Connect(t, url)

	var handled atomic.Int64
	handle := func(job *worker.Job[order]) error {
		handled.Add(1)
		switch job.Payload.N % 47 {
		case 0:
			return errors.New("boom")
		case 1:
			panic("boom")
		}
		return nil
	}
	w, err := worker.New(pool, worker.Config{Logger: new(zerolog.New(io.Discard))},
		worker.AtLeastOnce(atLeast, func(_ context.Context, job *worker.Job[order]) error { return handle(job) }, worker.MaxAttempts(1)),
		worker.Transactional(inPgx, func(_ context.Context, _ pgx.Tx, job *worker.Job[order]) error { return handle(job) }, worker.MaxAttempts(1)))
	check(t, err)

	// A round stops the worker with jobs in hand, and leaves them to the next.
	round := func(n int) {
		testdb.Exec(t, witness, `SELECT count(*) FROM stint.enqueue_many((
			SELECT jsonb_agg(jsonb_build_object('queue', CASE WHEN n % 20 = 0 THEN 'pgx' ELSE 'at_least' END, 'payload', jsonb_build_object('n', n)))
			FROM generate_series(1, $1::integer) AS n))`, perRound)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		done := make(chan error, 1)
		go func() { done <- w.Run(ctx) }()
		await(t, "most of a round's jobs", func() bool { return handled.Load() > int64(n*perRound-perRound/2) })
		cancel()
		check(t, <-done)
	}
	measure := func() (heap uint64, goroutines int) {
		pool.Reset()
		testdb.Await(t, witness, `SELECT count(*) = 1 FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend'`)
		runtime.GC()
		runtime.GC() // The second empties every sync.Pool.
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		return memory.HeapAlloc, runtime.NumGoroutine()
	}

	round(1)
	heap, goroutines := measure()
	for n := 2; n <= rounds; n++ {
		round(n)
	}
	check(t, w.Drain(t.Context()))
	expect(t, witness, "(95750,4250)", `SELECT ((SELECT count(*) FROM stint.finished_jobs), (SELECT count(*) FROM stint.dead_letters))`)

	// The slack is under six bytes a job.
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		heapNow, goroutinesNow := measure()
		if heapNow <= heap+512<<10 && goroutinesNow <= goroutines {
			break
		}
		if time.Now().After(deadline) {
			t.Fatalf("the heap went from %d to %d bytes, and goroutines from %d to %d", heap, heapNow, goroutines, goroutinesNow)
		}
	}
}
