package sql_test

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/stintq/stint/internal/dev/testdb"
)

type reference struct {
	ID        int64
	Duplicate bool
	State     string
}

func (h *history) enqueue() {
	items := make([]item, draw(h, "jobs", 1, 1, 2, 4))
	for i := range items {
		items[i] = h.drawItem()
	}
	commits := draw(h, "commit", true, true, true, false)

	// A handler's transaction has a tenant for the jobs that name none.
	inherited := draw(h, "inherited tenant", "", "", "x", "y")

	after, full, refused := h.clone(), false, false
	jobs, duplicates := make([]*job, len(items)), make([]bool, len(items))
	for i, it := range items {
		if it.Tenant == "" && inherited != "" {
			it.Tenant, it.inherited = inherited, true
		}
		jobs[i], duplicates[i] = after.enqueue(it)
		refused = refused || jobs[i] == nil
		full = full || !duplicates[i] && after.overfull(it.Queue)
	}

	sql := `SELECT jsonb_agg(e) FROM stint.enqueue_many($1) AS e`
	if it := items[0]; len(items) == 1 && it.UniqueKey == "" && it.ExpiresIn == "" && !it.KeepEarliest {
		sql = `SELECT jsonb_agg(e) FROM stint._items($1, clock_timestamp()) AS i, stint._enqueue(
			i.queue, i.payload, i.idempotency_key, i.run_at, i.priority, NULL, NULL, NULL, i.ordering_key, i.tenant, i.debounce_key) AS e`
	}
	tx, err := h.db.Begin(context.Background())
	expect(h.t, "begin", err, nil)
	defer tx.Rollback(context.Background())
	testdb.Exec(h.t, tx, `SELECT set_config('stint.tenant', $1, true)`, inherited)
	var refs []reference
	err = tx.QueryRow(context.Background(), sql, items).Scan(&refs)
	if refused && (!full || sqlState(err) != "ST429") {
		expect(h.t, "enqueue with a key that is taken", sqlState(err), "ST409")
		return
	}
	// Under a max_depth of 10 there is no room to overshoot.
	if full {
		expect(h.t, "enqueue past max_depth", sqlState(err), "ST429")
		return
	}
	expect(h.t, "enqueue", err, nil)
	for i, j := range jobs {
		if !duplicates[i] {
			j.lease.ID = refs[i].ID
		}
		expect(h.t, "job", reference{refs[i].ID, refs[i].Duplicate, ""}, reference{j.lease.ID, duplicates[i], ""})
		if j.DebounceKey == "" {
			expect(h.t, "state", refs[i].State, j.state)
		}
	}
	if commits {
		commit(h.t, tx)
		h.model = after
	}
}

func (h *history) claim() { h.take(h.drawQueue(), draw(h, "want", 1, 2, 5)) }

func (h *history) take(queue string, want int) {
	// The model has no clock, and a group keeps a place for another queue only for a moment.
	testdb.Exec(h.t, h.db, `UPDATE stint._limits SET waiting = '{}'`)
	leases := h.workers[queue].take(want)
	if len(leases) > want {
		h.t.Fatalf("claimed %d jobs, want at most %d", len(leases), want)
	}
	worst := -100
	for _, l := range leases {
		j := h.byID(l.ID)
		if obstacle := h.obstacle(j); obstacle != "" {
			h.t.Fatalf("job %d was leased, but %s", l.ID, obstacle)
		}
		expect(h.t, "payload", l.Payload, any(float64(j.Payload)))
		j.lease, j.state, j.open, j.claimed, j.hasTurn = l, "running", false, true, true
		worst = max(worst, j.Priority)
	}
	for _, j := range h.where(func(j *job) bool { return j.Queue == queue && h.obstacle(j) == "" }) {
		if len(leases) < want {
			h.t.Fatalf("job %d could start, but was not claimed: %+v", j.lease.ID, j.item)
		}
		// A job that waits for its turn, or for a process of its own, may be a claim late.
		if j.Priority < worst && j.OrderingKey == "" && j.crashes < 2 {
			h.t.Fatalf("job %d was passed over for one of priority %d", j.lease.ID, worst)
		}
	}
}

