package flow

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/engine/execute"
	"github.com/stintq/stint/internal/engine/job"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

// Handler works a queue's jobs as flows. It takes the options of [worker.Transactional], apart from
// [worker.Isolation] and [worker.Together]. MaxAttempts and Timeout count anew after each wait.
func Handler[A any](queue jobs.Queue[A], fn func(ctx context.Context, f *Flow, job *worker.Job[A]) error, options ...worker.Option) worker.Handler {
	plain := worker.Transactional(queue, func(context.Context, pgx.Tx, *worker.Job[A]) error { return nil }, options...)
	h, err := execute.Sealed(plain).Open()
	switch {
	case err != nil:
		return plain
	case fn == nil:
		h.Err = errors.New("the flow's function is nil")
	case h.BatchSize > 1:
		h.Err = errors.New("each leg of a flow is a transaction of its own; leave Together out")
	case h.Isolation != 0:
		h.Err = errors.New("a flow's legs are READ COMMITTED; leave Isolation out, or give it to a child's handler")
	}

	h.Flow, h.Advise = true, advise(h.Advise)
	h.Call = func(ctx context.Context, t *execute.Task) error {
		f, err := resume(t)
		if err != nil {
			return err
		}
		return f.conclude(fn(ctx, f, t.Attempts[0].Job.(*worker.Job[A])))
	}
	return worker.Handler(execute.Seal(*h))
}

// advise adds what errors mean to a flow to what they mean to any job.
func advise(usual func(error) job.Advice) func(error) job.Advice {
	return func(err error) job.Advice {
		if fatal, ok := errors.AsType[*fatalError](err); ok {
			return job.Advice{Reason: fatal.reason}
		}
		a := usual(err)
		_, refused := errors.AsType[*jobs.DeadError](err)
		final := refused || errors.Is(err, jobs.ErrCancelled) || errors.Is(err, ErrTimeout)
		if a.Permanent || final && a == (job.Advice{}) {
			a.Reason = job.ReasonUndone
		}
		return a
	}
}
