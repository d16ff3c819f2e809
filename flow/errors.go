package flow

import (
	"errors"
	"fmt"

	"github.com/stintq/stint/internal/engine/job"
	"github.com/stintq/stint/internal/secret"
	"github.com/stintq/stint/jobs"
)

var (
	// ErrTimeout means that [Await] or [First] reached its deadline.
	ErrTimeout = errors.New("timed out")

	// ErrWaiting is what a call returns when the flow has to wait. Return it like any other error. It needs a test only
	// in code that would log or count it as a failure. Once a call has returned it, the flow waits whatever its
	// function returns.
	ErrWaiting = errors.New("the flow is waiting")
)

// A fatalError makes the flow a dead letter at once, with nothing undone.
type fatalError struct {
	error
	reason string
}

func (e *fatalError) Unwrap() error { return e.error }

func misuse(step, format string, args ...any) *fatalError {
	return &fatalError{fmt.Errorf("step %.128q: %w", step, fmt.Errorf(format, args...)), job.ReasonMisuse}
}

func overLimit(step, limit string) *fatalError {
	return misuse(step, "the flow has more than %s; have it enqueue a successor, and return", limit)
}

// A failure is a child's answer that is no success, as in stint._children.failure.
type failure struct {
	ID       int64       `json:"id"`
	Queue    string      `json:"queue"`
	State    jobs.State  `json:"state"`
	Reason   jobs.Reason `json:"reason"`
	Error    string      `json:"error"`
	Attempts int         `json:"attempts"`
}

func (f *failure) err() error {
	if f.State == jobs.StateDead {
		// Its error may quote its own payload, which the flow's log would not know to hide.
		return secret.Quoting(fmt.Sprintf("job %d of queue %q is a dead letter (%s)", f.ID, f.Queue, f.Reason),
			&jobs.DeadError{ID: f.ID, Queue: f.Queue, Reason: f.Reason, LastError: f.Error, Attempts: f.Attempts})
	}
	return fmt.Errorf("job %d of queue %q was %w: it ended as %s", f.ID, f.Queue, jobs.ErrCancelled, f.State)
}
