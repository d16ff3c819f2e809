package worker_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

// roleWith gives the rig's workers a role that has these defaults.
func (r *rig) roleWith(params string, settings ...string) {
	r.Helper()
	r.pool = testdb.Connect(r, testdb.Role(r, r.url, "worker")+params)
	for _, setting := range settings {
		r.exec(`ALTER ROLE ` + r.pool.Config().ConnConfig.User + ` SET ` + setting)
	}
}

func TestRolesSettingsDoNotReachTheWorkersOwnStatements(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"cache_statement", "exec", "simple_protocol"} {
		for _, through := range []string{"directly", "as behind a pooler"} {
			t.Run(mode+" "+through, func(t *testing.T) {
				r := newRig(t)
				r.roleWith("&default_query_exec_mode="+mode, `client_encoding = LATIN1`, `DateStyle = 'German'`,
					`standard_conforming_strings = off`, `exit_on_error = on`, `plpgsql.extra_errors = 'all'`, `array_nulls = off`,
					`transform_null_equals = on`, `extra_float_digits = -15`, `TimeZone = 'Asia/Kathmandu'`, `row_security = off`,
					`client_min_messages = error`, `quote_all_identifiers = on`, `jit_above_cost = 0`, `enable_indexscan = off`,
					`idle_in_transaction_session_timeout = '2s'`, `default_transaction_isolation = serializable`)
				if config := r.pool.Config(); through != "directly" {
					config.PrepareConn = func(_ context.Context, conn *pgx.Conn) (bool, error) {
						clear(conn.PgConn().CustomData())
						return true, nil
					}
					r.poolFrom(config)
				}
				const text = `é € \`
				texts := jobs.NewQueue[string]("é€")
				r.exec(`SELECT stint.enqueue('é€', to_jsonb($1::text))`, text)
				w := r.drain(worker.Config{}, worker.AtLeastOnce(texts, func(ctx context.Context, job *worker.Job[string]) error {
					if job.Attempt == 1 {
						return errors.Join(errors.New(job.Payload), job.Checkpoint(ctx, job.Payload))
					}
					job.SetResult(job.Payload)
					return nil
				}, atOnce))
				r.expect("true", `SELECT ARRAY[result #>> '{}', checkpoint #>> '{}', errors -> 0 ->> 'error'] = array_fill($1::text, '{3}')
					FROM stint.finished_jobs`, text)
				if log := strings.Join(w.log, ""); strings.Contains(log, `"cannot `) {
					t.Error(log)
				}
			})
		}
	}
}

func TestReadOnlyRoleIsToldTheSetting(t *testing.T) {
	r := newRig(t)
	r.roleWith("", `default_transaction_read_only = on`)
	err := r.newWorker(worker.Config{}, r.handler(formTx, justEffect)).Drain(t.Context())
	if err == nil || !strings.Contains(err.Error(), "default_transaction_read_only") {
		t.Errorf("Drain gave %v", err)
	}
}
