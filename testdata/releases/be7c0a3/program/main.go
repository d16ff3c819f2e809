// Program uses stint as this release's manual says to: from Go, from SQL, and through the command
// and a config file. Built with the release, it printed output.txt.
//
// It runs in this folder, with "stint" in PATH and an empty database in DATABASE_URL.
package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/stintq/stint/dashboard"
	"github.com/stintq/stint/inspect"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/metrics"
	"github.com/stintq/stint/migrations"
	"github.com/stintq/stint/schedule"
	"github.com/stintq/stint/tracing"
	"github.com/stintq/stint/worker"
)

type Charge struct {
	OrderID int64 `json:"order_id"`
	Cents   int64 `json:"cents"`
}

func (c Charge) Validate() error {
	if c.Cents <= 0 {
		return errors.New("cents must be positive")
	}
	return nil
}

type Receipt struct {
	OrderID int64 `json:"order_id"`
}

var (
	charges   = jobs.NewQueue[Charge]("charges")
	receipts  = jobs.NewQueue[Receipt]("receipts")
	payouts   = jobs.NewQueue[Receipt]("payouts")
	stock     = jobs.NewQueue[Receipt]("stock")
	reports   = jobs.NewQueue[Receipt]("reports")
	orderPaid = jobs.NewTopic[Receipt]("order.paid")

	ctx  = context.Background()
	pool = get(pgxpool.New(ctx, os.Getenv("DATABASE_URL")))
	db   = stdlib.OpenDBFromPool(pool)
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func get[T any](value T, err error) T {
	check(err)
	return value
}

func show(query string) {
	for _, row := range get(pgx.CollectRows(get(pool.Query(ctx, `SELECT r::text FROM (`+query+`) AS r`)), pgx.RowTo[string])) {
		fmt.Println(row)
	}
}

func postCharge(ctx context.Context, tx pgx.Tx, job *worker.Job[Charge]) error {
	if job.Payload.Cents > 1000 {
		return worker.Permanent(errors.New("over the limit"))
	}
	if _, err := tx.Exec(ctx, `INSERT INTO ledger VALUES ($1, $2)`, job.Payload.OrderID, job.Payload.Cents); err != nil {
		return err
	}
	job.SetResult(job.Payload.Cents)
	_, err := orderPaid.Publish(ctx, tx, Receipt{job.Payload.OrderID}, jobs.IdempotencyKey(fmt.Sprintf("order-%d-paid", job.Payload.OrderID)))
	return err
}

func sendReceipt(ctx context.Context, job *worker.Job[Receipt]) error {
	if job.LastCheckpoint == nil {
		return errors.Join(job.Checkpoint(ctx, job.OutboundKey), errors.New("mailbox full"))
	}
	job.SetResult(map[string]bool{"same_key": string(job.LastCheckpoint) == `"`+job.OutboundKey+`"`, "flagged": job.PossibleDuplicate})
	job.OnSuccess(func(ctx context.Context, tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `INSERT INTO done VALUES ('receipt', $1)`, job.Payload.OrderID)
		return err
	})
	return nil
}

func payOut(_ context.Context, job *worker.Job[Receipt]) error {
	if job.Attempt == 1 {
		return worker.NotSent(errors.New("connection refused"))
	}
	return errors.New("the bank hung up")
}

func reserve(ctx context.Context, tx *sql.Tx, job *worker.Job[Receipt]) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO done VALUES ('stock', $1)`, job.Payload.OrderID)
	return err
}

func report(ctx context.Context, tx pgx.Tx, batch []*worker.Job[Receipt]) error {
	for _, job := range batch {
		if _, err := tx.Exec(ctx, `INSERT INTO done VALUES ('report', $1)`, job.Payload.OrderID); err != nil {
			return err
		}
	}
	return nil
}

func awaitNoneLive() {
	for live := true; live; time.Sleep(10 * time.Millisecond) {
		check(pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM stint.jobs)`).Scan(&live))
	}
}

