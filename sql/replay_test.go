package sql_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/stintq/stint/internal/dev/testdb"
)

func TestReplayAfterALaterJobOfItsKeyNeedsForce(t *testing.T) {
	pool := database(t)
	configure(t, pool, "q", `{"keep_finished": "0"}`)
	w := newWorker(t, pool, "q", atLeastOnce)
	for _, key := range []string{"ordering_key", "debounce_key"} {
		for name, later := range map[string]struct {
			end  func(lease)
			want string
		}{
			"succeeds":         {w.acknowledge, "needs_force"},
			"succeeds in bulk": {func(l lease) { w.acknowledgeMany(l) }, "needs_force"},
			"is in doubt":      {func(l lease) { w.settle(l, verdict{"reason": "outcome_unknown"}) }, "needs_force"},
			"is resolved":      {func(l lease) { w.settle(l, giveUp); testdb.Exec(t, pool, resolveSQL, l.ID) }, "needs_force"},
			"is running":       {func(lease) {}, "needs_force"},
			"dies too":         {func(l lease) { w.settle(l, giveUp) }, "replayed"},
		} {
			arguments := `'q', ` + key + ` => '` + name + `'`
			first := enqueue(t, pool, arguments)
			w.settle(w.takeOnly(first), giveUp)
			later.end(w.takeOnly(enqueue(t, pool, arguments)))
			testdb.Exec(t, pool, `SELECT stint._prune(100)`)
			expect(t, "the later job of the "+key+" "+name, testdb.Value[string](t, pool, replaySQL, first), later.want)
			testdb.Exec(t, pool, cancelSQL, first)
		}
	}
	testdb.Exec(t, pool, `SELECT stint.discard(id, force => true) FROM stint.dead_letters`)
	expectQuery(t, pool, 0, `SELECT count(*) FROM stint._dead_keys`)
}

func TestNextInLineDoesNotStartDuringAReplay(t *testing.T) {
	pool := database(t)
	ids, w := fill(t, pool, 2, manyInLine), newWorker(t, pool, "q", transactional)
	w.settle(w.takeOnly(ids[0]), giveUp)
	tx := testdb.Begin(t, pool)
	expectQuery(t, tx, "replayed", replaySQL, ids[0])
	w.work(enqueue(t, pool, `'q', ordering_key => 'other'`))
	w.takeNone()
	commit(t, tx)
	w.work(ids...)
}

func TestMovedJobThatHasFailedTakesItsPlaceByID(t *testing.T) {
	pool := database(t)
	old, w := newWorker(t, pool, "old", transactional), newWorker(t, pool, "q", transactional)
	earlier := enqueue(t, pool, inLine)
	moved, later := enqueue(t, pool, `'old', ordering_key => 'k'`), enqueue(t, pool, inLine)
	old.settle(old.takeOnly(moved), retryLate)
	expectQuery(t, pool, 1, `SELECT moved FROM stint.move_queue('old', 'q')`)
	w.work(earlier)
	w.takeNone()
	testdb.Exec(t, pool, `UPDATE stint.jobs SET run_at = now() WHERE id = $1`, moved)
	w.work(moved, later)
}

func TestJobThatIsNotDeadGetsATrueAnswer(t *testing.T) {
	pool := database(t)
	succeeded := enqueue(t, pool, `'q'`)
	newWorker(t, pool, "q", transactional).work(succeeded)
	scheduled := enqueue(t, pool, `'q', run_at => now() + interval '1 day'`)
	for _, sql := range []string{replaySQL, resolveSQL, `SELECT stint.discard($1)`} {
		for id, want := range map[int64]string{succeeded: "not_dead", scheduled: "not_dead", 999: "not_found"} {
			expectQuery(t, pool, want, sql, id)
		}
	}
}

func TestDiscardFreesAKeyOnlyIfNothingWasSent(t *testing.T) {
	pool := database(t)
	for queue, death := range map[string]struct {
		guarantee string
		verdict   verdict
		kept      bool
	}{
		"gave up part of the way": {atLeastOnce, verdict{"reason": "permanent"}, true},
		"timed out":               {atLeastOnce, verdict{"reason": "exhausted", "may_have_sent": true}, true},
		"never ran":               {atLeastOnce, verdict{"reason": "undecodable"}, false},
		"rolled back":             {transactional, verdict{"reason": "permanent"}, false},
	} {
		w, arguments := newWorker(t, pool, queue, death.guarantee), `'`+queue+`', idempotency_key => 'k'`
		id := enqueue(t, pool, arguments)
		w.settle(w.takeOnly(id), death.verdict)
		expectQuery(t, pool, "discarded", `SELECT stint.discard($1)`, id)
		expect(t, "key kept by a job that "+queue, enqueue(t, pool, arguments) == id, death.kept)
	}
}

func TestRepairWarnsOfTheOutboundKeyOrChangesIt(t *testing.T) {
	pool := database(t)
	config, warnings := pool.Config().ConnConfig, 0
	config.OnNotice = func(*pgconn.PgConn, *pgconn.Notice) { warnings++ }
	conn, err := pgx.ConnectConfig(t.Context(), config)
	expect(t, "connect", err, nil)
	defer conn.Close(t.Context())

	id, w := enqueue(t, pool, `'q'`), newWorker(t, pool, "q", atLeastOnce)
	const keySQL = `SELECT stint._outbound_key(j)::text FROM stint.jobs AS j`
	for _, step := range []struct {
		arguments string
		newKey    bool
		warnings  int
	}{
		{``, false, 0}, {`, '1'`, false, 1}, {`, '2', new_outbound_key => true`, true, 0}, {``, false, 0},
		{`, new_outbound_key => true`, true, 0},
	} {
		before := testdb.Value[string](t, pool, keySQL)
		w.settle(w.takeOnly(id), giveUp)
		warnings = 0
		expectQuery(t, conn, "replayed", `SELECT stint.replay($1`+step.arguments+`)`, id)
		expect(t, "a new key with "+step.arguments, testdb.Value[string](t, pool, keySQL) != before, step.newKey)
		expect(t, "warnings with "+step.arguments, warnings, step.warnings)
	}
}

func TestReplayKeepsOnlyAnOutsideJobsCheckpoint(t *testing.T) {
	pool := database(t)
	for guarantee, kept := range map[string]bool{atLeastOnce: true, transactional: false} {
		w := newWorker(t, pool, guarantee, guarantee)
		l := w.takeOnly(enqueue(t, pool, `'`+guarantee+`'`))
		expectQuery(t, pool, true, `SELECT stint._checkpoint($1, $2, '1')`, l.ID, l.Token)
		w.settle(l, giveUp)
		expectQuery(t, pool, "replayed", replaySQL, l.ID)
		expectQuery(t, pool, kept, `SELECT checkpoint IS NOT NULL FROM stint.jobs WHERE id = $1 AND _guarantee IS NULL`, l.ID)
	}
}
