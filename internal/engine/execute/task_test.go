package execute

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stintq/stint/internal/engine/job"
)

// endings stands in for the slots.
type endings struct {
	Slots
	got chan job.Ending
}

func (s endings) Ended(e job.Ending) { s.got <- e }

func TestAnInterruptedHandlerEndsWithThatCauseAndItsOwnAdvice(t *testing.T) {
	t.Parallel()
	h := &Handler{
		Queue:  job.DefaultQueue,
		Decode: func(*job.Attempt) (any, error) { return 1, nil },
		Advise: func(error) job.Advice { return job.Advice{NotSent: true} },
		Call: func(ctx context.Context, task *Task) error {
			task.Interrupt(job.CauseStop)
			return ctx.Err()
		},
	}
	slots := endings{got: make(chan job.Ending, 1)}
	e := New(Config{Handlers: []*Handler{h}, BaseCtx: t.Context(), Slots: slots, Report: func(job.EventKind, job.Ending) {}})
	e.NewTask([]*job.Attempt{{Info: job.Info{Queue: &h.Queue}}}, time.Now()).Run()
	if got := <-slots.got; got.Cause != job.CauseStop || !got.Advice.NotSent || !errors.Is(got.Err, job.ErrStopped) {
		t.Errorf("it ended with %+v", got.Failure)
	}
}