func inGo() {
	get(orderPaid.Subscribe(ctx, pool, receipts))
	get(orderPaid.Subscribe(ctx, pool, stock))
	check(jobs.Configure(ctx, pool, payouts.Name(), jobs.Changes{MaxRunning: new(1), Owner: new("finance")}))

	var first jobs.Ref
	check(pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) (err error) {
		first, err = charges.Enqueue(jobs.WithHook(ctx, tracing.Hook(tracing.Config{})), tx, Charge{1, 500},
			jobs.IdempotencyKey("order-1"), jobs.CorrelationID("request-1"), jobs.Priority(-1), jobs.MaxAttempts(3),
			jobs.Metadata(map[string]string{"user": "ann"}), jobs.OrderingKey("account-1"), jobs.Tenant("acme"))
		return err
	}))
	again := get(charges.Enqueue(ctx, pool, Charge{1, 500}, jobs.IdempotencyKey("order-1")))
	fmt.Println("repeated:", again == jobs.Ref{ID: first.ID, Duplicate: true, State: jobs.StateReady})
	_, err := charges.Enqueue(ctx, pool, Charge{2, 0})
	fmt.Println("invalid:", errors.Is(err, jobs.ErrInvalid))
	large, payout := get(charges.Enqueue(ctx, pool, Charge{2, 5000})), get(payouts.Enqueue(ctx, pool, Receipt{1}))
	later := get(receipts.Enqueue(ctx, pool, Receipt{9}, jobs.Delay(24*time.Hour)))
	fmt.Println("tomorrow's:", later.State, get(jobs.Cancel(ctx, pool, later.ID)))
	get(stock.Enqueue(ctx, pool, Receipt{7}, jobs.DebounceKey("basket")))
	get(stock.Enqueue(ctx, pool, Receipt{8}, jobs.DebounceKey("basket")))
	tx := get(db.BeginTx(ctx, nil))
	get(reports.EnqueueMany(ctx, jobs.SQL(tx), []jobs.Item[Receipt]{{Payload: Receipt{1}}, {Payload: Receipt{2}}}))
	check(tx.Commit())
	get(schedule.Set(ctx, pool, schedule.Schedule{Name: "report", Cron: "0 3 29 2 *", Queue: reports.Name(), Payload: Receipt{3}}))
	get(schedule.Run(ctx, pool, "report"))

	quick := worker.Backoff(time.Millisecond, 10*time.Millisecond)
	w := get(worker.New(pool, worker.Config{Middleware: []worker.Middleware{tracing.Middleware(tracing.Config{})}},
		worker.Transactional(charges, postCharge, worker.Timeout(30*time.Second)),
		worker.AtLeastOnce(receipts, sendReceipt, quick, worker.MaxAttempts(5), worker.Concurrency(10)),
		worker.AtMostOnce(payouts, payOut, quick),
		worker.TransactionalSQL(stock, db, reserve),
		worker.TransactionalBatch(reports, 10, report)))
	running, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() { stopped <- w.Run(running) }()

	fmt.Println("result:", get(jobs.Wait[int64](ctx, pool, first.ID)))
	for _, id := range []int64{large.ID, payout.ID} {
		_, err := jobs.Wait[int64](ctx, pool, id)
		dead, _ := errors.AsType[*jobs.DeadError](err)
		fmt.Println("dead:", dead.Reason, dead.Attempts, dead.LastError)
	}
	fmt.Println("needs force:", errors.Is(jobs.Replay(ctx, pool, payout.ID), jobs.ErrNeedsForce))
	check(jobs.Resolve(ctx, pool, payout.ID, "paid", jobs.Note("on the statement")))
	check(jobs.Replay(ctx, pool, large.ID, jobs.NewPayload(Charge{2, 50})))
	awaitNoneLive()
	stop()
	check(<-stopped)

	fmt.Println("traced jobs:", get(inspect.Trace(ctx, pool, "request-1")).Jobs)
	for path, handler := range map[string]http.Handler{
		"/": dashboard.New(pool, dashboard.Config{}), "/metrics": metrics.Handler(pool, metrics.Config{}),
	} {
		page := httptest.NewRecorder()
		handler.ServeHTTP(page, httptest.NewRequest(http.MethodGet, path, nil))
		fmt.Println("page:", page.Code)
	}
}

