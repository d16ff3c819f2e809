package worker_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

type Charge struct {
	OrderID int64 `json:"order_id"`
	Cents   int64 `json:"cents"`
}

var charges = jobs.NewQueue[Charge]("charges")

// The ledger's row commits with the job's acknowledgement, so each order is charged once.
func ExampleTransactional() {
	ctx := context.Background()
	pool, done := exampleDatabase(Charge{OrderID: 42, Cents: 999})
	defer done()

	w, err := worker.New(pool, worker.Config{},
		worker.Transactional(charges, func(ctx context.Context, tx pgx.Tx, job *worker.Job[Charge]) error {
			_, err := tx.Exec(ctx, `INSERT INTO ledger VALUES ($1, $2)`, job.Payload.OrderID, job.Payload.Cents)
			return err
		}, worker.MaxAttempts(5), worker.Timeout(30*time.Second)))
	if err != nil {
		log.Panic(err)
	}
	if err := w.Drain(ctx); err != nil { // A service would call w.Run.
		log.Panic(err)
	}
	printRows(pool, `SELECT order_id, cents FROM ledger`)
	// Output: 42 999
}

func ExampleTransactionalSQL() {
	pool, done := exampleDatabase(Charge{OrderID: 42, Cents: 999})
	defer done()
	db := stdlib.OpenDBFromPool(pool)
	defer db.Close()

	drainWith(pool, worker.TransactionalSQL(charges, db, func(ctx context.Context, tx *sql.Tx, job *worker.Job[Charge]) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO ledger VALUES ($1, $2)`, job.Payload.OrderID, job.Payload.Cents)
		return err
	}))
	printRows(pool, `SELECT order_id, cents FROM ledger`)
	// Output: 42 999
}

// The ledger refuses order 2. The batch is split until that job fails alone.
func ExampleTransactionalBatch() {
	pool, done := exampleDatabase(Charge{1, 100}, Charge{2, -100}, Charge{3, 300})
	defer done()

	drainWith(pool, worker.TransactionalBatch(charges, 500, func(ctx context.Context, tx pgx.Tx, batch []*worker.Job[Charge]) error {
		_, err := tx.CopyFrom(ctx, pgx.Identifier{"ledger"}, []string{"order_id", "cents"},
			pgx.CopyFromSlice(len(batch), func(i int) ([]any, error) {
				return []any{batch[i].Payload.OrderID, batch[i].Payload.Cents}, nil
			}))
		return err
	}, worker.MaxAttempts(1)))
	printRows(pool, `SELECT payload ->> 'order_id', state FROM stint.all_jobs ORDER BY id`)
	// Output:
	// 1 succeeded
	// 2 dead
	// 3 succeeded
}

// The first answer is lost. The service knows the repeat by its key.
func ExampleAtLeastOnce() {
	pool, done := exampleDatabase(Charge{OrderID: 42, Cents: 999})
	defer done()

	sent := map[string]bool{}
	drainWith(pool, worker.AtLeastOnce(charges, func(_ context.Context, job *worker.Job[Charge]) error {
		fmt.Println("attempt", job.Attempt, "possible duplicate:", job.PossibleDuplicate)
		if !sent[job.OutboundKey] {
			sent[job.OutboundKey] = true
			return worker.RetryAfter(0, errors.New("connection reset"))
		}
		return nil
	}))
	// Output:
	// attempt 1 possible duplicate: false
	// attempt 2 possible duplicate: true
}

// Only an error that is known to have sent nothing is retried.
func ExampleAtMostOnce() {
	pool, done := exampleDatabase(Charge{OrderID: 1}, Charge{OrderID: 2}, Charge{OrderID: 3})
	defer done()

	drainWith(pool, worker.AtMostOnce(charges, func(_ context.Context, job *worker.Job[Charge]) error {
		switch job.Payload.OrderID {
		case 1:
			return worker.NotSent(errors.New("connection refused"))
		case 2:
			return worker.Permanent(errors.New("account closed"))
		}
		return errors.New("no answer")
	}, worker.Backoff(time.Hour, time.Hour)))
	printRows(pool, `SELECT last_error || ':', coalesce(reason, state) FROM stint.all_jobs ORDER BY id`)
	// Output:
	// connection refused: scheduled
	// account closed: permanent
	// no answer: outcome_unknown
}

func ExampleSnooze() {
	pool, done := exampleDatabase(Charge{OrderID: 42, Cents: 999})
	defer done()

	drainWith(pool, worker.AtMostOnce(charges, func(context.Context, *worker.Job[Charge]) error {
		return worker.Snooze(8 * time.Hour) // The bank is closed.
	}))
	printRows(pool, `SELECT state, attempts FROM stint.all_jobs`)
	// Output: scheduled 0
}

func ExampleJob_OnSuccess() {
	pool, done := exampleDatabase(Charge{OrderID: 42, Cents: 999})
	defer done()

	drainWith(pool, worker.AtMostOnce(charges, func(_ context.Context, job *worker.Job[Charge]) error {
		job.SetResult("receipt-7") // from the call to the bank
		job.OnSuccess(func(ctx context.Context, tx pgx.Tx) error {
			_, err := tx.Exec(ctx, `INSERT INTO ledger VALUES ($1, $2)`, job.Payload.OrderID, job.Payload.Cents)
			return err
		})
		return nil
	}))
	printRows(pool, `SELECT state, result, cents FROM stint.all_jobs, ledger`)
	// Output: succeeded receipt-7 999
}

func ExampleWorker_Run() {
	pool, done := exampleDatabase(Charge{OrderID: 42, Cents: 999})
	defer done()
	ctx, stop := context.WithCancel(context.Background()) // In a service, signal.NotifyContext.
	defer stop()

	w, err := worker.New(pool, worker.Config{
		Logger: new(zerolog.Nop()),
		Middleware: []worker.Middleware{func(ctx context.Context, job *worker.JobInfo, next func(context.Context) error) error {
			fmt.Println("around a job of", job.Queue)
			return next(ctx)
		}},
		OnEvent: func(e worker.Event) { fmt.Println(e.Kind) },
	}, worker.AtLeastOnce(charges, func(context.Context, *worker.Job[Charge]) error {
		stop() // The worker lets running handlers finish.
		return nil
	}))
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(w.Run(ctx))
	// Output:
	// started
	// around a job of charges
	// succeeded
	// <nil>
}

// exampleDatabase has an empty ledger, and a job for each charge.
func exampleDatabase(waiting ...Charge) (pool *pgxpool.Pool, done func()) {
	ctx := context.Background()
	pool, done = testdb.Example()
	_, err := pool.Exec(ctx, `CREATE TABLE ledger (order_id bigint, cents bigint CHECK (cents > 0))`)
	for _, charge := range waiting {
		err = errors.Join(err, errOf(charges.Enqueue(ctx, pool, charge)))
	}
	if err != nil {
		log.Panic(err)
	}
	return pool, done
}

func drainWith(pool *pgxpool.Pool, handler worker.Handler) {
	w, err := worker.New(pool, worker.Config{Logger: new(zerolog.Nop())}, handler)
	if err == nil {
		err = w.Drain(context.Background())
	}
	if err != nil {
		log.Panic(err)
	}
}

func printRows(pool *pgxpool.Pool, query string) {
	rows, _ := pool.Query(context.Background(), query)
	table, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) ([]any, error) { return row.Values() })
	if err != nil {
		log.Panic(err)
	}
	for _, row := range table {
		fmt.Println(row...)
	}
}
