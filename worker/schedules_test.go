package worker_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/schedule"
	"github.com/stintq/stint/worker"
)

var ticks = jobs.NewQueue[struct{}]("ticks")

func (r *rig) setSchedule(s schedule.Schedule) {
	r.Helper()
	s.Queue = ticks.Name()
	if _, err := schedule.Set(r.Context(), r.db, s); err != nil {
		r.Fatal(err)
	}
}

// readTick fails each job's first attempt, and stores the tick that the second one reads.
func readTick(queue jobs.Queue[struct{}]) worker.Handler {
	return worker.AtLeastOnce(queue, func(_ context.Context, job *worker.Job[struct{}]) error {
		if at, ok := job.Tick(); ok && job.Attempt > 1 {
			job.SetResult(at)
			return nil
		}
		return worker.RetryAfter(time.Millisecond, errors.New("again"))
	})
}

func TestThreeWorkersMakeOneJobATick(t *testing.T) {
	r := newRig(t)
	for range 3 {
		r.start(worker.Config{}, readTick(ticks))
	}
	// Workers that are already running must find out by themselves.
	r.await(`SELECT count(*) = 3 FROM stint.workers WHERE started_at < now() - interval '200 ms'`)
	r.setSchedule(schedule.Schedule{Name: "s", Cron: "@every 1s", Missed: schedule.All})
	r.await(`SELECT count(*) >= 4 FROM stint.finished_jobs`)

	const ticked = ` FROM (SELECT *, (metadata ->> 'tick')::timestamptz AS tick FROM stint.all_jobs) AS j`
	r.expect("0", `SELECT count(*) - count(DISTINCT tick)`+ticked)
	r.expect("00:00:00", `SELECT max(tick) - min(tick) - (count(*) - 1) * interval '1 second'`+ticked)
	r.expect("true", `SELECT bool_and(created_at >= tick)`+ticked)
	r.expect("true", `SELECT bool_and((result #>> '{}')::timestamptz = tick)`+ticked)
}

func TestScheduleFiresThoughWorkersRestartMoreOftenThanItTicks(t *testing.T) {
	r := newRig(t)
	if !eventually(func() bool {
		r.setSchedule(schedule.Schedule{Name: "s", Cron: "@every 2s"})
		p := r.start(worker.Config{}, readTick(jobs.NewQueue[struct{}]("another queue")))
		// Not stint.workers, where a worker that was stopped in haste may have left its row.
		if !eventually(func() bool { return len(p.logged("message", "worker started")) > 0 }) {
			t.Fatal("the worker did not start")
		}
		r.await(`SELECT next_at > now() FROM stint.schedules`)
		if err := p.stop(); err != nil {
			t.Fatal(err)
		}
		return testdb.Value[bool](t, r.db, `SELECT count(*) >= 2 FROM stint.jobs`)
	}) {
		t.Fatal("the schedule did not tick twice")
	}
	r.expect("0", `SELECT count(*) - count(DISTINCT metadata) FROM stint.jobs`)
}

func TestDrainRunsMissedTicksByTheirRule(t *testing.T) {
	r := newRig(t)
	for _, missed := range []schedule.Missed{schedule.Latest, schedule.All, schedule.None} {
		r.setSchedule(schedule.Schedule{Name: string(missed), Cron: "@yearly", Missed: missed})
	}
	year := testdb.Value[time.Time](t, r.db,
		`UPDATE stint.schedules SET next_at = (next_at AT TIME ZONE 'UTC' - interval '3 years') AT TIME ZONE 'UTC' RETURNING next_at`).UTC().Year()
	r.drain(worker.Config{}, readTick(ticks))
	r.expect(fmt.Sprintf("all %d, all %d, all %d, latest %[3]d", year, year+1, year+2),
		`SELECT string_agg(concat(metadata ->> 'schedule', ' ', left(metadata ->> 'tick', 4)), ', ' ORDER BY id) FROM stint.all_jobs WHERE attempts > 0`)
}

