package jobs_test

import (
	"strings"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
)

func TestAConflictIsNamedAndLeftOutOfAReplay(t *testing.T) {
	t.Parallel()
	pool, ctx, all := testdb.New(t), t.Context(), jobs.DeadFilter{Queue: "q"}
	put(t, pool, "q", jobs.OrderingKey("k"))
	put(t, pool, "q")
	testdb.Bury(t, pool, "q", "exhausted", "down")
	earlier := scopeOf(t, pool, all, jobs.ForReplay())
	put(t, pool, "q", jobs.OrderingKey("k"))
	testdb.Succeed(t, pool, "q", "null")

	err := jobs.Replay(ctx, pool, 1)
	wantErr(t, err, jobs.ErrNeedsForce)
	wantEqual(t, strings.Contains(err.Error(), "a later job of its ordering key"), true)
	scope := scopeOf(t, pool, all, jobs.ForReplay())
	wantEqual(t, scope.Count, 1)
	wantEqual(t, scope.LeftOutConflicts, jobs.Conflicts{Overtaken: 1})
	wantEqual(t, scopeOf(t, pool, all).Count, 2) // a discard has no conflicts

	progress := must(earlier.Replay(ctx, pool, jobs.Bulk{}))
	wantEqual(t, []int{progress.Done, progress.Skipped, progress.NeedForce}, []int{1, 1, 1})
	wantErr(t, jobs.Replay(ctx, pool, 1, jobs.Force()), nil)
	wantRow(t, pool, `["overtaken"]`, `SELECT details -> 'conflicts' FROM stint.audit_log WHERE job_id = 1`)
}
