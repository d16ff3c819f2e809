package worker_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

// tenantRole makes a role that has no access to stint's schema.
func (r *rig) tenantRole() string {
	return testdb.Connect(r, testdb.Role(r, r.url, "")).Config().ConnConfig.User
}

// sessionSQL is all that a job could find changed.
const sessionSQL = `concat_ws(' ', session_user, current_user, nullif(current_setting('app.tenant', true), ''),
	nullif(current_setting('app.region', true), ''), to_regclass('pg_temp.scratch'),
	(SELECT string_agg(name || '=' || setting, ' ') FROM pg_settings
	 WHERE name IN ('search_path', 'work_mem', 'TimeZone', 'synchronous_commit', 'client_encoding', 'lock_timeout')),
	(SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()),
	(SELECT count(*) FROM pg_listening_channels()), (SELECT count(*) FROM pg_cursors WHERE name = 'kept'))`

func TestEachJobFindsItsSessionAsTheApplicationMadeIt(t *testing.T) {
	t.Parallel()
	changes := []string{
		`SET LOCAL ROLE $role`, `SET ROLE $role`, `SET LOCAL SESSION AUTHORIZATION $role`, `SET SESSION AUTHORIZATION $role`,
		`SELECT set_config('role', '$role', false)`, `SELECT become('$role')`, `SET search_path = nowhere`, `SET app.tenant = 'a'`,
		`SET work_mem = '7MB'; SET TIME ZONE 'Asia/Tokyo'; SET synchronous_commit = off`, `SET client_encoding = LATIN1`, `RESET lock_timeout`,
		`CREATE TEMP TABLE scratch ()`, `SELECT pg_advisory_lock(1)`, `LISTEN news`, `DECLARE kept CURSOR WITH HOLD FOR SELECT 1`,
		`SET CONSTRAINTS ALL IMMEDIATE`, `SET TRANSACTION READ ONLY`,
	}
	hook := func(ctx context.Context, conn *pgx.Conn) error {
		return errOf(conn.Exec(ctx, `SET lock_timeout = '1min'; SET app.region = 'eu'`))
	}
	for _, name := range []string{"pgx", "pgx with a hook", "database/sql with a hook", "lib/pq"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			role := r.tenantRole()
			r.exec(`CREATE TABLE seen (session text);
				CREATE FUNCTION become(who text) RETURNS void LANGUAGE sql
				AS $$ SELECT set_config('app.tenant', who, false), set_config('role', who, false) $$`)
			config := r.pool.Config()
			if config.MaxConns = 1; strings.HasSuffix(name, "hook") {
				config.AfterConnect = hook
			}
			r.poolFrom(config)
			want := testdb.Value[string](r, r.pool, `SELECT `+sessionSQL)
			f, db := formSQL, r.pqDB
			if strings.HasPrefix(name, "pgx") {
				f = formTx
			} else if name != "lib/pq" {
				db = func() *sql.DB {
					db := stdlib.OpenDBFromPool(r.pool)
					r.Cleanup(func() { _ = db.Close() })
					return db
				}
			}

			r.fill("items", len(changes))
			r.drain(worker.Config{}, inForm(f, r.db, db, func(ctx context.Context, job formJob) error {
				return errors.Join(
					job.exec(ctx, `INSERT INTO seen SELECT `+sessionSQL), job.effect(ctx),
					job.exec(ctx, strings.ReplaceAll(changes[job.Payload.N-1], "$role", role)),
					map[int]error{1: errBoom}[job.Attempt])
			}, atOnce))
			r.expect("succeeded attempts=2", outcomesSQL)
			r.expect(fmt.Sprint(len(changes)), `SELECT count(*) FROM effects`)
			r.expect(want, `SELECT string_agg(DISTINCT session, E'\n') FROM seen`)
			if got := testdb.Value[string](r, r.pool, `SELECT `+sessionSQL+` || current_setting('transaction_read_only')`); got != want+"off" {
				t.Errorf("the application finds %s", got)
			}
		})
	}
}

