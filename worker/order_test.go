package worker_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stintq/stint/inspect"
	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

var inLine = jobs.OrderingKey("line")

// The jobs with no key are quick, which makes the workers prefetch.
func TestLinesRunOneAtATimeInOrder(t *testing.T) {
	forEachKind(t, func(r *rig, kind string) {
		r.fillWith(1, 96, `jsonb_build_object('ordering_key', 'key-' || nullif(n % 4, 0), 'priority', -(n % 3), 'tenant', 't' || nullif(n % 5, 0))`)
		var started journal
		running := newCensus()
		handler := scripted[kind](started.then(func(ctx context.Context, job *worker.Job[item]) error {
			if job.OrderingKey == "" {
				return nil
			}
			running.stay(job.OrderingKey)
			var early bool
			err := r.db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM stint.jobs WHERE ordering_key = $1 AND id < $2)`, job.OrderingKey, job.ID).Scan(&early)
			if early {
				r.Errorf("item %d started before an earlier one of its key had finished", job.Payload.N)
			}
			if job.Payload.N%7 == 0 && job.Attempt == 1 {
				return worker.NotSent(errors.New("try again"))
			}
			return err
		}), atOnce)
		r.start(worker.Config{Concurrency: 10}, handler)
		r.start(worker.Config{Concurrency: 10}, handler)
		r.awaitEmpty()
		r.expect("96", `SELECT count(*) FROM stint.finished_jobs WHERE state = 'succeeded'`)
		running.expectAtMost(r.T, 1)
	})
}

func TestDrainEmptiesALine(t *testing.T) {
	r := newRig(t)
	r.fillWith(1, 12, `'{"ordering_key": "line"}'`)
	var started journal
	r.drain(worker.Config{Concurrency: 10}, scripted["TransactionalBatch"](started.note))
	started.expect(t, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12)
}

func TestStuckLineHoldsUpNoOtherKey(t *testing.T) {
	r := newRig(t)
	r.fillWith(1, 5000, `'{"ordering_key": "line"}'`)
	other := r.enqueue(0, jobs.OrderingKey("other"))
	var started journal
	r.start(worker.Config{Concurrency: 1}, worker.AtLeastOnce(items, started.then(func(_ context.Context, job *worker.Job[item]) error {
		if job.Payload.N == 1 {
			return worker.RetryAfter(time.Hour, errors.New("stuck"))
		}
		return nil
	})))
	r.awaitJob(other, "succeeded attempts=1")
	r.awaitHold(inspect.HoldInLine)
	started.expect(t, 1, 0)
}

func TestEarlierJobThatCommitsLateWaitsItsTurn(t *testing.T) {
	r := newRig(t)
	tx := testdb.Begin(t, r.db)
	testdb.Exec(t, tx, `SELECT stint.enqueue('items', '{"n": 1}', ordering_key => 'line')`)
	r.enqueue(2, inLine)
	r.enqueue(3, inLine)
	var started journal
	l := newLatch(t)
	r.start(worker.Config{}, worker.AtLeastOnce(items, started.then(l.holding(2))))
	l.awaitReached(t, 1)
	testdb.Exec(t, tx, `COMMIT`)
	r.await(`SELECT in_line = 2 FROM stint.queue_status`)
	started.expect(t, 2)
	l.open()
	r.awaitEmpty()
	started.expect(t, 2, 1, 3)
}

func TestSuccessorThatCommitsLateNeedsNoPrompt(t *testing.T) {
	r := newRig(t)
	first := r.enqueue(1, inLine)
	tx := testdb.Begin(t, r.db)
	second := testdb.Value[int64](t, tx, `SELECT stint.enqueue('items', '{"n": 2}', ordering_key => 'line')`)
	testdb.Exec(t, tx, `SET LOCAL stint.notify = off`)
	r.start(worker.Config{}, worker.AtLeastOnce(items, new(journal).note), bystander)
	r.awaitJob(first, "succeeded attempts=1")
	r.letClaim()
	testdb.Exec(t, tx, `COMMIT`)
	r.awaitJob(second, "succeeded attempts=1")
}

func TestScheduledJobJoinsItsLineOnlyWhenDue(t *testing.T) {
	r := newRig(t)
	r.enqueue(1, inLine, jobs.Delay(time.Hour))
	r.enqueue(2, inLine)
	var started journal
	r.start(worker.Config{}, worker.AtLeastOnce(items, started.note))
	r.awaitJob(r.enqueue(3, inLine, jobs.Delay(200*time.Millisecond)), "succeeded attempts=1")
	started.expect(t, 2, 3)
}

func TestOpenTransactionHoldsUpOnlyItsOwnLine(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		sql  string
		want []int
	}{
		"cancel":   {`SELECT stint.cancel(id) FROM stint.jobs WHERE debounce_key = 'd'`, []int{1, 9, 3}},
		"debounce": {`SELECT stint.enqueue('items', '{"n": 20}', ordering_key => 'line', debounce_key => 'd')`, []int{1, 9, 20, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			first := r.enqueue(1, inLine)
			r.enqueue(2, inLine, jobs.DebounceKey("d"))
			r.enqueue(3, inLine)
			var started journal
			l := newLatch(t)
			r.start(worker.Config{}, worker.AtLeastOnce(items, started.then(l.holding(1))))
			l.awaitReached(t, 1)
			r.await(`SELECT in_line = 2 FROM stint.queue_status`)

			tx := testdb.Begin(t, r.db)
			testdb.Exec(t, tx, c.sql)
			l.open()
			r.awaitJob(first, "succeeded attempts=1")
			r.awaitJob(r.enqueue(9, jobs.OrderingKey("other")), "succeeded attempts=1")
			started.expect(t, 1, 9)
			testdb.Exec(t, tx, `COMMIT`)
			r.awaitEmpty()
			started.expect(t, c.want...)
		})
	}
}

// failFirst makes item 1 a dead letter, unless it was replayed.
func failFirst(started *journal) worker.Handler {
	return worker.AtLeastOnce(items, started.then(func(context.Context, *worker.Job[item]) error {
		if len(started.read()) == 1 {
			return worker.Permanent(errors.New("no"))
		}
		return nil
	}))
}

func TestDeadLetterPassesItsTurnOn(t *testing.T) {
	r := newRig(t)
	r.fillWith(1, 3, `'{"ordering_key": "line"}'`)
	var started journal
	r.drain(worker.Config{}, failFirst(&started))
	started.expect(t, 1, 2, 3)
	r.expect("1", `SELECT count(*) FROM stint.dead_letters`)
}

func TestHeldLineMovesOnceSomeoneActs(t *testing.T) {
	t.Parallel()
	for act, want := range map[string][]int{
		`replay(id)`:  {1, 1, 2, 3},
		`resolve(id)`: {1, 2, 3},
		`discard(id)`: {1, 2, 3},
		`configure_queue(queue, '{"hold_on_dead": false}')`: {1, 2, 3},
	} {
		t.Run(act[:7], func(t *testing.T) {
			r := newRig(t)
			r.configure("items", jobs.Changes{HoldOnDead: new(true)})
			r.fillWith(1, 2, `'{"ordering_key": "line"}'`)
			var started journal
			r.start(worker.Config{}, failFirst(&started), bystander)
			r.awaitHold(inspect.HoldLineHeld)
			r.enqueue(3, inLine)
			r.letClaim()
			started.expect(t, 1)
			r.exec(`SELECT stint.` + act + ` FROM stint.dead_letters`)
			r.awaitEmpty()
			started.expect(t, want...)
		})
	}
}
