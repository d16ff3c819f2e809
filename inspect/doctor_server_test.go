package inspect

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/internal/localpg"
	"github.com/stintq/stint/migrations"
	"github.com/stintq/stint/worker"
)

// Each step causes a finding on a healthy system, and undoes it.
func TestDoctorOnAServerOfItsOwn(t *testing.T) {
	t.Parallel()
	server, err := localpg.Start(t.Context(), localpg.Config{Settings: map[string]string{"max_prepared_transactions": "1"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Stop(); err != nil {
			t.Error(err)
		}
	})
	if err := migrations.Up(t.Context(), testdb.Connect(t, server.URL())); err != nil {
		t.Fatal(err)
	}
	s := systemAt(t, server.URL())
	want := func(limits limits, check, says string) {
		t.Helper()
		s.reader.Reset() // A new session has the new settings.
		if found := s.findings(limits); len(found) != 1 || found[0].Check != check || !strings.Contains(show(found), says) {
			t.Errorf("want %s with %q, got %s", check, says, show(found))
		}
	}
	wantNone := func() {
		t.Helper()
		s.reader.Reset()
		if found := s.findings(usualLimits); len(found) > 0 {
			t.Errorf("a healthy system has findings: %s", show(found))
		}
	}

	wantNone()
	s.enqueue("charges", 500, ``)
	s.enqueue("charges", 5, tomorrow)
	s.work(worker.AtLeastOnce(charges, succeed))
	testdb.Await(t, s.pool, `SELECT succeeded = 500 FROM stint._statistics WHERE period = 'ever'`)
	wantNone()

	for _, setting := range []struct{ name, unsafe, safe string }{
		{"fsync", "off", "on"}, {"full_page_writes", "off", "on"}, {"synchronous_commit", "off", "on"}, {"autovacuum", "off", "on"},
		{"default_transaction_isolation", "serializable", "read committed"},
	} {
		set := func(value string) {
			s.exec(fmt.Sprintf(`ALTER SYSTEM SET %s = '%s'`, setting.name, value))
			s.exec(`SELECT pg_reload_conf()`)
			testdb.Await(t, s.pool, `SELECT current_setting($1) = $2`, setting.name, value)
		}
		set(setting.unsafe)
		want(usualLimits, "unsafe_setting", setting.name+" is "+setting.unsafe)
		set(setting.safe)
	}

	s.exec(`CREATE ROLE app; ALTER ROLE app SET synchronous_commit = off`)
	wantNone()
	s.exec(`SELECT stint.grant_access('app', 'producer')`)
	want(usualLimits, "unsafe_setting", `is off for the role \"app\"`)
	s.exec(`ALTER ROLE app RESET ALL; ALTER TABLE stint.dead_letters SET UNLOGGED`)
	want(usualLimits, "unsafe_setting", "ALTER TABLE stint.dead_letters SET LOGGED")
	s.exec(`ALTER TABLE stint.dead_letters SET LOGGED`)

	// The reader cannot see when another role's transaction began, only how far behind it is.
	tx := testdb.Begin(t, s.pool)
	terminate := fmt.Sprintf("pg_terminate_backend(%d)", testdb.Value[int](t, tx, `SELECT pg_backend_pid() FROM pg_current_xact_id()`))
	s.exec(`DO $$ BEGIN FOR i IN 1 .. 2000 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$`)
	wantNone()
	byCount, byTime := usualLimits, usualLimits
	byCount.transactions, byTime.transaction = 2000, 0
	want(byCount, "old_transaction", terminate)
	s.exec(`GRANT pg_read_all_stats TO ` + s.reader.Config().ConnConfig.User)
	want(byTime, "old_transaction", terminate)
	testdb.Exec(t, tx, `PREPARE TRANSACTION 'forgotten'`)
	want(byTime, "old_transaction", "prepared transaction forgotten")
	// As on Citus, with this server for one node, and another that is down.
	s.exec(`CREATE FUNCTION pg_catalog.run_command_on_workers(command text)
		RETURNS TABLE (nodename text, nodeport integer, success boolean, result text) LANGUAGE plpgsql AS $$ BEGIN
			EXECUTE command INTO result;
			RETURN QUERY VALUES ('up', 5432, true, coalesce(result, '')), ('down', 5432, false, 'failed to connect') LIMIT 1;
		END $$`)
	wantNone()
	onNode := usualLimits
	onNode.prepared = 0
	want(onNode, "stuck_on_node", `\"forgotten\", the oldest of 1 on up:5432`)
	s.exec(`ROLLBACK PREPARED 'forgotten'`)
	s.exec(`DO $$ BEGIN EXECUTE replace(pg_get_functiondef('run_command_on_workers'::regproc), 'LIMIT 1', ''); END $$`)
	want(onNode, "stuck_on_node", "down:5432: failed to connect")
	s.exec(`DROP FUNCTION run_command_on_workers`)
	wantNone()

	// A listener that never reads, as a frozen worker's. Its socket's buffers fill first.
	frozen, err := pgx.Connect(t.Context(), server.URL())
	if err != nil {
		t.Fatal(err)
	}
	defer frozen.Close(t.Context())
	testdb.Exec(t, frozen, `SELECT pg_advisory_lock_shared(7); LISTEN frozen`)
	wantNone()
	testdb.Await(t, s.pool, `SELECT count(pg_notify('frozen', n || repeat('.', 7000))::text) > 0 AND pg_notification_queue_usage() * (1 << 20) > 1000
		FROM generate_series(1, 500) AS n`)
	testdb.Await(t, s.pool, `SELECT wait_event = 'ClientWrite' FROM pg_stat_activity WHERE pid = $1`, frozen.PgConn().PID())
	terminate = fmt.Sprintf("SELECT pg_terminate_backend(%d)", frozen.PgConn().PID())
	want(usualLimits, "notifications_held", terminate)
	s.exec(`REVOKE pg_read_all_stats FROM ` + s.reader.Config().ConnConfig.User)
	want(usualLimits, "notifications_held", terminate)
	s.exec(terminate)
	testdb.Await(t, s.pool, `SELECT NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = $1)`, frozen.PgConn().PID())
	wantNone()
}
