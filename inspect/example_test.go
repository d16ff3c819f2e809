package inspect_test

import (
	"context"
	"fmt"
	"log"

	"github.com/stintq/stint/inspect"
	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
)

var receipts = jobs.NewQueue[string]("receipts")

func ExampleStatus() {
	ctx := context.Background()
	pool, done := testdb.Example()
	defer done()

	if _, err := receipts.Enqueue(ctx, pool, "order-42"); err != nil {
		log.Panic(err)
	}
	queues, err := inspect.Status(ctx, pool)
	if err != nil {
		log.Panic(err)
	}
	for _, q := range queues {
		fmt.Println(q.Queue, q.Ready, q.HeldBy)
	}
	// Output: receipts 1 [no_worker]
}

func ExampleDoctor() {
	ctx := context.Background()
	pool, done := testdb.Example()
	defer done()

	if _, err := receipts.Enqueue(ctx, pool, "order-42"); err != nil {
		log.Panic(err)
	}
	diagnosis, err := inspect.Doctor(ctx, pool)
	if err != nil {
		log.Panic(err)
	}
	for _, finding := range diagnosis.Findings {
		if finding.Queue == "receipts" {
			fmt.Printf("%s: %s\n", finding.Check, finding.Summary)
		}
	}
	// Output: no_worker: Jobs are waiting, and no worker handles the queue
}

func ExampleTrace() {
	ctx := context.Background()
	pool, done := testdb.Example()
	defer done()

	ref, err := receipts.Enqueue(ctx, pool, "order-42", jobs.CorrelationID("request-7"))
	if err != nil {
		log.Panic(err)
	}
	if _, err := jobs.Cancel(ctx, pool, ref.ID); err != nil {
		log.Panic(err)
	}
	timeline, err := inspect.Trace(ctx, pool, "request-7")
	if err != nil {
		log.Panic(err)
	}
	for _, event := range timeline.Events {
		fmt.Println(event.JobID, event.Kind)
	}
	// Output:
	// 1 enqueued
	// 1 cancelled
}

func ExampleJobs() {
	ctx := context.Background()
	pool, done := testdb.Example()
	defer done()

	if _, err := receipts.Enqueue(ctx, pool, "thanks", jobs.IdempotencyKey("order-42")); err != nil {
		log.Panic(err)
	}
	page, err := inspect.Jobs(ctx, pool, inspect.JobFilter{Search: "order-42"})
	if err != nil {
		log.Panic(err)
	}
	for _, job := range page.Jobs {
		fmt.Println(job.ID, job.Queue, job.State)
	}
	// Output: 1 receipts ready
}

func ExampleAuditLog() {
	ctx := context.Background()
	pool, done := testdb.Example()
	defer done()

	if err := jobs.Pause(ctx, pool, "receipts", jobs.Note("the mail server is down")); err != nil {
		log.Panic(err)
	}
	entries, err := inspect.AuditLog(ctx, pool, inspect.AuditFilter{Queue: "receipts"})
	if err != nil {
		log.Panic(err)
	}
	for _, entry := range entries {
		fmt.Printf("%s: %s\n", entry.Action, entry.Note)
	}
	// Output: configure_queue: the mail server is down
}
