package jobs_test

import (
	"testing"
	"time"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
)

func TestExpiry(t *testing.T) {
	bothWays(t, func(t *testing.T, enqueue enqueuer) {
		pool, ctx := testdb.New(t), t.Context()
		past := time.Date(2001, 2, 3, 5, 0, 0, 0, time.FixedZone("", 3600))
		late := must(enqueue(ctx, anything, pool, 1, jobs.ExpiresIn(time.Hour), jobs.ExpiresAt(past)))
		timely := must(enqueue(ctx, anything, pool, 2, jobs.ExpiresAt(past), jobs.ExpiresIn(time.Hour)))
		never := must(enqueue(ctx, anything, pool, 3, jobs.ExpiresAt(past), jobs.ExpiresAt(time.Time{})))
		wantEqual(t, testdb.Lease(t, pool, "q"), []int64{timely.ID, never.ID})

		info := must(jobs.Get(ctx, pool, late.ID))
		wantEqual(t, info.State, jobs.StateExpired)
		wantEqual(t, string(info.Options), `{"expires_at": "2001-02-03T04:00:00+00:00"}`)
		_, err := jobs.Wait[any](ctx, pool, late.ID)
		wantErr(t, err, jobs.ErrCancelled)
		_, err = enqueue(ctx, anything, pool, 4, jobs.ExpiresIn(0))
		wantErr(t, err, jobs.ErrInvalid)
	})
}

func TestPublishedJobsExpire(t *testing.T) {
	t.Parallel()
	pool := subscribed(t, "a", "b")
	wantPublished(t, t.Context(), pool, 2, jobs.ExpiresIn(time.Hour))
	wantRow(t, pool, "2", `SELECT count(*) FROM stint._expiries WHERE expires_at > now() + interval '59 minutes'`)
}
