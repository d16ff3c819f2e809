package demo

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/schedule"
	"github.com/stintq/stint/worker"
)

// The rest of the shop, whose outside services are simulated by a sleep and a random failure.
var (
	receipts = jobs.NewQueue[receipt]("receipts")
	payouts  = jobs.NewQueue[payment]("payouts")
	reports  = jobs.NewQueue[struct{}]("reports")
)

type receipt struct {
	OrderID int64  `json:"order_id"`
	To      string `json:"to"`
}

// Pool is the scratch database, until Close.
func (d *Demo) Pool() *pgxpool.Pool { return d.pool }

// Trade keeps the shop open after [Demo.Run], with more queues and some failures in each, so that
// the dashboard at dashboardURL has something to show. It returns nil when ctx ends.
func (d *Demo) Trade(ctx context.Context, dashboardURL string) error {
	w, err := worker.New(d.pool, worker.Config{Logger: new(zerolog.Nop()), Concurrency: 20},
		worker.AtLeastOnce(receipts, sendReceipt, worker.MaxAttempts(maxAttempts), worker.Backoff(2*time.Second, time.Minute)),
		worker.AtMostOnce(payouts, payOut),
		worker.Transactional(reports, sumLedger))
	if err != nil {
		return err
	}
	d.story.step("Look around")
	d.story.say("The dashboard is at %s until Ctrl-C. Orders keep coming, and a few jobs die.", dashboardURL)
	group, open := errgroup.WithContext(ctx)
	group.Go(func() error { return w.Run(open) })
	group.Go(func() error { return d.keepSelling(open) })
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (d *Demo) keepSelling(ctx context.Context) error {
	for queue, owner := range map[string]string{payments.Name(): "checkout", receipts.Name(): "growth", payouts.Name(): "finance", reports.Name(): "finance"} {
		if err := jobs.Configure(ctx, d.pool, queue, jobs.Changes{Owner: &owner}); err != nil {
			return err
		}
	}
	if _, err := schedule.Set(ctx, d.pool, schedule.Schedule{Name: "takings", Cron: "@every 30s", Queue: reports.Name()}); err != nil {
		return err
	}
	for n := int64(1); ; n++ {
		if err := pgx.BeginFunc(ctx, d.pool, func(tx pgx.Tx) error { return sell(ctx, tx, n) }); err != nil {
			return err
		}
		// The rate of orders rises and falls, so that the charts have a shape.
		busy := 1.5 + math.Sin(float64(time.Now().Unix())/90)
		if err := pause(ctx, time.Duration(float64(200*time.Millisecond)/busy)); err != nil {
			return err
		}
	}
}

func sell(ctx context.Context, tx pgx.Tx, n int64) error {
	p := payment{OrderID: 10_000_000 + n, Cents: 500 + rand.Int64N(20_000), Currency: "USD"}
	options := []jobs.Option{jobs.IdempotencyKey(fmt.Sprint("order-", p.OrderID)), jobs.CorrelationID(fmt.Sprint("checkout-", p.OrderID))}
	if _, err := tx.Exec(ctx, orderSQL, p.OrderID, p.Cents, p.Currency); err != nil {
		return err
	}
	if _, err := payments.Enqueue(ctx, tx, p, options...); err != nil {
		return err
	}
	_, err := receipts.Enqueue(ctx, tx, receipt{p.OrderID, fmt.Sprintf("customer%d@example.com", n)}, options...)
	if err == nil && n%10 == 0 {
		_, err = payouts.Enqueue(ctx, tx, p, append(options, jobs.Delay(5*time.Second))...)
	}
	if err == nil && n%50 == 1 {
		_, err = bookings.Enqueue(ctx, tx, booking{ID: bookingCount + 1 + int(n/50), Confirm: n%150 == 1})
	}
	if err == nil && n%500 == 1 {
		err = sendStatements(ctx, tx)
	}
	return err
}

// sendStatements enqueues a batch that takes a minute, and a report that waits for it.
func sendStatements(ctx context.Context, tx pgx.Tx) error {
	items := make([]jobs.Item[receipt], 120)
	for i := range items {
		items[i].Payload.To = fmt.Sprintf("customer%d@example.com", i+1)
		items[i].Options = []jobs.Option{jobs.Delay(time.Duration(i) * time.Second / 2)}
	}
	batch, err := receipts.EnqueueMany(ctx, tx, items)
	if err == nil {
		_, err = reports.Enqueue(ctx, tx, struct{}{}, jobs.After(jobs.IDs(batch)...))
	}
	return err
}

func sendReceipt(ctx context.Context, job *worker.Job[receipt]) error {
	switch dice := rand.IntN(200); {
	case dice == 0:
		return worker.Permanent(worker.NotSent(fmt.Errorf("the mailbox of %s is full", job.Payload.To)))
	case dice < 10:
		return worker.NotSent(errors.New("the mail service answered with status 503"))
	}
	return pause(ctx, 40*time.Millisecond+rand.N(200*time.Millisecond))
}

func payOut(ctx context.Context, job *worker.Job[payment]) error {
	if rand.IntN(40) == 0 {
		return fmt.Errorf("the bank hung up after it was sent the payout for order %d", job.Payload.OrderID)
	}
	job.SetResult(map[string]string{"transfer": job.OutboundKey})
	return pause(ctx, 500*time.Millisecond+rand.N(2*time.Second))
}

func sumLedger(ctx context.Context, tx pgx.Tx, job *worker.Job[struct{}]) error {
	var cents int64
	err := tx.QueryRow(ctx, `SELECT coalesce(sum(usd_cents), 0) FROM ledger`).Scan(&cents)
	job.SetResult(map[string]int64{"usd_cents": cents})
	return err
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
