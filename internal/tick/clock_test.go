package tick

import (
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/schedule"
)

const day = 24 * time.Hour

// fakeClock stops one database's clock_timestamp at midnight on 10 January 2030. shift sets it to an offset from then.
func fakeClock(t *testing.T, pool *pgxpool.Pool) (shift func(time.Duration)) {
	t.Helper()
	testdb.Exec(t, pool, `
		CREATE TABLE public.clock AS SELECT timestamptz '2030-01-10 00:00Z' AS at;
		ALTER FUNCTION pg_catalog.clock_timestamp RENAME TO real_clock;
		CREATE FUNCTION pg_catalog.clock_timestamp() RETURNS timestamptz LANGUAGE sql AS 'SELECT at FROM public.clock'`)
	return func(by time.Duration) {
		testdb.Exec(t, pool, `UPDATE public.clock SET at = $1`, time.Date(2030, 1, 10, 0, 0, 0, 0, time.UTC).Add(by))
	}
}

func set(t *testing.T, pool *pgxpool.Pool, s schedule.Schedule) {
	t.Helper()
	s.Name, s.Queue = "s", "q"
	if _, err := schedule.Set(t.Context(), pool, s); err != nil {
		t.Fatal(err)
	}
}

// fired is each job's day of the month and hour.
const fired = `SELECT coalesce(string_agg(substr(metadata ->> 'tick', 9, 5), ' ' ORDER BY id), '') FROM stint.jobs`

func TestScheduleGoesOnAfterTheClockGoesBack(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name   string
		missed schedule.Missed
		hours  []int
		want   string
	}{
		{"a day fast", schedule.Latest, []int{1, 25, 1, 2, 3, 24, 25, 26}, "10T01 11T01 10T02 10T03 11T00 11T02"},
		{"fast twice", schedule.None, []int{25, 1, 49, 1, 2, 25, 49, 50}, "11T01 12T01 10T02 12T02"},
		{"every tick fired early", schedule.All, []int{3, 0, 1, 2, 3, 4}, "10T01 10T02 10T03 10T04"},
		{"slow", schedule.All, []int{1, 2, 3, 1, 3, 4}, "10T01 10T02 10T03 10T04"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			pool := testdb.New(t)
			shift := fakeClock(t, pool)
			set(t, pool, schedule.Schedule{Cron: "@hourly", Missed: c.missed})
			for _, hours := range c.hours {
				shift(time.Duration(hours) * time.Hour)
				fire(t, pool)
			}
			wantText(t, pool, c.want, fired)
		})
	}
}

func TestScheduleSetByAFastClockWakesWorkers(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	shift := fakeClock(t, pool)
	shift(day)
	set(t, pool, schedule.Schedule{Cron: "@hourly"})
	shift(0)
	const until = `SELECT stint._until_tick('-infinity')::text`
	wantText(t, pool, "0", until)
	fire(t, pool)
	wantText(t, pool, "3600", until)
	wantText(t, pool, "set_schedule rewind_schedule", `SELECT string_agg(action, ' ' ORDER BY id) FROM stint.audit_log`)
}

func TestJobFromAFastClockDoesNotHoldUpItsSchedule(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	shift := fakeClock(t, pool)
	set(t, pool, schedule.Schedule{Cron: "@hourly", SkipIfUnfinished: true})
	for _, by := range []time.Duration{day, 0} {
		shift(by)
		fire(t, pool)
	}
	wantText(t, pool, "true", `SELECT (run_at <= clock_timestamp())::text FROM stint.jobs`)
}

func TestRunningWorkerFiresNothingByABriefJump(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	shift := fakeClock(t, pool)
	set(t, pool, schedule.Schedule{Cron: "@every 10s", Missed: schedule.All})
	var clock Clock
	for _, by := range []time.Duration{0, day, -day, 10 * time.Second} {
		shift(by)
		clock.doubtedSince = time.Time{} // however slow this machine is
		if round, err := Fire(t.Context(), db.New(pool), time.Hour, &clock); err != nil || (round.Jump != 0) != (by.Abs() == day) {
			t.Fatalf("at %v: %+v, %v", by, round, err)
		}
	}
	wantText(t, pool, "10T00", fired)
}

func TestJumpIsBelievedOnceItHasLasted(t *testing.T) {
	t.Parallel()
	start := time.Now()
	var clock Clock
	for _, c := range []struct {
		second   int
		offset   time.Duration
		believed bool
	}{
		{0, 0, true}, {100, 50 * time.Second, true},
		{101, day, false}, {105, day, false}, {106, 0, true},
		{200, day, false}, {229, day, false}, {230, day, true},
		{231, 0, false}, {236, 0, true}, // after so short a steady spell, sooner
	} {
		at := start.Add(time.Duration(c.second) * time.Second)
		if jump := clock.doubt(at.Round(0).Add(c.offset), at); (jump == 0) != c.believed {
			t.Errorf("at second %d the jump in doubt is %v", c.second, jump)
		}
	}
}
