package tick

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/schedule"
)

// audited is each gap in the audit log: its cause, its number of ticks, and how many years ago it began and ended.
const audited = `
	SELECT coalesce(string_agg(concat_ws(' ', details ->> 'cause', details ->> 'ticks',
	           extract(year FROM now() AT TIME ZONE 'UTC') - left(details ->> 'first', 4)::int,
	           extract(year FROM now() AT TIME ZONE 'UTC') - left(details ->> 'last', 4)::int), ', ' ORDER BY id), '')
	FROM stint.audit_log WHERE action = 'skip_ticks' AND queue = 'q' AND details ->> 'schedule' = 's'`

func TestEveryTickWithoutAJobIsRecorded(t *testing.T) {
	t.Parallel()
	fires := func(t *testing.T, pool *pgxpool.Pool) error {
		fire(t, pool)
		return nil
	}
	for _, c := range []struct {
		name    string
		s       schedule.Schedule
		then    func(*testing.T, *pgxpool.Pool) error
		want    string
		skipped int64
	}{
		{"latest", schedule.Schedule{}, fires, "missed 2 2 1", 2},
		{"none", schedule.Schedule{Missed: schedule.None}, fires, "missed 3 2 0", 3},
		{"all", schedule.Schedule{Missed: schedule.All}, fires, "", 0},
		{"over the bound", schedule.Schedule{Missed: schedule.All, MaxMissed: 2}, fires, "missed 1 2 2", 1},
		{"unfinished", schedule.Schedule{SkipIfUnfinished: true}, func(t *testing.T, pool *pgxpool.Pool) error {
			_, err := schedule.Run(t.Context(), pool, "s")
			fire(t, pool)
			return err
		}, "missed 2 2 1, unfinished 1 0 0", 3},
		{"paused", schedule.Schedule{}, func(t *testing.T, pool *pgxpool.Pool) error {
			return errors.Join(schedule.Pause(t.Context(), pool, "s"), schedule.Resume(t.Context(), pool, "s"))
		}, "paused 3 2 0", 3},
		{"given a new timing", schedule.Schedule{}, func(t *testing.T, pool *pgxpool.Pool) error {
			_, err := schedule.Set(t.Context(), pool, schedule.Schedule{Name: "s", Cron: "@monthly", Queue: "q"})
			return err
		}, "changed 2", 1},
		{"removed", schedule.Schedule{}, func(t *testing.T, pool *pgxpool.Pool) error {
			testdb.Exec(t, pool, `UPDATE stint.schedules SET source = 'app'; SELECT stint._declare_schedules(1, 'app', '', '[]', 30)`)
			return nil
		}, "changed 2", 1},
		{"by a worker that does not count", schedule.Schedule{}, func(t *testing.T, pool *pgxpool.Pool) error {
			testdb.Exec(t, pool, `SELECT stint._fire_schedules(jsonb_build_array(due -> 0 || jsonb_build_object('then_at', now + '1 day')))
				FROM stint._due_schedules()`)
			return nil
		}, "missed 2", 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			pool := testdb.New(t)
			c.s.Name = "s"
			overdue(t, pool, c.s)
			err := c.then(t, pool)
			info, getErr := schedule.Get(t.Context(), pool, "s")
			if err := errors.Join(err, getErr); err != nil {
				t.Fatal(err)
			}
			wantText(t, pool, c.want, audited)
			if info.SkippedTicks != c.skipped || info.LastGap.First.IsZero() != (c.skipped == 0) {
				t.Errorf("%d skipped, last %+v; want %d", info.SkippedTicks, info.LastGap, c.skipped)
			}
		})
	}
}

func TestDeletingAnOverdueScheduleRecordsItsTicks(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	overdue(t, pool, schedule.Schedule{Name: "s"})
	if err := schedule.Delete(t.Context(), pool, "s"); err != nil {
		t.Fatal(err)
	}
	wantText(t, pool, "changed 2", audited)
}

func TestAnHourOfUnfinishedTicksIsOneAuditEntry(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	shift := fakeClock(t, pool)
	set(t, pool, schedule.Schedule{Cron: "@every 20m", SkipIfUnfinished: true})
	for i := range 6 {
		shift(time.Duration(i+1) * 20 * time.Minute)
		if gaps := fire(t, pool).Gaps; len(gaps) != min(i, 1) || i > 0 && fmt.Sprint(gaps[0].Cause, gaps[0].Ticks) != "unfinished1" {
			t.Errorf("tick %d has the gaps %+v", i, gaps)
		}
	}
	wantText(t, pool, "3 2", `SELECT string_agg(details ->> 'ticks', ' ' ORDER BY id) FROM stint.audit_log WHERE action = 'skip_ticks'`)
	wantText(t, pool, "5", `SELECT skipped_ticks::text FROM stint.schedules`)
}
