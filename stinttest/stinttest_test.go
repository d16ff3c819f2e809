package stinttest_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/stinttest"
	"github.com/stintq/stint/worker"
)

func TestMain(m *testing.M) { testdb.Main(m) }

type charge struct {
	Cents int `json:"cents"`
}

var (
	charges     = jobs.NewQueue[charge]("charges")
	receipts    = jobs.NewQueue[charge]("receipts")
	errDeclined = errors.New("declined")
)

// book enqueues a receipt, and then fails if the amount is negative.
func book(ctx context.Context, db jobs.DB, job *worker.Job[charge]) error {
	if _, err := receipts.Enqueue(ctx, db, job.Payload); err != nil {
		return err
	}
	job.SetResult(job.Payload.Cents)
	if job.Payload.Cents < 0 {
		return worker.RetryAfter(time.Minute, errDeclined)
	}
	return nil
}

func TestOnlyASuccessfulTransactionCommits(t *testing.T) {
	t.Parallel()
	for _, form := range []string{"pgx", "database/sql"} {
		pool := testdb.New(t)
		handler := worker.Transactional(charges, func(ctx context.Context, tx pgx.Tx, job *worker.Job[charge]) error {
			return book(ctx, tx, job)
		})
		if form == "database/sql" {
			handler = worker.TransactionalSQL(charges, stdlib.OpenDBFromPool(pool), func(ctx context.Context, tx *sql.Tx, job *worker.Job[charge]) error {
				return book(ctx, jobs.SQL(tx), job)
			})
		}

		got := stinttest.Run(t, pool, handler, charge{-1})
		if got.Kind != worker.EventRetried || got.Delay != time.Minute || !errors.Is(got.Err, errDeclined) || got.Result != nil {
			t.Errorf("%s: a failure gave %+v", form, got)
		}
		stinttest.AssertEnqueued(t, pool, receipts)

		if got = stinttest.Run(t, pool, handler, charge{5}); got.Kind != worker.EventSucceeded || string(got.Result) != "5" {
			t.Errorf("%s: a success gave %+v", form, got)
		}
		stinttest.AssertEnqueued(t, pool, receipts, charge{5})
		stinttest.AssertEnqueued(t, pool, charges)
	}
}

func TestABatchBlamesOnlyTheFailingJob(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	handler := worker.TransactionalBatch(charges, 10, func(ctx context.Context, tx pgx.Tx, batch []*worker.Job[charge]) (err error) {
		for _, job := range batch {
			err = errors.Join(err, book(ctx, tx, job))
		}
		return err
	})
	got := stinttest.RunJobs(t, pool, handler, []worker.Job[charge]{{Payload: charge{1}}, {Payload: charge{-2}, Attempt: 10}, {Payload: charge{3}}}...)
	if got[0].Kind != worker.EventSucceeded || got[1].Reason != jobs.ReasonExhausted || got[2].Kind != worker.EventSucceeded {
		t.Errorf("got %+v", got)
	}
	if left := stinttest.Enqueued(t, pool, receipts); fmt.Sprint(left) != "[{1} {3}]" {
		t.Errorf("receipts holds %v", left)
	}
}

func TestOutsideHandlersNeedNoDatabase(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		err  error
		want string
	}{
		{nil, "succeeded  false"},
		{errDeclined, "dead outcome_unknown true"},
		{worker.NotSent(errDeclined), "retried  false"},
		{worker.Permanent(errDeclined), "dead permanent false"},
		{worker.Snooze(time.Hour), "snoozed  false"},
	} {
		got := stinttest.Run(t, nil, worker.AtMostOnce(charges, func(ctx context.Context, job *worker.Job[charge]) error {
			return errors.Join(job.Checkpoint(ctx, job.Payload.Cents), c.err)
		}), charge{7})
		if summary := fmt.Sprint(got.Kind, " ", got.Reason, " ", got.PossibleDuplicate); summary != c.want || string(got.Checkpoint) != "7" {
			t.Errorf("%v gave %q with checkpoint %s, want %q", c.err, summary, got.Checkpoint, c.want)
		}
	}
}

func TestOnlyOutsideHandlersResumeFromACheckpoint(t *testing.T) {
	t.Parallel()
	pool := stinttest.Database(t)
	echo := func(_ context.Context, job *worker.Job[charge]) error {
		job.SetResult(job.LastCheckpoint)
		return nil
	}
	for want, handler := range map[string]worker.Handler{
		"3":    worker.AtLeastOnce(charges, echo),
		"null": worker.Transactional(charges, func(ctx context.Context, _ pgx.Tx, job *worker.Job[charge]) error { return echo(ctx, job) }),
	} {
		if got := stinttest.RunJobs(t, pool, handler, worker.Job[charge]{LastCheckpoint: []byte("3")})[0]; string(got.Result) != want {
			t.Errorf("got %+v, want the result %s", got, want)
		}
	}
}

func TestOnSuccessTimeoutsAndBadPayloads(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	send := worker.AtLeastOnce(charges, func(ctx context.Context, job *worker.Job[charge]) error {
		job.OnSuccess(func(ctx context.Context, tx pgx.Tx) error { return book(ctx, tx, job) })
		return ctx.Err()
	})
	hang := worker.AtLeastOnce(charges, func(ctx context.Context, job *worker.Job[charge]) error {
		<-ctx.Done()
		job.OnSuccess(func(ctx context.Context, tx pgx.Tx) error { return book(ctx, tx, job) })
		return ctx.Err()
	}, worker.Timeout(10*time.Millisecond))

	if got := stinttest.Run(t, pool, send, charge{9}); got.Kind != worker.EventSucceeded {
		t.Errorf("a success gave %+v", got)
	}
	stinttest.AssertEnqueued(t, pool, receipts, charge{9})
	if got := stinttest.Run(t, nil, send, charge{9}); got.Reason != jobs.ReasonUnrecorded || !strings.Contains(got.Err.Error(), "needs a pool") {
		t.Errorf("OnSuccess with no pool gave %+v", got)
	}
	if got := stinttest.Run(t, pool, hang, charge{0}); got.Kind != worker.EventRetried || !errors.Is(got.Err, context.DeadlineExceeded) {
		t.Errorf("a timeout gave %+v", got)
	}
	if got := stinttest.Run(t, pool, send, "nine"); got.Reason != jobs.ReasonUndecodable {
		t.Errorf("a payload of the wrong shape gave %+v", got)
	}
}

type spy struct {
	testing.TB
	message string
}

func (s *spy) Errorf(format string, args ...any) { s.message = fmt.Sprintf(format, args...) }

func TestAssertEnqueuedShowsTheDifference(t *testing.T) {
	t.Parallel()
	tx := testdb.Begin(t, testdb.New(t))
	testdb.Exec(t, tx, `SELECT stint.enqueue('charges', '{"cents": 1}')`)
	s := &spy{TB: t}
	stinttest.AssertEnqueued(s, tx, charges, charge{2})
	if want := "queue \"charges\" holds\n\t[{\"cents\": 1}]\nwant\n\t[{\"cents\": 2}]"; s.message != want {
		t.Errorf("it said %q, want %q", s.message, want)
	}
}
