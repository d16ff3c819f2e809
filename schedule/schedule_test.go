package schedule

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
)

func TestMain(m *testing.M) { testdb.Main(m) }

var yearly = Schedule{Name: "close", Cron: "@yearly", Queue: "ledger"}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func set(t *testing.T, db jobs.DB, s Schedule) bool {
	t.Helper()
	changed, err := Set(t.Context(), db, s)
	check(t, err)
	return changed
}

func get(t *testing.T, db jobs.DB, name string) Info {
	t.Helper()
	info, err := Get(t.Context(), db, name)
	check(t, err)
	return info
}

// backdate gives every schedule an unfired tick, and returns its time.
func backdate(t *testing.T, pool *pgxpool.Pool) time.Time {
	t.Helper()
	return testdb.Value[time.Time](t, pool, `UPDATE stint.schedules SET next_at = '2020-01-01 00:00+00' WHERE next_at IS NOT NULL RETURNING next_at`)
}

func TestSetFillsInDefaults(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	set(t, pool, yearly)
	set(t, pool, Schedule{Name: "berlin", Cron: " 0  3 * * *", Zone: "Europe/Berlin", Queue: "q", Missed: All, Payload: json.RawMessage("null")})
	all, err := List(t.Context(), pool)
	check(t, err)
	got, err := json.Marshal([]Schedule{all[0].Schedule, all[1].Schedule})
	check(t, err)
	want := `[{"name":"berlin","cron":"0 3 * * *","zone":"Europe/Berlin","queue":"q","payload":null,"missed":"all","max_missed":100,"skip_if_unfinished":false},` +
		`{"name":"close","cron":"@yearly","zone":"UTC","queue":"ledger","payload":{},"missed":"latest","skip_if_unfinished":false}]`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if next := all[0].Next; len(next) != 5 || next[0].Hour() != 3 || next[4].YearDay() != next[0].AddDate(0, 0, 4).YearDay() {
		t.Errorf("Next = %v, want five days at 03:00 in Berlin", next)
	}
	if set(t, pool, all[0].Schedule) {
		t.Error("setting what List returned changed the schedule")
	}
}

func TestSetKeepsTheNextTickUnlessTheTimingChanges(t *testing.T) {
	t.Parallel()
	pool, s := testdb.New(t), yearly
	set(t, pool, s)
	due := backdate(t, pool)
	if set(t, pool, s) {
		t.Error("the same schedule again was a change")
	}
	s.Payload = map[string]int{"n": 1}
	if !set(t, pool, s) || !get(t, pool, s.Name).Next[0].Equal(due) {
		t.Errorf("after a new payload: %+v, want a change that keeps the tick of %v", get(t, pool, s.Name), due)
	}
	s.Zone = "Asia/Tokyo"
	set(t, pool, s)
	if next := get(t, pool, s.Name).Next[0]; next.Year() == due.Year() || next.Hour() != 0 {
		t.Errorf("after a new zone the next tick is %v", next)
	}
	if n := testdb.Value[int](t, pool, `SELECT count(*) FROM stint.audit_log WHERE action = 'set_schedule'`); n != 3 {
		t.Errorf("%d audit entries, want one for each of 3 changes", n)
	}
}

func TestOnlyResumeEndsAPause(t *testing.T) {
	t.Parallel()
	pool, s := testdb.New(t), yearly
	set(t, pool, s)
	due := backdate(t, pool)
	check(t, Resume(t.Context(), pool, s.Name))
	if next := get(t, pool, s.Name).Next[0]; !next.Equal(due) {
		t.Errorf("resuming a schedule that was not paused moved its tick to %v", next)
	}
	check(t, Pause(t.Context(), pool, s.Name))
	s.Cron = "@monthly"
	set(t, pool, s)
	if info := get(t, pool, s.Name); !info.Paused || len(info.Next) != 0 {
		t.Errorf("after Set: %+v, want it still paused", info)
	}
	check(t, Resume(t.Context(), pool, s.Name))
	testdb.Await(t, pool, `SELECT NOT paused AND next_at BETWEEN now() AND now() + '31 days' FROM stint.schedules`)
}

