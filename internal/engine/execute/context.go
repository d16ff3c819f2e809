package execute

import (
	"context"
	"fmt"
	"time"

	"github.com/stintq/stint/internal/engine/job"
)

// handlerContext is a task seen as its handler's context. The context proper, with its
// timer and channel, is made when it is first asked for.
type handlerContext Task

func (c *handlerContext) Deadline() (time.Time, bool) { return c.deadline, true }
func (c *handlerContext) Done() <-chan struct{}       { return (*Task)(c).context().Done() }
func (c *handlerContext) Err() error                  { return (*Task)(c).context().Err() }
func (c *handlerContext) Value(key any) any           { return (*Task)(c).context().Value(key) }

func (t *Task) context() context.Context {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx == nil {
		ctx, cancel := context.WithCancelCause(&jobValues{Context: t.executor.BaseCtx, task: t})
		ctx, stopTimer := context.WithDeadline(ctx, t.deadline)
		t.ctx, t.cancel = ctx, func(why error) {
			cancel(why)
			stopTimer()
		}
		t.endContext()
	}
	return t.ctx
}

// endContext cancels the context, if there is one, as far as the task's state calls for
// it. A timeout is left to the deadline, which gives the error that handlers expect.
func (t *Task) endContext() {
	switch {
	case t.cancel == nil || t.interrupted == job.CauseTimeout:
	case t.interrupted != "":
		t.cancel(t.errorFor(t.interrupted))
	case t.returned:
		t.cancel(nil)
	}
}

// enter reports whether the handler may be called.
func (t *Task) enter() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entered = t.interrupted == ""
	return t.entered
}

func (t *Task) leave() {
	t.mu.Lock()
	defer t.mu.Unlock()
	// The handler may have seen the deadline pass before the worker did.
	if t.failure.Cause != "" && t.interrupted == "" && !time.Now().Before(t.deadline) {
		t.interrupted = job.CauseTimeout
	}
	t.returned = true
	t.endContext()
}

// Interrupt ends the handler's context. Only the first cause counts.
func (t *Task) Interrupt(why job.Cause) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.interrupted != "" || t.returned {
		return
	}
	t.interrupted = why
	t.endContext()
	go t.abandonSoon(t.entered)
}

func (t *Task) errorFor(interrupted job.Cause) error {
	switch interrupted {
	case job.CauseTimeout:
		return fmt.Errorf("timed out after %v", t.queue.Timeout)
	case job.CauseStop:
		return job.ErrStopped
	case job.CauseCancel:
		return t.executor.ErrCancelled
	}
	return job.ErrLeaseLost
}

// abandonSoon ends an interrupted handler's transaction, and decides the outcome without the handler if
// it has not returned in time. A task that has not entered its handler never will.
func (t *Task) abandonSoon(entered bool) {
	time.AfterFunc(job.AbandonAfter, func() {
		if why, first := t.takeEnding(); first {
			f := job.Fail(why, t.errorFor(why))
			if !entered {
				f = notSent(why, fmt.Errorf("%w while its payload was decoded and validated", f.Err))
			}
			t.end(f)
			t.executor.Slots.Abandon(t)
		}
	})
	t.abortTx()
}

func (t *Task) abortTx() {
	t.sessionMu.Lock()
	defer t.sessionMu.Unlock()
	if t.abort != nil {
		t.abort()
		t.abort = nil
	}
}

func (t *Task) setSession(s session, abort func()) {
	t.sessionMu.Lock()
	defer t.sessionMu.Unlock()
	t.session, t.abort = s, abort
}
