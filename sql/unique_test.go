package sql_test

import (
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

const uniqueJob = `'q', options => '{"unique_key": "k"}'`

// enqueueBlocked starts an enqueue that must wait for a lock, and returns its id once that is released.
func enqueueBlocked(t *testing.T, w worker, release func()) (id int64) {
	t.Helper()
	done := make(chan error)
	go func() { done <- w.db.QueryRow(t.Context(), `SELECT stint.enqueue(`+uniqueJob+`)`).Scan(&id) }()
	testdb.Await(t, w.db, `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock')`)
	release()
	expect(t, "enqueue", <-done, nil)
	return id
}

func TestTwoProducersOfAUniqueKeyGetOneJob(t *testing.T) {
	pool := database(t)
	w, first := newWorker(t, pool, "q", transactional), testdb.Begin(t, pool)
	id := enqueue(t, first, uniqueJob)
	expect(t, "the second", enqueueBlocked(t, w, func() { commit(t, first) }), id)
}

func TestUniqueKeyRacesWithItsJobsEnd(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	old := enqueue(t, pool, uniqueJob)
	running := w.takeOnly(old)

	// A producer that has repeated the key, and stays open, holds up no acknowledgement.
	expect(t, "a repeat", enqueue(t, testdb.Begin(t, pool), uniqueJob), old)
	ending := testdb.Begin(t, pool)
	w.in(ending).acknowledge(running)
	next := enqueueBlocked(t, w, func() { commit(t, ending) })
	expectState(t, pool, next, "ready")
	expectQuery(t, pool, next, `SELECT stint.find('q', 'k')`)
}

func TestEraseCostsTheSameBesideALongAuditLog(t *testing.T) {
	pool, conn := session(t)
	w, m := newWorker(t, conn, "q", transactional), &metered{DB: conn, t: t}
	testdb.Exec(t, pool, `INSERT INTO stint.audit_log (action, job_id, details) SELECT 'replay', -i, '{}' FROM generate_series(1, 100000) AS i; ANALYZE`)
	for _, db := range []testdb.DB{conn, m} {
		id := enqueue(t, pool, `'q'`)
		w.work(id)
		expectQuery(t, db, "erased", `SELECT stint.erase($1)`, id)
	}
	if m.most > 2*few {
		t.Errorf("%d buffers for %s", m.most, m.sql)
	}
}
