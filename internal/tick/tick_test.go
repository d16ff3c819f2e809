package tick

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/schedule"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestWhichTicksGetAJob(t *testing.T) {
	t.Parallel()
	noon := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		name, missed string
		late, grace  time.Duration
		want         string
	}{
		{"on time", "latest", 0, minGrace, "00:00"},
		{"on time", "none", 900 * time.Millisecond, minGrace, "00:00"},
		{"on time", "all", 900 * time.Millisecond, minGrace, "00:00"},
		{"down for one", "latest", 5 * time.Second, minGrace, "00:00"},
		{"down for three", "latest", 25 * time.Second, minGrace, "00:20"},
		{"down for three", "all", 25 * time.Second, minGrace, "00:00 00:10 00:20"},
		{"down for three", "none", 25 * time.Second, minGrace, ""},
		{"back at a tick", "latest", 30 * time.Second, minGrace, "00:30"},
		{"back at a tick", "none", 30 * time.Second, minGrace, "00:30"},
		{"past the bound", "all", 55 * time.Second, minGrace, "00:20 00:30 00:40 00:50"},
		{"down for years", "all", 50_000*time.Hour + 35*time.Second, minGrace, "00:00 00:10 00:20 00:30"},
		{"a running worker stalled", "latest", 25 * time.Second, maxGrace, "00:00 00:10 00:20"},
		{"a running worker stalled", "none", 75 * time.Second, maxGrace, "00:20 00:30 00:40 00:50 01:00 01:10"},
	} {
		p := plan{Cron: "@every 10s", Missed: c.missed, MaxMissed: 4, NextAt: noon}
		now := noon.Add(c.late)
		if err := p.fill(now, c.grace); err != nil {
			t.Fatal(err)
		}
		if due := int(c.late/(10*time.Second)) + 1; p.Skipped+len(p.Ticks) != due ||
			p.Skipped > 0 && !p.SkippedUntil.Equal(noon.Add(time.Duration(p.Skipped-1)*10*time.Second)) {
			t.Errorf("%s, %s: of %d ticks, %d are skipped, until %v", c.name, c.missed, due, p.Skipped, p.SkippedUntil)
		}
		var got []string
		for _, tick := range p.Ticks {
			got = append(got, tick.Format("04:05"))
		}
		if got := strings.Join(got, " "); got != c.want || !p.ThenAt.Equal(now.Truncate(10*time.Second).Add(10*time.Second)) {
			t.Errorf("%s, %s: ticks %q and then %v, want %q", c.name, c.missed, got, p.ThenAt, c.want)
		}
	}
}

// overdue sets a yearly schedule whose last three ticks are unfired.
func overdue(t *testing.T, pool *pgxpool.Pool, s schedule.Schedule) {
	t.Helper()
	s.Cron, s.Queue = "@yearly", "q"
	if _, err := schedule.Set(t.Context(), pool, s); err != nil {
		t.Fatal(err)
	}
	testdb.Exec(t, pool, `UPDATE stint.schedules SET next_at = (next_at AT TIME ZONE 'UTC' - interval '3 years') AT TIME ZONE 'UTC' WHERE name = $1`, s.Name)
}

func fire(t *testing.T, conn db.DBTX) Round {
	t.Helper()
	round, err := Fire(t.Context(), db.New(conn), 0, &Clock{})
	if err != nil {
		t.Fatal(err)
	}
	return round
}

func wantJobs(t *testing.T, pool *pgxpool.Pool, want int) {
	t.Helper()
	if got := testdb.Value[int](t, pool, `SELECT count(*) FROM stint.jobs`); got != want {
		t.Fatalf("%d jobs, want %d", got, want)
	}
}

