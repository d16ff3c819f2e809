package schedule

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
)

// Two versions of one list: the second changes a schedule, drops one and adds one.
var (
	oldList = []Schedule{{Name: "changed", Cron: "@daily", Queue: "q"}, {Name: "dropped", Cron: "@daily", Queue: "q"}}
	newList = []Schedule{{Name: "changed", Cron: "@hourly", Queue: "q"}, {Name: "added", Cron: "@daily", Queue: "q"}}
)

const (
	bothRunning = "added @daily, changed @hourly, dropped @daily"
	onlyNew     = "added @daily, changed @hourly"
	onlyOld     = "changed @daily, dropped @daily"
)

// patient lets the end of a declaration take longer than endTimeout. It can still be cancelled beforehand.
type patient struct{ jobs.DB }

func (p patient) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	if strings.Contains(sql, "_end_declaration") && !errors.Is(ctx.Err(), context.Canceled) {
		ctx = context.WithoutCancel(ctx)
	}
	return p.DB.QueryRow(ctx, sql, args...)
}

func declare(t *testing.T, db jobs.DB, source string, list ...Schedule) *declaration {
	t.Helper()
	d, err := newDeclaration(t.Context(), patient{db}, source, list)
	check(t, err)
	return d
}

func wantTicking(t *testing.T, pool *pgxpool.Pool, when, want string) {
	t.Helper()
	got := testdb.Value[string](t, pool, `SELECT coalesce(string_agg(name || ' ' || cron, ', ' ORDER BY name), '') FROM stint.schedules WHERE next_at IS NOT NULL`)
	if got != want {
		t.Fatalf("%s: %q tick, want %q", when, got, want)
	}
}

// lapse lets the leases of processes run out.
func lapse(t *testing.T, pool *pgxpool.Pool, all ...*declaration) {
	t.Helper()
	for _, d := range all {
		testdb.Exec(t, pool, `UPDATE stint._declarations SET expires_at = now() WHERE id = $1`, d.id)
	}
}

func TestRollingDeployDoesNotFight(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	old := declare(t, pool, "app", oldList...)
	next := declare(t, pool, "app", newList...)
	wantTicking(t, pool, "once a new process starts", bothRunning)

	check(t, old.renew(t.Context()))
	old.end(t.Context())
	lapse(t, pool, old)
	old = declare(t, pool, "app", oldList[1], oldList[0])
	wantTicking(t, pool, "after the old process restarts", bothRunning)

	next.end(t.Context())
	check(t, old.renew(t.Context()))
	wantTicking(t, pool, "while the new process restarts", bothRunning)
	next = declare(t, pool, "app", newList...)

	lapse(t, pool, old)
	check(t, next.renew(t.Context()))
	wantTicking(t, pool, "when the old process has gone", onlyNew)
	if !get(t, pool, "dropped").Removed {
		t.Error("the dropped schedule is not listed as removed")
	}
	if n := testdb.Value[int](t, pool, `SELECT count(*) FROM stint.audit_log`); n != 5 {
		t.Errorf("%d changes, want 5: two made, then one changed, one added and one removed", n)
	}
}

func TestRollbackTakesEffectWhenTheNewProcessesHaveGone(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	declare(t, pool, "app", oldList...).end(t.Context())
	next := declare(t, pool, "app", newList...)
	wantTicking(t, pool, "after a stop and a start", onlyNew)

	old := declare(t, pool, "app", oldList...)
	wantTicking(t, pool, "during the rollback", bothRunning)
	lapse(t, pool, next)

	ctx, cancel := context.WithCancel(t.Context())
	cancel() // as a deadline for starting would, which must not end the renewals
	stop := old.keep(ctx, time.Millisecond)
	defer stop()
	testdb.Await(t, pool, `SELECT removed FROM stint.schedules WHERE name = 'added'`)
	stop()
	wantTicking(t, pool, "after the rollback, with every process stopped", onlyOld)
	check(t, Delete(t.Context(), pool, "changed"))
}

func TestADeclarationLastsUntilStop(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	stop, err := Declare(t.Context(), patient{pool}, "app", yearly)
	check(t, err)
	defer stop()
	if err := Delete(t.Context(), pool, yearly.Name); !errors.Is(err, jobs.ErrInvalid) {
		t.Errorf("deleting before stop gave %v, want ErrInvalid", err)
	}
	stop()
	wantTicking(t, pool, "after stop", "close @yearly")
	check(t, Delete(t.Context(), pool, yearly.Name))
}

