package demo

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

// The ledger has no unique key: nothing but stint keeps an order from being paid twice.
const shopSchema = `
CREATE TABLE orders (id bigint PRIMARY KEY, cents bigint NOT NULL, currency text NOT NULL);
CREATE TABLE rates (currency text PRIMARY KEY, usd numeric NOT NULL);
CREATE TABLE ledger (order_id bigint NOT NULL, usd_cents bigint NOT NULL, paid_at timestamptz NOT NULL DEFAULT clock_timestamp());
INSERT INTO rates VALUES ('USD', 1), ('EUR', 1.08)`

const (
	orderSQL   = `INSERT INTO orders VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`
	enqueueSQL = `SELECT stint.enqueue('payments', $1, idempotency_key => $2)`
)

// maxAttempts is low, and the backoff short, so that a poisoned payment dies while the user watches.
const maxAttempts = 3

type payment struct {
	OrderID  int64  `json:"order_id"`
	Cents    int64  `json:"cents"`
	Currency string `json:"currency"`
}

var payments = jobs.NewQueue[payment]("payments")

func paymentHandler() worker.Handler {
	return worker.Transactional(payments, pay, worker.MaxAttempts(maxAttempts), worker.Backoff(50*time.Millisecond, time.Second))
}

func pay(ctx context.Context, tx pgx.Tx, job *worker.Job[payment]) error {
	p := job.Payload
	tag, err := tx.Exec(ctx, `INSERT INTO ledger (order_id, usd_cents) SELECT $1, $2 * usd FROM rates WHERE currency = $3`,
		p.OrderID, p.Cents, p.Currency)
	if err == nil && tag.RowsAffected() == 0 {
		return fmt.Errorf("no exchange rate for %s", p.Currency)
	}
	return err
}

// A checkout is one transaction of the shop's.
type checkout struct {
	payment
	outcome outcome
}

type outcome int

const (
	ordinary   outcome = iota
	poisoned           // it commits, in a currency that has no rate
	repeated           // it commits, but its order was placed before
	rolledBack         // its order must never be paid
)

// checkouts returns transactions that commit n orders, with repeats and rollbacks among them.
func checkouts(n int) []checkout {
	var all []checkout
	for i := 1; i <= n; i++ {
		c := checkout{payment: payment{OrderID: int64(len(all) + 1), Cents: int64(500 + i*7919%20_000), Currency: "USD"}}
		switch {
		case i%500 == 125:
			c.Currency, c.outcome = "NOK", poisoned
		case i%250 == 0:
			c.Currency, c.outcome = "CHF", poisoned
		case i%3 == 0:
			c.Currency = "EUR"
		}
		all = append(all, c)
		switch i % 20 {
		case 7:
			all = append(all, checkout{c.payment, repeated})
		case 13:
			c.OrderID++
			all = append(all, checkout{c.payment, rolledBack})
		}
	}
	return all
}

// send runs each checkout as a transaction of its own, all in one round trip.
func send(ctx context.Context, pool *pgxpool.Pool, checkouts []checkout) error {
	var batch pgx.Batch
	for _, c := range checkouts {
		batch.Queue("BEGIN")
		batch.Queue(orderSQL, c.OrderID, c.Cents, c.Currency)
		batch.Queue(enqueueSQL, fmt.Sprintf(`{"order_id": %d, "cents": %d, "currency": %q}`, c.OrderID, c.Cents, c.Currency),
			fmt.Sprint("order-", c.OrderID))
		if c.outcome == rolledBack {
			batch.Queue("ROLLBACK")
		} else {
			batch.Queue("COMMIT")
		}
	}
	return pool.SendBatch(ctx, &batch).Close()
}
