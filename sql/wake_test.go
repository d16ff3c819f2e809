package sql_test

import (
	"context"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/internal/localpg"
	"github.com/stintq/stint/migrations"
)

// It has a server of its own, since two-phase commit is off by default.
func TestTwoPhaseCommitNeedsNotifyOff(t *testing.T) {
	t.Parallel()
	server, err := localpg.Start(t.Context(), localpg.Config{Settings: map[string]string{"max_prepared_transactions": "1", "fsync": "off"}})
	expect(t, "start", err, nil)
	t.Cleanup(func() { expect(t, "stop", server.Stop(), nil) })
	pool := testdb.Connect(t, server.URL())
	expect(t, "migrate", migrations.Up(t.Context(), pool), nil)
	w := newWorker(t, pool, "q", transactional)
	w.settle(w.takeOnly(enqueue(t, pool, `'q'`)), giveUp)

	expect(t, "with notifications", try(pool, `BEGIN; SELECT stint.enqueue('q'); PREPARE TRANSACTION 'x'`), "0A000")
	testdb.Exec(t, pool, `BEGIN; SET LOCAL stint.notify = off;
		SELECT stint.enqueue('q'), stint.enqueue('q', debounce_key => 'd', run_at => now() + interval '1 hour');
		SELECT stint.enqueue('q', debounce_key => 'd'), stint.cancel(stint.enqueue('q'));
		SELECT stint.enqueue_many('[{"queue": "q"}]'), stint.configure_queue('q', '{"owner": "me"}');
		SELECT stint.replay(id) FROM stint.dead_letters;
		PREPARE TRANSACTION 'x'`)
	w.takeNone()
	testdb.Exec(t, pool, `COMMIT PREPARED 'x'`)
	expect(t, "jobs", len(w.take(10)), 4)
}

func TestWorkersAreWokenWhenAJobCanStart(t *testing.T) {
	pool := database(t)
	listener, err := pool.Acquire(t.Context())
	expect(t, "acquire", err, nil)
	defer listener.Release()
	testdb.Exec(t, listener, `LISTEN stint`)
	// Notifications arrive in commit order, so a marker shows where a step's have ended.
	woken := func() (woken bool) {
		testdb.Exec(t, pool, `NOTIFY stint, 'marker'`)
		for {
			n, err := listener.Conn().WaitForNotification(context.Background())
			expect(t, "wait", err, nil)
			if n.Payload == "marker" {
				return woken
			}
			woken = true
		}
	}

	w, tx := newWorker(t, pool, "q", transactional), testdb.Begin(t, pool)
	id := enqueue(t, tx, keyed)
	expect(t, "before the commit", woken(), false)
	commit(t, tx)
	expect(t, "by the commit", woken(), true)
	enqueue(t, pool, keyed)
	expect(t, "by a repeat", woken(), false)
	w.settle(w.takeOnly(id), giveBack)
	expect(t, "by a job given back", woken(), true)
	w.lose(w.takeOnly(id))
	expect(t, "by a rescue", woken(), true)
	w.settle(w.takeOnly(id), giveUp)
	expect(t, "by a death", woken(), false)
	testdb.Exec(t, pool, `SELECT stint.replay($1)`, id)
	expect(t, "by a replay", woken(), true)
	const debounced = `'q', debounce_key => 'd', run_at => now() + interval `
	enqueue(t, pool, debounced+`'1 hour'`)
	expect(t, "by a first debounce", woken(), true)
	enqueue(t, pool, debounced+`'2 hours'`)
	expect(t, "by a debounce to later", woken(), false)
	enqueue(t, pool, debounced+`'0'`)
	expect(t, "by a debounce to earlier", woken(), true)
	configure(t, pool, "q", `{"paused": true}`)
	expect(t, "by a setting", woken(), true)
}
