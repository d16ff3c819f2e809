package sql_test

import (
	"fmt"
	"maps"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

func configureTenant(t testing.TB, db testdb.DB, queue, tenant, settings string) {
	t.Helper()
	testdb.Exec(t, db, `SELECT stint.configure_tenant($1, $2, $3)`, queue, tenant, settings)
}

// expectTenants checks how many leases each tenant got, such as "map[a:2 b:1]".
func expectTenants(t testing.TB, leases []lease, want string) []lease {
	t.Helper()
	counts := map[string]int{}
	for _, l := range leases {
		counts[l.Details.Tenant]++
	}
	expect(t, "leases by tenant", fmt.Sprint(counts), want)
	return leases
}

// rewindTenants lets time pass for rates and breakers.
func rewindTenants(t testing.TB, db testdb.DB, by string) {
	t.Helper()
	testdb.Exec(t, db, fmt.Sprintf(`UPDATE stint._tenant_states SET refilled_at = refilled_at - '%[1]s'::interval, tried_at = tried_at - '%[1]s'::interval;
		UPDATE stint._failures SET at = at - '%[1]s'::interval; UPDATE stint.jobs SET run_at = run_at - '%[1]s'::interval`, by))
}

// putOffTrials keeps a breaker that has just opened from its first trial, which is due in a second.
// A time over a minute away would count as a clock that was set back.
func putOffTrials(t testing.TB, db testdb.DB) {
	t.Helper()
	testdb.Exec(t, db, `UPDATE stint._failures SET at = at + interval '30 seconds'`)
}

var failure = verdict{"kind": "error", "error": "down", "charge": "attempt", "delay_us": 0}

func with(v verdict, key string, value any) verdict {
	v = maps.Clone(v)
	v[key] = value
	return v
}

func TestATenantsOwnSettingsHoldOnlyThatTenant(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", atLeastOnce)
	fill(t, pool, 40, `'queue', 'q', 'tenant', ('{free,paused,running,slow}'::text[])[i % 4 + 1], 'priority', i / 20`)
	configureTenant(t, pool, "q", "paused", `{"paused": true}`)
	configureTenant(t, pool, "q", "running", `{"max_running": 2}`)
	configureTenant(t, pool, "q", "slow", `{"rate": 0.001, "burst": 3}`)
	leases := expectTenants(t, w.take(100), "map[free:10 running:2 slow:3]")
	expectQuery(t, pool, "{tenant_limit,tenant_paused} 1", `SELECT held_by::text || ' ' || paused_tenants FROM stint.queue_status`)

	w.acknowledgeMany(leases...)
	w.acknowledgeMany(expectTenants(t, w.take(100), "map[running:2]")...)
	rewindTenants(t, pool, "1001 seconds")
	configureTenant(t, pool, "q", "paused", `{"paused": null}`)
	configureTenant(t, pool, "q", "running", `{"max_running": null}`)
	expectTenants(t, w.take(100), "map[paused:10 running:6 slow:1]")
	expectQuery(t, pool, "slow", `SELECT string_agg(name, ' ') FROM stint.tenants`)
}

func TestATenantsLimitsTakeThePlaceOfTheQueues(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", atLeastOnce)
	fill(t, pool, 30, `'queue', 'q', 'tenant', ('{big,small,NULL}'::text[])[i % 3 + 1]`)
	configure(t, pool, "q", `{"max_running_per_tenant": 1}`)
	configureTenant(t, pool, "q", "big", `{"max_running": 4}`)
	w.acknowledgeMany(expectTenants(t, w.take(100), "map[:1 big:4 small:1]")...)

	configure(t, pool, "q", `{"max_running_per_tenant": null, "rate_per_tenant": 0.001}`)
	configureTenant(t, pool, "q", "big", `{"max_running": null, "rate": 0.001, "burst": 2}`)
	w.acknowledgeMany(expectTenants(t, w.take(100), "map[:1 big:2 small:1]")...)
	w.takeNone()
	expectLeases(t, w.claimPlain(10))
}

func TestANewTenantLimitCountsEarlierLeasesAndOtherClaims(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", atLeastOnce)
	fill(t, pool, 10, `'queue', 'q', 'tenant', 'a'`)
	w.take(2)
	configureTenant(t, pool, "q", "a", `{"max_running": 3}`)
	other := enqueue(t, pool, `'q', tenant => 'b'`)

	// While one claim is uncommitted, another leaves the limited tenant alone, and serves the rest.
	w.tenants[1] = ""
	first := testdb.Begin(t, pool)
	expectTenants(t, w.in(first).take(1), "map[a:1]")
	newWorker(t, pool, "q", atLeastOnce).takeOnly(other)
	commit(t, first)
	w.takeNone()
}

func TestAnOpenChangeToATenantStallsNoClaim(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", atLeastOnce)
	configureTenant(t, pool, "q", "a", `{"max_running": 2}`)
	configureTenant(t, testdb.Begin(t, pool), "q", "a", `{"paused": true, "max_running": 1}`)
	configureTenant(t, pool, "q", "a", `{"max_running": 2}`)
	fill(t, pool, 3, `'queue', 'q', 'tenant', 'a'`)
	expectTenants(t, w.take(10), "map[a:2]")
}

func TestBadTenantSettingsChangeNothing(t *testing.T) {
	pool := database(t)
	for _, arguments := range []string{
		`'q', '', '{}'`, `'q', NULL, '{}'`, `'', 'a', '{}'`, `'q', 'a', '[]'`, `'q', 'a', '{"rate": 0}'`,
		`'q', 'a', '{"paused": true, "max_depth": 5}'`, `'q', 'a', '{"queue": "other"}'`, `'q', 'a', '{"max_running": 1.5}'`,
	} {
		expect(t, arguments, try(pool, `SELECT stint.configure_tenant(`+arguments+`)`), "ST400")
	}
	expectQuery(t, pool, 0, `SELECT (SELECT count(*) FROM stint.tenants) + (SELECT count(*) FROM stint.audit_log)`)
}

func TestBreakerOpensTriesInRotationAndCloses(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", atLeastOnce)
	configure(t, pool, "q", `{"break_after": 3}`)
	ids := fill(t, pool, 6, `'queue', 'q', 'tenant', 'down'`)
	leases := w.take(4)

	// One job that fails twice counts once, and a permanent error not at all.
	w.settle(leases[0], with(failure, "reason", "permanent"))
	w.settle(leases[1], failure)
	testdb.Exec(t, pool, `UPDATE stint.jobs SET run_at = '2020-01-01Z' WHERE id = $1`, ids[1])
	w.settle(expectLeases(t, w.take(1), ids[1])[0], failure)
	w.settle(leases[2], failure)
	expectQuery(t, pool, true, `SELECT failures = 2 AND opened_at IS NULL FROM stint.tenant_status`)
	expect(t, "the failure that opens it", w.settle(leases[3], with(failure, "reason", "exhausted")), "waiting")
	const roomAfter = `SELECT (stint._tenant_room(queue, tenant, '{"break_after": 3, "locked": true, "trials": 1}',
		opened_at + $1::text::interval) -> 'room')::integer FROM stint.tenant_status`
	expectQuery(t, pool, 0, roomAfter, "0.9 seconds")
	expectQuery(t, pool, 1, roomAfter, "1.1 seconds")
	putOffTrials(t, pool)
	expectQuery(t, pool, "{breaker_open} 1", `SELECT held_by::text || ' ' || open_breakers FROM stint.queue_status`)
	expectQuery(t, pool, false, `SELECT stint._busy('{q}')`)
	w.acknowledge(w.takeOnly(enqueue(t, pool, `'q', tenant => 'up'`)))

	for _, id := range []int64{ids[4], ids[5], ids[1]} {
		w.takeNone()
		rewindTenants(t, pool, "2 minutes")
		trial := w.takeOnly(id)
		rewindTenants(t, pool, "2 minutes")
		w.takeNone()
		testdb.Exec(t, pool, `UPDATE stint._tenant_states SET tried_at = now()`)
		expect(t, "a trial", w.settle(trial, with(failure, "reason", "exhausted")), "waiting")
	}
	expectQuery(t, pool, "2 1 0 0 0", `SELECT string_agg(attempts::text, ' ' ORDER BY id) FROM stint.jobs`)

	rewindTenants(t, pool, "2 minutes")
	w.acknowledge(w.takeOnly(ids[2]))
	expectTenants(t, w.take(10), "map[down:4]")
	expectQuery(t, pool, 0, `SELECT count(*) FROM stint.tenant_status`)
}

func TestBreakerSparesNoJobForEverAndNoneInDoubt(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", atMostOnce)
	configure(t, pool, "q", `{"break_after": 1, "break_grace": "1 hour"}`)
	fill(t, pool, 3, `'queue', 'q'`)
	expect(t, "in doubt", w.settle(w.take(1)[0], with(failure, "reason", "outcome_unknown")), "dead")
	putOffTrials(t, pool)
	w.takeNone()
	rewindTenants(t, pool, "59 minutes")
	expect(t, "within the grace", w.settle(w.take(5)[0], with(failure, "reason", "exhausted")), "waiting")
	rewindTenants(t, pool, "2 minutes")
	expect(t, "after it", w.settle(w.take(5)[0], with(failure, "reason", "exhausted")), "dead")
}

func TestASuccessStartsTheCountAgainAndAResumeCloses(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", atLeastOnce)
	configure(t, pool, "q", `{"break_after": 2}`)
	fill(t, pool, 5, `'queue', 'q', 'tenant', 'a'`)
	leases := w.take(4)
	w.settle(leases[0], failure)
	w.acknowledgeMany(leases[1])
	w.settle(leases[2], failure)
	expectQuery(t, pool, true, `SELECT opened_at IS NULL FROM stint.tenant_status`)
	w.settle(leases[3], failure)
	putOffTrials(t, pool)
	w.takeNone()
	configureTenant(t, pool, "q", "a", `{"paused": false}`)
	expectTenants(t, w.take(10), "map[a:4]")
}

func TestTrialsShareATenthOfTheSlotsOldestFirst(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", atLeastOnce)
	testdb.Exec(t, pool, `UPDATE stint.workers SET handlers = '{"q": {"concurrency": 20}}'`)
	configure(t, pool, "q", `{"break_after": 1}`)
	fill(t, pool, 6, `'queue', 'q', 'tenant', i::text`)
	for _, l := range w.take(6) {
		w.settle(l, failure)
	}
	for _, want := range []string{"map[1:1 2:1]", "map[3:1 4:1]", "map[5:1 6:1]"} {
		rewindTenants(t, pool, "2 minutes")
		for _, l := range expectTenants(t, w.take(10), want) {
			w.settle(l, failure)
		}
	}
}

func TestAHeldTenantsBacklogCostsAClaimNothing(t *testing.T) {
	pool, conn := session(t)
	w, m := newWorker(t, conn, "q", transactional), &metered{DB: conn, t: t}
	configure(t, pool, "q", `{"break_after": 1}`)
	configureTenant(t, pool, "q", "limited", `{"rate": 0.001}`)
	configureTenant(t, pool, "q", "paused", `{"paused": true}`)
	fill(t, pool, 30_000, `'queue', 'q', 'tenant', ('{broken,limited,paused}'::text[])[i % 3 + 1]`)
	leases := expectTenants(t, w.take(2), "map[broken:1 limited:1]")
	for _, l := range leases {
		if l.Details.Tenant == "broken" {
			w.settle(l, failure)
		}
	}
	putOffTrials(t, pool)
	w.work(enqueue(t, pool, `'q', tenant => 'well'`))
	w.in(m).takeOnly(enqueue(t, pool, `'q', tenant => 'well'`))
	if m.most > 2*few {
		t.Errorf("%d buffers for %s", m.most, m.sql)
	}
}

func TestJobsExpireWhileTheirTenantIsHeldOrTheyAreParked(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", atLeastOnce)
	configureTenant(t, pool, "q", "paused", `{"paused": true}`)
	first := enqueue(t, pool, `'q', ordering_key => 'k'`)
	parked := enqueue(t, pool, `'q', ordering_key => 'k', options => '{"expires_in": "1 hour"}'`)
	held := enqueue(t, pool, `'q', tenant => 'paused', options => '{"expires_in": "1 hour"}'`)
	running := w.takeOnly(first)
	testdb.Exec(t, pool, `UPDATE stint.jobs SET options = jsonb_build_object('expires_at', now()) WHERE options IS NOT NULL`)
	w.acknowledge(running)
	configureTenant(t, pool, "q", "paused", `{"paused": false}`)
	w.takeNone()
	expectState(t, pool, parked, "expired")
	expectState(t, pool, held, "expired")
}
