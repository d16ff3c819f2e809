package worker_test

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/worker"
)

// A forgetfulConn, once silenced, swallows what is written to it.
type forgetfulConn struct {
	*net.TCPConn
	silenced atomic.Bool
}

func (c *forgetfulConn) Write(b []byte) (int, error) {
	if c.silenced.Load() {
		return len(b), nil
	}
	return c.TCPConn.Write(b)
}

// forgetfulPool gives the rig's workers a pool whose sessions can be silenced. The function that it
// returns silences those whose pids a query selects.
func (r *rig) forgetfulPool() (silence func(pidsSQL string)) {
	var sockets sync.Map
	config := r.pool.Config()
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return true }
	config.ConnConfig.TLSConfig, config.ConnConfig.Fallbacks = nil, nil
	wrapConns(config, func(conn net.Conn) net.Conn { return &forgetfulConn{TCPConn: conn.(*net.TCPConn)} })
	config.ConnConfig.AfterConnect = func(_ context.Context, conn *pgconn.PgConn) error {
		sockets.Store(conn.PID(), conn.Conn())
		return nil
	}
	r.poolFrom(config)
	r.Cleanup(func() {
		for _, socket := range sockets.Range {
			_ = socket.(net.Conn).Close()
		}
	})
	return func(pidsSQL string) {
		rows, _ := r.db.Query(r.Context(), pidsSQL)
		pids, err := pgx.CollectRows(rows, pgx.RowTo[uint32])
		if err != nil || len(pids) == 0 {
			r.Errorf("no session to silence: %v", err)
		}
		for _, pid := range pids {
			if socket, ok := sockets.Load(pid); ok {
				socket.(*forgetfulConn).silenced.Store(true)
			}
		}
	}
}

const writersSQL = `SELECT pid FROM pg_locks WHERE relation = 'effects'::regclass
	AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`

func TestSilentConnectionCostsNoAttempt(t *testing.T) {
	forEach(t, []form{formTx, formSQL}, func(r *rig, f form) {
		silence := r.forgetfulPool()
		id := r.enqueue(1)
		var once sync.Once
		r.start(worker.Config{}, r.handler(f, func(ctx context.Context, job formJob) error {
			defer once.Do(func() { silence(writersSQL) })
			return job.effect(ctx)
		}, worker.MaxAttempts(1)))
		r.awaitJob(id, "succeeded attempts=1 crashes=1")
		r.expectEffects("1")
	})
}

func TestSilentIdleConnectionCostsNothing(t *testing.T) {
	r := newRig(t)
	silence := r.forgetfulPool()
	var pid string
	if err := r.pool.QueryRow(t.Context(), `SELECT pg_backend_pid()::text`).Scan(&pid); err != nil {
		t.Fatal(err)
	}
	silence(`SELECT ` + pid)
	id := r.enqueue(1)
	r.start(worker.Config{}, r.handler(formTx, justEffect, worker.MaxAttempts(1)))
	r.awaitJob(id, "succeeded attempts=1")
}

func TestSlownessIsNotTakenForSilence(t *testing.T) {
	r := newRig(t)
	const long = `SELECT pg_sleep(7)`
	r.fill("items", 2)
	r.drain(worker.Config{}, r.handler(formTx, func(ctx context.Context, job formJob) error {
		if err := job.effect(ctx); err != nil {
			return err
		}
		if job.Payload.N == 1 {
			return job.exec(ctx, long)
		}
		_, err := r.db.Exec(ctx, long) // Its own session is idle meanwhile.
		return err
	}))
	r.expect("2", `SELECT count(*) FROM stint.finished_jobs WHERE crashes = 0`)
}
