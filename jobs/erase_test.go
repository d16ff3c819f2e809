package jobs_test

import (
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
)

// secretHolders names every table of the schema that has the word "secret" anywhere.
const secretHolders = `
	SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class
	WHERE CASE WHEN relkind = 'r' AND relnamespace = 'stint'::regnamespace
	           THEN query_to_xml(format('SELECT t::text FROM %s AS t', oid::regclass), false, false, '')::text LIKE '%secret%' END`

// secretJob makes job 1 a dead letter that has died three times. Its follow-ups are one finished,
// one dead after a repair, and one waiting.
func secretJob(t *testing.T) *pgxpool.Pool {
	t.Helper()
	pool, ctx := testdb.New(t), t.Context()
	testdb.Exec(t, pool, `SELECT stint.configure_queue('q', '{"on_dead": "alerts"}')`)
	testdb.Exec(t, pool, `SELECT stint.enqueue('q', '"secret payload"', idempotency_key => 'k', metadata => '{"m": "secret"}')`)
	testdb.Bury(t, pool, "q", "permanent", "secret error")
	testdb.Succeed(t, pool, "alerts", "null")

	wantErr(t, jobs.Replay(ctx, pool, 1, jobs.NewPayload("secret repair"), jobs.Force()), nil)
	testdb.Exec(t, pool, `UPDATE stint.jobs SET checkpoint = '"secret progress"'`)
	testdb.Bury(t, pool, "q", "permanent", "secret error")
	testdb.Bury(t, pool, "alerts", "permanent", "no")
	testdb.Exec(t, pool, `SELECT stint.replay(id, payload || '{"page": true}') FROM stint.dead_letters WHERE queue = 'alerts'`)
	testdb.Bury(t, pool, "alerts", "permanent", "no")
	// A follow-up that had not started would be cancelled.
	testdb.Exec(t, pool, `UPDATE stint.dead_letters SET possible_duplicate = true WHERE queue = 'alerts'`)

	_, err := scopeOf(t, pool, jobs.DeadFilter{Error: "secret"}, jobs.Force()).Replay(ctx, pool, jobs.Bulk{})
	wantErr(t, err, nil)
	testdb.Bury(t, pool, "q", "permanent", "secret error")
	testdb.Exec(t, pool, `UPDATE stint.jobs SET possible_duplicate = true WHERE queue = 'alerts'`)
	return pool
}

func TestEraseScrubsAJobEverywhere(t *testing.T) {
	t.Parallel()
	const resolve = `SELECT stint.resolve(1, '"secret result"');`
	const prune = `UPDATE stint.finished_jobs SET finished_at = now() - interval '2 days' WHERE id = 1; SELECT stint._prune(100);`
	const expire = `UPDATE stint._outcomes SET completed_at = now() - interval '1 year'; SELECT stint._prune(100);`
	for name, test := range map[string]struct{ prepare, holders, repeat string }{
		"dead":       {"", "audit_log dead_letters finished_jobs jobs", "(1,t,discarded)"},
		"finished":   {resolve, "audit_log dead_letters finished_jobs jobs", "(1,t,succeeded)"},
		"only a key": {resolve + prune, "_outcomes audit_log dead_letters finished_jobs jobs", "(1,t,succeeded)"},
		"forgotten":  {resolve + prune + expire, "audit_log dead_letters finished_jobs jobs", "(5,f,ready)"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pool := secretJob(t)
			testdb.Exec(t, pool, test.prepare)
			wantRow(t, pool, test.holders, secretHolders)

			wantErr(t, jobs.Erase(t.Context(), pool, 1, jobs.Note("request 7")), nil)
			wantRow(t, pool, "NULL", secretHolders)
			wantRow(t, pool, "request 7", `SELECT note FROM stint.audit_log WHERE action = 'erase' AND job_id = 1`)
			wantRow(t, pool, test.repeat, `SELECT e FROM stint.enqueue_many('[{"queue": "q", "idempotency_key": "k"}]') AS e`)
			wantErr(t, jobs.Erase(t.Context(), pool, 1), nil)
		})
	}
}

func TestEraseLeavesOtherJobsAlone(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	testdb.Exec(t, pool, `SELECT stint.configure_queue('q', '{"on_dead": "alerts"}')`)
	testdb.Exec(t, pool, `SELECT stint.enqueue('q', '"mine"', correlation_id => 'c') FROM generate_series(1, 2)`)
	testdb.Bury(t, pool, "q", "permanent", "error {id}")
	wantErr(t, jobs.Erase(t.Context(), pool, 1), nil)
	wantRow(t, pool, `(2,"error 2")`, `SELECT (id, last_error) FROM stint.dead_letters WHERE payload = '"mine"'`)
	wantRow(t, pool, `{"1": "", "2": "error 2"}`, `SELECT jsonb_object_agg(payload ->> 'job_id', payload -> 'last_error') FROM stint.jobs`)
}

func TestEraseRacesAJobThatIsMoving(t *testing.T) {
	t.Parallel()
	race := func(t *testing.T, pool *pgxpool.Pool, move string) error {
		tx := testdb.Begin(t, pool)
		testdb.Exec(t, tx, move)
		erased := make(chan error)
		go func() { erased <- jobs.Erase(t.Context(), pool, 1) }()
		testdb.AwaitBlocked(t, pool)
		wantErr(t, tx.Commit(t.Context()), nil)
		return <-erased
	}
	pool := secretJob(t)
	wantStateError(t, race(t, pool, `SELECT stint.replay(1, force => true)`), jobs.StateReady)
	wantRow(t, pool, `"secret repair"`, `SELECT payload FROM stint.jobs WHERE id = 1`)

	testdb.Bury(t, pool, "q", "permanent", "secret error")
	wantErr(t, race(t, pool, `SELECT stint.replay(3)`), nil) // the dead follow-up
	wantRow(t, pool, "NULL", secretHolders)
}
