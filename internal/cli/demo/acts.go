package demo

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"
)

// producers is how many connections take orders at once.
const producers = 8

// stallTimeout is how long the ledger may stand still before the demo leaves the rest to the audit.
const stallTimeout = 30 * time.Second

const (
	deadSQL = `SELECT reason, attempts, last_error, count(*)
FROM stint.dead_letters GROUP BY 1, 2, 3 ORDER BY count(*) DESC`
	fixSQL    = `INSERT INTO rates VALUES ('CHF', 1.13), ('NOK', 0.09)`
	replaySQL = `SELECT stint.replay(id, note => 'rates added') FROM stint.dead_letters`
)

func (d *Demo) takeOrders(ctx context.Context) error {
	d.story.step("Enqueue %d payments, each in the transaction that stores its order", d.config.Payments)
	d.story.sql("BEGIN", orderSQL, enqueueSQL, "COMMIT")

	all := checkouts(d.config.Payments)
	var mu sync.Mutex
	sent, outcomes := 0, map[outcome]int{}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(producers)
	for chunk := range slices.Chunk(all, 100) {
		group.Go(func() error {
			if err := send(groupCtx, d.pool, chunk); err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			for _, c := range chunk {
				outcomes[c.outcome]++
			}
			sent += len(chunk)
			d.story.progress(sent, len(all), "transactions")
			return d.story.err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}

	var queued int
	if err := d.pool.QueryRow(ctx, `SELECT count(*) FROM stint.jobs`).Scan(&queued); err != nil {
		return err
	}
	d.story.say("Of %d transactions, %d rolled back and %d repeated an order.", sent, outcomes[rolledBack], outcomes[repeated])
	d.story.say("That left %d jobs. %d are poisoned by a currency with no exchange rate.", queued, outcomes[poisoned])
	return nil
}

func (d *Demo) payAndKill(ctx context.Context) error {
	d.story.step("Pay them with two worker processes, and kill one")
	for _, name := range []string{"worker A", "worker B"} {
		if err := d.startWorker(name); err != nil {
			return err
		}
	}
	if _, err := d.awaitPaid(ctx, d.config.Payments/2); err != nil {
		return err
	}
	if err := d.killOne(ctx, "ledger", func() error { return nil }); err != nil {
		return err
	}
	paid, err := d.awaitIdle(ctx)
	if err != nil {
		return err
	}
	var rescued int
	if err := d.pool.QueryRow(ctx, `SELECT count(*) FROM stint.all_jobs WHERE crashes > 0`).Scan(&rescued); err != nil {
		return err
	}
	d.story.say("The other worker rescued its %d jobs, and went on to %d paid.", rescued, paid)
	return nil
}

func (d *Demo) startWorker(name string) error {
	p, err := startProcess(d.config.Worker(), assignment{name, d.pool.Config().ConnString(), d.scratch.name})
	if err == nil {
		d.workers = append(d.workers, p)
		d.story.say("Started %s, pid %s.", name, strconv.Itoa(p.cmd.Process.Pid))
	}
	return err
}

// killOne locks a table for a moment, so that the worker is sure to die as it writes there. It calls locked meanwhile.
func (d *Demo) killOne(ctx context.Context, table string, locked func() error) error {
	return pgx.BeginFunc(ctx, d.pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `LOCK `+table+` IN SHARE MODE`); err != nil {
			return err
		}
		if err := locked(); err != nil {
			return err
		}
		victim, moment := d.workers[0], "with nothing left to do"
		_, err := d.await(ctx, func(_ int, busy bool) (bool, error) {
			var waiting []string
			err := d.pool.QueryRow(ctx, `SELECT array_agg(application_name) FROM pg_stat_activity
				WHERE datname = current_database() AND wait_event = 'relation'`).Scan(&waiting)
			for _, p := range d.workers {
				if slices.Contains(waiting, p.name) {
					victim, moment = p, "in mid-transaction, as it wrote to "+table
					return true, nil
				}
			}
			return !busy, err
		})
		if err != nil {
			return err
		}
		victim.kill()
		d.story.alarm("Killed %s with SIGKILL, %s.", victim.name, moment)
		return nil
	})
}

func (d *Demo) findDead(ctx context.Context) error {
	d.story.step("Find the dead letters")
	d.story.sql(deadSQL)
	rows, err := d.pool.Query(ctx, deadSQL)
	if err != nil {
		return err
	}
	table, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) ([]any, error) { return row.Values() })
	if err != nil {
		return err
	}
	d.story.table([]any{"REASON", "ATTEMPTS", "LAST ERROR", "COUNT"}, table)
	return nil
}

func (d *Demo) fixAndReplay(ctx context.Context) error {
	d.story.step("Fix the cause, and replay them")
	d.story.sql(fixSQL, replaySQL)
	if _, err := d.pool.Exec(ctx, fixSQL); err != nil {
		return err
	}
	replayed, err := d.pool.Exec(ctx, replaySQL)
	if err != nil {
		return err
	}
	if _, err := d.awaitIdle(ctx); err != nil {
		return err
	}
	var dead int
	if err := d.pool.QueryRow(ctx, `SELECT count(*) FROM stint.dead_letters`).Scan(&dead); err != nil {
		return err
	}
	d.story.say("Replayed %d jobs, which left %d dead letters.", replayed.RowsAffected(), dead)
	return nil
}

func (d *Demo) awaitPaid(ctx context.Context, target int) (int, error) {
	return d.await(ctx, func(paid int, busy bool) (bool, error) { return paid >= target || !busy, nil })
}

func (d *Demo) awaitIdle(ctx context.Context) (int, error) {
	return d.await(ctx, func(_ int, busy bool) (bool, error) { return !busy, nil })
}

// await shows the ledger growing until done says so or it stalls, and returns its size.
// busy says that some job is still live.
func (d *Demo) await(ctx context.Context, done func(paid int, busy bool) (bool, error)) (int, error) {
	last, movedAt := 0, time.Now()
	for {
		var paid int
		var busy bool
		err := d.pool.QueryRow(ctx, `SELECT count(*), EXISTS (SELECT FROM stint._live_jobs) FROM ledger`).Scan(&paid, &busy)
		if err != nil {
			return 0, err
		}
		if finished, err := done(paid, busy); finished || err != nil {
			return paid, err
		}
		for _, p := range d.workers {
			if err := p.failure(); err != nil {
				return 0, err
			}
		}
		if paid != last {
			last, movedAt = paid, time.Now()
		} else if time.Since(movedAt) > stallTimeout {
			d.story.alarm("Nothing has been paid for %v.", stallTimeout)
			return paid, nil
		}
		if d.story.progress(paid, d.config.Payments, "paid"); d.story.err != nil {
			return 0, d.story.err
		}
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}
