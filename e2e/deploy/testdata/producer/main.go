// Producer is built with the last release's packages. It enqueues jobs numbered from 0, in each way,
// until its input ends, and then prints how many.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/jobs"
)

type entry struct {
	N int `json:"n"`
}

var ledger = jobs.NewQueue[entry]("ledger")

func enqueue(ctx context.Context, tx pgx.Tx, n int) (err error) {
	switch name := strconv.Itoa(n); n % 5 {
	case 0:
		_, err = ledger.Enqueue(ctx, tx, entry{n})
	case 1:
		_, err = ledger.Enqueue(ctx, tx, entry{n}, jobs.IdempotencyKey(name))
	case 2:
		_, err = ledger.Enqueue(ctx, tx, entry{n}, jobs.OrderingKey(strconv.Itoa(n%7)), jobs.Tenant("acme"))
	case 3:
		_, err = ledger.Enqueue(ctx, tx, entry{n}, jobs.DebounceKey(name))
	case 4:
		_, err = ledger.EnqueueMany(ctx, tx, []jobs.Item[entry]{{Payload: entry{n}}})
	}
	return err
}

func main() {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	open, end := context.WithCancel(ctx)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		end()
	}()
	n := 0
	for ; open.Err() == nil; n++ {
		if err := pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error { return enqueue(ctx, tx, n) }); err != nil {
			log.Fatal(err)
		}
		time.Sleep(2 * time.Millisecond)
	}
	fmt.Print(n)
}
