package stinttest_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/schedule"
	"github.com/stintq/stint/stinttest"
	"github.com/stintq/stint/worker"
)

const day = 24 * time.Hour

var dunning = jobs.NewQueue[int]("dunning")

func drain(t *testing.T, pool *pgxpool.Pool, handler worker.Handler) {
	t.Helper()
	w, err := worker.New(pool, worker.Config{Logger: new(zerolog.Nop())}, handler)
	if err == nil {
		err = w.Drain(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
}

func remind(t *testing.T, db jobs.DB, opts ...jobs.Option) int64 {
	t.Helper()
	ref, err := dunning.Enqueue(t.Context(), db, 1, opts...)
	if err != nil {
		t.Fatal(err)
	}
	return ref.ID
}

func TestAdvanceRunsADunningSequence(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	var sent []int
	handler := worker.Transactional(dunning, func(ctx context.Context, tx pgx.Tx, job *worker.Job[int]) (err error) {
		if sent = append(sent, job.Payload); job.Payload < 3 {
			_, err = dunning.Enqueue(ctx, tx, job.Payload+1, jobs.Delay(day), jobs.UniqueKey(strconv.Itoa(job.Payload)))
		}
		return err
	})
	remind(t, pool, jobs.Delay(day), jobs.Tenant("acme"))

	began := time.Now()
	for days := range 3 {
		stinttest.Advance(t, pool, day-time.Hour)
		live := stinttest.EnqueuedJobs(t, pool, dunning)
		if len(live) != 1 || live[0].Payload != days+1 || live[0].State != jobs.StateScheduled || live[0].Tenant != "acme" || live[0].Metadata != nil {
			t.Fatalf("an hour before reminder %d, the queue holds %+v", days+1, live)
		}
		stinttest.Advance(t, pool, time.Hour)
		drain(t, pool, handler)
	}
	t.Logf("three days took %v", time.Since(began))
	if !slices.Equal(sent, []int{1, 2, 3}) {
		t.Errorf("sent %v", sent)
	}
}

func TestAdvanceEndsABackoffAndKeepsTheOutboundKey(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	var keys []string
	handler := worker.AtLeastOnce(dunning, func(_ context.Context, job *worker.Job[int]) error {
		keys = append(keys, job.OutboundKey)
		return worker.RetryAfter(time.Hour, errors.New("busy"))
	})
	remind(t, pool)
	drain(t, pool, handler)
	stinttest.Advance(t, pool, 2*time.Hour)
	if failed := stinttest.EnqueuedJobs(t, pool, dunning)[0].Errors[0].At; time.Since(failed) < time.Hour {
		t.Errorf("the first attempt failed at %v, want two hours ago", failed)
	}
	drain(t, pool, handler)
	if len(keys) != 2 || keys[0] != keys[1] {
		t.Errorf("the attempts had the outbound keys %q, want the same twice", keys)
	}
}

func TestAdvanceExpiresAndPrunesButSparesALease(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	running := remind(t, pool)
	testdb.Lease(t, pool, dunning.Name())
	id := remind(t, pool, jobs.ExpiresIn(time.Hour))
	for _, step := range []struct {
		pass time.Duration
		want string
	}{{50 * time.Minute, "ready"}, {20 * time.Minute, "expired"}, {23 * time.Hour, "expired"}, {2 * time.Hour, "gone"}} {
		stinttest.Advance(t, pool, step.pass)
		if got := testdb.Value[string](t, pool, `SELECT coalesce(stint._state($1), 'gone')`, id); got != step.want {
			t.Fatalf("after %v more the job is %s, want %s", step.pass, got, step.want)
		}
	}
	if !testdb.Value[bool](t, pool, `SELECT leased_until > now() FROM stint.jobs WHERE id = $1`, running) {
		t.Error("the running job's lease ran out")
	}
}

func TestAdvanceKeepsASchedulesRhythm(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	for name, missed := range map[string]schedule.Missed{"all": schedule.All, "none": schedule.None} {
		if _, err := schedule.Set(t.Context(), pool, schedule.Schedule{Name: name, Queue: name, Cron: "@daily", Missed: missed}); err != nil {
			t.Fatal(err)
		}
	}
	wantJobs := func(all, none int) {
		t.Helper()
		for queue, want := range map[string]int{"all": all, "none": none} {
			if got := len(stinttest.Enqueued(t, pool, jobs.NewQueue[any](queue))); got != want {
				t.Fatalf("schedule %q has made %d jobs, want %d", queue, got, want)
			}
		}
	}
	for days := range 2 {
		for range 6 {
			stinttest.Advance(t, pool, 4*time.Hour)
		}
		wantJobs(days+1, days+1)
	}
	stinttest.Advance(t, pool, 15*day)
	wantJobs(17, 3)
}

func TestAdvancePrunesThoughAWorkerIsPruning(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	pruning := testdb.Begin(t, pool)
	testdb.Exec(t, pruning, `SELECT stint._prune(1)`)
	testdb.Exec(t, pool, `SELECT stint.cancel($1)`, remind(t, pool))
	var advancing sync.WaitGroup
	advancing.Go(func() { stinttest.Advance(t, pool, 2*day) })
	testdb.Await(t, pool, `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory')`)
	if err := pruning.Commit(t.Context()); err != nil {
		t.Fatal(err)
	}
	if advancing.Wait(); testdb.Value[bool](t, pool, `SELECT EXISTS (TABLE stint.all_jobs)`) {
		t.Error("the job's history is still there")
	}
}
