package worker

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/dev/testdb"
)

func TestTimedOutConnectionGivesUpItsPlaceAtOnce(t *testing.T) {
	t.Parallel()
	pool, err := (&run{Worker: &Worker{pool: testdb.New(t)}, base: t.Context()}).openOwnPool(1)
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	if _, err := pool.Exec(t.Context(), `SELECT`); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := pool.Exec(ctx, `SELECT pg_sleep(30)`); err == nil {
		t.Fatal("the statement did not time out")
	}
	if n := pool.Stat().AcquiredConns(); n != 0 {
		t.Errorf("%d connections still hold a place, want 0", n)
	}
}

func TestOnlyAWorkersBlockedSessionsAreEnded(t *testing.T) {
	t.Parallel()
	db := testdb.New(t)
	r := newRun(t.Context(), &Worker{pool: db, config: Config{Logger: new(zerolog.Nop())}}, false)
	if err := r.openOwnPools(); err != nil {
		t.Fatal(err)
	}
	defer r.closeOwnPools()
	var pids []uint32
	for _, listen := range []string{`LISTEN stint`, `LISTEN "stint" -- the application's`} {
		conn, err := pgx.ConnectConfig(t.Context(), db.Config().ConnConfig)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close(t.Context())
		testdb.Exec(t, conn, listen)
		pids = append(pids, conn.PgConn().PID())
	}
	testdb.Exec(t, db, `SELECT pg_notify('stint', n || repeat('x', 7000)) FROM generate_series(1, 1500) AS n`)
	const blocked = `(SELECT array_agg(pid ORDER BY backend_start) FROM pg_stat_activity
		WHERE datname = current_database() AND wait_event = 'ClientWrite')`
	testdb.Await(t, db, `SELECT $1 = `+blocked, pids)

	for _, listeners := range []time.Duration{time.Hour, 0} {
		testdb.Await(t, db, `SELECT $1 = `+blocked, pids)
		if err := r.endFrozen(t.Context(), 0, listeners); err != nil {
			t.Fatal(err)
		}
	}
	testdb.Await(t, db, `SELECT $1 = `+blocked, pids[1:])
}
