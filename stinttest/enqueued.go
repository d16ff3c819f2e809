package stinttest

import (
	"encoding/json"
	"testing"

	"github.com/stintq/stint/jobs"
)

const livePayloadsSQL = `SELECT coalesce(jsonb_agg(payload ORDER BY id), '[]') FROM stint.all_jobs
WHERE queue = $1 AND finished_at IS NULL`

// Enqueued returns the payloads of the queue's jobs that have not ended, oldest first.
// Pass the transaction that enqueued them to see them before it commits.
func Enqueued[A any](t testing.TB, db jobs.DB, queue jobs.Queue[A]) []A {
	t.Helper()
	var text string
	var payloads []A
	err := db.QueryRow(t.Context(), `SELECT (`+livePayloadsSQL+`)::text`, queue.Name()).Scan(&text)
	if err == nil {
		err = json.Unmarshal([]byte(text), &payloads)
	}
	if err != nil {
		t.Fatalf("stinttest: read queue %q: %v", queue.Name(), err)
	}
	return payloads
}

// AssertEnqueued fails the test unless the queue's jobs that have not ended have exactly
// these payloads, in this order, compared as JSON. With none, it asserts an empty queue.
func AssertEnqueued[A any](t testing.TB, db jobs.DB, queue jobs.Queue[A], want ...A) {
	t.Helper()
	wantJSON, err := json.Marshal(append([]A{}, want...))
	var got, wanted string
	var same bool
	if err == nil {
		err = db.QueryRow(t.Context(), `SELECT got::text, want::text, got = want
			FROM (SELECT (`+livePayloadsSQL+`) AS got, $2::text::jsonb AS want) AS both_sides`,
			queue.Name(), string(wantJSON)).Scan(&got, &wanted, &same)
	}
	if err != nil {
		t.Fatalf("stinttest: read queue %q: %v", queue.Name(), err)
	}
	if !same {
		t.Errorf("queue %q holds\n\t%s\nwant\n\t%s", queue.Name(), got, wanted)
	}
}
