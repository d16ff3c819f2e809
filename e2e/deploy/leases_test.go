package deploy

import (
	"context"
	"testing"
	"time"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/worker"
)

func TestLockedTableAndLatin1CostNothingThroughPgBouncer(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t)
	witness := testdb.Connect(t, url+"&client_encoding=UTF8&lock_timeout=0")
	setDefaults(t, url, `client_encoding = LATIN1`, `DateStyle = German`, `lock_timeout = '1s'`)
	const text = "é €"
	enqueue(t, witness, atLeast, order{Text: text})

	started, unlocked := make(chan struct{}, 10), make(chan struct{})
	pool := testdb.Connect(t, withParameter(t, pgBouncer(t, url, "transaction", 8), execMode, "exec"))
	startWorker(t, pool, worker.Config{Lease: 3500 * time.Millisecond}, worker.AtLeastOnce(atLeast, func(ctx context.Context, job *worker.Job[order]) error {
		started <- struct{}{}
		select {
		case <-unlocked:
		case <-ctx.Done():
		}
		job.SetResult(job.Payload.Text)
		return ctx.Err()
	}))
	await(t, "the job to start", func() bool { return len(started) > 0 })

	tx := testdb.Begin(t, witness)
	testdb.Exec(t, tx, `LOCK stint.jobs`)
	testdb.Exec(t, tx, `SELECT pg_sleep(4)`) // longer than the lease, and than the worker waits for a silent connection
	check(t, tx.Commit(t.Context()))
	close(unlocked)
	awaitEmpty(t, witness)
	expect(t, witness, "true", `SELECT errors IS NULL AND result #>> '{}' = $1 FROM stint.finished_jobs`, text)
}
