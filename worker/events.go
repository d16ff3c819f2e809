package worker

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/stintq/stint/internal/engine/job"
	"github.com/stintq/stint/internal/engine/settle"
	"github.com/stintq/stint/jobs"
)

// An EventKind is a step in a job's life. Later releases may add more.
type EventKind string

// The kinds of [Event].
const (
	// EventEnqueued: a handler enqueued a job with its context, in a transaction that may yet
	// roll back. The job has only its ID, Queue, IdempotencyKey and CorrelationID. To see
	// other enqueues, use [jobs.WithHook].
	EventEnqueued EventKind = "enqueued"
	// EventStarted: a handler is about to be called. A job in a batch that is split starts more than once.
	EventStarted EventKind = "started"
	// EventSucceeded: the job's acknowledgement has committed.
	EventSucceeded EventKind = "succeeded"
	// EventRetried: the attempt failed, and the job runs again after Delay.
	EventRetried EventKind = "retried"
	// EventSnoozed: the handler put the job off for Delay.
	EventSnoozed EventKind = "snoozed"
	// EventSuspended: a flow has committed its leg, and waits.
	EventSuspended EventKind = "suspended"
	// EventInterrupted: the worker stopped, or the handler returned [Unready], and the worker
	// gave the job back uncharged.
	EventInterrupted EventKind = "interrupted"
	// EventCancelled: the job was asked to stop, and has.
	EventCancelled EventKind = "cancelled"
	// EventDiscarded: the handler returned [Discard], and the job has ended.
	EventDiscarded EventKind = "discarded"
	// EventDead: the job became a dead letter, for Reason.
	EventDead EventKind = "dead"
	// EventLeaseLost: this worker's attempt lost its lease or its connection.
	EventLeaseLost EventKind = "lease_lost"
	// EventRescued: this worker ended a lease that some worker had lost. The job may be of any
	// queue, and has only its ID, Queue, Attempt and CorrelationID, as in the EventDead or
	// EventCancelled event that may follow.
	EventRescued EventKind = "rescued"
	// EventDuplicated: an attempt reported an outside success after it had lost its lease, so
	// the job is marked as a possible duplicate.
	EventDuplicated EventKind = "duplicated"
)

// An Event is what [Config].OnEvent is told.
type Event struct {
	Kind EventKind
	Job  *JobInfo

	// Duration is how long the handler had run.
	Duration time.Duration
	// Err is why the attempt did not succeed.
	Err error
	// Delay is how long until a job that was retried or snoozed is due.
	Delay time.Duration
	// Reason is a dead letter's, as in stint.dead_letters.
	Reason jobs.Reason
}

// forEngine is onEvent as the engine calls it, or nil if that is.
func forEngine(onEvent func(Event)) func(job.EventKind, job.Ending) {
	if onEvent == nil {
		return nil
	}
	return func(kind job.EventKind, e job.Ending) {
		onEvent(Event{
			Kind: EventKind(kind), Job: infoOf(e.Attempt), Duration: e.Ran, Err: e.Err,
			Delay: e.Verdict.Delay, Reason: jobs.Reason(e.Verdict.Reason),
		})
	}
}

// reportEnqueues is the hook on handlers' contexts.
func reportEnqueues(reporter *settle.Reporter) jobs.Hook {
	return func(ctx context.Context, batch []*jobs.Outgoing, next func(context.Context) error) error {
		if err := next(ctx); err != nil {
			return err
		}
		for _, out := range batch {
			if !out.Duplicate {
				a := &job.Attempt{Info: job.Info{ID: out.ID, Queue: &job.Queue{Name: out.Queue}, IdempotencyKey: out.IdempotencyKey}}
				a.CorrelationID = cmp.Or(out.CorrelationID, strconv.FormatInt(out.ID, 10))
				reporter.Report(job.EventEnqueued, job.Ending{Attempt: a})
			}
		}
		return nil
	}
}
