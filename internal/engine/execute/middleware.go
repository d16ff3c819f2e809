package execute

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/stintq/stint/internal/engine/job"
)

// Middleware runs around a handler, as worker.Middleware describes.
type Middleware func(ctx context.Context, a *job.Attempt, next func(context.Context) error) error

var (
	errNextUnfinished = errors.New("the first call of next did not return")
	errOverruled      = errors.New("one job's middleware decided for its whole batch")
)

// callMiddleware calls the handler inside the middleware.
func (t *Task) callMiddleware(ctx context.Context) error {
	if len(t.executor.Middleware) == 0 {
		return t.callHandler(ctx)
	}
	c := &chain{task: t, middleware: t.executor.Middleware}
	err := c.from(ctx, 0)
	if err == nil && len(t.Attempts) > 1 && int(c.passed.Load()) != c.length()+1 {
		return errOverruled
	}
	return err
}

// A chain is one task's way to its handler: all of the middleware for each job in turn.
type chain struct {
	task       *Task
	middleware []Middleware
	// passed counts the steps that returned nil, the handler among them.
	passed atomic.Int64
}

func (c *chain) length() int { return len(c.middleware) * len(c.task.Attempts) }

func (c *chain) from(ctx context.Context, step int) (err error) {
	if n := len(c.middleware); step == c.length() {
		err = c.task.callHandler(ctx)
	} else {
		err = c.middleware[step%n](ctx, c.task.Attempts[step/n], c.next(step+1))
	}
	if err == nil {
		c.passed.Add(1)
	}
	return err
}

func (c *chain) next(step int) func(context.Context) error {
	var once sync.Once
	err := errNextUnfinished
	return func(ctx context.Context) error {
		once.Do(func() { err = c.from(ctx, step) })
		return err
	}
}
