package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/flow"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

type payload struct {
	N       int    `json:"n"`
	Padding string `json:"padding"`
}

var queues = []jobs.Queue[payload]{
	jobs.NewQueue[payload]("transactional"),
	jobs.NewQueue[payload]("batch"),
	jobs.NewQueue[payload]("at_least_once"),
	jobs.NewQueue[payload]("at_most_once"),
	flows,
}

var flows = jobs.NewQueue[payload]("flows")

// A load is a producer and a worker. Every job succeeds in the end, because dead letters are
// kept until a person deals with them.
type load struct {
	pool   *pgxpool.Pool
	worker *worker.Worker

	enqueued, succeeded, errors, panics atomic.Int64
}

func newLoad(ctx context.Context, pool *pgxpool.Pool) (l *load, err error) {
	for _, q := range queues {
		_, err := pool.Exec(ctx, `SELECT stint.configure_queue($1, '{"keep_finished": "30 seconds", "keep_keys": "1 minute"}')`, q.Name())
		if err != nil {
			return nil, err
		}
	}
	l = &load{pool: pool}
	config := worker.Config{Logger: new(zerolog.New(io.Discard)), OnEvent: func(e worker.Event) {
		if e.Kind == worker.EventSucceeded {
			l.succeeded.Add(1)
		}
	}}
	soon := worker.Backoff(100*time.Millisecond, time.Second)
	l.worker, err = worker.New(pool, config,
		worker.Transactional(queues[0], func(ctx context.Context, tx pgx.Tx, job *worker.Job[payload]) error {
			if _, err := tx.Exec(ctx, `SELECT $1::bigint`, job.ID); err != nil {
				return err
			}
			return l.handle(job, true)
		}, soon),
		worker.TransactionalBatch(queues[1], 50, func(_ context.Context, _ pgx.Tx, batch []*worker.Job[payload]) error {
			for _, job := range batch {
				if err := l.handle(job, true); err != nil {
					return err
				}
			}
			return nil
		}, soon),
		worker.AtLeastOnce(queues[2], func(_ context.Context, job *worker.Job[payload]) error { return l.handle(job, true) }, soon),
		worker.AtMostOnce(queues[3], func(_ context.Context, job *worker.Job[payload]) error {
			return worker.NotSent(l.handle(job, false))
		}, soon),
		flow.Handler(flows, l.flow, soon),
	)
	return l, err
}

// flow has a step, a child, a signal and a sleep. Its child is a job like those that produce makes.
func (l *load) flow(ctx context.Context, f *flow.Flow, job *worker.Job[payload]) error {
	if _, err := flow.Step(ctx, f, "signal", func(ctx context.Context, tx pgx.Tx) (string, error) {
		return job.Payload.Padding, jobs.Signal(ctx, tx, job.ID, "go on", true)
	}, flow.Undo(queues[0], payload{})); err != nil {
		return err
	}
	if _, err := flow.Call[int](ctx, f, "child", queues[0], job.Payload); err != nil {
		return err
	}
	if _, err := flow.Await[bool](ctx, f, "go on", time.Hour); err != nil {
		return err
	}
	return flow.Sleep(ctx, f, "rest", time.Second)
}

// handle fails the first attempt of one job in 11, and panics in that of one in 31.
func (l *load) handle(job *worker.Job[payload], mayPanic bool) error {
	switch n := job.Payload.N; {
	case job.Attempt > 1:
	case n%11 == 0:
		l.errors.Add(1)
		return fmt.Errorf("job %d fails once", n)
	case n%31 == 0 && mayPanic:
		l.panics.Add(1)
		panic(n)
	}
	job.SetResult(job.Payload.N)
	return nil
}

// produce gives a third of the jobs an idempotency key, and a fifth an ordering key.
func (l *load) produce(ctx context.Context, length time.Duration, rate int) error {
	const perCall = 10
	ticker := time.NewTicker(perCall * time.Second / time.Duration(rate))
	defer ticker.Stop()
	for n, end := 0, time.Now().Add(length); (<-ticker.C).Before(end); {
		queue := queues[n/perCall%len(queues)]
		items := make([]jobs.Item[payload], perCall)
		for i := range items {
			n++
			items[i].Payload = payload{n, strings.Repeat("x", 200)}
			if n%3 == 0 {
				items[i].Options = append(items[i].Options, jobs.IdempotencyKey(rand.Text()))
			}
			if n%5 == 0 {
				items[i].Options = append(items[i].Options, jobs.OrderingKey(strconv.Itoa(n/100)))
			}
		}
		if _, err := queue.EnqueueMany(ctx, l.pool, items); err != nil {
			return err
		}
		if l.enqueued.Add(perCall); queue == flows {
			l.enqueued.Add(perCall) // their children
		}
	}
	return nil
}

func (l *load) awaitEnd(ctx context.Context) error {
	for deadline := time.Now().Add(time.Minute); l.succeeded.Load() != l.enqueued.Load(); time.Sleep(100 * time.Millisecond) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return errors.Join(ctx.Err(), fmt.Errorf("%d jobs were enqueued, and %d succeeded", l.enqueued.Load(), l.succeeded.Load()))
		}
	}
	return nil
}
