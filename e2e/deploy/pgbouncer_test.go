package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/internal/schema"
	"github.com/stintq/stint/migrations"
	"github.com/stintq/stint/worker"
)

const execMode = "default_query_exec_mode"

var (
	poolableModes = []string{"cache_describe", "exec", "simple_protocol"}
	// These expect one statement's round trips to reach one session.
	sessionModes = []string{"cache_statement", "describe_exec"}
)

// pgBouncer puts a PgBouncer in front of a database, and returns the URL through it. It does not
// keep track of prepared statements, as none did before version 1.21.
func pgBouncer(t *testing.T, databaseURL, poolMode string, poolSize int) string {
	t.Helper()
	return startPgBouncer(t, databaseURL, poolMode, poolSize, 0)
}

// trackingPgBouncer is pgBouncer in transaction mode, at its best: from version 1.21 it tracks
// prepared statements for pgx's default exec mode. With an older one the URL has cache_describe.
func trackingPgBouncer(t *testing.T, databaseURL string, poolSize int) string {
	t.Helper()
	mode := "cache_describe"
	if _, tracks := findPgBouncer(t); tracks {
		mode = "cache_statement"
	}
	return withParameter(t, startPgBouncer(t, databaseURL, "transaction", poolSize, 200), execMode, mode)
}

// findPgBouncer returns the program that PGBOUNCER names, or else the installed one, and whether it
// can track prepared statements.
func findPgBouncer(t *testing.T) (path string, tracks bool) {
	t.Helper()
	installed, _ := exec.LookPath("pgbouncer")
	path = cmp.Or(os.Getenv("PGBOUNCER"), installed, "/usr/sbin/pgbouncer")
	version, err := exec.Command(path, "--version").Output()
	if err != nil {
		t.Fatalf("install PgBouncer: %v", err)
	}
	var major, minor int
	_, err = fmt.Sscanf(string(version), "PgBouncer %d.%d", &major, &minor)
	check(t, err)
	return path, major > 1 || minor >= 21
}

func startPgBouncer(t *testing.T, databaseURL, poolMode string, poolSize, maxPrepared int) string {
	t.Helper()
	path, tracks := findPgBouncer(t)

	// It may read its files after it has given up root.
	dir, err := os.MkdirTemp("", "stint-pgbouncer-")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	check(t, listener.Close())

	server := parseURL(t, databaseURL)
	password, _ := server.User.Password()
	config := fmt.Sprintf("[databases]\n* = host=%s port=%s\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\nunix_socket_dir =\n"+
		"auth_type = scram-sha-256\nauth_file = %s\npool_mode = %s\ndefault_pool_size = %d\nlog_connections = 0\nlog_disconnections = 0\n",
		server.Hostname(), server.Port(), listener.Addr().(*net.TCPAddr).Port,
		writeFile(t, dir, "users", fmt.Sprintf("%q %q\n", server.User.Username(), password)), poolMode, poolSize)
	if tracks {
		config += fmt.Sprintf("max_prepared_statements = %d\n", maxPrepared)
	}
	if os.Geteuid() == 0 {
		config += "user = nobody\n"
		check(t, os.Chmod(dir, 0o711))
	}

	var log transcript
	cmd := exec.Command(path, writeFile(t, dir, "pgbouncer.ini", config))
	cmd.Stderr = &log
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("PgBouncer logged:\n%.3000s", &log)
		}
	})
	await(t, "PgBouncer to start", func() bool { return strings.Contains(log.String(), "process up") })
	return withHost(t, databaseURL, listener.Addr())
}

func TestLifeCycleInEachExecMode(t *testing.T) {
	t.Parallel()
	for _, mode := range append(sessionModes, poolableModes...) {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			url := testdb.Empty(t)
			siteAt(withParameter(t, url, execMode, mode), withEffects(t, url)).lifeCycle(t)
		})
	}
}

func TestLifeCycleThroughPgBouncer(t *testing.T) {
	t.Parallel()
	for _, mode := range poolableModes {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			url := testdb.Empty(t)
			pooled := withParameter(t, pgBouncer(t, url, "transaction", 3), execMode, mode)
			siteAt(pooled, withEffects(t, url)).lifeCycle(t)

			// Nothing is left in the sessions that other clients get.
			expect(t, testdb.Connect(t, pooled), "(0,0,0)", `SELECT (
				(SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())),
				(SELECT count(*) FROM pg_listening_channels()), (SELECT count(*) FROM pg_settings WHERE source = 'session' AND name <> 'application_name'))`)
		})
	}
}

