package execute

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/engine/conn"
	"github.com/stintq/stint/internal/engine/job"
)

// runReporting runs a handler whose saves go to save, and returns how its job ended.
func runReporting(t *testing.T, timeout time.Duration, save func(context.Context, db.ReportParams) error, call func(*Task)) job.Ending {
	t.Helper()
	h := &Handler{
		Queue:  job.DefaultQueue,
		Decode: func(*job.Attempt) (any, error) { return 1, nil },
		Call: func(_ context.Context, task *Task) error {
			call(task)
			return nil
		},
	}
	h.Guarantee, h.Timeout = job.AtLeastOnce, timeout
	slots := endings{got: make(chan job.Ending, 1)}
	e := New(Config{
		Handlers: []*Handler{h}, BaseCtx: t.Context(), Slots: slots, SaveReport: save, Report: func(job.EventKind, job.Ending) {},
	})
	e.NewTask([]*job.Attempt{{Info: job.Info{Queue: &h.Queue}}}, time.Now()).Run()
	return <-slots.got
}

func TestProgressThatCouldNotBeStoredIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tried []int64
		runReporting(t, time.Minute, func(_ context.Context, p db.ReportParams) error {
			if tried = append(tried, p.Done); len(tried) == 1 {
				return errors.New("boom")
			}
			return nil
		}, func(task *Task) {
			_ = task.SetProgress(task.Attempts[0], 3, 10)
			time.Sleep(10 * reportEvery)
		})
		if len(tried) != 2 || tried[1] != 3 {
			t.Errorf("it tried to store %v, want 3 twice", tried)
		}
	})
}

func TestASlowSaveKeepsTheLogUnlessThatWouldFailTheJob(t *testing.T) {
	for name, c := range map[string]struct {
		timeout   time.Duration
		interrupt bool
		kept      bool
	}{
		"with time to spare":  {time.Minute, false, true},
		"near its timeout":    {2 * time.Second, false, false},
		"as its worker stops": {time.Minute, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				kept, began := false, time.Now()
				e := runReporting(t, c.timeout, func(ctx context.Context, _ db.ReportParams) error {
					kept = conn.Sleep(ctx, 3*time.Second, nil)
					return ctx.Err()
				}, func(task *Task) {
					if _, _ = task.reporter().Write([]byte("a line\n")); c.interrupt {
						task.Interrupt(job.CauseStop)
					}
				})
				if took := time.Since(began); kept != c.kept || e.Cause != "" || !c.kept && took >= job.AbandonAfter {
					t.Errorf("the log was kept: %t; the job ended after %v with %+v", kept, took, e.Failure)
				}
			})
		})
	}
}

// stuckSave never stores anything. It sends each call's context.
func stuckSave(calls chan<- context.Context) func(context.Context, db.ReportParams) error {
	return func(ctx context.Context, _ db.ReportParams) error {
		calls <- ctx
		<-ctx.Done()
		return ctx.Err()
	}
}

func TestAnEndingDoesNotWaitForProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := make(chan context.Context, 10)
		var saving context.Context
		runReporting(t, time.Minute, stuckSave(calls), func(task *Task) {
			_ = task.SetProgress(task.Attempts[0], 3, 10)
			saving = <-calls
		})
		if saving.Err() != nil {
			t.Error("the job ended only when its save had")
		}
		<-saving.Done()
	})
}

func TestAStuckSaveDoesNotHaveAnInterruptedHandlerAbandoned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := make(chan context.Context, 10)
		var interruptedAt time.Time
		e := runReporting(t, time.Minute, stuckSave(calls), func(task *Task) {
			_, _ = task.reporter().Write([]byte("a line\n"))
			<-calls
			interruptedAt = time.Now()
			task.Interrupt(job.CauseStop)
		})
		if took := time.Since(interruptedAt); e.Cause != "" || took >= job.AbandonAfter {
			t.Errorf("the job ended after %v with %+v", took, e.Failure)
		}
	})
}

func TestATaskThatOnlyCleansUpIsNotInItsHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var task *Task
		var during, after bool
		runReporting(t, time.Minute, func(context.Context, db.ReportParams) error {
			after = task.InHandler()
			return nil
		}, func(running *Task) {
			task, during = running, running.InHandler()
			_, _ = task.reporter().Write([]byte("a line\n"))
		})
		if !during || after {
			t.Errorf("InHandler is %t in the handler, and %t after it", during, after)
		}
	})
}
