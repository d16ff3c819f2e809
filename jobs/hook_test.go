package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
)

func TestHooksStackAndAddMetadata(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, enqueue enqueuer) {
		pool, ctx := testdb.New(t), t.Context()
		var seen []string
		for _, name := range []string{"outer", "inner"} {
			ctx = jobs.WithHook(ctx, func(ctx context.Context, batch []*jobs.Outgoing, next func(context.Context) error) error {
				job := batch[0]
				wantErr(t, errors.Join(job.SetMetadata(name, true), job.SetMetadata("own", 0)), nil)
				wantErr(t, job.SetMetadata("large", strings.Repeat("x", 16<<10)), jobs.ErrInvalid)
				seen = append(seen, fmt.Sprint(name, " before ", job.Queue, " ", job.IdempotencyKey))
				err := next(ctx)
				seen = append(seen, fmt.Sprint(name, " after ", job.ID, " ", job.State))
				return err
			})
		}
		must(enqueue(ctx, anything, pool, "payload", jobs.IdempotencyKey("k"), jobs.Metadata(map[string]int64{"own": 9007199254740993})))
		wantEqual(t, seen, []string{"outer before q k", "inner before q k", "inner after 1 ready", "outer after 1 ready"})
		wantRow(t, pool, `payload {"own": 9007199254740993, "inner": true, "outer": true}`, `SELECT concat(payload #>> '{}', ' ', metadata) FROM stint.jobs`)
	})
}

func TestAFaultyHookNeitherHidesAFailureNorEnqueuesTwice(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, enqueue enqueuer) {
		pool := testdb.New(t)
		calling := func(times int) error {
			_, err := enqueue(jobs.WithHook(t.Context(), func(ctx context.Context, _ []*jobs.Outgoing, next func(context.Context) error) error {
				for range times {
					_ = next(ctx)
				}
				return nil
			}), anything, pool, nil)
			return err
		}
		if calling(0) == nil {
			t.Error("an enqueue that was skipped reported success")
		}
		wantErr(t, calling(2), nil)
		wantRow(t, pool, "1", `SELECT count(*) FROM stint.jobs`)
		wantErr(t, jobs.Configure(t.Context(), pool, "q", jobs.Changes{MaxDepth: new(1)}), nil)
		wantErr(t, calling(1), jobs.ErrQueueFull)
	})
}
