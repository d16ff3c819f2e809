package sql_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/stintq/stint/internal/dev/testdb"
)

var oddSessions = []string{
	`SET LOCAL TimeZone = 'UTC'`,
	`SET LOCAL TimeZone = 'America/New_York'; SET LOCAL DateStyle = 'SQL, DMY'; SET LOCAL IntervalStyle = sql_standard`,
	`SET LOCAL TimeZone = 'Australia/Sydney'; SET LOCAL IntervalStyle = postgres_verbose; SET LOCAL standard_conforming_strings = off`,
}

func enqueueWith(t *testing.T, tx pgx.Tx, field, value string) int64 {
	t.Helper()
	return testdb.Value[int64](t, tx, `SELECT id FROM stint.enqueue_many($1)`, `[{"queue": "q", "`+field+`": `+value+`}]`)
}

func TestTimesAndDelaysMeanTheSameInEverySession(t *testing.T) {
	pool := database(t)
	const day = 24 * time.Hour
	for _, session := range oddSessions {
		tx := testdb.Begin(t, pool)
		testdb.Exec(t, tx, session)
		for _, given := range []string{
			"2027-03-04T09:00:00Z", "2027-03-04t09:00:00.000z", "2027-03-04 11:00+02", "2027-03-04 11:00:00 +0200", "2027-03-04T03:30:00-05:30",
			"2027-03-04 09:00 UTC", "2027-03-04 10:00 Europe/Berlin", "20270304T090000Z", "Thu, 04 Mar 2027 09:00:00 GMT",
			"March 4, 2027 9:00 AM UTC", "2027/03/04 09:00:00 +0000",
		} {
			if !testdb.Value[bool](t, tx, `SELECT run_at = '2027-03-04 09:00Z' FROM stint.jobs WHERE id = $1`, enqueueWith(t, tx, "run_at", `"`+given+`"`)) {
				t.Errorf("%s: %s was misread", session, given)
			}
		}
		for given, want := range map[string]time.Duration{
			"0": 0, "1.5 hours": 90 * time.Minute, "1 Hour, 30 mins": 90 * time.Minute, "1h30m": 90 * time.Minute, "PT1H30M": 90 * time.Minute,
			"01:30:00": 90 * time.Minute, "250ms": 250 * time.Millisecond, "7d": 7 * day, "1d2h30m": 26*time.Hour + 30*time.Minute,
			"1 day 02:00:00": 26 * time.Hour, "1 2:00:00": 26 * time.Hour, "@ 1 day 2 hours ago": -26 * time.Hour,
			"-1 hours 0.000000 seconds": -time.Hour, "-1 hours -60.000000 seconds": -61 * time.Minute,
			// Whatever the date, the clocks change an odd number of times in one of these.
			"90 days": 90 * day, "180 days": 180 * day, "270 days": 270 * day,
		} {
			got := testdb.Value[float64](t, tx, `SELECT extract(epoch FROM run_at - created_at)::float8 FROM stint.jobs WHERE id = $1`,
				enqueueWith(t, tx, "delay", `"`+given+`"`))
			if got != want.Seconds() {
				t.Errorf("%s: %s is %v s, want %v", session, given, got, want)
			}
		}
		testdb.Exec(t, tx, `SELECT stint.enqueue_many(jsonb_build_array(jsonb_build_object('queue', 'q', 'run_at', now()),
			jsonb_build_object('queue', 'q', 'delay', interval '1 month 2 days 3.5 seconds'), jsonb_build_object('queue', 'q', 'delay', interval '5 minutes')))`)
		_ = tx.Rollback(t.Context())
	}
}

func TestATimeOrADurationThatNeedsAGuessIsRefused(t *testing.T) {
	pool := database(t)
	refused := func(want, query string, args ...any) {
		t.Helper()
		_, err := pool.Exec(t.Context(), query, args...)
		if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != "ST400" || !strings.HasPrefix(refusal.Message, want) {
			t.Errorf("%v: got %v, want %s", args, err, want)
		}
	}
	for _, given := range []string{
		"2027-03-04T09:00:00", "2027-03-04", "03/04/2027 09:00", "03/04/2027 09:00Z", "04.03.2027 09:00+01", "27-03-04 09:00Z",
		"2027-03-04 09:00 UTC+2", "2027-03-04 09:00 GMT-5", "2027-03-04 09:00 Etc/GMT+2", "2027-03-04 09:00 IST", "2027-03-04 09:00Z+2", "tomorrow",
		"2027-03-04T09:00:00.5", "2027-03-04T09:00:00UTC+02:00", "2027-03-04T09:00:00Z+02:00",
	} {
		refused("job 1: run_at cannot be", `SELECT stint.enqueue_many($1)`, `[{"queue": "q", "run_at": "`+given+`"}]`)
	}
	for _, given := range []string{"1,5 hours", "1,500 seconds", "1 500 seconds", "1:30", "300", "1 hour 30", "1M", "1-2", "-1 day 2 hours", "-1 hours 5 seconds"} {
		refused("job 1: delay cannot be", `SELECT stint.enqueue_many($1)`, `[{"queue": "q", "delay": "`+given+`"}]`)
		refused("keep_keys cannot be", `SELECT stint.configure_queue('q', $1)`, `{"keep_keys": "`+given+`"}`)
	}
}

func TestAWholeNumberMayHaveAPoint(t *testing.T) {
	pool := database(t)
	testdb.Exec(t, pool, `SELECT stint.enqueue_many('[{"queue": "q", "priority": 5.0, "max_attempts": 1.00e1}]')`)
	if got := testdb.Value[string](t, pool, `SELECT concat_ws(' ', priority, max_attempts) FROM stint.jobs`); got != "5 10" {
		t.Errorf("got %s, want 5 10", got)
	}
}
