package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
)

type Charge struct {
	OrderID int64 `json:"order_id"`
	Cents   int64 `json:"cents"`
}

var charges = jobs.NewQueue[Charge]("charges")

func ExampleQueue_Enqueue() {
	ctx := context.Background()
	pool, done := testdb.Example() // any pool, after migrations.Up
	defer done()

	for range 2 { // the customer clicks twice
		err := pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			// Write the order here: it and its job commit together.
			ref, err := charges.Enqueue(ctx, tx, Charge{OrderID: 42, Cents: 999}, jobs.IdempotencyKey("order-42"))
			fmt.Printf("%+v\n", ref)
			return err
		})
		if err != nil {
			log.Panic(err)
		}
	}
	// Output:
	// {ID:1 Duplicate:false State:ready}
	// {ID:1 Duplicate:true State:ready}
}

func ExampleQueue_EnqueueMany() {
	pool, done := testdb.Example()
	defer done()

	refs, err := charges.EnqueueMany(context.Background(), pool, []jobs.Item[Charge]{
		{Payload: Charge{OrderID: 1, Cents: 500}},
		{Payload: Charge{OrderID: 2, Cents: 700}, Options: []jobs.Option{jobs.Delay(time.Hour)}},
	})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(refs[0].State, refs[1].State)
	// Output: ready scheduled
}

func ExampleSQL() {
	ctx := context.Background()
	pool, done := testdb.Example()
	defer done()
	db := stdlib.OpenDBFromPool(pool) // any *sql.DB
	defer db.Close()

	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		log.Panic(err)
	}
	defer tx.Rollback()
	ref, err := charges.Enqueue(ctx, jobs.SQL(tx), Charge{OrderID: 42, Cents: 999})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(ref.State, tx.Commit())
	// Output: ready <nil>
}

func ExampleWait() {
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()
	pool, done := testdb.Example()
	defer done()

	ref, err := charges.Enqueue(ctx, pool, Charge{OrderID: 42, Cents: 999})
	if err != nil {
		log.Panic(err)
	}
	if _, err := jobs.Cancel(ctx, pool, ref.ID); err != nil { // the order is withdrawn
		log.Panic(err)
	}

	type Receipt struct{ Number string }
	receipt, err := jobs.Wait[Receipt](ctx, pool, ref.ID)
	switch dead, isDead := errors.AsType[*jobs.DeadError](err); {
	case isDead:
		fmt.Println("failed:", dead.LastError)
	case errors.Is(err, jobs.ErrCancelled):
		fmt.Println("withdrawn")
	case err != nil:
		log.Panic(err)
	default:
		fmt.Println("paid:", receipt.Number)
	}
	// Output: withdrawn
}

func ExampleConfigure() {
	ctx := context.Background()
	pool, done := testdb.Example()
	defer done()

	err := jobs.Configure(ctx, pool, charges.Name(), jobs.Changes{MaxDepth: new(1), Rate: new(20.0), Reset: []string{"max_running"}})
	if err != nil {
		log.Panic(err)
	}
	for order := range int64(2) {
		_, err := charges.Enqueue(ctx, pool, Charge{OrderID: order})
		fmt.Println("full:", errors.Is(err, jobs.ErrQueueFull))
	}
	// Output:
	// full: false
	// full: true
}

func ExampleWithHook() {
	pool, done := testdb.Example()
	defer done()

	ctx := jobs.WithHook(context.Background(), func(ctx context.Context, batch []*jobs.Outgoing, next func(context.Context) error) error {
		if err := next(ctx); err != nil {
			return err
		}
		for _, job := range batch {
			fmt.Println("enqueued job", job.ID, "on", job.Queue)
		}
		return nil
	})
	if _, err := charges.Enqueue(ctx, pool, Charge{OrderID: 42, Cents: 999}); err != nil {
		log.Panic(err)
	}
	// Output: enqueued job 1 on charges
}
