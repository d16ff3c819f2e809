package upkeep

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/internal/engine/conn"
	"github.com/stintq/stint/internal/freshdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestOnlyAWorkersBlockedSessionsAreEnded(t *testing.T) {
	t.Parallel()
	db := testdb.New(t)
	pools, err := conn.Open(db, time.Minute, zerolog.Nop(), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer pools.Close()
	k := New(Config{Pools: pools})
	var pids []uint32
	for _, listen := range []string{`LISTEN stint`, `LISTEN "stint" -- the application's`} {
		listener, err := pgx.ConnectConfig(t.Context(), db.Config().ConnConfig)
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close(t.Context())
		testdb.Exec(t, listener, listen)
		pids = append(pids, listener.PgConn().PID())
	}
	testdb.Exec(t, db, `SELECT pg_notify('stint', n || repeat('x', 7000)) FROM generate_series(1, 1500) AS n`)
	const blocked = `(SELECT array_agg(pid ORDER BY backend_start) FROM pg_stat_activity
		WHERE datname = current_database() AND wait_event = 'ClientWrite')`
	testdb.Await(t, db, `SELECT $1 = `+blocked, pids)

	if err := k.endFrozen(t.Context(), 0, time.Hour); err != nil {
		t.Fatal(err)
	}
	testdb.Await(t, db, `SELECT $1 = `+blocked, pids)

	// A notification in any database wakes a listener for a moment, in which one round may miss it.
	ctx, cancel := context.WithTimeout(t.Context(), freshdb.Patience)
	defer cancel()
	for testdb.Value[bool](t, db, `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE pid = $1)`, pids[0]) {
		if err := k.endFrozen(ctx, 0, 0); err != nil {
			t.Fatalf("the worker's listener is still there: %v", err)
		}
	}
	testdb.Await(t, db, `SELECT $1 = `+blocked, pids[1:])
}
