package deploy

import (
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

// A producer whose commit timed out tries again. To be told "duplicate" is to be told that the job is safe.
func TestRepeatedEnqueueWaitsForTheSynchronousStandby(t *testing.T) {
	t.Parallel()
	url := testdb.OwnServer(t)
	current(t).run(t, url, "migrate")
	pool := testdb.Connect(t, url)
	testdb.Exec(t, pool, `SELECT stint.subscribe('topic', 'q'), stint.enqueue('q', idempotency_key => 'k')`)
	testdb.Exec(t, pool, `SELECT stint.publish('topic', idempotency_key => 'k')`)
	testdb.Exec(t, pool, `ALTER SYSTEM SET synchronous_standby_names = 'away'`)
	testdb.Exec(t, pool, `ALTER SYSTEM SET synchronous_commit = on`)
	testdb.Exec(t, pool, `SELECT pg_reload_conf()`)
	testdb.Await(t, pool, `SELECT current_setting('synchronous_standby_names') = 'away'`)
	pool.Reset()                       // The server takes a new connection only once it has signalled all of its processes.
	testdb.Exec(t, pool, `CHECKPOINT`) // It is the checkpointer that passes the setting on.

	for _, repeat := range []string{
		`SELECT stint.enqueue('q', idempotency_key => 'k')`,
		`SELECT stint.enqueue_many('[{"queue": "q", "idempotency_key": "k"}]')`,
		`SELECT stint.publish('topic', idempotency_key => 'k')`,
	} {
		done := make(chan error)
		go func() {
			_, err := pool.Exec(t.Context(), repeat)
			done <- err
		}()
		testdb.Await(t, pool, `SELECT bool_or(pg_cancel_backend(pid)) IS TRUE FROM pg_stat_activity WHERE wait_event = 'SyncRep'`)
		check(t, <-done)
	}
}
