package sql_test

import (
	"slices"

	"github.com/stintq/stint/internal/dev/testdb"
)

// The model's steps for rescheduling, expiry, stint.find, tenants' settings and bulk actions.

func (h *history) reschedule() {
	j := h.drawJob(func(j *job) bool { return !j.forgotten })
	state, priority := draw(h, "to", "ready", "scheduled", ""), draw(h, "priority", -1, 0, 1)
	delay := map[string]any{"ready": "0", "scheduled": "1 hour"}[state]
	rivals := slices.DeleteFunc(h.rivals(j.item), j.clashesWith)

	want := "too_late"
	switch {
	case j.running():
		want = "running"
	case j.waiting() && (state != "scheduled" || len(rivals) == 0 || rivals[len(rivals)-1] == j):
		want, j.Priority = "rescheduled", priority
		if state != "" {
			j.state = state
		}
	}
	expectQuery(h.t, h.db, want, `SELECT stint.reschedule($1, clock_timestamp() + $2::text::interval, $3)`, j.lease.ID, delay, priority)
}

// outlive lets one job's expiry pass.
func (h *history) outlive() {
	j := h.drawJob(func(j *job) bool { return j.live() && j.ExpiresIn != "" })
	j.late = true
	testdb.Exec(h.t, h.db, `WITH x AS (UPDATE stint._expiries SET expires_at = now() WHERE job_id = $1)
		UPDATE stint.jobs SET options = options || jsonb_build_object('expires_at', now()) WHERE id = $1`, j.lease.ID)
}

// sweep follows every step, and does what a worker's upkeep does for expiry.
func (h *history) sweep() {
	if len(h.where(func(j *job) bool { return j.late && j.waiting() })) > 0 {
		testdb.Exec(h.t, h.db, `SELECT stint._expire_due('1 minute')`)
		h.expireLate()
	}
}

func (h *history) findByKey() {
	j := h.drawJob(func(j *job) bool { return j.key() != "" })
	expectQuery(h.t, h.db, h.find(j.Queue, j.key()), `SELECT coalesce(stint.find($1, $2), 0)`, j.Queue, j.key())
}

func (h *history) configureTenant() {
	queue := h.drawQueue()
	s := h.queues[queue]
	s.xPaused, s.xRunning = draw(h, "paused", false, false, true), draw(h, "max_running", 0, 1, 2)
	testdb.Exec(h.t, h.db, `SELECT stint.configure_tenant($1, 'x', jsonb_build_object('paused', $2::boolean, 'max_running', nullif($3, 0)))`,
		queue, s.xPaused, s.xRunning)
}

// cancelMany cancels a tenant's jobs in one queue, a few at a time.
func (h *history) cancelMany() {
	queue, tenant := h.drawQueue(), draw(h, "tenant", "x", "y")
	live := h.where(func(j *job) bool { return j.live() && j.Queue == queue && j.Tenant == tenant })
	run := testdb.Value[int64](h.t, h.db, `SELECT stint.plan_bulk('cancel', jsonb_build_object('queue', $1::text, 'tenant', $2::text))`, queue, tenant)
	testdb.Await(h.t, h.db, `SELECT finished_at IS NOT NULL FROM stint.continue_bulk($1, 2)`, run)
	expectQuery(h.t, h.db, len(live), `SELECT done FROM stint.bulk_runs WHERE id = $1`, run)
	for _, j := range live {
		if j.cancelling = j.running(); !j.cancelling {
			h.finish(j, "cancelled")
		}
	}
}
