package flows

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/flow"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/stinttest"
	"github.com/stintq/stint/worker"
)

func database(t *testing.T) *pgxpool.Pool {
	t.Parallel()
	pool := stinttest.Database(t)
	_, err := pool.Exec(t.Context(), `CREATE TABLE stock AS SELECT 'vase' AS item, 1 AS units;
		CREATE TABLE accounts AS SELECT 'acme' AS name, false AS suspended`)
	if err != nil {
		t.Fatal(err)
	}
	return pool
}

func value[T any](t *testing.T, pool *pgxpool.Pool, query string) (v T) {
	if err := pool.QueryRow(t.Context(), query).Scan(&v); err != nil {
		t.Fatal(err)
	}
	return v
}

func TestAnOrderThatNobodyApprovesIsRefunded(t *testing.T) {
	pool, refunded := database(t), false
	run := stinttest.StartFlow(t, pool, flow.Handler(Orders, Fulfil), Order{1, "vase", 250_000},
		worker.Transactional(Releases, Release),
		stinttest.StandIn(Charges, func(Order) (string, error) { return "ch_1", nil }),
		stinttest.StandIn(Refunds, func(Order) (bool, error) { refunded = true; return true, nil }))
	run.Advance(72 * time.Hour)
	if state := run.Info().State; state != jobs.StateDiscarded || !refunded {
		t.Errorf("the order is %s, and refunded is %v", state, refunded)
	}
}

func TestAnOrderIsShippedOrLeavesNothingBehind(t *testing.T) {
	for refuses, want := range map[string]string{
		"nobody":    "succeeded: 250000 cents taken, 0 in stock",
		"charges":   "dead: 0 cents taken, 1 in stock",
		"shipments": "dead: 0 cents taken, 1 in stock",
	} {
		t.Run(refuses, func(t *testing.T) {
			pool := database(t)
			var taken atomic.Int64
			service := func(queue jobs.Queue[Order], sign int64) worker.Handler {
				return stinttest.StandIn(queue, func(o Order) (string, error) {
					if queue.Name() == refuses {
						return "", worker.Permanent(errors.New("refused"))
					}
					taken.Add(sign * o.Cents)
					return "ok", nil
				})
			}
			run := stinttest.StartFlow(t, pool, flow.Handler(Orders, Fulfil), Order{1, "vase", 250_000},
				worker.Transactional(Releases, Release), service(Charges, 1), service(Refunds, -1), service(Shipments, 0))
			if run.Info().State == jobs.StateWaiting {
				run.Signal("approved", Approval{By: "finance"})
			}
			got := fmt.Sprintf("%s: %d cents taken, %d in stock", run.Info().State, taken.Load(), value[int](t, pool, `SELECT units FROM stock`))
			if got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}

func TestDunningEndsWithAPaymentOrASuspension(t *testing.T) {
	for _, pays := range []bool{true, false} {
		t.Run(fmt.Sprint("pays=", pays), func(t *testing.T) {
			pool := database(t)
			run := stinttest.StartFlow(t, pool, flow.Handler(Overdue, Dun), Invoice{"acme", 900},
				stinttest.StandIn(Collections, func(Invoice) (string, error) { return "", worker.Permanent(errors.New("declined")) }))
			run.Advance(24 * time.Hour)
			reminders := 2
			if pays {
				run.Signal("paid", nil)
			} else {
				run.Advance(3 * 24 * time.Hour)
				run.Advance(7 * 24 * time.Hour)
				reminders++
			}
			suspended, sent := value[bool](t, pool, `SELECT suspended FROM accounts`), len(stinttest.Enqueued(t, pool, Reminders))
			if state := run.Info().State; state != jobs.StateSucceeded || suspended == pays || sent != reminders {
				t.Errorf("the flow is %s after %d reminders, and suspended is %v", state, sent, suspended)
			}
		})
	}
}
