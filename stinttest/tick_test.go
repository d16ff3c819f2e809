package stinttest_test

import (
	"context"
	"testing"
	"time"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/schedule"
	"github.com/stintq/stint/stinttest"
	"github.com/stintq/stint/worker"
)

func TestTickIsWhatAScheduleMakes(t *testing.T) {
	t.Parallel()
	const name = `the "nightly" one`
	at := time.Date(2026, 3, 3, 3, 0, 0, 999, time.FixedZone("east", 9*60*60))
	metadata := stinttest.Tick(name, at)

	pool := stinttest.Database(t)
	if _, err := schedule.Set(t.Context(), pool, schedule.Schedule{Name: name, Cron: "@daily", Queue: charges.Name()}); err != nil {
		t.Fatal(err)
	}
	testdb.Exec(t, pool, `SELECT stint._tick_job(s, $1) FROM stint.schedules AS s`, at)
	if !testdb.Value[bool](t, pool, `SELECT metadata = $1::text::jsonb FROM stint.all_jobs`, string(metadata)) {
		t.Errorf("got %s, want %s", metadata, testdb.Value[string](t, pool, `SELECT metadata::text FROM stint.all_jobs`))
	}

	var seen time.Time
	stinttest.RunJobs(t, nil, worker.AtLeastOnce(charges, func(_ context.Context, job *worker.Job[charge]) error {
		seen, _ = job.Tick()
		return nil
	}), worker.Job[charge]{Metadata: metadata})
	if !seen.Equal(at.Truncate(time.Second)) {
		t.Errorf("the handler saw the tick %v, want %v", seen, at)
	}
}