func TestJobCarriesPayloadAndTickPastMaxDepth(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t)
	pool := testdb.Connect(t, url)
	testdb.Exec(t, pool, `SELECT stint.configure_queue('q', '{"max_depth": 1}')`)
	overdue(t, pool, schedule.Schedule{Name: "s", Missed: schedule.All, Payload: []int{7}})
	fire(t, testdb.Connect(t, testdb.Role(t, url, "worker")))

	year := testdb.Value[time.Time](t, pool, `SELECT now()`).UTC().Year()
	for i, got := range testdb.Value[[]string](t, pool, `SELECT array_agg(payload || ' ' || metadata ORDER BY id) FROM (SELECT id, payload::text, metadata::text FROM stint.jobs) AS j`) {
		if want := fmt.Sprintf(`[7] {"tick": "%d-01-01T00:00:00Z", "schedule": "s"}`, year-2+i); got != want {
			t.Errorf("job %d is %s, want %s", i, got, want)
		}
	}
	wantJobs(t, pool, 3)
}

func TestSecondWorkerNeitherWaitsNorRepeats(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	overdue(t, pool, schedule.Schedule{Name: "s"})
	first := testdb.Begin(t, pool)
	fire(t, first)
	if wait := fire(t, pool).Wait; wait <= 0 {
		t.Errorf("with the schedule locked the wait is %v, so the worker would spin", wait)
	}
	if err := first.Commit(t.Context()); err != nil {
		t.Fatal(err)
	}
	fire(t, pool)
	wantJobs(t, pool, 1)
}

func TestWorkerThatDiesWhileFiringLosesNoTick(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	overdue(t, pool, schedule.Schedule{Name: "s"})
	dying := testdb.Begin(t, pool)
	fire(t, dying)
	if err := dying.Rollback(t.Context()); err != nil {
		t.Fatal(err)
	}
	wantJobs(t, pool, 0)
	fire(t, pool)
	wantJobs(t, pool, 1)
}

func TestStalePlanDoesNothing(t *testing.T) {
	t.Parallel()
	for name, meanwhile := range map[string]func(*testing.T, *pgxpool.Pool){
		"fired, finished and pruned": func(t *testing.T, pool *pgxpool.Pool) {
			fire(t, pool)
			testdb.Exec(t, pool, `SELECT stint.configure_queue('q', '{"keep_finished": "0"}'), stint.cancel(id) FROM stint.jobs`)
			testdb.Await(t, pool, `SELECT stint._prune(10) = 1`)
		},
		"passed over as missed": func(t *testing.T, pool *pgxpool.Pool) {
			testdb.Exec(t, pool, `UPDATE stint.schedules SET missed = 'none'`)
			fire(t, pool)
		},
		"paused": func(t *testing.T, pool *pgxpool.Pool) { testdb.Exec(t, pool, `SELECT stint._pause_schedule('s')`) },
		"put back on a tick that has its job": func(t *testing.T, pool *pgxpool.Pool) {
			testdb.Exec(t, pool, `UPDATE stint.schedules SET last_tick = now()`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pool := testdb.New(t)
			overdue(t, pool, schedule.Schedule{Name: "s"})
			p := testdb.Value[[]plan](t, pool, `SELECT due FROM stint._due_schedules()`)[0]
			if err := p.fill(testdb.Value[time.Time](t, pool, `SELECT now()`), minGrace); err != nil || len(p.Ticks) != 1 {
				t.Fatalf("planned %v, %v", p.Ticks, err)
			}
			meanwhile(t, pool)
			text, _ := json.Marshal([]plan{p})
			testdb.Exec(t, pool, `SELECT stint._fire_schedules($1)`, text)
			wantJobs(t, pool, 0)
		})
	}
}

