package jobs_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

func ExampleGet() {
	ctx := context.Background()
	pool, done := testdb.Example()
	defer done()

	ref, err := charges.Enqueue(ctx, pool, Charge{OrderID: 42}, jobs.Delay(time.Hour), jobs.Tenant("acme"))
	if err != nil {
		log.Panic(err)
	}
	job, err := jobs.Get(ctx, pool, ref.ID)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(job.Queue, job.State, job.Tenant)
	// Output: charges scheduled acme
}

func ExampleCancel() {
	ctx := context.Background()
	pool, done := testdb.Example()
	defer done()

	ref, err := charges.Enqueue(ctx, pool, Charge{OrderID: 42})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(jobs.Cancel(ctx, pool, ref.ID, jobs.Note("the order was withdrawn")))
	// Output: cancelled <nil>
}

func ExampleDebounceKey() {
	ctx := context.Background()
	pool, done := testdb.Example()
	defer done()

	reindex := jobs.NewQueue[string]("reindex")
	for _, title := range []string{"Dra", "Draft"} { // two edits of one page
		ref, err := reindex.Enqueue(ctx, pool, title, jobs.DebounceKey("page-7"), jobs.Delay(time.Minute))
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(ref.ID, ref.Duplicate)
	}
	// Output:
	// 1 false
	// 1 true
}

func ExampleTopic_Publish() {
	ctx := context.Background()
	pool, done := testdb.Example()
	defer done()

	paid := jobs.NewTopic[Charge]("order.paid")
	for _, name := range []string{"receipts", "ledger"} {
		if _, err := paid.Subscribe(ctx, pool, jobs.NewQueue[Charge](name)); err != nil {
			log.Panic(err)
		}
	}
	made, err := paid.Publish(ctx, pool, Charge{OrderID: 42, Cents: 999})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(made, "jobs")
	// Output: 2 jobs
}

func ExampleMoveQueue() {
	ctx := context.Background()
	pool, done := testdb.Example()
	defer done()

	if _, err := jobs.NewQueue[Charge]("chrages").Enqueue(ctx, pool, Charge{OrderID: 42}); err != nil {
		log.Panic(err)
	}
	result, err := jobs.MoveQueue(ctx, pool, "chrages", "charges", jobs.Note("misspelled"))
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(result.Moved, "moved")
	// Output: 1 moved
}

func ExampleDeadLetters() {
	ctx := context.Background()
	pool, done := declinedCharges(2)
	defer done()

	for job, err := range jobs.DeadLetters(ctx, pool, jobs.DeadFilter{Queue: "charges"}) {
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(job.ID, job.Reason, job.LastError)
	}
	// Output:
	// 1 permanent card 1 was declined
	// 2 permanent card 2 was declined
}

func ExampleDeadCauses() {
	pool, done := declinedCharges(3)
	defer done()

	causes, err := jobs.DeadCauses(context.Background(), pool, jobs.DeadFilter{})
	if err != nil {
		log.Panic(err)
	}
	for _, c := range causes {
		fmt.Println(c.Count, c.Cause)
	}
	// Output: 3 card # was declined
}

func ExampleReplay() {
	ctx := context.Background()
	pool, done := declinedCharges(1)
	defer done()

	if err := jobs.Replay(ctx, pool, 1, jobs.NewPayload(Charge{OrderID: 1, Cents: 500}), jobs.Note("the amount was wrong")); err != nil {
		log.Panic(err)
	}
	fmt.Println(jobs.Replay(ctx, pool, 1)) // It is no longer dead.
	// Output: replay job 1: its state is ready
}

func ExampleDeadScope() {
	ctx := context.Background()
	pool, done := declinedCharges(3)
	defer done()

	scope, err := jobs.DeadScope(ctx, pool, jobs.DeadFilter{Queue: "charges", Error: "declined"})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("replaying", scope.Count) // the moment to ask a person
	progress, err := scope.Replay(ctx, pool, jobs.Bulk{Rate: 50}, jobs.Note("the bank is back"))
	if err != nil {
		log.Panic(err)
	}
	fmt.Printf("%+v -> %+v\n", progress.Before, progress.After)
	// Output:
	// replaying 3
	// {Depth:0 Dead:3} -> {Depth:3 Dead:0}
}

// declinedCharges returns a database with n dead letters.
func declinedCharges(n int) (db jobs.DB, done func()) {
	ctx := context.Background()
	pool, done := testdb.Example()
	if _, err := charges.EnqueueMany(ctx, pool, make([]jobs.Item[Charge], n)); err != nil {
		log.Panic(err)
	}
	w, err := worker.New(pool, worker.Config{Logger: new(zerolog.Nop())},
		worker.AtLeastOnce(charges, func(_ context.Context, job *worker.Job[Charge]) error {
			return worker.Permanent(fmt.Errorf("card %d was declined", job.ID))
		}))
	if err != nil {
		log.Panic(err)
	}
	if err := w.Drain(ctx); err != nil {
		log.Panic(err)
	}
	return pool, done
}
