package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/e2e/chaos/check"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/migrations"
	"github.com/stintq/stint/schedule"
)

const (
	workers   = 3
	producers = 2

	lease          = 2 * time.Second
	handlerTimeout = time.Minute
	// meteredSlots is each worker's Concurrency for the queue with a rate.
	meteredSlots = 2
)

var errPlanned = errors.New("failed as planned")

type payload struct {
	N int64 `json:"n"`
	// Millis is how long the handler dawdles between its effect and its return.
	Millis int  `json:"millis,omitzero"`
	Flaky  bool `json:"flaky,omitzero"`  // fails its first attempt, after its effect
	Doomed bool `json:"doomed,omitzero"` // fails for good, after its effect
	Hooked bool `json:"hooked,omitzero"` // writes the ledger in OnSuccess
	Parent bool `json:"parent,omitzero"` // enqueues a follow-up
	Fickle bool `json:"fickle,omitzero"` // may be taken by a bulk cancel
	Eager  bool `json:"eager,omitzero"`  // tries to commit by itself in its first attempt

	After   []int64   `json:"after,omitzero"`   // the jobs that it waits for
	Expires time.Time `json:"expires,omitzero"` // its expiry
	Key     string    `json:"key,omitzero"`     // its unique or debounce key
	Pad     string    `json:"pad,omitzero"`     // makes a claim large

	// A flow's child or undo job has that flow's id, and what it is to write in the trail.
	Flow int64  `json:"flow,omitzero"`
	Step string `json:"step,omitzero"`
}

var (
	views     = jobs.NewQueue[payload]("views")
	charges   = jobs.NewQueue[payload]("charges")
	followUps = jobs.NewQueue[payload]("follow-ups")
	stock     = jobs.NewQueue[payload]("stock")
	transfers = jobs.NewQueue[payload]("transfers")
	reports   = jobs.NewQueue[payload]("reports")
	postings  = jobs.NewQueue[payload]("postings")
	exports   = jobs.NewQueue[payload]("exports")
	metered   = jobs.NewQueue[payload]("metered")
	ticks     = jobs.NewQueue[payload]("ticks")
	mail      = jobs.NewQueue[payload]("mail")
	payouts   = jobs.NewQueue[payload]("payouts")
	clicks    = jobs.NewQueue[payload]("clicks")
	entries   = jobs.NewQueue[payload]("entries")
	syncs     = jobs.NewQueue[payload]("syncs")
	drafts    = jobs.NewQueue[payload]("drafts")
	codes     = jobs.NewQueue[payload]("codes")
	hooks     = jobs.NewQueue[payload]("hooks")
	parts     = jobs.NewQueue[payload]("parts")
	deposits  = jobs.NewQueue[payload]("deposits")
	documents = jobs.NewQueue[payload]("documents")
	trips     = jobs.NewQueue[payload]("trips")
	legs      = jobs.NewQueue[payload]("legs")
	undos     = jobs.NewQueue[payload]("undos")
)

// rules are for the checker, and must agree with setUpSQL. The rate counts claims, and the ledger
// sees starts, so the burst grows by the jobs that can be claimed and not yet started.
var rules = map[string]check.Rules{
	"mail":    {AtLeastOnce: true},
	"payouts": {AtMostOnce: true},
	"drafts":  {Debounced: true},
	"trips":   {Steps: []string{"reserve", "charge", "ticket"}},
	"exports": {MaxRunning: 3, PerTenant: 2},
	"metered": {Rate: 20, Burst: 2 + workers*meteredSlots},
}

