package sql_test

import (
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"pgregory.net/rapid"

	"github.com/stintq/stint/internal/dev/testdb"
)

func TestRandomHistoriesKeepTheGuarantees(t *testing.T) {
	checkHistories(t, database(t))
}

func checkHistories(t *testing.T, pool *pgxpool.Pool) {
	rapid.Check(t, func(r *rapid.T) {
		h := newHistory(shrinkable{t, r}, pool)
		steps := []struct {
			name   string
			weight int
			do     func()
		}{
			{"enqueue", 4, h.enqueue}, {"claim", 5, h.claim}, {"succeed", 2, h.succeed}, {"fail", 3, h.fail},
			{"expire", 2, h.expire}, {"write stale", 1, h.writeStale}, {"succeed late", 1, h.succeedLate},
			{"cancel", 1, h.cancel}, {"replay", 2, h.replay}, {"close", 1, h.close},
			{"configure", 2, h.configure}, {"wait", 1, h.wait}, {"prune", 1, h.retain},
			{"reschedule", 2, h.reschedule}, {"outlive", 1, h.outlive}, {"find", 2, h.findByKey},
			{"configure tenant", 1, h.configureTenant}, {"cancel many", 1, h.cancelMany},
			{"hand off", 2, h.handOff}, {"raise floors", 3, func() { raiseFloors(h.t, h.db) }},
		}
		actions := map[string]func(*rapid.T){"": func(*rapid.T) {
			h.sweep()
			h.compare()
		}}
		for _, step := range steps {
			for i := range step.weight {
				actions[string(rune('a'+i))+": "+step.name] = func(*rapid.T) { step.do() }
			}
		}
		r.Repeat(actions)
		h.drain()
	})
}

// shrinkable reports a helper's failure to rapid, which then looks for a shorter history.
type shrinkable struct {
	testing.TB
	r *rapid.T
}

func (s shrinkable) Fatalf(format string, args ...any) { s.r.Fatalf(format, args...) }

// history applies each step to both the database and the model.
type history struct {
	model
	t       shrinkable
	db      *pgxpool.Pool
	busiest string // most steps go to one queue, so that its jobs meet
	workers map[string]worker
	stale   []lease // leases that ended without success
	lost    []lease // those of outside handlers that were rescued and have not reported
	serial  int
}

var queueNames = []string{transactional, atLeastOnce, atMostOnce}

func newHistory(t shrinkable, pool *pgxpool.Pool) *history {
	testdb.Exec(t, pool, `DELETE FROM stint.jobs; DELETE FROM stint.dead_letters; DELETE FROM stint.finished_jobs;
		DELETE FROM stint._keys; DELETE FROM stint._outcomes; DELETE FROM stint.queues; DELETE FROM stint.workers;
		DELETE FROM stint._turns; DELETE FROM stint._cancellations; DELETE FROM stint._limits; DELETE FROM stint._depths;
		DELETE FROM stint._unique_keys; DELETE FROM stint._ended_keys; DELETE FROM stint._expiries;
		DELETE FROM stint.tenants; DELETE FROM stint._tenant_states; DELETE FROM stint._wait_notes;
		DELETE FROM stint._floors; DELETE FROM stint._dead_keys; DELETE FROM stint.audit_log; SELECT setval('stint._job_ids', 1, false)`)
	h := &history{model: model{queues: map[string]*settings{}}, t: t, db: pool, workers: map[string]worker{}}
	for _, queue := range queueNames {
		h.queues[queue], h.workers[queue] = &settings{}, newWorker(t, pool, queue, queue)
	}
	// The model has no clock, and a debounce leaves an overdue job alone only if its queue lists a worker.
	testdb.Exec(t, pool, `UPDATE stint.workers SET queues = '{}'`)
	h.busiest = draw(h, "busiest", queueNames...)
	return h
}

func draw[T any](h *history, what string, from ...T) T {
	if len(from) == 0 {
		h.t.r.Skip("no " + what)
	}
	return rapid.SampledFrom(from).Draw(h.t.r, what)
}

func (h *history) drawQueue() string {
	return draw(h, "queue", h.busiest, h.busiest, h.busiest, h.busiest, transactional, atLeastOnce, atMostOnce)
}

func (h *history) drawJob(keep func(*job) bool) *job {
	var ids []int64
	for _, j := range h.where(keep) {
		ids = append(ids, j.lease.ID)
	}
	return h.byID(draw(h, "job", ids...))
}

func (h *history) drawItem() item {
	h.serial++
	it := item{
		Queue: h.drawQueue(), Payload: h.serial, Priority: draw(h, "priority", 0, 0, -1, 1), Delay: draw(h, "delay", "", "", "", "1 hour"),
		OrderingKey: draw(h, "ordering key", "a", "", "a", "b"), Tenant: draw(h, "tenant", "", "x", "y"),
		ExpiresIn: draw(h, "expiry", "", "", "1 day"),
	}
	switch key := draw(h, "key", "", "", "k1", "d1", "k2", "d2", "u1", "u2"); key {
	case "k1", "k2":
		it.IdempotencyKey = key
	case "d1", "d2":
		it.DebounceKey, it.KeepEarliest = key, draw(h, "keep earliest", false, true)
	case "u1", "u2":
		it.UniqueKey = key
	}
	return it
}

func (h *history) compare() {
	got := testdb.Value[[]row](h.t, h.db, `
		SELECT jsonb_agg(r ORDER BY r.id) FROM (
			SELECT coalesce(j.id, k.job_id) AS id, state, reason, payload, attempts, crashes, priority, tenant,
			       possible_duplicate AS maybeSent, k.key IS NOT NULL AS hasKey
			FROM stint.all_jobs AS j FULL JOIN stint.idempotency_keys AS k ON k.job_id = j.id) AS r`)
	if want := h.rows(); !slices.Equal(got, want) {
		h.t.Fatalf("the database has\n%+v\nand the model\n%+v", got, want)
	}
}

// drain works off all that is left, under the limits that are set: no job may be stranded.
func (h *history) drain() {
	for _, queue := range queueNames {
		h.queues[queue].paused, h.queues[queue].xPaused = false, false
		configureTenant(h.t, h.db, queue, "x", `{"paused": false}`)
		configure(h.t, h.db, queue, `{"paused": false}`)
	}
	for _, j := range h.where((*job).dead) {
		h.revive(j, true)
	}
	h.wait()
	for len(h.where((*job).live)) > 0 {
		for _, queue := range queueNames {
			h.take(queue, 10)
		}
		running := h.where((*job).running)
		if len(running) == 0 {
			h.t.Fatalf("jobs are stranded: %+v", h.rows())
		}
		for _, j := range running {
			h.acknowledge(j, true)
		}
	}
	h.compare()
}
