package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/stderr"
	"github.com/stintq/stint/jobs"
)

// A Worker claims jobs from the queues it has a handler for, and runs them.
type Worker struct {
	pool     *pgxpool.Pool
	config   Config
	handlers []Handler
	name     string
	running  atomic.Bool
	current  atomic.Pointer[run]
}

// New checks its arguments and returns a Worker. It does no I/O. Its errors wrap
// [jobs.ErrInvalid].
func New(pool *pgxpool.Pool, config Config, handlers ...Handler) (*Worker, error) {
	config, err := config.withDefaults()
	if err == nil {
		err = checkHandlers(handlers)
	}
	if pool == nil {
		err = errors.New("the pool is nil")
	}
	if err != nil {
		return nil, fmt.Errorf("new worker: %w: %w", jobs.ErrInvalid, err)
	}
	host, _ := os.Hostname() // The name is only a label, and can do without.
	return &Worker{pool: pool, config: config, handlers: append([]Handler(nil), handlers...), name: fmt.Sprintf("%s:%d", host, os.Getpid())}, nil
}

func checkHandlers(handlers []Handler) error {
	if len(handlers) == 0 {
		return errors.New("there is no handler; pass one, such as worker.Transactional(queue, fn)")
	}
	seen := map[string]bool{}
	for _, h := range handlers {
		switch {
		case h.call == nil:
			return errors.New("a Handler is empty; make it with a function such as worker.Transactional")
		case h.err != nil:
			return fmt.Errorf("queue %.128q: %w", h.queue, h.err)
		case seen[h.queue]:
			return fmt.Errorf("queue %q has two handlers; give each its own queue", h.queue)
		}
		seen[h.queue] = true
	}
	return nil
}

// Run works jobs until ctx ends. Then it gives back the jobs it has not started, lets
// running handlers finish within [Config].ShutdownGrace, and interrupts the rest. It
// returns nil if every handler returned and every outcome was recorded.
//
// It fails at once if it cannot reach the database or the schema is too old. Once
// started it outlasts any outage. A Worker may be run again after Run returns.
func (w *Worker) Run(ctx context.Context) error {
	return w.work(ctx, false)
}

// Drain is like [Worker.Run], but also stops once none of its queues has a job that is
// due or running, here or on another worker. It does not wait for a backoff, a delay
// or a paused queue, but it does for a handler that returns [Unready]. If ctx ends first,
// it returns ctx's error.
func (w *Worker) Drain(ctx context.Context) error {
	return w.work(ctx, true)
}

func (w *Worker) work(ctx context.Context, drain bool) error {
	if !w.running.CompareAndSwap(false, true) {
		return errors.New("this Worker is running already; make another with worker.New")
	}
	defer w.running.Store(false)
	defer stderr.Log.Flush()

	r, err := start(ctx, w, drain)
	if err != nil {
		if ctx.Err() != nil && !drain {
			return nil
		}
		return fmt.Errorf("start worker: %w", err)
	}
	w.current.Store(r)
	defer w.current.Store(nil)
	drained := r.claimUntil(ctx)
	if err := r.stop(); err != nil || drained || !drain {
		return err
	}
	return ctx.Err()
}