func TestLastOutcomeOutlivesItsJob(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	set(t, pool, yearly)
	check(t, Pause(t.Context(), pool, yearly.Name))
	id, err := Run(t.Context(), pool, yearly.Name)
	check(t, err)
	if info := get(t, pool, yearly.Name); info.LastJobID != id || info.LastState != jobs.StateReady {
		t.Errorf("after Run: %+v, want job %d ready", info, id)
	}
	testdb.Exec(t, pool, `SELECT stint.configure_queue('ledger', '{"keep_finished": "0"}'), stint.cancel($1)`, id)
	testdb.Await(t, pool, `SELECT stint._prune(10) = 1`)
	if state := get(t, pool, yearly.Name).LastState; state != jobs.StateCancelled {
		t.Errorf("once the job is pruned its state is %q, want cancelled", state)
	}
}

type unpaid struct{}

func (unpaid) Validate() error { return errors.New("no amount") }

func TestRefusalLeavesTheTransactionUsable(t *testing.T) {
	t.Parallel()
	tx := testdb.Begin(t, testdb.New(t))
	for want, spoil := range map[string]func(*Schedule){
		"schedule name":       func(s *Schedule) { s.Name = "" },
		"no NUL":              func(s *Schedule) { s.Name = "a\x00" },
		"queue name":          func(s *Schedule) { s.Queue = strings.Repeat("q", 129) },
		"never tick":          func(s *Schedule) { s.Cron = "0 0 31 2 *" },
		"time zone":           func(s *Schedule) { s.Zone = "Local" },
		"latest, all or none": func(s *Schedule) { s.Missed = "some" },
		`goes with "all"`:     func(s *Schedule) { s.MaxMissed = 3 },
		"1 to 10000":          func(s *Schedule) { s.Missed, s.MaxMissed = All, 10_001 },
		"too large":           func(s *Schedule) { s.Payload = strings.Repeat("x", 1<<20) },
		"no amount":           func(s *Schedule) { s.Payload = unpaid{} },
	} {
		s := yearly
		spoil(&s)
		_, err := Set(t.Context(), tx, s)
		for _, err := range []error{err, s.Validate()} {
			if !errors.Is(err, jobs.ErrInvalid) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want ErrInvalid with %q", err, want)
			}
		}
	}
	_, getErr := Get(t.Context(), tx, "none")
	_, runErr := Run(t.Context(), tx, "none")
	for i, err := range []error{getErr, runErr, Pause(t.Context(), tx, "none"), Resume(t.Context(), tx, "none"), Delete(t.Context(), tx, "none")} {
		if !errors.Is(err, jobs.ErrNotFound) {
			t.Errorf("call %d on a missing schedule: %v, want ErrNotFound", i, err)
		}
	}
	set(t, tx, yearly)
}

func TestWhoMayManageSchedules(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t)
	for _, access := range []string{"worker", "operator"} {
		handle := stdlib.OpenDBFromPool(testdb.Connect(t, testdb.Role(t, url, access)))
		defer handle.Close()
		db := jobs.SQL(handle)
		set(t, db, yearly)
		_, err := Run(t.Context(), db, yearly.Name)
		check(t, errors.Join(err, Pause(t.Context(), db, yearly.Name), Resume(t.Context(), db, yearly.Name), Delete(t.Context(), db, yearly.Name)))
		declare(t, db, "app")
	}
	for _, access := range []string{"producer", "reader"} {
		_, err := Set(t.Context(), testdb.Connect(t, testdb.Role(t, url, access)), yearly)
		if err == nil || !strings.Contains(err.Error(), "permission denied") {
			t.Errorf("Set as a %s: %v, want permission denied", access, err)
		}
	}
}

func TestEachChangeKeepsItsNote(t *testing.T) {
	t.Parallel()
	ctx, pool := t.Context(), testdb.New(t)
	_, setErr := Set(ctx, pool, Schedule{Name: "s", Cron: "@daily", Queue: "q"}, jobs.Note("a"))
	_, runErr := Run(ctx, pool, "s", jobs.Note("b"))
	if err := Pause(ctx, pool, "s", jobs.Force()); !errors.Is(err, jobs.ErrInvalid) {
		t.Errorf("a pause with Force gave %v, want ErrInvalid", err)
	}
	if err := errors.Join(setErr, runErr,
		Pause(ctx, pool, "s", jobs.Note("c")), Resume(ctx, pool, "s", jobs.Note("d")), Delete(ctx, pool, "s", jobs.Note("e"))); err != nil {
		t.Fatal(err)
	}
	const want = "set_schedule a, run_schedule b, pause_schedule c, resume_schedule d, delete_schedule e"
	if got := testdb.Value[string](t, pool, `SELECT string_agg(action || ' ' || note, ', ' ORDER BY id) FROM stint.audit_log`); got != want {
		t.Errorf("the audit log has %q, want %q", got, want)
	}
}