func inSQL() {
	show(`SELECT stint.enqueue('ledger', '{"cents": 42}', idempotency_key => 'order-42') = stint.enqueue('ledger', idempotency_key => 'order-42')`)
	show(`SELECT duplicate, state FROM stint.enqueue_many('[
		{"queue": "ledger", "payload": {"cents": 42}, "idempotency_key": "order-42"},
		{"queue": "ledger", "payload": {"cents": 0}},
		{"queue": "later", "delay": "5 minutes"},
		{"queue": "later", "run_at": "2999-03-04T09:00:00Z", "priority": 10}]')`)
	show(`SELECT stint.cancel(id, note => 'not needed') FROM stint.jobs WHERE queue = 'later'`)
}

func stint(args ...string) []byte {
	cmd := exec.Command("stint", args...)
	cmd.Stderr = os.Stderr
	return get(cmd.Output())
}

func withTheCommand() {
	hooks := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		check(json.NewEncoder(w).Encode(map[string]any{
			"path": r.URL.Path, "body": json.RawMessage(get(io.ReadAll(r.Body))), "queue": r.Header.Get("Stint-Queue"),
			"authorized": r.Header.Get("Authorization") == "Bearer example-token", "signed": r.Header.Get("Webhook-Signature") != "",
			"keyed": len(r.Header.Get("Idempotency-Key")) == 36,
		}))
	}))
	defer hooks.Close()
	check(os.Setenv("HOOKS_URL", hooks.URL))
	check(os.Setenv("API_TOKEN", "example-token"))
	check(os.Setenv("WEBHOOK_SECRET", "whsec_YW4gZXhhbXBsZSBzZWNyZXQgb2YgMzIgYnl0ZXMgLi4="))

	stint("work", "--config", "stint.yaml", "--check")
	stint("enqueue", "thumbnails", `{"image": 1}`, "--idempotency-key", "image-1")
	stint("enqueue", "thumbnails")
	stint("work", "--drain")
	stint("publish", "page.viewed", `{"page": "/home"}`)
	stint("schedule", "run", "leap_night")
	stint("replay", "--queue", "thumbnails", "--yes")
	stint("work", "--drain")
	stint("discard", "--queue", "thumbnails", "--yes")
	stint("status", "--json")
}

func main() {
	check(migrations.Up(ctx, pool))
	get(pool.Exec(ctx, `
		CREATE TABLE ledger (order_id bigint, cents bigint);
		CREATE TABLE done (what text, order_id bigint);
		CREATE TABLE views (page text);
		CREATE TABLE sessions AS SELECT now() + days * interval '1 day' AS expires_at FROM unnest('{-1,1}'::integer[]) AS days;
		CREATE FUNCTION post_to_ledger(jsonb) RETURNS bigint LANGUAGE sql
		AS $$ INSERT INTO ledger VALUES (0, ($1->>'cents')::bigint) RETURNING cents $$`))
	inGo()
	inSQL()
	withTheCommand()

	show(`SELECT * FROM ledger ORDER BY order_id`)
	show(`SELECT * FROM done ORDER BY what, order_id`)
	show(`SELECT page, (SELECT count(*) FROM sessions) FROM views`)
	show(`SELECT queue, state, attempts, idempotency_key, result FROM stint.all_jobs ORDER BY queue, state COLLATE "C", idempotency_key`)
	show(`SELECT name, owner, max_running, max_running_per_tenant, rate, burst, limit_group, extract(epoch FROM max_debounce), hold_on_dead,
		on_dead, extract(epoch FROM keep_finished), extract(epoch FROM keep_keys)
		FROM stint.queues WHERE name IN ('charges', 'ledger', 'payouts') ORDER BY name`)
	show(`SELECT name, cron, zone, queue, payload, missed, max_missed, skip_if_unfinished, source FROM stint.schedules ORDER BY name`)
}