// PgBouncer takes a statement that failed at Parse for prepared, and closes a connection that tries it again.
func TestInstallAndLifeCycleThroughTrackingPgBouncer(t *testing.T) {
	t.Parallel()
	pooled := trackingPgBouncer(t, testdb.Empty(t), 3)
	pool := testdb.Connect(t, withParameter(t, pooled, "pool_max_conns", "1"))
	for range 2 {
		if err := schema.Check(t.Context(), pool); !errors.Is(err, schema.ErrOutdated) {
			t.Fatalf("on an empty database, Check gave %v", err)
		}
	}
	current(t).run(t, pooled, "migrate")
	check(t, migrations.Up(t.Context(), pool))

	url := testdb.Empty(t)
	siteAt(trackingPgBouncer(t, url, 3), withEffects(t, url)).lifeCycle(t)
}

func TestExecModeThatPgBouncerBreaksIsRefusedAtStart(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t)
	pooled := pgBouncer(t, url, "transaction", 3)
	enqueue(t, testdb.Connect(t, url), inPgx, order{})
	const fix = execMode + "=cache_describe"
	for _, mode := range sessionModes {
		bad, good := testdb.Connect(t, withParameter(t, pooled, execMode, mode)), testdb.Connect(t, withParameter(t, pooled, execMode, "exec"))
		for name, handlers := range map[string]func() (*worker.Worker, error){
			"the pool": func() (*worker.Worker, error) {
				return worker.New(bad, worker.Config{Logger: new(zerolog.New(io.Discard))}, everyForm(openSQL(t, good))...)
			},
			"the *sql.DB": func() (*worker.Worker, error) {
				return worker.New(good, worker.Config{Logger: new(zerolog.New(io.Discard))}, everyForm(openSQL(t, bad))...)
			},
		} {
			w, err := handlers()
			check(t, err)
			if err := w.Drain(t.Context()); err == nil || !strings.Contains(err.Error(), fix) {
				t.Errorf("with %s in mode %s, Drain gave %v", name, mode, err)
			}
		}
	}
	expect(t, testdb.Connect(t, url), "(ready,0,0)", `SELECT (state, attempts, crashes) FROM stint.all_jobs`)

	// A producer has no start. It is told when two of its connections first meet in one session.
	var errs []error
	for range 2 {
		conn, err := pgx.Connect(t.Context(), pooled)
		check(t, err)
		defer conn.Close(t.Context())
		_, err = inPgx.Enqueue(t.Context(), conn, order{})
		errs = append(errs, err, migrations.Up(t.Context(), testdb.Connect(t, pooled)))
	}
	for _, err := range errs[2:] {
		if err == nil || !strings.Contains(err.Error(), fix) {
			t.Errorf("the second client got %v", err)
		}
	}
}

func TestCommandsNeedNoSettingBehindPgBouncer(t *testing.T) {
	t.Parallel()
	stint, pooled := current(t), pgBouncer(t, testdb.Empty(t), "transaction", 1)
	config := writeFile(t, t.TempDir(), "stint.yaml", `queues: {echo: {sql: SELECT $1}}`)
	for range 2 {
		stint.run(t, pooled, "migrate")
		stint.run(t, pooled, "enqueue", "echo")
		stint.run(t, pooled, "work", "--drain", "--config", config)
	}
	if output := stint.run(t, pooled, "show", "2"); !strings.Contains(output, "succeeded") {
		t.Errorf("stint show printed:\n%s", output)
	}
}

func TestPgBouncerInSessionModeAllowsEveryExecMode(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t)
	witness, pooled := withEffects(t, url), pgBouncer(t, url, "session", 50)
	for _, mode := range sessionModes {
		w := startEveryForm(t, withParameter(t, pooled, execMode, mode))
		for _, queue := range forms {
			enqueue(t, witness, queue, order{})
		}
		awaitEmpty(t, witness)
		w.stop()
		expectNoTrouble(t, &w.log)
	}
	expect(t, witness, "10", `SELECT count(*) FROM effects`)
}
