package sql_test

import (
	"fmt"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

func TestOpenClaimKeepsTheOnlySlot(t *testing.T) {
	pool := database(t)
	configure(t, pool, "q", `{"max_running": 1}`)
	ids, first := fill(t, pool, 8, `'queue', 'q', 'priority', i`), newWorker(t, pool, "q", transactional)
	tx := testdb.Begin(t, pool)
	l := first.in(tx).takeOnly(ids[0])
	for range 7 {
		newWorker(t, pool, "q", transactional).takeNone()
	}
	commit(t, tx)
	first.takeNone()

	tx = testdb.Begin(t, pool)
	first.in(tx).acknowledge(l)
	first.takeNone()
	commit(t, tx)
	first.takeOnly(ids[1])
}

func TestDeadWorkersSlotComesBack(t *testing.T) {
	pool := database(t)
	configure(t, pool, "q", `{"max_running": 1}`)
	ids := fill(t, pool, 2, `'queue', 'q'`)
	dead, live := newWorker(t, pool, "q", atMostOnce), newWorker(t, pool, "q", atMostOnce)
	dead.expire(dead.takeOnly(ids[0]))
	live.takeNone()
	expect(t, "rescue", live.rescue(), "dead")
	live.takeOnly(ids[1])
}

func TestNewLimitCountsAClaimThatWasUnderWay(t *testing.T) {
	pool := database(t)
	ids, w := fill(t, pool, 5, `'queue', 'q'`), newWorker(t, pool, "q", transactional)
	w.take(1)
	underWay := testdb.Begin(t, pool)
	w.in(underWay).take(1)
	configure(t, pool, "q", `{"max_running": 2}`)
	leases, _ := w.claim(10) // A second claim might be late enough to make the recount.
	expectLeases(t, leases, ids[2])
	commit(t, underWay)
	w.acknowledge(leases[0])
	testdb.Exec(t, pool, `UPDATE stint._limits SET recount_at = recount_at - interval '1 second'`)
	w.takeNone()
}

func TestLimitedQueueIsNotPrefetched(t *testing.T) {
	pool := database(t)
	enqueue(t, pool, `'q'`)
	w := newWorker(t, pool, "q", transactional)
	w.prefetch = true
	for _, setting := range []string{"max_running", "max_running_per_tenant", "rate"} {
		configure(t, pool, "q", `{"`+setting+`": 100}`)
		leases, _ := w.claim(10)
		expectLeases(t, leases)
		configure(t, pool, "q", `{"`+setting+`": null}`)
	}
	expect(t, "jobs prefetched with no limit", len(w.take(10)), 1)
}

func TestLimitGroupSharesItsStrictestLimits(t *testing.T) {
	pool := database(t)
	configure(t, pool, "a", `{"limit_group": "provider", "max_running": 3}`)
	configure(t, pool, "b", `{"limit_group": "provider", "max_running": 9}`)
	fill(t, pool, 20, `'queue', (ARRAY['a', 'b'])[i % 2 + 1]`)
	a, b := newWorker(t, pool, "a", transactional), newWorker(t, pool, "b", transactional)
	running := a.take(2)
	expect(t, "b's jobs beside two of a's", len(b.take(10)), 1)
	a.acknowledgeMany(running...)
	expect(t, "b's jobs after them", len(b.take(10)), 2)
	a.takeNone()
	configure(t, pool, "b", `{"limit_group": null}`)
	expect(t, "a's jobs once b has left", len(a.take(10)), 3)
	expect(t, "b's jobs once it has left", len(b.take(10)), 6)
}

func TestQueuesOfAGroupGetItsOnlySlotInTurn(t *testing.T) {
	pool := database(t)
	var workers []worker
	for _, queue := range []string{"a", "b", "c"} {
		configure(t, pool, queue, `{"limit_group": "provider", "max_running": 1}`)
		fill(t, pool, 5, `'queue', '`+queue+`'`)
		workers = append(workers, newWorker(t, pool, queue, transactional))
	}
	a, b, c := workers[0], workers[1], workers[2]
	offer := func(at string) {
		testdb.Exec(t, pool, `UPDATE stint._limits SET offered_at = $1::text::timestamptz`, at)
	}
	running := a.take(1)
	b.takeNone()
	c.takeNone()
	a.acknowledgeMany(running...)
	for _, w := range []worker{a, c} {
		offer("infinity") // Each claim brings it back to the present, and it soon lapses.
		w.takeNone()
	}
	running = b.take(1)
	expect(t, "jobs of the queue that asked first", len(running), 1)

	b.acknowledgeMany(running...)
	offer("infinity")
	a.takeNone()
	offer("-infinity")
	expect(t, "a's jobs once c has missed its turn", len(a.take(1)), 1)
}

func TestRateSpendsATokenOnEachStart(t *testing.T) {
	pool := database(t)
	configure(t, pool, "a", `{"limit_group": "provider", "rate": 0.001, "burst": 5}`)
	configure(t, pool, "b", `{"limit_group": "provider"}`)
	fill(t, pool, 60, `'queue', (ARRAY['a', 'b'])[i % 2 + 1], 'priority', i / 4`)
	a, b := newWorker(t, pool, "a", transactional), newWorker(t, pool, "b", transactional)
	pass := func(seconds int) {
		testdb.Exec(t, pool, `UPDATE stint._limits SET refilled_at = refilled_at - make_interval(secs => $1), waiting = '{}'`, seconds)
	}

	a.acknowledgeMany(a.take(2)...)
	expect(t, "the rest of the burst", len(b.take(20)), 3)
	leases, report := a.claim(20)
	expectLeases(t, leases)
	if wait := report[0].Wait; wait < 900 || wait > 1000 {
		t.Errorf("told to wait %v s for a token that comes every 1000 s", wait)
	}
	pass(2500)
	expect(t, "starts after two and a half tokens", len(a.take(20)), 2)
	pass(500)
	expect(t, "starts after another half", len(a.take(20)), 1)
	pass(1_000_000)
	expect(t, "starts after a long rest", len(a.take(20)), 5)
}

func TestBadSettingChangesNothing(t *testing.T) {
	pool := database(t)
	configure(t, pool, "q", `{"max_running": 5}`)
	const snapshot = `SELECT jsonb_agg(q)::text || (SELECT count(*) FROM stint.audit_log) FROM stint.queues AS q`
	before := testdb.Value[string](t, pool, snapshot)
	for _, setting := range []string{
		`"max_running": -1`, `"max_running": 0`, `"max_running": 1.5`, `"max_running": "5"`, `"max_depth": 3000000000`,
		`"rate": 0`, `"rate": -1`, `"rate": 1e400`, `"burst": 0`, `"paused": "yes"`, `"limit_group": ""`, `"on_dead": "q"`,
		`"keep_keys": "-1 day"`, `"keep_finished": "soon"`, `"max_debounce": 5`, `"keep_keys": "99999 years"`,
		`"concurrency": 1`, `"name": "other"`, `"guarantee": "transactional"`, `"_keys_freed_to": null`,
	} {
		expect(t, setting, try(pool, `SELECT stint.configure_queue('q', $1)`, `{"owner": "me", `+setting+`}`), "ST400")
	}
	for _, arguments := range []string{`'q', '[]'`, `'q', NULL`, `'', '{}'`, `NULL, '{}'`} {
		expect(t, arguments, try(pool, `SELECT stint.configure_queue(`+arguments+`)`), "ST400")
	}
	expectQuery(t, pool, before, snapshot)
}

func TestExtremeSettingsWork(t *testing.T) {
	pool := database(t)
	const most = 1<<31 - 1
	w := newWorker(t, pool, "q", transactional)
	for _, settings := range []string{
		`{"rate": 1e9, "keep_keys": "1000 years", "keep_finished": "1000 years", "max_debounce": "1000 years"}`,
		fmt.Sprintf(`{"burst": %d, "max_running": %[1]d, "max_running_per_tenant": %[1]d, "max_depth": %[1]d}`, most),
		`{"rate": 1e-9}`,
	} {
		configure(t, pool, "q", settings)
		w.work(enqueue(t, pool, `'q', tenant => 'x', debounce_key => 'd'`))
		expectQuery(t, pool, 0, `SELECT stint._prune(10)`)
	}
}
