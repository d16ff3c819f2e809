package schedule_test

import (
	"context"
	"fmt"
	"log"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/schedule"
)

func ExampleSet() {
	ctx := context.Background()
	pool, done := testdb.Example()
	defer done()

	nightly := schedule.Schedule{Name: "nightly", Cron: "0 3 * * *", Zone: "Asia/Tokyo", Queue: "ledger"}
	for range 2 { // as at two starts of a program
		fmt.Println(schedule.Set(ctx, pool, nightly))
	}
	info, err := schedule.Get(ctx, pool, "nightly")
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(info.Next[0].Format("15:04 MST"))
	// Output:
	// true <nil>
	// false <nil>
	// 03:00 JST
}

func ExampleDeclare() {
	ctx := context.Background()
	pool, done := testdb.Example()
	defer done()

	stop, err := schedule.Declare(ctx, pool, "billing",
		schedule.Schedule{Name: "nightly", Cron: "0 3 * * *", Queue: "ledger"},
		schedule.Schedule{Name: "invoices", Cron: "@monthly", Queue: "invoices", Missed: schedule.All})
	if err != nil {
		log.Panic(err)
	}
	defer stop()

	all, err := schedule.List(ctx, pool)
	if err != nil {
		log.Panic(err)
	}
	for _, s := range all {
		fmt.Println(s.Name, "from", s.Source)
	}
	// Output:
	// invoices from billing
	// nightly from billing
}

func ExampleRun() {
	ctx := context.Background()
	pool, done := testdb.Example()
	defer done()

	if _, err := schedule.Set(ctx, pool, schedule.Schedule{Name: "nightly", Cron: "0 3 * * *", Queue: "ledger"}); err != nil {
		log.Panic(err)
	}
	id, err := schedule.Run(ctx, pool, "nightly", jobs.Note("to check the fix"))
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("job", id)
	// Output: job 1
}

func ExampleSchedule_Validate() {
	monthEnd := schedule.Schedule{Name: "month-end", Cron: "0 0 31 2 *", Queue: "ledger"}
	fmt.Println(monthEnd.Validate())
	// Output: schedule "month-end": cron "0 0 31 2 *": it would never tick: none of those months has such a day
}
