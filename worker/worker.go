package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/engine/execute"
	"github.com/stintq/stint/internal/stderr"
	"github.com/stintq/stint/jobs"
)

// A Worker claims jobs from the queues it has a handler for, and runs them.
type Worker struct {
	pool     *pgxpool.Pool
	config   Config
	handlers []*execute.Handler
	name     string
	running  atomic.Bool
	current  atomic.Pointer[engine]
}

// New checks its arguments and returns a Worker. It does no I/O. Its errors wrap
// [jobs.ErrInvalid].
func New(pool *pgxpool.Pool, config Config, handlers ...Handler) (*Worker, error) {
	config, err := config.withDefaults()
	var opened []*execute.Handler
	if err == nil {
		opened, err = openHandlers(handlers)
	}
	if pool == nil {
		err = errors.New("the pool is nil")
	}
	if err != nil {
		return nil, fmt.Errorf("new worker: %w: %w", jobs.ErrInvalid, err)
	}
	host, _ := os.Hostname() // The name is only a label, and can do without.
	return &Worker{pool: pool, config: config, handlers: opened, name: fmt.Sprintf("%s:%d", host, os.Getpid())}, nil
}

func openHandlers(handlers []Handler) (opened []*execute.Handler, _ error) {
	if len(handlers) == 0 {
		return nil, errors.New("there is no handler; pass one, such as worker.Transactional(queue, fn)")
	}
	seen := map[string]bool{}
	for _, sealed := range handlers {
		h, err := execute.Sealed(sealed).Open()
		if err != nil {
			return nil, err
		}
		if seen[h.Name] {
			return nil, fmt.Errorf("queue %q has two handlers; give each its own queue", h.Name)
		}
		opened, seen[h.Name] = append(opened, h), true
	}
	return opened, nil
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

	e, err := w.start(ctx, drain)
	if err != nil {
		if ctx.Err() != nil && !drain {
			return nil
		}
		return fmt.Errorf("start worker: %w", err)
	}
	w.current.Store(e)
	defer w.current.Store(nil)
	defer context.AfterFunc(ctx, e.slots.Close)() // A claim may take a while to return.
	drained := e.claimer.Run(ctx, drain)
	if err := e.stop(w.config.ShutdownGrace); err != nil || drained || !drain {
		return err
	}
	return ctx.Err()
}

// Ready returns nil unless the worker has stepped back from a queue, because its handler
// returned [Unready] or no connection could be opened for its transaction. The error names
// each such queue and its cause. A queue is ready again once a call of its handler ends in
// any other way, or the fault has not recurred for a minute.
//
// It does no I/O, and may be called from any goroutine, such as a health check's.
func (w *Worker) Ready() error {
	if e := w.current.Load(); e != nil {
		return e.executor.Ready()
	}
	return nil
}

// Health is what [Worker.Health] reports.
type Health struct {
	// Live says that the worker is running, and that its loops turn. An outage of the database leaves it
	// true, so a restart can help if it stays false. Stuck then says what a loop has stopped doing.
	Live  bool
	Stuck string
	// Connected says that the database answered the worker's latest call.
	Connected bool
}

// Health does no I/O, and may be called from any goroutine. A loop counts as stuck after four leases, as
// when OnEvent or the logger blocks for that long. A handler that hangs does not count.
func (w *Worker) Health() Health {
	e := w.current.Load()
	if e == nil {
		return Health{}
	}
	stuck := slices.Compact(slices.Sorted(slices.Values(e.pools.Stuck())))
	return Health{Live: len(stuck) == 0, Stuck: strings.Join(stuck, ", "), Connected: e.pools.Reached()}
}