func (h *history) succeed() { h.acknowledge(h.drawJob((*job).running), draw(h, "bulk", false, true)) }

func (h *history) handOff() {
	j := h.drawJob(func(j *job) bool { return j.running() && j.OrderingKey != "" })
	leases := h.workers[j.Queue].handOff(j.lease, j.OrderingKey)
	j.attempts++
	h.finish(j, "succeeded")
	for _, l := range leases {
		next := h.byID(l.ID)
		if obstacle := h.obstacle(next); obstacle != "" {
			h.t.Fatalf("job %d was handed off, but %s", l.ID, obstacle)
		}
		next.lease, next.state, next.open, next.claimed, next.hasTurn = l, "running", false, true, true
	}
}

func (h *history) acknowledge(j *job, bulk bool) {
	if w := h.workers[j.Queue]; bulk {
		expect(h.t, "lost leases", len(w.acknowledgeMany(j.lease)), 0)
	} else {
		w.acknowledge(j.lease)
	}
	j.attempts++
	h.finish(j, "succeeded")
}

func (h *history) fail() {
	j := h.drawJob((*job).running)
	w := h.workers[j.Queue]
	expect(h.t, "told to cancel", slices.Contains(w.heartbeat(j.lease).Cancelled, j.lease.ID), j.cancelling)

	v, next, reason := verdict{}, "ready", ""
	if how := draw(h, "failure", "dies", "retries", "backs off", "is given back"); how != "is given back" {
		sent := j.Queue != transactional && draw(h, "may have sent", false, true)
		v = verdict{"error": "boom", "charge": "attempt", "may_have_sent": sent, "delay_us": 0}
		switch {
		case sent && j.Queue == atMostOnce:
			reason = "outcome_unknown"
		case how == "dies":
			reason = "exhausted"
		case how == "backs off":
			v["delay_us"], next = retryLate["delay_us"], "scheduled"
		}
		if reason != "" {
			v["reason"] = reason
		}
		j.attempts++
		j.maybeSent = j.maybeSent || sent
	}
	expect(h.t, "settle", w.settle(j.lease, v), h.endAttempt(j, next, reason))
	h.stale = append(h.stale, j.lease)
}

func (h *history) expire() {
	j := h.drawJob((*job).running)
	w := h.workers[j.Queue]
	w.expire(j.lease)
	if draw(h, "renewed in time", false, false, true) {
		expect(h.t, "lost leases", len(w.heartbeat(j.lease).Lost), 0)
		expect(h.t, "rescue", w.rescue(), "")
		return
	}
	expect(h.t, "rescue", w.rescue(), h.crash(j))
	h.stale = append(h.stale, j.lease)
	if j.Queue != transactional {
		h.lost = append(h.lost, j.lease)
	}
}

func (h *history) writeStale() {
	expectFenced(h.workers[h.busiest], draw(h, "stale lease", h.stale...))
}

func (h *history) succeedLate() {
	l := draw(h, "lost lease", h.lost...)
	h.lost = slices.DeleteFunc(h.lost, func(o lease) bool { return o.ID == l.ID && o.Token == l.Token })
	j, want := h.byID(l.ID), "duplicate"
	switch {
	case j.inDoubt():
		want = "resolved"
		h.resolve(j)
		j.lease = l
	case j.state == "succeeded" && j.lease.Token == l.Token && !j.forgotten:
		want = "succeeded" // a person had resolved this very attempt
	default:
		j.maybeSent = true
	}
	expectQuery(h.t, h.db, want, succeedLateSQL, l.ID, l.Token)
}

func (h *history) cancel() {
	j, want := h.drawJob(func(j *job) bool { return !j.forgotten }), "too_late"
	switch {
	case j.running():
		want, j.cancelling = "requested", true
	case j.waiting():
		h.finish(j, "cancelled")
		fallthrough
	case j.state == "cancelled":
		want = "cancelled"
	}
	expectQuery(h.t, h.db, want, `SELECT stint.cancel($1)`, j.lease.ID)
}