// The ledger has no unique index, so that nothing but stint stands between a job and a second effect.
const setUpSQL = `
CREATE TABLE orders (id bigint NOT NULL);
CREATE TABLE ledger (job_id bigint NOT NULL, started_at timestamptz NOT NULL, ended_at timestamptz NOT NULL);
CREATE TABLE trail (flow_id bigint NOT NULL, step text NOT NULL, at timestamptz NOT NULL);
CREATE ROLE app LOGIN PASSWORD '%s';
GRANT INSERT ON orders, ledger, trail TO app;
SELECT stint.grant_access('app', 'producer'), stint.grant_access('app', 'worker');
SELECT stint.configure_queue('exports', '{"max_running": 3, "max_running_per_tenant": 2}');
SELECT stint.configure_queue('metered', '{"rate": 20, "burst": 2}')`

const (
	pauseTicksSQL = `SELECT stint._pause_schedule('ticks')`
	drainedSQL    = `SELECT NOT EXISTS (SELECT FROM stint.jobs UNION ALL SELECT FROM stint._wait_notes UNION ALL SELECT ` + blockingDeadSQL + `)`
)

// breakages replace a function with one that breaks a rule, so as to see the checker notice.
var breakages = map[string]string{
	// Any attempt's acknowledgement succeeds, whoever holds the job.
	breakFence: rewrite("_acknowledge", " AND j._lease_token = token", "", "PERFORM stint._lease_lost(job_id)", "RETURN"),
	// A waiter goes once any of its blockers has ended.
	breakWait: rewrite("_check_waiter", "IF seen.holding IS NULL AND alone THEN", "IF true THEN"),
	// A waiter is not told of its last blocker's success.
	breakRelease: rewrite("_free_waiters", "BEGIN", "BEGIN RETURN;"),
	// No job expires, and no worker is told of an expiry.
	breakExpiry: rewrite("_sift", "IF late <> '{}' THEN", "IF false THEN") + ";" +
		rewrite("_expire_due", "EXIT WHEN batch = '{}'", "EXIT") + ";" + rewrite("_worker_details", "'options', j.options,", ""),
	// The first failure makes a dead letter.
	breakRetry: rewrite("_end_attempt", "BEGIN", `BEGIN verdict := '{"reason": "exhausted"}' || verdict;`),
	// The first step is undone first.
	breakUndo: rewrite("_advance_undo", "ORDER BY l.seq DESC", "ORDER BY l.seq"),
}

// rewrite is SQL that replaces, in the source of one of stint's functions, each text by the next.
func rewrite(function string, pairs ...string) string {
	source := fmt.Sprintf("pg_get_functiondef('stint.%s'::regproc)", function)
	for pair := range slices.Chunk(pairs, 2) {
		source = fmt.Sprintf("replace(%s, $a$%s$a$, $a$%s$a$)", source, pair[0], pair[1])
	}
	return "DO $do$ BEGIN EXECUTE " + source + "; END $do$"
}

// setUp makes the schema and the application's tables, and returns the program that processes are to start as.
func setUp(ctx context.Context, c *cluster, o options, log io.Writer) (program string, err error) {
	if o.Upgrade {
		program, err = installRelease(ctx, c, log)
	} else if program, err = os.Executable(); err == nil {
		err = setUpCurrent(ctx, c)
	}
	if err == nil {
		password, _ := c.address.Load().User.Password()
		err = c.query(ctx, fmt.Sprintf(setUpSQL, password)+";"+breakages[o.Break])
	}
	if err == nil && o.Citus {
		err = c.distribute(ctx)
	}
	return program, err
}

// setUpCurrent installs this tree's schema or upgrades to it, and sets what only it has. It can be repeated.
func setUpCurrent(ctx context.Context, c *cluster) error {
	pool, err := pgxpool.New(ctx, c.url())
	if err != nil {
		return err
	}
	defer pool.Close()
	if err := migrations.Up(ctx, pool); err != nil {
		return err
	}
	if err := jobs.Configure(ctx, pool, hooks.Name(), jobs.Changes{BreakAfter: new(3)}); err != nil {
		return err
	}
	_, err = schedule.Set(ctx, pool, schedule.Schedule{Name: "ticks", Cron: "@every 1s", Queue: "ticks", Missed: schedule.All, MaxMissed: 10_000})
	return err
}