func TestDrainFiresAWholeBacklogAndLogsWhatItSkips(t *testing.T) {
	r := newRig(t)
	r.setSchedule(schedule.Schedule{Name: "s", Cron: "@yearly", Missed: schedule.All, MaxMissed: 600})
	testdb.Exec(t, r.db, `UPDATE stint.schedules SET cron = '@every 24h', next_at = date_trunc('day', now(), 'UTC') - interval '24 hours' * 601`)
	var log bytes.Buffer
	w, err := worker.New(r.pool, worker.Config{Logger: new(zerolog.New(zerolog.SyncWriter(&log)))}, readTick(jobs.NewQueue[struct{}]("another queue")))
	if err == nil {
		err = w.Drain(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	r.expect("600", `SELECT count(*) FROM stint.jobs`)
	if want := `"schedule":"s","cause":"missed","ticks":2,`; strings.Count(log.String(), want) != 1 {
		t.Errorf("the log is %s, want one line with %s", &log, want)
	}
}

// scheduleStatements counts the rescue statements, and those that are only about schedules.
type scheduleStatements struct{ rescues, others atomic.Int32 }

func (s *scheduleStatements) TraceQueryStart(ctx context.Context, _ *pgx.Conn, data pgx.TraceQueryStartData) context.Context {
	if strings.Contains(data.SQL, "stint._rescue") {
		s.rescues.Add(1)
	} else if strings.Contains(data.SQL, "stint._until_tick") {
		s.others.Add(1)
	}
	return ctx
}

func (*scheduleStatements) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}

func TestQuietScheduleCostsAnIdleWorkerNoStatement(t *testing.T) {
	r := newRig(t)
	r.setSchedule(schedule.Schedule{Name: "s", Cron: "@yearly"})
	var sent scheduleStatements
	config := r.pool.Config()
	config.ConnConfig.Tracer = &sent
	var err error
	if r.pool, err = pgxpool.NewWithConfig(t.Context(), config); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.pool.Close)
	r.start(worker.Config{}, readTick(ticks))
	if !eventually(func() bool { return sent.rescues.Load() >= 4 }) || sent.others.Load() != 1 {
		t.Errorf("%d statements about schedules beside %d rescues, want only the one at the start", sent.others.Load(), sent.rescues.Load())
	}
}

func TestOtherJobsHaveNoTick(t *testing.T) {
	for _, metadata := range []string{"", `{}`, `{"tick": "2026-01-01T00:00:00Z"}`, `{"schedule": "s"}`, `{"schedule": "s", "tick": 3}`} {
		if at, ok := (&worker.Job[int]{Metadata: []byte(metadata)}).Tick(); ok {
			t.Errorf("metadata %s gave the tick %v", metadata, at)
		}
	}
}

// Each iteration is one second, in which 100 schedules tick.
func BenchmarkTickLateness(b *testing.B) {
	const schedules = 100
	pool := testdb.New(b)
	w, err := worker.New(pool, worker.Config{Logger: new(zerolog.Nop())},
		worker.AtLeastOnce(ticks, func(context.Context, *worker.Job[struct{}]) error { return nil }))
	if err != nil {
		b.Fatal(err)
	}
	ctx, stop := context.WithCancel(b.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		if err := w.Run(ctx); err != nil {
			b.Error(err)
		}
	})
	testdb.Await(b, pool, `SELECT true FROM stint.workers`)
	for i := range schedules {
		if _, err := schedule.Set(ctx, pool, schedule.Schedule{Name: fmt.Sprint(i), Cron: "@every 1s", Queue: ticks.Name()}); err != nil {
			b.Fatal(err)
		}
	}
	for want := schedules; b.Loop(); want += schedules {
		testdb.Await(b, pool, `SELECT count(*) >= $1 FROM stint.finished_jobs`, want)
	}
	late := testdb.Value[[]float64](b, pool, `
		SELECT percentile_cont('{0.5,1}'::float8[]) WITHIN GROUP (ORDER BY 1000 * extract(epoch FROM created_at - (metadata ->> 'tick')::timestamptz))
		FROM stint.finished_jobs`)
	b.ReportMetric(late[0], "p50-ms")
	b.ReportMetric(late[1], "max-ms")
}