func TestHandlersRoleHoldsForAllButTheAcknowledgement(t *testing.T) {
	forEach(t, allForms, func(r *rig, f form) {
		role := r.tenantRole()
		r.exec(`CREATE TABLE writers (name text); GRANT ALL ON writers TO PUBLIC;
			CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO writers VALUES (current_user); RETURN NULL; END $$;
			CREATE CONSTRAINT TRIGGER note AFTER INSERT ON effects INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()`)
		r.exec(`SELECT stint.grant_access($1, 'producer')`, role)
		id := r.enqueue(1)
		var calls atomic.Int32
		r.drain(worker.Config{}, r.handler(f, func(ctx context.Context, job formJob) error {
			calls.Add(1)
			outside := f.pick("", "yes", "yes") != ""
			job.OnSuccess(func(ctx context.Context, tx pgx.Tx) (err error) {
				if outside {
					_, err = tx.Exec(ctx, `SET LOCAL ROLE `+role)
				}
				return errors.Join(err, writeEffect(ctx, tx), errOf(jobs.NewQueue[item]("next").Enqueue(ctx, tx, item{})))
			})
			if outside {
				return nil
			}
			return job.exec(ctx, `SET LOCAL ROLE `+role)
		}))
		r.expectJob(id, "succeeded attempts=1")
		r.expect(role, `SELECT string_agg(name, ' ') FROM writers`)
		r.expect("1 1", `SELECT $1::integer || ' ' || count(*) FROM stint.jobs WHERE queue = 'next'`, calls.Load())
	})
}

func TestRoleThatATriggerSetsCostsNoAttempt(t *testing.T) {
	r := newRig(t)
	r.exec(`CREATE FUNCTION become() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN SET LOCAL ROLE ` + r.tenantRole() + `; RETURN NULL; END $$;
		CREATE TRIGGER become AFTER INSERT ON effects FOR EACH ROW EXECUTE FUNCTION become()`)
	r.fill("items", 3)
	r.drain(worker.Config{}, r.handler(formTx, justEffect))
	r.expect("succeeded attempts=1", outcomesSQL)
	r.expectEffects("1 2 3")
}

func TestWriteInAHandlersReadOnlyTransactionIsItsOwnError(t *testing.T) {
	forEach(t, txForms, func(r *rig, f form) {
		r.enqueue(1)
		r.drain(worker.Config{}, r.handler(f, func(ctx context.Context, job formJob) error {
			return errors.Join(job.exec(ctx, `SET TRANSACTION READ ONLY`), job.effect(ctx))
		}, worker.MaxAttempts(1)))
		r.expect("dead exhausted attempts=1", outcomesSQL)
	})
}

func TestHandlersTextIsUnchangedByClientEncoding(t *testing.T) {
	forEach(t, allForms, func(r *rig, f form) {
		const text = "é€"
		r.exec(`CREATE TABLE said (text text)`)
		r.poolWith("client_encoding=LATIN1")
		id := r.enqueue(1, jobs.CorrelationID("é"))
		r.drain(worker.Config{}, r.handler(f, func(_ context.Context, job formJob) error {
			job.SetResult(text)
			job.OnSuccess(func(ctx context.Context, tx pgx.Tx) error {
				return errOf(tx.Exec(ctx, `INSERT INTO said VALUES ($1 || 'é€' || current_setting('stint.correlation_id'))`, text))
			})
			return nil
		}, worker.MaxAttempts(1)))
		r.expect(text, `SELECT result #>> '{}' FROM stint.all_jobs WHERE id = $1`, id)
		r.expect(text+text+"é", `SELECT text FROM said`)
		if got := testdb.Value[string](r, r.pool, `SHOW client_encoding`); got != "LATIN1" {
			r.Errorf("the application's sessions are left in %s", got)
		}
	})
}

func TestStricterStatementTimeoutStays(t *testing.T) {
	forEach(t, []form{formTx, formSQL}, func(r *rig, f form) {
		r.poolWith("statement_timeout=60000")
		r.enqueue(1)
		r.drain(worker.Config{}, r.handler(f, func(ctx context.Context, job formJob) error {
			return job.exec(ctx, `INSERT INTO effects SELECT setting::integer FROM pg_settings WHERE name = 'statement_timeout'`)
		}))
		r.expectEffects("60000")
	})
}