func (h *history) replay() { h.revive(h.drawJob((*job).dead), draw(h, "force", true, false)) }

func (h *history) revive(j *job, force bool) {
	want := "needs_force"
	if force || !j.inDoubt() && !h.conflicts(j) {
		if len(h.where(func(o *job) bool { return o.Queue == j.Queue && o.holdsUnique(j.UniqueKey) })) > 0 {
			expectQuery(h.t, h.db, "key_taken", `SELECT stint.replay($1, force => $2)`, j.lease.ID, force)
			return
		}
		j.ExpiresIn, j.late = "", false
		want, j.forced, j.overtaken = "replayed", j.forced || j.inDoubt(), h.conflicts(j)
		j.state, j.reason, j.attempts, j.crashes, j.claimed = "ready", "", 0, 0, false
	}
	expectQuery(h.t, h.db, want, `SELECT stint.replay($1, force => $2)`, j.lease.ID, force)
}

// close resolves or discards a dead letter.
func (h *history) close() {
	j := h.drawJob((*job).dead)
	if draw(h, "resolve", false, true) {
		h.resolve(j)
		expectQuery(h.t, h.db, "resolved", `SELECT stint.resolve($1)`, j.lease.ID)
		return
	}
	force, want := draw(h, "force", true, false), "needs_force"
	if force || !j.inDoubt() {
		want = "discarded"
		h.finish(j, want)
	}
	expectQuery(h.t, h.db, want, `SELECT stint.discard($1, $2)`, j.lease.ID, force)
}

func (h *history) configure() {
	queue := h.drawQueue()
	s := h.queues[queue]
	name := draw(h, "setting", "hold_on_dead", "max_running", "max_running_per_tenant", "max_depth", "limit_group", "keep_finished", "keep_keys", "paused")
	var value any
	switch name {
	case "hold_on_dead":
		s.holdOnDead = !s.holdOnDead
		value = s.holdOnDead
		for _, j := range h.where(func(j *job) bool { return j.Queue == queue && j.dead() }) {
			j.hasTurn = j.hasTurn && s.holdOnDead
		}
	case "max_running":
		s.maxRunning = draw(h, name, 2, 1, 0)
		value = unlessZero(s.maxRunning, s.maxRunning)
	case "max_running_per_tenant":
		s.perTenant = draw(h, name, 1, 2, 0)
		value = unlessZero(s.perTenant, s.perTenant)
	case "max_depth":
		s.maxDepth = draw(h, name, 5, 9, 2, 0)
		value = unlessZero(s.maxDepth, s.maxDepth)
	case "limit_group":
		s.group = draw(h, name, "g", "")
		value = unlessZero(s.group, s.group)
	case "keep_finished":
		s.dropHistory = !s.dropHistory
		value = unlessZero(s.dropHistory, "1 microsecond")
	case "keep_keys":
		s.dropKeys = !s.dropKeys
		value = unlessZero(s.dropKeys, "1 microsecond")
	case "paused":
		s.paused = !s.paused
		value = s.paused
	}
	text, err := json.Marshal(map[string]any{name: value})
	expect(h.t, "encode", err, nil)
	configure(h.t, h.db, queue, string(text))
}

// unlessZero returns value, or the null that resets a setting.
func unlessZero[T comparable](setting T, value any) any {
	if setting == *new(T) {
		return nil
	}
	return value
}

// wait lets every delay pass.
func (h *history) wait() {
	testdb.Exec(h.t, h.db, `UPDATE stint.jobs SET run_at = run_at - interval '2 hours';
		UPDATE stint._floors SET until = until - interval '2 hours'`)
	for _, j := range h.where((*job).waiting) {
		j.state = "ready"
	}
}

func (h *history) retain() {
	for testdb.Value[int](h.t, h.db, `SELECT stint._prune(2)`) > 0 {
		h.t.r.Log("pruned a batch")
	}
	h.prune()
}
