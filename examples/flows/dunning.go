package flows

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/flow"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

// An Invoice is one that is overdue.
type Invoice struct {
	Account string `json:"account"`
	Cents   int64  `json:"cents"`
}

// The dunning sequence's queues.
var (
	Overdue     = jobs.NewQueue[Invoice]("overdue")
	Collections = jobs.NewQueue[Invoice]("collections")
	Reminders   = jobs.NewQueue[Invoice]("reminders")
)

// Dun tries an account's card three times in eleven days, and then suspends the account. After each decline it
// sends a reminder. The signal "paid", as from a bank transfer's webhook, ends it.
func Dun(ctx context.Context, f *flow.Flow, job *worker.Job[Invoice]) error {
	invoice := job.Payload
	for try, days := range []time.Duration{1, 3, 7} {
		_, err := flow.Call[string](ctx, f, fmt.Sprint("collect ", try), Collections, invoice)
		if _, declined := errors.AsType[*jobs.DeadError](err); !declined {
			return err
		}
		if _, err := flow.Start(ctx, f, fmt.Sprint("remind ", try), Reminders, invoice); err != nil {
			return err
		}
		_, err = flow.Await[any](ctx, f, fmt.Sprint("grace ", try), days*24*time.Hour, flow.Named("paid"))
		if !errors.Is(err, flow.ErrTimeout) {
			return err
		}
	}
	_, err := flow.Step(ctx, f, "suspend", func(ctx context.Context, tx pgx.Tx) (any, error) {
		_, err := tx.Exec(ctx, `UPDATE accounts SET suspended = true WHERE name = $1`, invoice.Account)
		return nil, err
	})
	return err
}
