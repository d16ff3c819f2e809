package deploy

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/internal/schema"
	"github.com/stintq/stint/migrations"
	"github.com/stintq/stint/worker"
)

func TestLifeCycleUnderUnusualDefaults(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string][]string{
		"serializable":   {`default_transaction_isolation = serializable`},
		"no search path": {`search_path = ''`},
		"zone and styles": {
			`TimeZone = 'Pacific/Chatham'`, `DateStyle = 'SQL, DMY'`, `IntervalStyle = sql_standard`, `extra_float_digits = -3`,
		},
		"timeouts": {`statement_timeout = '5s'`, `lock_timeout = '2s'`, `idle_in_transaction_session_timeout = '5s'`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := testdb.Empty(t)
			witness := withEffects(t, withParameter(t, url, "search_path", "public"))
			setDefaults(t, url, settings...)
			siteAt(url, witness).lifeCycle(t)
		})
	}
}

// Behind a pooler the worker cannot change its sessions, and in this mode times travel as text.
func TestLifeCycleUnderUnusualDefaultsThroughPgBouncer(t *testing.T) {
	t.Parallel()
	url := testdb.Empty(t)
	witness := withEffects(t, url)
	setDefaults(t, url, `default_transaction_isolation = serializable`, `TimeZone = 'America/St_Johns'`, `IntervalStyle = iso_8601`)
	siteAt(withParameter(t, pgBouncer(t, url, "transaction", 3), execMode, "exec"), witness).lifeCycle(t)
}

func TestWorkerOutwaitsShortTimeouts(t *testing.T) {
	t.Parallel()
	for _, through := range []string{"directly", "PgBouncer"} {
		t.Run(through, func(t *testing.T) {
			t.Parallel()
			url := testdb.URL(t)
			witness := testdb.Connect(t, url+"&statement_timeout=0&lock_timeout=0")
			setDefaults(t, url, `statement_timeout = '700ms'`, `lock_timeout = '700ms'`)
			if through == "PgBouncer" {
				url = withParameter(t, pgBouncer(t, url, "transaction", 8), execMode, "exec")
			}
			w := startWorker(t, testdb.Connect(t, url), worker.Config{Lease: time.Minute},
				worker.AtLeastOnce(atLeast, func(context.Context, *worker.Job[order]) error { return nil }))

			tx := testdb.Begin(t, witness)
			testdb.Exec(t, tx, `LOCK stint.jobs`)
			enqueue(t, tx, atLeast, order{})
			awaitLongWait(t, witness)
			check(t, tx.Commit(t.Context()))
			awaitEmpty(t, witness)
			expectNoTrouble(t, &w.log)
		})
	}
}

func TestMigrationOutwaitsAShortStatementTimeout(t *testing.T) {
	t.Parallel()
	url := testdb.Empty(t)
	witness := testdb.Connect(t, url+"&statement_timeout=0")
	setDefaults(t, url, `statement_timeout = '700ms'`)
	pool := testdb.Connect(t, url)
	other := testdb.Begin(t, witness)
	testdb.Exec(t, other, schema.Prepare)
	done := make(chan error, 1)
	go func() { done <- migrations.Up(t.Context(), pool) }()
	awaitLongWait(t, witness)
	check(t, other.Rollback(t.Context()))
	check(t, <-done)
}

func awaitLongWait(t *testing.T, db testdb.DB) {
	t.Helper()
	testdb.Await(t, db, `SELECT EXISTS (SELECT FROM pg_stat_activity
		WHERE datname = current_database() AND wait_event_type = 'Lock' AND query_start < clock_timestamp() - interval '1 second')`)
}

func TestLifeCycleOverTLS(t *testing.T) {
	t.Parallel()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{{127, 0, 0, 1}}, NotAfter: time.Now().Add(time.Hour)}
	template.Subject.CommonName = "stint test"
	certificateDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificateDER}))

	url := testdb.OwnServer(t)
	witness := withEffects(t, url)
	dir := testdb.Value[string](t, witness, `SELECT current_setting('data_directory')`)
	for name, text := range map[string]string{
		"server.crt":  certificate,
		"server.key":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})),
		"pg_hba.conf": "hostssl all all 127.0.0.1/32 scram-sha-256\n",
	} {
		// The server writes them, since it takes only a key that it owns.
		testdb.Exec(t, witness, `COPY (SELECT string_to_table('`+text+`', E'\n')) TO '`+dir+`/`+name+`'`)
	}
	check(t, os.Chmod(dir+"/server.key", 0o600))
	testdb.Exec(t, witness, `ALTER SYSTEM SET ssl = on`)
	testdb.Exec(t, witness, `SELECT pg_reload_conf()`)
	await(t, "the server to refuse plain connections", func() bool {
		conn, err := pgx.Connect(t.Context(), url)
		if err == nil {
			_ = conn.Close(t.Context())
		}
		return err != nil && strings.Contains(err.Error(), "no encryption")
	})

	url = withParameter(t, withParameter(t, url, "sslmode", "verify-full"), "sslrootcert", writeFile(t, t.TempDir(), "root.crt", certificate))
	siteAt(url, testdb.Connect(t, url)).lifeCycle(t)
}

func TestTwoShardsInOneProcess(t *testing.T) {
	t.Parallel()
	var shards []testdb.DB
	var workers []*runningWorker
	for range 2 {
		url := testdb.URL(t)
		shards = append(shards, withEffects(t, url))
		workers = append(workers, startEveryForm(t, url))
	}
	// The shards' jobs have the same ids, queues and keys.
	for n := range 40 {
		for i, shard := range shards {
			testdb.Exec(t, shard, `SELECT stint.enqueue($1, jsonb_build_object('n', $2::integer, 'text', $3::text), idempotency_key => $2::text, ordering_key => 'k')`,
				forms[n%len(forms)].Name(), n, "ab"[i:i+1])
		}
	}
	for i, shard := range shards {
		awaitEmpty(t, shard)
		expect(t, shard, "(40,40,t)", `SELECT (count(*), count(DISTINCT n), bool_and(said = $1)) FROM effects`, "ab"[i:i+1])
		expectNoTrouble(t, &workers[i].log)
	}

	workers[0].stop()
	enqueue(t, shards[0], inPgx, order{})
	enqueue(t, shards[1], inPgx, order{})
	awaitEmpty(t, shards[1])
	expect(t, shards[0], "1", `SELECT count(*) FROM stint.jobs`)
}
