package demo

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/flow"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

// bookingCount is how many sagas the story has. Every fourth is refused at its last step.
const bookingCount = 100

// refunds is a table of its own, so that the demo can stop a worker in one.
const bookingSchema = `
CREATE TABLE booking_log (n bigserial, booking integer NOT NULL, entry text NOT NULL);
CREATE TABLE refunds () INHERITS (booking_log)`

type booking struct {
	ID int `json:"id"`
	// Confirm has it wait for the signal "confirmed" before its ticket is issued.
	Confirm bool `json:"confirm,omitzero"`
}

var (
	bookings = jobs.NewQueue[booking]("bookings")
	charges  = jobs.NewQueue[booking]("charges")
	tickets  = jobs.NewQueue[booking]("tickets")
	refunds  = jobs.NewQueue[booking]("refunds")
	releases = jobs.NewQueue[booking]("releases")
)

func book(ctx context.Context, f *flow.Flow, job *worker.Job[booking]) error {
	b := job.Payload
	_, err := flow.Step(ctx, f, "reserve", func(ctx context.Context, tx pgx.Tx) (int64, error) {
		return logBooking(ctx, tx, "booking_log", b, "reserve")
	}, flow.Undo(releases, b))
	if err != nil {
		return err
	}
	if _, err := flow.Call[int64](ctx, f, "charge", charges, b, flow.Undo(refunds, b)); err != nil {
		return err
	}
	if b.Confirm {
		if _, err := flow.Await[any](ctx, f, "confirmed", 10*time.Minute); err != nil {
			return err
		}
	}
	_, err = flow.Call[int64](ctx, f, "ticket", tickets, b)
	return err
}

func logBooking(ctx context.Context, tx pgx.Tx, table string, b booking, entry string) (n int64, err error) {
	err = tx.QueryRow(ctx, `INSERT INTO `+table+` (booking, entry) VALUES ($1, $2) RETURNING n`, b.ID, entry).Scan(&n)
	return n, err
}

func bookingHandlers() []worker.Handler {
	logs := func(queue jobs.Queue[booking], table, entry string) worker.Handler {
		return worker.Transactional(queue, func(ctx context.Context, tx pgx.Tx, job *worker.Job[booking]) error {
			if queue == tickets && job.Payload.ID%4 == 0 {
				return worker.Permanent(errors.New("the flight is sold out"))
			}
			n, err := logBooking(ctx, tx, table, job.Payload, entry)
			job.SetResult(n)
			return err
		})
	}
	return []worker.Handler{
		flow.Handler(bookings, book), logs(charges, "booking_log", "charge"), logs(tickets, "booking_log", "ticket"),
		logs(refunds, "refunds", "refund"), logs(releases, "booking_log", "release"),
	}
}

func (d *Demo) bookAndUndo(ctx context.Context) error {
	d.story.step("Run %d bookings as flows, and kill a worker while it undoes one", bookingCount)
	d.story.say("Each reserves a seat, charges a card and asks for a ticket. Every fourth is refused its ticket.")
	if err := d.startWorker("worker C"); err != nil {
		return err
	}
	err := d.killOne(ctx, "refunds", func() error {
		_, err := d.pool.Exec(ctx, `SELECT stint.enqueue('bookings', jsonb_build_object('id', n)) FROM generate_series(1, $1::integer) AS n`, bookingCount)
		return err
	})
	if err == nil {
		_, err = d.awaitIdle(ctx)
	}
	return err
}
