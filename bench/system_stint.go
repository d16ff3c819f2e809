package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/migrations"
	"github.com/stintq/stint/worker"
)

var stint = stintSystem("stint", "stint", map[string]settings{
	handlerNoop:  {Concurrency: 2000, Pool: 16},
	handlerTx:    {Pool: 17}, // handlers leave one connection free, which makes 16
	handlerBatch: {Concurrency: 4000, Pool: 10, Batch: 1000},
})

// stintDefaults has the zero worker.Config and pgxpool's own size. A batch handler must be given a size.
var stintDefaults = stintSystem("stint-defaults", "stint at its defaults", map[string]settings{
	handlerBatch: {Batch: 1000},
})

func stintSystem(name, title string, tuned map[string]settings) *system {
	return &system{
		name:   name,
		title:  title,
		driver: "stint",
		open: func(s spec, pool *pgxpool.Pool) (driver, error) {
			return &stintDriver{spec: s, pool: pool, queue: jobs.NewQueue[payload](s.Queues[0])}, nil
		},
		tuned:      tuned,
		fill:       fillStint,
		unfinished: "stint.jobs WHERE run_at < now() + interval '12 hours'",
		newest:     "id",
		payload:    "payload",
	}
}

func fillStint(b backlog) string {
	key := "'{}'"
	if b.keyed {
		key = "jsonb_build_object('idempotency_key', 'key-' || n)"
	}
	return fmt.Sprintf(`SELECT count(*) FROM stint.enqueue_many((
		SELECT jsonb_agg(jsonb_build_object('queue', 'q' || n %% %d, 'payload', jsonb_build_object('n', n)) || %s || %s)
		FROM generate_series($1::int, $2::int) AS n))`, max(1, b.queues), key, cmp.Or(b.options, "'{}'"))
}

// stintHandler makes one queue's handler, which calls mark for each job.
type stintHandler func(q jobs.Queue[payload], s spec, mark func(n int)) worker.Handler

// stintHandlers is keyed by spec.Handler. A workload's file may add its own in an init function.
var stintHandlers = map[string]stintHandler{
	handlerNoop: func(q jobs.Queue[payload], _ spec, mark func(int)) worker.Handler {
		return worker.AtLeastOnce(q, func(_ context.Context, job *worker.Job[payload]) error {
			mark(job.Payload.N)
			return nil
		})
	},
	handlerTx: func(q jobs.Queue[payload], s spec, mark func(int)) worker.Handler {
		return worker.Transactional(q, func(ctx context.Context, tx pgx.Tx, job *worker.Job[payload]) error {
			mark(job.Payload.N)
			_, err := tx.Exec(ctx, insertEffect, job.Payload.N)
			return err
		}, worker.Together(max(s.Batch, 1)))
	},
	handlerBatch: func(q jobs.Queue[payload], s spec, mark func(int)) worker.Handler {
		var options []worker.Option
		if s.InOrder {
			options = append(options, worker.InOrder())
		}
		return worker.TransactionalBatch(q, s.Batch, func(ctx context.Context, tx pgx.Tx, batch []*worker.Job[payload]) error {
			numbers := make([]int, len(batch))
			for i, job := range batch {
				numbers[i] = job.Payload.N
				mark(job.Payload.N)
			}
			_, err := tx.Exec(ctx, insertEffects, numbers)
			return err
		}, options...)
	},
}

type stintDriver struct {
	spec  spec
	pool  *pgxpool.Pool
	queue jobs.Queue[payload]
}

func (d *stintDriver) migrate(ctx context.Context) error { return migrations.Up(ctx, d.pool) }

func (d *stintDriver) work(ctx context.Context, mark func(int)) error {
	zerolog.SetGlobalLevel(zerolog.WarnLevel) // drops the lines for starting and stopping
	var handlers []worker.Handler
	for _, name := range d.spec.Queues {
		handlers = append(handlers, stintHandlers[d.spec.Handler](jobs.NewQueue[payload](name), d.spec, mark))
	}
	w, err := worker.New(d.pool, worker.Config{Concurrency: d.spec.Concurrency}, handlers...)
	if err != nil {
		return err
	}
	return w.Run(ctx)
}

func (d *stintDriver) enqueue(ctx context.Context, tx pgx.Tx, n int) error {
	var opts []jobs.Option
	if d.spec.Keyed {
		opts = append(opts, jobs.IdempotencyKey(keyFor(n)))
	}
	_, err := d.queue.Enqueue(ctx, tx, payload{n}, opts...)
	return err
}

func (d *stintDriver) enqueueMany(ctx context.Context, tx pgx.Tx, from, count int) error {
	items := make([]jobs.Item[payload], count)
	for i := range items {
		items[i].Payload.N = from + i
	}
	_, err := d.queue.EnqueueMany(ctx, tx, items)
	return err
}