func TestSkipsWhileTheLastJobIsUnfinished(t *testing.T) {
	t.Parallel()
	pool, s := testdb.New(t), schedule.Schedule{Name: "s", Missed: schedule.All, SkipIfUnfinished: true}
	overdue(t, pool, s)
	id := testdb.Value[int64](t, pool, `SELECT stint._run_schedule('s')`)
	fire(t, pool)
	wantJobs(t, pool, 1)
	testdb.Await(t, pool, `SELECT last_tick IS NULL AND last_skipped < now() AND next_at > now() FROM stint.schedules`)

	// As a flow does when it sleeps.
	testdb.Exec(t, pool, `WITH gone AS (DELETE FROM stint.jobs RETURNING *) SELECT stint._suspend(ROW(gone.*)::stint.jobs) FROM gone`)
	overdue(t, pool, s)
	fire(t, pool)
	wantJobs(t, pool, 0)

	testdb.Exec(t, pool, `SELECT stint.cancel($1)`, id)
	overdue(t, pool, s)
	fire(t, pool)
	wantJobs(t, pool, 1)
	testdb.Await(t, pool, `SELECT last_tick = last_skipped FROM stint.schedules`)
}

func TestUnreadableScheduleHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	overdue(t, pool, schedule.Schedule{Name: "a"})
	testdb.Exec(t, pool, `
		INSERT INTO stint.schedules (name, cron, zone, queue, payload, missed, skip_if_unfinished, next_at)
		SELECT n, cron, zone, queue, payload, missed, false, next_at FROM stint.schedules, generate_series(1, $1::int) AS n`, 2*batch+1)
	testdb.Exec(t, pool, `UPDATE stint.schedules SET cron = '@fortnightly' WHERE name = 'a'`)
	for _, due := range []bool{true, false} {
		if round := fire(t, pool); round.Due != due || round.Wait <= 0 || len(round.Unreadable) != 1 || round.Unreadable["a"] == nil {
			t.Errorf("got %+v", round)
		}
	}
	wantJobs(t, pool, 2*batch+1)
}

func TestBacklogsMakeNoOtherScheduleWait(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	const backlogs, each = 40, 30
	for i := range backlogs {
		if _, err := schedule.Set(t.Context(), pool, schedule.Schedule{Name: fmt.Sprint(i), Cron: "@yearly", Queue: "late", Missed: schedule.All, MaxMissed: each}); err != nil {
			t.Fatal(err)
		}
	}
	testdb.Exec(t, pool, `UPDATE stint.schedules SET next_at = (next_at AT TIME ZONE 'UTC' - interval '35 years') AT TIME ZONE 'UTC'`)
	if !fire(t, pool).More {
		t.Fatal("one round took on every backlog")
	}
	wantJobs(t, pool, backlogBudget/backlogs*backlogs)

	overdue(t, pool, schedule.Schedule{Name: "other"})
	fire(t, pool)
	wantText(t, pool, fmt.Sprint(backlogBudget/backlogs*backlogs), `SELECT count(*)::text FROM stint.jobs WHERE id < (SELECT id FROM stint.jobs WHERE queue = 'q')`)

	for fire(t, pool).More {
	}
	wantJobs(t, pool, backlogs*each+1)
	wantText(t, pool, fmt.Sprint(backlogs*each+1), `SELECT count(DISTINCT metadata)::text FROM stint.jobs`)
	wantText(t, pool, "5", `SELECT string_agg(DISTINCT skipped_ticks::text, ' ') FROM stint.schedules WHERE queue = 'late'`)
}

func TestLockedBacklogDoesNotMakeAWorkerSpin(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	overdue(t, pool, schedule.Schedule{Name: "s", Missed: schedule.All})
	testdb.Exec(t, pool, `UPDATE stint.schedules SET next_at = next_at - interval '50 years'`)
	testdb.Exec(t, testdb.Begin(t, pool), `SELECT stint._run_schedule('s')`)
	if round := fire(t, pool); round.More || round.Wait <= 0 {
		t.Errorf("got %+v", round)
	}
}

func wantText(t *testing.T, pool *pgxpool.Pool, want, query string) {
	t.Helper()
	if got := testdb.Value[string](t, pool, query); got != want {
		t.Errorf("%s\n got %s\nwant %s", query, got, want)
	}
}
