package stinttest_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/stinttest"
	"github.com/stintq/stint/worker"
)

// exampleT stands in for a test's *testing.T.
type exampleT struct{ testing.TB }

func (exampleT) Helper()                           {}
func (exampleT) Output() io.Writer                 { return io.Discard }
func (exampleT) Context() context.Context          { return context.Background() }
func (exampleT) Fatalf(format string, args ...any) { log.Panicf(format, args...) }

func ExampleRun() {
	var t exampleT
	payouts := worker.AtMostOnce(jobs.NewQueue[int]("payouts"), func(context.Context, *worker.Job[int]) error {
		return errors.New("the bank did not answer")
	})

	outcome := stinttest.Run(t, nil, payouts, 999) // An outside handler needs no database.
	fmt.Println(outcome.Kind, outcome.Reason)
	// Output: dead outcome_unknown
}

func ExampleEnqueued() {
	var t exampleT
	pool, done := testdb.Example()
	defer done()

	welcomes := jobs.NewQueue[string]("welcomes")
	if _, err := welcomes.Enqueue(t.Context(), pool, "user-7"); err != nil {
		log.Panic(err)
	}
	fmt.Println(stinttest.Enqueued(t, pool, welcomes))
	// Output: [user-7]
}
