package sql_test

import (
	"slices"

	"github.com/stintq/stint/internal/dev/testdb"
)

// The model's steps for rescheduling, expiry and stint.find.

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
