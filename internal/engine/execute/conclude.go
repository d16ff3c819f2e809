package execute

import (
	"errors"
	"fmt"
	"time"

	"github.com/stintq/stint/internal/engine/job"
)

var errUnacknowledged = errors.New("the handler reported success, but did not acknowledge the job; have it run " +
	"SELECT stint.acknowledge($1) with the header Stint-Lease or the variable STINT_LEASE, in the transaction of its writes, " +
	"and commit that before it answers")

// conclude decides how the task ended, once its handler has returned.
func (t *Task) conclude() {
	interrupted, first := t.takeEnding()
	f := t.failure
	if t.noteReadiness(); workersFault(f) {
		f.Cause = job.CauseUnstarted
	}
	if f.Cause == "" && t.queue.Delegates() {
		f = job.Fail(job.CauseUnacknowledged, errUnacknowledged)
	}
	if !hadEffect(f) {
		for _, a := range t.Attempts {
			a.Result = "" // It will not be stored, and need not wait in memory.
		}
	}

	switch {
	case f.Cause == "" && t.queue.OwnsTx:
		// If it was abandoned meanwhile, recording that finds out that it has committed.
		if first && t.Legs != nil && t.Legs.Suspends {
			t.recorded(job.EventSuspended)
		} else if first {
			t.recorded(job.EventSucceeded)
		}
	case f.Cause == "" && len(t.Attempts[0].OnSuccess) > 0:
		t.recordWithHooks()
	case hadEffect(f):
		// An outside success is recorded however late it comes.
		t.end(f)
	case !first:
	case interrupted == "" || f.Cause == job.CauseCommit || f.Cause == job.CauseUnacknowledged,
		f.Cause == job.CauseUnstarted && interrupted != job.CauseTimeout:
		t.end(f)
	case f.Cause == job.CauseUnstarted:
		t.end(notSent(job.CauseTimeout, fmt.Errorf("%w before it could start", t.errorFor(interrupted))))
	default:
		why := job.Fail(interrupted, t.errorFor(interrupted))
		// The error of a connection that the interruption closed says nothing that helps.
		if f.Err != nil && f.Cause != job.CauseCrash {
			if why.Advice = f.Advice; errors.Is(f.Err, why.Err) {
				why.Err = f.Err
			} else {
				why.Err = fmt.Errorf("%w: %w", why.Err, f.Err)
			}
		}
		t.end(why)
	}
}

func hadEffect(f job.Failure) bool { return f.Cause == "" || f.Cause == job.CauseUnrecorded }

// takeEnding settles the race between a handler that returns and its being abandoned. The first to call it
// decides the outcome.
func (t *Task) takeEnding() (interrupted job.Cause, first bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	first, t.concluded = !t.concluded, true
	return t.interrupted, first
}

// end hands in an outcome to be recorded, or has a batch run again.
func (t *Task) end(f job.Failure) {
	if len(t.Attempts) > 1 && mayBlameOne(f) {
		t.executor.Slots.Rerun(t.Attempts, f.Cause)
		return
	}
	ran := time.Since(t.startedAt)
	for _, a := range t.Attempts {
		e := job.Ending{Attempt: a, Failure: f, StartedAt: t.startedAt, Ran: ran}
		if hadEffect(f) {
			e.Result = a.Result
		}
		t.executor.Slots.Ended(e)
	}
}

// mayBlameOne reports whether a batch's failure may be the fault of only some of its jobs.
func mayBlameOne(f job.Failure) bool {
	switch f.Cause {
	case job.CauseError:
		return f.Advice.Wait != job.WaitSnooze
	case job.CausePanic, job.CauseTimeout, job.CauseCancel:
		return true
	}
	return f.Cause == job.CauseCrash && errors.Is(f.Err, job.ErrLeaseLost)
}

// recorded reports a success that the task's own transaction has committed.
func (t *Task) recorded(kind job.EventKind) {
	ran := time.Since(t.startedAt)
	for _, a := range t.Attempts {
		t.executor.Report(kind, job.Ending{Attempt: a, Result: a.Result, StartedAt: t.startedAt, Ran: ran})
	}
	t.executor.Slots.Recorded(t.Attempts...)
}
