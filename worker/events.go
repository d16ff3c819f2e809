package worker

import (
	"cmp"
	"context"
	"strconv"
	"time"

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
	// EventInterrupted: the worker stopped, or the handler returned [Unready], and the worker
	// gave the job back uncharged.
	EventInterrupted EventKind = "interrupted"
	// EventCancelled: the job was asked to stop, and has.
	EventCancelled EventKind = "cancelled"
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

// reportSettled reports a failure by the answer that stint._settle gave.
func (r *run) reportSettled(e ending, answer string) {
	r.countSettled(&e, answer)
	switch {
	case answer == "succeeded":
		// The answer to COMMIT was lost, but it had committed.
		r.reportEnd(ending{attempt: e.attempt, startedAt: e.startedAt, ran: e.ran}, EventSucceeded)
	case answer == "dead":
		r.reportEnd(e, EventDead)
	case answer == "cancelled":
		r.reportEnd(e, EventCancelled)
	case e.cause == causeUnstarted && !is[*UnreadyError](e.err):
	case answer == "lost" || e.cause == causeCrash:
		r.reportEnd(e, EventLeaseLost)
	case e.snoozed:
		r.reportEnd(e, EventSnoozed)
	case e.charge == "":
		r.reportEnd(e, EventInterrupted)
	default:
		r.reportEnd(e, EventRetried)
	}
}

// reportLate reports an outside success by the answer that stint._succeed_late gave.
func (r *run) reportLate(e ending, answer string) {
	e.failure, e.verdict = failure{}, verdict{}
	if answer == "duplicate" {
		r.reportEnd(e, EventDuplicated)
	} else {
		r.reportEnd(e, EventSucceeded)
	}
}

func (r *run) reportEnd(e ending, kind EventKind) {
	r.countEnd(&e, kind)
	event := Event{Kind: kind, Job: &e.info, Duration: e.ran, Err: e.err}
	switch kind {
	case EventDead:
		event.Reason = e.reason
	case EventRetried, EventSnoozed:
		event.Delay = e.delay
	}
	r.report(event)
}

// reportEnqueued is the hook on handlers' contexts.
func (r *run) reportEnqueued(ctx context.Context, batch []*jobs.Outgoing, next func(context.Context) error) error {
	if err := next(ctx); err != nil {
		return err
	}
	for _, job := range batch {
		if !job.Duplicate {
			r.report(Event{Kind: EventEnqueued, Job: &JobInfo{
				ID: job.ID, Queue: job.Queue, IdempotencyKey: job.IdempotencyKey,
				CorrelationID: cmp.Or(job.CorrelationID, strconv.FormatInt(job.ID, 10)),
			}})
		}
	}
	return nil
}

func (r *run) report(e Event) {
	r.logEvent(e)
	if r.config.OnEvent != nil {
		r.config.OnEvent(e)
	}
}
