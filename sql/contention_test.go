package sql_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/internal/freshdb"
)

// gauge counts the jobs that hold a lease, as their workers see it: from after the claim commits
// until before the lease is ended. So it never counts more than there are.
type gauge struct {
	mu      sync.Mutex
	now     map[string]int
	highest map[string]int
}

func (g *gauge) add(l lease, n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, name := range []string{"queue", "tenant " + l.Details.Tenant, "line " + l.Details.OrderingKey} {
		g.now[name] += n
		g.highest[name] = max(g.highest[name], g.now[name])
	}
}

// The races that are stepped by hand are those that someone thought of. This looks for the rest.
func TestWorkersAndProducersAllAtOnce(t *testing.T) {
	for name, settings := range map[string]string{"order": `{}`, "order and limits": `{"max_running": 3, "max_running_per_tenant": 2}`} {
		t.Run(name, func(t *testing.T) {
			pool := database(t)
			configure(t, pool, "q", settings)
			g := &gauge{now: map[string]int{}, highest: map[string]int{}}
			var producing atomic.Int32
			var all sync.WaitGroup
			producing.Store(2)
			for seed := range uint64(2) {
				all.Go(func() {
					defer producing.Add(-1)
					produce(t, pool, rand.New(rand.NewPCG(testdb.Seed(), seed)))
				})
			}
			for seed := range uint64(5) {
				all.Go(func() {
					w, r := newWorker(t, pool, "q", transactional), rand.New(rand.NewPCG(testdb.Seed(), 2+seed))
					// An empty claim is not the end: it may have met a limit, or only parked jobs.
					for idle := time.Now(); producing.Load() > 0 || hasJobs(w); w.rescue() {
						if workSome(w, g, r) {
							idle = time.Now()
						} else if time.Since(idle) > freshdb.Patience && producing.Load() == 0 {
							t.Error("jobs are left that no claim takes")
							return
						}
					}
				})
			}
			all.Wait()

			limits := map[string]int{"line 0": 1, "line 1": 1, "line 2": 1}
			if settings != `{}` {
				limits["queue"], limits["tenant "], limits["tenant 0"], limits["tenant 1"] = 3, 2, 2, 2
			}
			for name, limit := range limits {
				if n := g.highest[name]; n < 1 || n > limit {
					t.Errorf("%s had up to %d jobs running, want 1 to %d", name, n, limit)
				}
			}
		})
	}
}

func hasJobs(w worker) bool {
	return testdb.Value[bool](w.t, w.db, `SELECT EXISTS (SELECT FROM stint.jobs)`)
}

func produce(t *testing.T, db testdb.DB, r *rand.Rand) {
	for range 150 {
		id := enqueue(t, db, fmt.Sprintf(
			`'q', ordering_key => nullif(%d, 3)::text, tenant => nullif(%d, 2)::text, priority => %d,
				debounce_key => (ARRAY['a', 'b'])[%d] || %[2]d`,
			r.IntN(4), r.IntN(3), r.IntN(2), r.IntN(8)))
		if r.IntN(8) == 0 {
			testdb.Exec(t, db, cancelSQL, id-r.Int64N(10))
		}
	}
}

// workSome makes one claim and ends its leases, and reports whether there were any.
func workSome(w worker, g *gauge, r *rand.Rand) bool {
	leases, _ := w.claim(1 + r.IntN(4))
	for _, l := range leases {
		g.add(l, 1)
	}
	for _, l := range leases {
		expect(w.t, "lost leases", len(w.heartbeat(l).Lost), 0)
		g.add(l, -1)
		if r.IntN(4) > 0 {
			w.acknowledge(l)
			continue
		}
		v := []verdict{retryNow, giveBack, giveUp}[r.IntN(3)]
		for answer := "busy"; answer == "busy"; {
			answer = w.settle(l, v)
		}
	}
	return len(leases) > 0
}
