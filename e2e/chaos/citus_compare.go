package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/inspect"
	"github.com/stintq/stint/worker"
)

const (
	// Ids 1 to 8 fall in shards of both nodes.
	spreadTablesSQL = `CREATE TABLE near (id bigint, job_id bigint); CREATE TABLE far (LIKE near); SELECT create_distributed_table('far', 'id')`
	oneShardSQL     = `INSERT INTO far VALUES ($1, $1)`
	bothNodesSQL    = `INSERT INTO far VALUES (1, $1), (2, $1), (3, $1), (4, $1), (5, $1), (6, $1), (7, $1), (8, $1)`
)

// compareCitus checks, with no faults, what stint relies on in a two-phase commit, and then times that commit.
func compareCitus(ctx context.Context, out io.Writer) (err error) {
	c, err := startCluster(ctx, true)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.close()) }()
	// With recovery off, pg_dist_transaction keeps a row for each transaction that a node has prepared.
	if err := errors.Join(setUpCurrent(ctx, c), c.query(ctx, pauseTicksSQL), c.query(ctx, spreadTablesSQL),
		c.query(ctx, `ALTER SYSTEM SET citus.recover_2pc_interval = -1`), c.query(ctx, `SELECT pg_reload_conf()`)); err != nil {
		return err
	}
	pool, err := pgxpool.New(ctx, c.url()+"&pool_max_conns=17")
	if err != nil {
		return err
	}
	defer pool.Close()
	for _, step := range []struct {
		name string
		run  func() error
	}{
		{"an enqueue beside a write to one shard commits in two phases, and its NOTIFY arrives", func() error { return checkNotify(ctx, pool) }},
		{"so does an acknowledgement", func() error { return checkAcknowledgement(ctx, pool) }},
		{"at each isolation level, a savepoint and an early COMMIT leave no trace", func() error { return checkHandlers(ctx, pool) }},
		{"doctor names a transaction that is stuck on a node", func() error { return checkDoctor(ctx, pool, c.nodes[0].URL()) }},
	} {
		if err := step.run(); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
		fmt.Fprintln(out, "ok:", step.name)
	}
	return timeCommits(ctx, out, pool)
}

func checkNotify(ctx context.Context, pool *pgxpool.Pool) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	listener, err := pgx.ConnectConfig(ctx, pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close(ctx) }()
	if _, err := listener.Exec(ctx, `LISTEN stint`); err != nil {
		return err
	}
	if err := wantPrepared(ctx, pool, func() error {
		return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			ref, err := mail.Enqueue(ctx, tx, payload{})
			if err == nil {
				_, err = tx.Exec(ctx, oneShardSQL, ref.ID)
			}
			return err
		})
	}); err != nil {
		return err
	}
	_, err = listener.WaitForNotification(ctx)
	return err
}

func checkAcknowledgement(ctx context.Context, pool *pgxpool.Pool) error {
	return wantPrepared(ctx, pool, func() error {
		_, err := drain(ctx, pool, 1, writer(oneShardSQL))
		return err
	})
}

// wantPrepared fails unless commit has one node prepare one transaction.
func wantPrepared(ctx context.Context, pool *pgxpool.Pool, commit func() error) error {
	var prepared int
	_, err := pool.Exec(ctx, `SELECT recover_prepared_transactions()`)
	if err = errors.Join(err, commit(), pool.QueryRow(ctx, `SELECT count(*) FROM pg_dist_transaction`).Scan(&prepared)); err == nil && prepared != 1 {
		err = fmt.Errorf("%d transactions were prepared", prepared)
	}
	return err
}

func writer(sql string) worker.Handler {
	return worker.Transactional(charges, func(ctx context.Context, tx pgx.Tx, job *worker.Job[payload]) error {
		_, err := tx.Exec(ctx, sql, job.ID)
		return err
	})
}

