package worker

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/stintq/stint/internal/correlation"
	"github.com/stintq/stint/jobs"
)

// abandonAfter is how long an interrupted handler gets to return and say what happened.
// Then its job's fate is decided without it, though it keeps its slot until it returns.
const abandonAfter = time.Second

// handlerContext is a task seen as its handler's context. The context proper, with its
// timer and channel, is made when it is first asked for.
type handlerContext task

func (c *handlerContext) Deadline() (time.Time, bool) { return c.deadline, true }
func (c *handlerContext) Done() <-chan struct{}       { return (*task)(c).context().Done() }
func (c *handlerContext) Err() error                  { return (*task)(c).context().Err() }
func (c *handlerContext) Value(key any) any           { return (*task)(c).context().Value(key) }

func (t *task) context() context.Context {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx == nil {
		ctx, cancel := context.WithCancelCause(&jobValues{Context: t.run.base, task: t})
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
func (t *task) endContext() {
	switch {
	case t.cancel == nil || t.interrupted == causeTimeout:
	case t.interrupted != "":
		t.cancel(t.interrupted.err(t))
	case t.returned:
		t.cancel(nil)
	}
}

// enter reports whether the handler may be called.
func (t *task) enter() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entered = t.interrupted == ""
	return t.entered
}

func (t *task) leave() {
	t.mu.Lock()
	defer t.mu.Unlock()
	// The handler may have seen the deadline pass before the worker did.
	if t.cause != "" && t.interrupted == "" && !time.Now().Before(t.deadline) {
		t.interrupted = causeTimeout
	}
	t.returned = true
	t.endContext()
}

// interrupt ends the handler's context. Only the first cause counts.
func (t *task) interrupt(why cause) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.interrupted != "" || t.returned {
		return
	}
	t.interrupted = why
	t.endContext()
	go t.run.cutOff(t, t.entered)
}

func (c cause) err(t *task) error {
	switch c {
	case causeTimeout:
		return fmt.Errorf("timed out after %v", t.queue.timeout)
	case causeStop:
		return ErrStopped
	case causeCancel:
		return jobs.ErrCancelled
	}
	return ErrLeaseLost
}

// cutOff ends an interrupted handler's transaction, and soon its say in the job's fate.
// A task that has not entered its handler never will.
func (r *run) cutOff(t *task, entered bool) {
	defer t.severNow()
	time.AfterFunc(abandonAfter, func() {
		if why, first := t.claimEnding(); first {
			err := why.err(t)
			if !entered {
				err = NotSent(fmt.Errorf("%w while its payload was decoded and validated", err))
			}
			r.hand(t, failure{why, err})
			r.slots.abandon(t)
		}
	})
}

func (t *task) severNow() {
	t.severMu.Lock()
	defer t.severMu.Unlock()
	if t.sever != nil {
		t.sever()
		t.sever = nil
	}
}

func (t *task) setSever(s session, sever func()) {
	t.severMu.Lock()
	defer t.severMu.Unlock()
	t.session, t.sever = s, sever
}

// claimEnding settles the race between a handler that returns and its being abandoned.
func (t *task) claimEnding() (interrupted cause, first bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	first, t.concluded = !t.concluded, true
	return t.interrupted, first
}

// jobValues answers with the job's correlation id and, made on demand, its logger.
type jobValues struct {
	context.Context
	task *task

	once   sync.Once
	logged context.Context
}

func (c *jobValues) Value(key any) any {
	attempts := c.task.attempts
	switch key {
	case correlation.Key{}:
		if len(attempts) == 1 {
			return attempts[0].info.CorrelationID
		}
		return nil
	case loggerKey:
		c.once.Do(func() { c.logged = c.task.run.loggerFor(attempts).WithContext(c.Context) })
		return c.logged.Value(key)
	}
	return c.Context.Value(key)
}
