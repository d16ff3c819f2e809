// Write made database.sql and handled.jsonl, with this release's packages: see write.sh.
//
// "fill" leaves a job in every state, and exits while it holds leases. "finish" then runs every job
// that is left, and prints what each handler was given.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/migrations"
	"github.com/stintq/stint/schedule"
	"github.com/stintq/stint/worker"
)

var (
	ctx  = context.Background()
	pool = get(pgxpool.New(ctx, os.Getenv("DATABASE_URL")))
)

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func get[T any](value T, err error) T {
	must(err)
	return value
}

func exec(sql string, args ...any) { get(pool.Exec(ctx, sql, args...)) }

func await(sql string) {
	for done := false; !done; time.Sleep(10 * time.Millisecond) {
		must(pool.QueryRow(ctx, sql).Scan(&done))
	}
}

// A task tells the handlers of "fill" how to end.
type task struct {
	Do   string `json:"do"`
	Text string `json:"text,omitzero"`
}

func queue(name string) jobs.Queue[task] { return jobs.NewQueue[task](name) }

func add(name, do string, options ...jobs.Option) int64 {
	return get(queue(name).Enqueue(ctx, pool, task{Do: do}, options...)).ID
}

var hanging sync.WaitGroup

func outside(ctx context.Context, job *worker.Job[task]) error {
	job.SetResult(map[string]any{"entry": job.ID})
	switch job.Payload.Do {
	case "fail":
		return errors.New("status 503 for order 42")
	case "refuse":
		return worker.Permanent(errors.New("card declined"))
	case "back off":
		must(job.Checkpoint(ctx, map[string]int{"page": 3}))
		return worker.RetryAfter(24*time.Hour, errors.New("come back tomorrow"))
	case "snooze":
		return worker.Snooze(24 * time.Hour)
	case "lose the record":
		job.OnSuccess(func(context.Context, pgx.Tx) error { return errors.New("no such table") })
	case "hang":
		hanging.Done()
		select {}
	}
	return nil
}

func transactional(ctx context.Context, tx pgx.Tx, job *worker.Job[task]) error {
	if job.Payload.Do == "crash" {
		_, err := tx.Exec(ctx, `SELECT pg_terminate_backend(pg_backend_pid())`)
		return err
	}
	return outside(ctx, job)
}

func newWorker() *worker.Worker {
	quick := worker.Backoff(time.Millisecond, time.Millisecond)
	return get(worker.New(pool, worker.Config{Lease: 2 * time.Second},
		worker.Transactional(queue("ledger"), transactional, quick),
		worker.Transactional(queue("brief"), transactional, quick),
		worker.Transactional(queue("lines"), transactional, quick),
		worker.AtLeastOnce(queue("mail"), outside, quick),
		worker.AtLeastOnce(queue("limited"), outside, quick),
		worker.AtMostOnce(queue("payouts"), outside, quick)))
}

func everyOption(name string) []jobs.Option {
	return []jobs.Option{jobs.IdempotencyKey(name), jobs.Priority(-7), jobs.MaxAttempts(4), jobs.CorrelationID("request-" + name),
		jobs.Metadata(map[string]string{"user": "Zoë"}), jobs.OrderingKey("line-" + name), jobs.Tenant("acme")}
}