// checkHandlers has each job try to commit by itself, and then succeed with a part rolled back.
func checkHandlers(ctx context.Context, pool *pgxpool.Pool) error {
	const jobs = 20
	handler := func(ctx context.Context, tx pgx.Tx, job *worker.Job[payload]) error {
		_, err := tx.Exec(ctx, bothNodesSQL, job.ID)
		for _, sql := range []string{`SAVEPOINT s`, `UPDATE far SET job_id = 0 WHERE job_id = $1`, `ROLLBACK TO s`} {
			if err == nil {
				_, err = tx.Exec(ctx, strings.ReplaceAll(sql, "$1", fmt.Sprint(job.ID)))
			}
		}
		if err == nil && job.Attempt == 1 {
			_, err = tx.Exec(ctx, `COMMIT`)
		}
		return err
	}
	for i, level := range []pgx.TxIsoLevel{pgx.ReadCommitted, pgx.RepeatableRead, pgx.Serializable} {
		// One at a time, since the nodes find their conflicts only as they prepare.
		options := []worker.Option{worker.Isolation(level), worker.Backoff(time.Microsecond, time.Microsecond), worker.Concurrency(1)}
		if _, err := drain(ctx, pool, jobs, worker.Transactional(charges, handler, options...)); err != nil {
			return err
		}
		var once int
		err := pool.QueryRow(ctx, `SELECT count(*) FROM (SELECT job_id FROM far GROUP BY 1 HAVING count(*) = 8) AS f
			JOIN stint.finished_jobs AS j ON j.id = f.job_id AND j.state = 'succeeded' AND j.attempts = 2`).Scan(&once)
		if once -= i * jobs; once != jobs {
			return errors.Join(fmt.Errorf("at %s, %d of %d jobs had their effect once", level, once, jobs), err)
		}
	}
	return nil
}

// drain times so many jobs of the queue charges.
func drain(ctx context.Context, pool *pgxpool.Pool, jobs int, handler worker.Handler) (time.Duration, error) {
	if _, err := pool.Exec(ctx, fmt.Sprintf(`SELECT stint.enqueue('charges') FROM generate_series(1, %d)`, jobs)); err != nil {
		return 0, err
	}
	w, err := worker.New(pool, worker.Config{Logger: new(zerolog.Nop())}, handler)
	if err != nil {
		return 0, err
	}
	began := time.Now()
	err = w.Drain(ctx)
	return time.Since(began), err
}

func checkDoctor(ctx context.Context, pool *pgxpool.Pool, nodeURL string) (err error) {
	if err := queryAt(ctx, nodeURL, `BEGIN; SELECT pg_current_xact_id(); PREPARE TRANSACTION 'forgotten'`); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, queryAt(ctx, nodeURL, `ROLLBACK PREPARED 'forgotten'`)) }()
	if !eventually(ctx, 3*time.Minute, time.Second, func() bool {
		var diagnosis *inspect.Diagnosis
		diagnosis, err = inspect.Doctor(ctx, pool)
		return err != nil || slices.ContainsFunc(diagnosis.Findings, func(f inspect.Finding) bool {
			return f.Check == "stuck_on_node" && strings.Contains(f.Evidence, "forgotten")
		})
	}) {
		return errors.New("it has no such finding")
	}
	return err
}

// timeCommits prints the median of five rounds, in each of which the cases take turns.
func timeCommits(ctx context.Context, out io.Writer, pool *pgxpool.Pool) error {
	const jobs, rounds = 1500, 5
	cases := []struct {
		name, sql string
		rates     []float64
	}{
		{name: "on the coordinator", sql: `INSERT INTO near VALUES ($1, $1)`},
		{name: "in one shard", sql: oneShardSQL},
		{name: "on both nodes", sql: bothNodesSQL},
	}
	for i := range rounds * len(cases) {
		c := &cases[i%len(cases)]
		took, err := drain(ctx, pool, jobs, writer(c.sql))
		if err != nil {
			return err
		}
		c.rates = append(c.rates, jobs/took.Seconds())
	}
	for _, c := range cases {
		slices.Sort(c.rates)
		fmt.Fprintf(out, "an effect %s: %.0f jobs a second, %.2f×\n", c.name, c.rates[rounds/2], c.rates[rounds/2]/cases[0].rates[rounds/2])
	}
	return nil
}
