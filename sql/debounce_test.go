package sql_test

import (
	"cmp"
	"slices"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

func TestClaimWaitsOutAnOpenDebounce(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	id, tx := enqueue(t, pool, `'q', '"old"', debounce_key => 'd'`), testdb.Begin(t, pool)
	expect(t, "id", enqueue(t, tx, `'q', '"new"', debounce_key => 'd'`), id)
	w.takeNone()
	commit(t, tx)
	expect(t, "payload", w.takeOnly(id).Payload, "new")
}

func TestDebounceBehindAnOpenClaimMakesANewJob(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	id, tx := enqueue(t, pool, `'q', '"old"', debounce_key => 'd'`), testdb.Begin(t, pool)
	first := w.in(tx).takeOnly(id)
	expect(t, "first payload", first.Payload, "old")
	answer := make(chan string, 1)
	go func() { answer <- try(pool, `SELECT stint.enqueue('q', '"new"', debounce_key => 'd')`) }()
	testdb.AwaitBlocked(t, pool)
	commit(t, tx)
	expect(t, "enqueue", <-answer, "")
	w.takeNone()
	w.acknowledge(first)
	expect(t, "second payload", w.take(10)[0].Payload, "new")
}

const edit = `'q', debounce_key => 'd'`

func TestDebounceCancelsARetry(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", atLeastOnce)
	for range 30 {
		w.settle(w.takeOnly(enqueue(t, pool, edit)), retryLate)
	}
	expectQuery(t, pool, "29 cancelled, 1 scheduled", `SELECT string_agg(n || ' ' || state, ', ' ORDER BY last)
		FROM (SELECT state, count(*) AS n, max(id) AS last FROM stint.all_jobs GROUP BY 1) AS s`)
	expectQuery(t, pool, "job 2 has a newer payload", `SELECT note FROM stint.audit_log WHERE job_id = 1`)
}

func TestNewerPayloadWaitsForTheRunningJobWhichIsNotTriedAgain(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", atLeastOnce)
	for _, tenant := range []string{"", ", tenant => 'acme'"} {
		for _, ending := range []verdict{retryNow, giveBack, giveUp} {
			older := w.takeOnly(enqueue(t, pool, edit+tenant))
			newer := enqueue(t, pool, edit+tenant)
			w.acknowledge(w.takeOnly(enqueue(t, pool, `'q'`+tenant)))
			expect(t, "the older job", w.settle(older, ending), "cancelled")
			w.acknowledge(w.takeOnly(newer))
		}
	}
}

func TestReplacedJobInDoubtIsStillADeadLetter(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", atMostOnce)
	older := w.takeOnly(enqueue(t, pool, edit))
	newer := enqueue(t, pool, edit)
	expect(t, "rescue", w.lose(older), "dead")
	w.takeOnly(newer)
}

func TestJobThatFailsBesideAnOpenDebounceIsCancelledByTheNextClaim(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", atLeastOnce)
	for _, ending := range []verdict{retryNow, retryLate} {
		older, tx := w.takeOnly(enqueue(t, pool, edit)), testdb.Begin(t, pool)
		newer := enqueue(t, tx, edit)
		expect(t, "the older job", w.settle(older, ending), "waiting")
		commit(t, tx)
		w.acknowledge(w.takeOnly(newer))
		expectState(t, pool, older.ID, "cancelled")
	}
}

func TestTwoClaimsNeverStartTwoJobsOfADebounceKey(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", atLeastOnce)
	older, producer, claim := w.takeOnly(enqueue(t, pool, edit)), testdb.Begin(t, pool), testdb.Begin(t, pool)
	newer := enqueue(t, producer, edit)
	w.settle(older, retryNow)
	older = w.in(claim).takeOnly(older.ID)
	commit(t, producer)
	w.takeNone()
	commit(t, claim)
	w.takeNone()
	w.acknowledge(older)
	w.takeOnly(newer)
}

func TestMetadataFollowsADebouncedPayload(t *testing.T) {
	pool := database(t)
	for _, metadata := range []string{`{"by": "a"}`, `{"by": "b"}`} {
		enqueue(t, pool, edit+`, metadata => '`+metadata+`'`)
		expectQuery(t, pool, metadata, `SELECT metadata::text FROM stint.jobs`)
	}
}

func TestDebounceKeysDoNotMeetWhateverTheirText(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", atLeastOnce)
	testdb.Exec(t, pool, `SELECT stint.subscribe('t', 'q'), stint.publish('t', debounce_key => 'd')`)
	enqueue(t, pool, edit)
	testdb.Exec(t, pool, `SELECT stint.enqueue('q', debounce_key => k) FROM unnest(ARRAY[E'd\x1fs2', E'd\x1ftt', E'd\n', E'd\x1f']) AS k`)
	expect(t, "jobs", len(w.take(10)), 6)
}

func TestMaxDebounceCountsFromTheFirstEnqueue(t *testing.T) {
	pool := database(t)
	const tomorrow = edit + `, run_at => now() + interval '1 day'`
	const wait = `SELECT (run_at - created_at)::text FROM stint.jobs`
	configure(t, pool, "q", `{"max_debounce": "1 hour"}`)
	id := enqueue(t, pool, edit+`, run_at => now() - interval '2 hours'`)
	enqueue(t, pool, tomorrow)
	expectQuery(t, pool, "01:00:00", wait)
	testdb.Exec(t, pool, `UPDATE stint.jobs SET created_at = created_at - interval '2 hours'`)
	enqueue(t, pool, tomorrow)
	expectQuery(t, pool, "01:00:00", wait)
	newWorker(t, pool, "q", transactional).takeOnly(id)
}

func TestMaxDebounceBringsNoJobForward(t *testing.T) {
	pool := database(t)
	configure(t, pool, "q", `{"max_debounce": "1 minute"}`)
	for _, c := range []struct{ asked, got int }{{3, 3}, {4, 3}, {1, 1}, {2, 2}, {9, 3}} {
		testdb.Exec(t, pool, `SELECT stint.enqueue(`+edit+`, run_at => make_timestamptz(2999, 1, $1, 0, 0, 0))`, c.asked)
		expectQuery(t, pool, c.got, `SELECT extract(day FROM run_at)::integer FROM stint.jobs`)
	}
}

func TestJobAtItsBoundRunsThoughProducersNeverPause(t *testing.T) {
	pool := database(t)
	configure(t, pool, "q", `{"max_debounce": "0"}`)
	w := newWorker(t, pool, "q", transactional)
	first, second := enqueue(t, pool, edit), enqueue(t, pool, edit)
	tx := testdb.Begin(t, pool)
	expect(t, "the job that the next producer locks", enqueue(t, tx, edit), second)
	w.acknowledge(w.takeOnly(first))
	commit(t, tx)
	w.takeOnly(second)
}

func TestOpenDebounceOfManyParkedJobsStallsNoOtherLine(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	const lines, second = 1300, `'queue', 'q', 'ordering_key', i, 'debounce_key', i`
	fill(t, pool, lines+1, `'queue', 'q', 'ordering_key', i`)
	seconds := fill(t, pool, lines+1, second)
	firsts := w.take(2 * (lines + 1))
	tx := testdb.Begin(t, pool)
	fill(t, tx, lines, second)
	slices.SortFunc(firsts, func(a, b lease) int { return cmp.Compare(a.ID, b.ID) })
	w.acknowledgeMany(firsts[:lines]...)
	w.acknowledge(firsts[lines])

	w.claim(1)
	w.claim(1)
	expectState(t, pool, seconds[lines], "running")
	rollback(t, tx)
	for range lines / 100 {
		w.claim(lines)
	}
	expectQuery(t, pool, lines+1, `SELECT count(leased_until) FROM stint.jobs`)
}

func TestEarlierCancelDoesNotTakeANewerPayload(t *testing.T) {
	pool := database(t)
	id, tx := enqueue(t, pool, `'q', debounce_key => 'd'`), testdb.Begin(t, pool)
	enqueue(t, tx, `'q', debounce_key => 'd'`)
	expectQuery(t, pool, "requested", `SELECT stint.cancel($1)`, id)
	commit(t, tx)
	newest := enqueue(t, pool, `'q', '"newest"', debounce_key => 'd'`)
	expect(t, "payload", newWorker(t, pool, "q", transactional).takeOnly(newest).Payload, "newest")
}

func TestNewestPayloadRunsLastAfterAMove(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", atLeastOnce)
	const typo, tomorrow = `'typo', debounce_key => 'd'`, `, run_at => now() + interval '1 day'`
	for name, arrange := range map[string]func(){
		"the moved job is the older": func() { enqueue(t, pool, typo+tomorrow); enqueue(t, pool, edit+tomorrow) },
		"the moved job is the newer": func() { enqueue(t, pool, edit+tomorrow); enqueue(t, pool, typo+tomorrow) },
		"the other job is in backoff": func() {
			enqueue(t, pool, typo+tomorrow)
			w.settle(w.takeOnly(enqueue(t, pool, edit)), retryLate)
		},
	} {
		arrange()
		testdb.Exec(t, pool, `SELECT stint.move_queue('typo', 'q')`)
		newest := enqueue(t, pool, `'q', '"newest"', debounce_key => 'd'`)
		expect(t, name, w.settle(w.takeOnly(newest), retryNow), "waiting")
		w.acknowledge(w.takeOnly(newest))
		expectQuery(t, pool, 0, `SELECT count(*) FROM stint.jobs`)
	}
}

func TestReplayedPayloadAndTheJobThatHasItsLineDoNotWaitForEachOther(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", atLeastOnce)
	const ordered = edit + `, ordering_key => 'k'`
	older := enqueue(t, pool, ordered)
	w.settle(w.takeOnly(older), giveUp)
	newer := enqueue(t, pool, ordered)
	w.settle(w.takeOnly(newer), retryNow)
	expectQuery(t, pool, "replayed", forceReplaySQL, older)
	w.acknowledge(w.takeOnly(newer))
	w.takeOnly(older)
}