func TestOutageDoesNotHandTheListToTheOldVersion(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	old, next := declare(t, pool, "app", oldList...), declare(t, pool, "app", newList...)
	lapse(t, pool, old, next)
	for _, d := range []*declaration{old, next, old} {
		check(t, d.renew(t.Context()))
		wantTicking(t, pool, "after the outage", bothRunning)
	}
}

func TestRestartKeepsPauseAndNextTick(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	first := declare(t, pool, "app", oldList...)
	check(t, Pause(t.Context(), pool, "dropped"))
	due := backdate(t, pool)
	first.end(t.Context())
	declare(t, pool, "app", oldList[0]).end(t.Context())
	declare(t, pool, "app", oldList...)
	if info := get(t, pool, "dropped"); !info.Paused || info.Removed || len(info.Next) != 0 {
		t.Errorf("taken out and put back: %+v, want it paused", info)
	}
	if next := get(t, pool, "changed").Next[0]; !next.Equal(due) {
		t.Errorf("the next tick is %v, want %v", next, due)
	}
}

func TestDeclaringLeavesOtherSchedulesAlone(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	set(t, pool, yearly)
	lapse(t, pool, declare(t, pool, "another app", oldList...))
	declare(t, pool, "app")
	wantTicking(t, pool, "after an empty list", "changed @daily, close @yearly, dropped @daily")
}

func TestDeclaredScheduleIsChangedAtItsSource(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	d := declare(t, pool, "app", yearly)
	_, setErr := Set(t.Context(), pool, yearly)
	for _, err := range []error{setErr, Delete(t.Context(), pool, yearly.Name)} {
		if !errors.Is(err, jobs.ErrInvalid) || !strings.Contains(err.Error(), `declared by "app"`) {
			t.Errorf("got %v, want a refusal that names the source", err)
		}
	}
	d.end(t.Context())
	set(t, pool, yearly)
	declare(t, pool, "app")
	wantTicking(t, pool, "after Set took it over", "close @yearly")

	if _, err := Declare(t.Context(), pool, "app", yearly, yearly); !errors.Is(err, jobs.ErrInvalid) {
		t.Errorf("one name twice: %v, want ErrInvalid", err)
	}
}

func TestSecondSourceOfANameIsRefused(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	nightly := Schedule{Name: "nightly", Cron: "@daily", Queue: "invoices"}
	other := Schedule{Name: "nightly", Cron: "@daily", Queue: "reports"}
	wantRefusal := func(when string, s Schedule) {
		t.Helper()
		_, err := newDeclaration(t.Context(), pool, "reporting", []Schedule{yearly, s})
		if !errors.Is(err, jobs.ErrInvalid) || !strings.Contains(err.Error(), `declared by "billing"`) || !strings.Contains(err.Error(), `"reporting-nightly"`) {
			t.Errorf("%s: got %v, want a refusal with the first source and a name to use", when, err)
		}
		wantTicking(t, pool, when, "nightly @daily")
	}
	billing := declare(t, pool, "billing", nightly)
	wantRefusal("while the first runs", other)
	wantRefusal("the same schedule, while the first runs", nightly)
	billing.end(t.Context())
	wantRefusal("while the first is down", other)

	renamed := declare(t, pool, "invoicing", nightly)
	check(t, billing.renew(t.Context()))
	if source := get(t, pool, "nightly").Source; source != "invoicing" {
		t.Errorf("after a rename the source is %q", source)
	}

	renamed.end(t.Context())
	declare(t, pool, "invoicing")
	declare(t, pool, "reporting", other)
	if info := get(t, pool, "nightly"); info.Queue != "reports" || info.Removed {
		t.Errorf("once its source has dropped the name: %+v", info)
	}
}

func TestDeclarationsOutliveAFastClock(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	declare(t, pool, "app", oldList...)
	testdb.Exec(t, pool, `UPDATE stint._declarations
		SET first_seen = first_seen + '1 day', started_at = started_at + '1 day', expires_at = expires_at + '1 day'`)
	check(t, Delete(t.Context(), pool, "dropped"))

	declare(t, pool, "app", newList...)
	wantTicking(t, pool, "once a new version starts", onlyNew)
	if !testdb.Value[bool](t, pool, `SELECT max(expires_at) <= now() + interval '30 s' FROM stint._declarations`) {
		t.Error("a process that has gone still counts as running for more than a lease")
	}
}

func TestDeclareRefusesATransaction(t *testing.T) {
	t.Parallel()
	if _, err := Declare(t.Context(), testdb.Begin(t, testdb.New(t)), "app", oldList...); !errors.Is(err, jobs.ErrInvalid) {
		t.Errorf("got %v, want ErrInvalid", err)
	}
}