func configure() {
	must(migrations.Up(ctx, pool))
	for _, access := range []string{"producer", "worker", "reader", "operator"} {
		exec(fmt.Sprintf(`CREATE ROLE dumped_role_%s; SELECT stint.grant_access('dumped_role_%[1]s', '%[1]s')`, access))
	}
	must(jobs.Configure(ctx, pool, "limited", jobs.Changes{
		Owner: new("payments"), MaxRunning: new(5), MaxRunningPerTenant: new(2), Rate: new(500.5), Burst: new(50), LimitGroup: new("bank"),
		MaxDepth: new(1000), MaxDebounce: new(90 * 24 * time.Hour), KeepFinished: new(72 * time.Hour), KeepKeys: new(48 * time.Hour),
	}, jobs.Note("the bank's limits")))
	must(jobs.Configure(ctx, pool, "brief", jobs.Changes{KeepFinished: new(time.Second)}))
	must(jobs.Configure(ctx, pool, "lines", jobs.Changes{HoldOnDead: new(true)}))
	must(jobs.Configure(ctx, pool, "payouts", jobs.Changes{OnDead: new("follow_ups")}))
	must(jobs.Pause(ctx, pool, "paused"))
	exec(`SELECT stint.subscribe('order.paid', q) FROM unnest('{mail,brief,waiting}'::text[]) AS q`)
	exec(`SELECT stint.subscribe('order.refunded', 'waiting')`)

	// An application's own objects, which a migration must leave standing.
	exec(`
		CREATE VIEW public.my_jobs AS SELECT * FROM stint.all_jobs;
		CREATE VIEW public.my_keys AS SELECT * FROM stint.idempotency_keys;
		CREATE VIEW public.my_status AS SELECT * FROM stint.queue_status;
		CREATE FUNCTION public.remind(id bigint) RETURNS bigint LANGUAGE sql
		RETURN stint.enqueue('reminders', jsonb_build_object('order_id', id))`)
}

func fill() {
	configure()
	key, paid := jobs.IdempotencyKey, jobs.NewTopic[task]("order.paid")

	add("ledger", "succeed")
	add("ledger", "succeed", everyOption("succeeded")...)
	add("limited", "succeed", key("limited"), jobs.Tenant("acme"))
	add("brief", "succeed", key("pruned"))
	get(paid.Publish(ctx, pool, task{Do: "succeed"}, key("order-42")))
	add("ledger", "fail", jobs.MaxAttempts(2))
	add("ledger", "refuse", everyOption("permanent")...)
	add("ledger", "crash", key("crashed"))
	exec(`SELECT stint.enqueue('ledger', '{"do": 7}')`)
	add("mail", "fail", jobs.MaxAttempts(2), key("exhausted"))
	add("payouts", "fail", key("unknown"))
	add("payouts", "fail")
	add("payouts", "lose the record", key("unrecorded"))
	add("mail", "back off", key("backing-off"))
	add("mail", "back off")
	add("mail", "snooze")
	add("lines", "refuse", jobs.OrderingKey("held"))
	add("lines", "succeed", jobs.OrderingKey("held"), key("behind-a-dead-letter"))
	add("lines", "back off", jobs.OrderingKey("busy"))
	add("lines", "succeed", jobs.OrderingKey("busy"))
	discarded, erased := add("ledger", "refuse", key("discarded")), add("ledger", "succeed", key("erased"))
	resolved, forcedOut := add("payouts", "fail", key("resolved")), add("payouts", "fail", key("discarded-by-force"))
	forced, repaired := add("payouts", "fail", key("replayed-by-force")), add("mail", "refuse", key("repaired"))
	running, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() { stopped <- newWorker().Run(running) }()
	await(`SELECT count(*) = 14 FROM stint.dead_letters`)
	await(`SELECT count(*) = 2 FROM stint.jobs WHERE _parked`)
	stop()
	must(<-stopped)

	must(jobs.Discard(ctx, pool, discarded, jobs.Note("a test order")))
	must(jobs.Discard(ctx, pool, forcedOut, jobs.Force()))
	must(jobs.Erase(ctx, pool, erased))
	must(jobs.Resolve(ctx, pool, resolved, "paid by hand"))
	get(jobs.Cancel(ctx, pool, add("ledger", "succeed", key("cancelled"))))
	time.Sleep(time.Second)
	exec(`SELECT stint._prune(1000)`)

	june := schedule.Schedule{Name: "yearly", Cron: "0 3 1 6 *", Zone: "Europe/Berlin", Queue: "waiting", Payload: task{Do: "close"},
		Missed: schedule.All, MaxMissed: 3, SkipIfUnfinished: true}
	get(schedule.Set(ctx, pool, june))
	get(schedule.Run(ctx, pool, "yearly"))
	get(schedule.Set(ctx, pool, schedule.Schedule{Name: "paused", Cron: "@hourly", Queue: "waiting", Missed: schedule.None}))
	must(schedule.Pause(ctx, pool, "paused"))
	declared := schedule.Schedule{Name: "declared", Cron: "0 0 1 7 *", Queue: "waiting"}
	get(schedule.Declare(ctx, pool, "billing", declared, schedule.Schedule{Name: "removed", Cron: "@daily", Queue: "waiting"}))()
	get(schedule.Declare(ctx, pool, "billing", declared))

	hanging.Add(5)
	add("ledger", "hang", key("leased"))
	add("mail", "hang", key("leased"))
	add("payouts", "hang", key("leased"))
	add("limited", "hang", jobs.OrderingKey("leased"), jobs.Tenant("acme"))
	doomed := add("mail", "hang")
	go func() { must(newWorker().Run(ctx)) }()
	hanging.Wait()

	// The process exits right after this commit, so its worker acts on none of it.
	tx := get(pool.Begin(ctx))
	enqueue := func(name, text string, options ...jobs.Option) {
		get(queue(name).Enqueue(ctx, tx, task{Do: "succeed", Text: text}, options...))
	}
	get(tx.Exec(ctx, `SET LOCAL stint.notify = off`))
	get(jobs.Cancel(ctx, tx, doomed))
	must(jobs.Replay(ctx, tx, forced, jobs.Force(), jobs.Note("the bank has no record of it")))
	must(jobs.Replay(ctx, tx, repaired, jobs.NewPayload(task{Do: "succeed"})))
	enqueue("waiting", "é € 😀 ' \\ \n")
	enqueue("waiting", "", everyOption("ready")...)
	enqueue("waiting", "", jobs.Delay(24*time.Hour), key("scheduled"))
	enqueue("paused", "", key("paused"))
	enqueue("limited", "older", jobs.DebounceKey("doc-9"), jobs.Delay(time.Hour))
	enqueue("limited", "newer", jobs.DebounceKey("doc-9"), jobs.Delay(time.Hour))
	get(paid.Publish(ctx, tx, task{Do: "succeed"}, jobs.DebounceKey("order-43"), jobs.Delay(time.Hour)))
	enqueue("old_name", "", key("moved"))
	get(jobs.MoveQueue(ctx, tx, "old_name", "waiting"))
	get(queue("waiting").EnqueueMany(ctx, tx, []jobs.Item[task]{{Payload: task{Do: "succeed"}}, {Options: []jobs.Option{key("many")}}}))
	get(schedule.Set(ctx, tx, schedule.Schedule{Name: "often", Cron: "@every 1s", Queue: "ticks"}))
	must(tx.Commit(ctx))
}

