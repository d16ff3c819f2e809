// Package flows has two flows to copy: an order saga, and a dunning sequence.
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

// An Order is the payload of the saga, and of its children and its undo jobs.
type Order struct {
	ID    int64  `json:"id"`
	Item  string `json:"item"`
	Cents int64  `json:"cents"`
}

// An Approval is the payload of the signal "approved".
type Approval struct {
	By string `json:"by"`
}

// The saga's queues. Charges, Refunds and Shipments call outside services, so their handlers are the application's.
var (
	Orders    = jobs.NewQueue[Order]("orders")
	Releases  = jobs.NewQueue[Order]("releases")
	Charges   = jobs.NewQueue[Order]("charges")
	Refunds   = jobs.NewQueue[Order]("refunds")
	Shipments = jobs.NewQueue[Order]("shipments")
)

// Fulfil reserves an item, charges for it and ships it. A large order needs approval first.
func Fulfil(ctx context.Context, f *flow.Flow, job *worker.Job[Order]) error {
	order := job.Payload
	_, err := flow.Step(ctx, f, "reserve", func(ctx context.Context, tx pgx.Tx) (int, error) {
		return reserve(ctx, tx, order.Item)
	}, flow.Undo(Releases, order))
	if err != nil {
		return err
	}
	receipt, err := flow.Call[string](ctx, f, "charge", Charges, order, flow.Undo(Refunds, order))
	if err != nil {
		return err // a declined card releases the stock
	}
	if order.Cents >= 100_000 {
		_, err = flow.Await[Approval](ctx, f, "approved", 72*time.Hour)
		if errors.Is(err, flow.ErrTimeout) {
			return worker.Discard(err) // refunds, then releases, and alerts nobody
		} else if err != nil {
			return err
		}
	}
	_, err = flow.Call[string](ctx, f, "ship", Shipments, order)
	job.SetResult(receipt)
	return err
}

// reserve returns how many of the item are left.
func reserve(ctx context.Context, tx pgx.Tx, item string) (left int, err error) {
	err = tx.QueryRow(ctx, `UPDATE stock SET units = units - 1 WHERE item = $1 AND units > 0 RETURNING units`, item).Scan(&left)
	if errors.Is(err, pgx.ErrNoRows) {
		err = worker.Permanent(fmt.Errorf("%s is out of stock", item))
	}
	return left, err
}

// Release undoes a reservation.
func Release(ctx context.Context, tx pgx.Tx, job *worker.Job[Order]) error {
	_, err := tx.Exec(ctx, `UPDATE stock SET units = units + 1 WHERE item = $1`, job.Payload.Item)
	return err
}
