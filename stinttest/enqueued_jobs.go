package stinttest

import (
	"encoding/json"
	"testing"

	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/jobs"
)

// An EnqueuedJob is a job that has not ended, with its payload decoded.
type EnqueuedJob[A any] struct {
	jobs.Info
	Payload A `json:"payload"`
}

// EnqueuedJobs is [Enqueued] with all that is known of each job, such as its State, RunAt, Tenant,
// keys and Options.
func EnqueuedJobs[A any](t testing.TB, db jobs.DB, queue jobs.Queue[A]) []EnqueuedJob[A] {
	t.Helper()
	var text string
	var live []EnqueuedJob[A]
	// Null fields are left out, so that they are zero as in jobs.Get. Nulls within a payload stay.
	err := store.QueryRow(t.Context(), db, `
		SELECT coalesce(jsonb_agg((SELECT jsonb_object_agg(key, value) FROM jsonb_each(stint._get(j.id)) WHERE value <> 'null')
		                          ORDER BY j.id), '[]')::text
		FROM stint.all_jobs AS j WHERE j.queue = $1::text AND j.finished_at IS NULL`, queue.Name()).Scan(&text)
	if err == nil {
		err = json.Unmarshal([]byte(text), &live)
	}
	if err != nil {
		t.Fatalf("stinttest: read queue %q: %v", queue.Name(), err)
	}
	return live
}