func finish() {
	var mu sync.Mutex
	handled := map[int64]worker.JobInfo{}
	record := func(ctx context.Context, job *worker.JobInfo, next func(context.Context) error) error {
		mu.Lock()
		handled[job.ID] = *job
		mu.Unlock()
		return next(ctx)
	}
	var handlers []worker.Handler
	for _, name := range []string{"ledger", "brief", "lines", "mail", "limited", "payouts", "follow_ups", "paused", "waiting"} {
		handlers = append(handlers, worker.AtLeastOnce(jobs.NewQueue[json.RawMessage](name), func(context.Context, *worker.Job[json.RawMessage]) error { return nil }))
	}
	var last int64
	must(pool.QueryRow(ctx, `SELECT max(id) FROM stint.all_jobs`).Scan(&last))
	must(jobs.Resume(ctx, pool, "paused"))
	go func() {
		must(get(worker.New(pool, worker.Config{Middleware: []worker.Middleware{record}}, handlers...)).Run(ctx))
	}()
	await(`SELECT NOT EXISTS (SELECT FROM stint.jobs WHERE leased_until IS NOT NULL OR queue = 'follow_ups')`)
	exec(`UPDATE stint.jobs SET run_at = now() WHERE run_at > now()`)
	exec(`SELECT stint.replay(id, force => true) FROM stint.dead_letters`)
	await(`SELECT NOT EXISTS (SELECT FROM stint.jobs WHERE queue <> 'ticks')`)

	mu.Lock()
	out := json.NewEncoder(os.Stdout)
	for id := range last + 1 {
		if job, ok := handled[id]; ok {
			must(out.Encode(job))
		}
	}
}

func main() { map[string]func(){"fill": fill, "finish": finish}[os.Args[1]]() }
