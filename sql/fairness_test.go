package sql_test

import (
	"fmt"
	"testing"
)

func byTenant(leases []lease) map[string]int {
	counts := map[string]int{}
	for _, l := range leases {
		counts[l.Details.Tenant]++
	}
	return counts
}

func TestBacklogDoesNotDelayAnotherTenant(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	fill(t, pool, 5000, `'queue', 'q', 'tenant', 'large'`)
	leases, _ := w.claim(100)
	expect(t, "slots that a lone tenant gets in one claim", len(leases), 100)

	for _, tenant := range []string{"a small one", "small", ""} {
		enqueue(t, pool, `'q', tenant => nullif('`+tenant+`', '')`)
		expect(t, "starts of "+tenant+" among the next two", byTenant(append(w.take(1), w.take(1)...))[tenant], 1)
	}
}

func TestJobsWithNoTenantCountAsOne(t *testing.T) {
	pool := database(t)
	for _, size := range []int{1, 2, 3, 4, 7, 30} {
		w := newWorker(t, pool, fmt.Sprint("claims of ", size), transactional)
		fill(t, pool, 600, `'queue', '`+w.queue+`', 'tenant', (ARRAY[NULL, 'a', 'b'])[(i - 1) / 200 + 1]`)
		var leases []lease
		for len(leases) < 90 {
			leases = append(leases, w.take(size)...)
		}
		counts := byTenant(leases)
		if least := min(counts[""], counts["a"], counts["b"]); max(counts[""], counts["a"], counts["b"])-least > 2 {
			t.Errorf("%s gave uneven shares: %v", w.queue, counts)
		}
	}
}

func TestEachOfManyTenantsIsServedOnceARound(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	fill(t, pool, 3000, `'queue', 'q', 'tenant', (i - 1) / 3`)
	var leases []lease
	for range 10 {
		leases = append(leases, w.take(100)...)
	}
	expect(t, "tenants in the first 1000 starts", len(byTenant(leases)), 1000)
}

func TestPriorityComesBeforeFairness(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	fill(t, pool, 5, `'queue', 'q', 'tenant', 'a'`)
	urgent := fill(t, pool, 6, `'queue', 'q', 'priority', -1, 'tenant', CASE WHEN i > 1 THEN 'b' END`)
	expectLeases(t, w.take(6), urgent...)
}

func TestTenantAtItsLimitLeavesRoomForOthers(t *testing.T) {
	pool := database(t)
	configure(t, pool, "q", `{"max_running_per_tenant": 2}`)
	w := newWorker(t, pool, "q", transactional)
	fill(t, pool, 30, `'queue', 'q', 'tenant', (ARRAY[NULL, 'a', 'b'])[i % 3 + 1], 'priority', (i > 3)::integer`)
	leases := w.take(30)
	expect(t, "running", fmt.Sprint(byTenant(leases)), "map[:2 a:2 b:2]")
	w.acknowledge(leases[0])
	expect(t, "next", fmt.Sprint(byTenant(w.take(30))), fmt.Sprint(byTenant(leases[:1])))
}

func TestTenantWithLargePayloadsLeavesBytesForOthers(t *testing.T) {
	pool := database(t)
	w := newWorker(t, pool, "q", transactional)
	fill(t, pool, 120, `'queue', 'q', 'tenant', 'a', 'payload', repeat('x', 200000)`)
	fill(t, pool, 30, `'queue', 'q', 'tenant', (ARRAY[NULL, 'b', 'c'])[i % 3 + 1]`)
	leases, _ := w.claim(500)
	counts := byTenant(leases)
	expect(t, "the others' jobs in one claim", fmt.Sprint(counts[""], counts["b"], counts["c"]), "10 10 10")
	if counts["a"] == 0 || counts["a"] == 120 {
		t.Errorf("the claim took %d large jobs, want some but not all", counts["a"])
	}
}
