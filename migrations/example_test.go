package migrations_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/migrations"
)

// Call it at every start: on a schema that is current it only reads.
func ExampleUp() {
	ctx := context.Background()
	pool, done := testdb.Example()
	defer done()

	if err := migrations.Up(ctx, pool); err != nil {
		log.Panic(err)
	}
	ref, err := jobs.NewQueue[string]("receipts").Enqueue(ctx, pool, "order-42")
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(ref.State)
	// Output: ready
}

func ExampleSQL() {
	script, err := migrations.SQL(0) // for a database with no schema yet
	if err != nil {
		log.Panic(err)
	}
	// Write it to a file for psql, or for the application's own migration tool.
	fmt.Println(strings.Contains(script, "CREATE TABLE stint.jobs"), strings.HasSuffix(script, "COMMIT;\n"))
	// Output: true true
}
