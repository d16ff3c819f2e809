package settle

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/engine/job"
	"github.com/stintq/stint/internal/statistics"
)

// A Reporter tells the statistics, the log and the application of each step in a job's life.
// It is safe for concurrent use.
type Reporter struct {
	log        zerolog.Logger
	onEvent    func(job.EventKind, job.Ending)
	statistics statistics.Recorder
	// dbEpoch is epoch by the database's clock, in Unix microseconds.
	epoch   time.Time
	dbEpoch atomic.Int64
}

// NewReporter takes an onEvent that may be nil.
func NewReporter(log zerolog.Logger, onEvent func(job.EventKind, job.Ending)) *Reporter {
	return &Reporter{log: log, onEvent: onEvent, epoch: time.Now()}
}

// SetClock learns what the database's clock, which a job's wait is measured by, said at a time by ours.
func (r *Reporter) SetClock(dbNow, now time.Time) {
	r.dbEpoch.Store(dbNow.Add(-now.Sub(r.epoch)).UnixMicro())
}

// Flush adds what has been counted to the database's statistics.
func (r *Reporter) Flush(ctx context.Context, pool db.DBTX) error {
	return r.statistics.Flush(ctx, pool)
}

// Report waits for the log and for onEvent. For a step that is no ending, e has only its Attempt.
func (r *Reporter) Report(kind job.EventKind, e job.Ending) {
	if kind != job.EventDead {
		e.Verdict.Reason = ""
	}
	if kind != job.EventRetried && kind != job.EventSnoozed {
		e.Verdict.Delay = 0
	}
	r.count(kind, &e)
	r.logEvent(kind, &e)
	if r.onEvent != nil {
		r.onEvent(kind, e)
	}
}

// reportSettled reports a failure by the answer that stint._settle gave.
func (r *Reporter) reportSettled(e job.Ending, answer string) {
	// A lease that was taken from this worker is counted by its rescuer.
	if e.Cause == job.CauseCrash && answer != "lost" && answer != "succeeded" {
		r.statistics.LeaseLost(e.Queue.Name)
	}
	switch {
	case answer == "succeeded":
		e.Failure = job.Failure{} // The answer to COMMIT was lost, but it had committed.
		r.Report(job.EventSucceeded, e)
	case answer == "dead":
		r.Report(job.EventDead, e)
	case answer == "cancelled":
		r.Report(job.EventCancelled, e)
	case answer == "discarded":
		r.Report(job.EventDiscarded, e)
	case e.Cause == job.CauseUnstarted && !e.Advice.Unready:
	case answer == "lost" || e.Cause == job.CauseCrash:
		r.Report(job.EventLeaseLost, e)
	case e.Verdict.Snoozed:
		r.Report(job.EventSnoozed, e)
	case e.Verdict.Charge == "":
		r.Report(job.EventInterrupted, e)
	default:
		r.Report(job.EventRetried, e)
	}
}

func (r *Reporter) count(kind job.EventKind, e *job.Ending) {
	if kind == job.EventDuplicated || kind == job.EventSucceeded && e.PossibleDuplicate {
		r.statistics.PossibleDuplicate(e.Queue.Name)
	}
	a := statistics.Attempt{Queue: e.Queue.Name, First: e.Number == 1}
	switch kind {
	case job.EventSucceeded:
		a.Outcome = statistics.Succeeded
	case job.EventRetried:
		a.Outcome = statistics.Retried
	case job.EventDead:
		a.Outcome = statistics.Died
	case job.EventDiscarded:
		a.Outcome = statistics.Discarded
	case job.EventRescued:
		r.statistics.LeaseLost(a.Queue)
		return
	default:
		return
	}

	if !e.StartedAt.IsZero() { // A rescued job started in another worker.
		if a.DueAt = e.RunAt; a.DueAt.Before(e.CreatedAt) {
			a.DueAt = e.CreatedAt
		}
		startedAt := time.UnixMicro(r.dbEpoch.Load()).Add(e.StartedAt.Sub(r.epoch))
		a.Ran, a.PayloadBytes = e.Cause != job.CauseUndecodable, len(e.Payload)
		a.Wait, a.Run, a.Completion = startedAt.Sub(a.DueAt), e.Ran, startedAt.Sub(e.CreatedAt)+e.Ran
	}
	r.statistics.Ended(a)
}

func (r *Reporter) logEvent(kind job.EventKind, e *job.Ending) {
	level, message := logAs(kind)
	line := r.log.WithLevel(level)
	if line == nil {
		return
	}
	line.Str("event", string(kind)).EmbedObject(&e.Info).Dur("duration", e.Ran)
	if e.Verdict.Delay > 0 {
		line.Dur("delay", e.Verdict.Delay)
	}
	if e.Verdict.Reason != "" {
		line.Str("reason", e.Verdict.Reason)
	}
	if e.Err != nil && kind != job.EventSnoozed {
		line.Str(zerolog.ErrorFieldName, e.Loggable(e.Err))
	}
	line.Msg(message)
}

func logAs(kind job.EventKind) (zerolog.Level, string) {
	switch kind {
	case job.EventEnqueued:
		return zerolog.DebugLevel, "job enqueued"
	case job.EventStarted:
		return zerolog.DebugLevel, "job started"
	case job.EventSucceeded:
		return zerolog.DebugLevel, "job succeeded"
	case job.EventSnoozed:
		return zerolog.DebugLevel, "job snoozed"
	case job.EventSuspended:
		return zerolog.DebugLevel, "flow is waiting"
	case job.EventInterrupted:
		return zerolog.InfoLevel, "job interrupted and given back"
	case job.EventCancelled:
		return zerolog.InfoLevel, "job cancelled"
	case job.EventDiscarded:
		return zerolog.InfoLevel, "job discarded"
	case job.EventRetried:
		return zerolog.WarnLevel, "job failed and will be retried"
	case job.EventLeaseLost:
		return zerolog.WarnLevel, "job lost its lease"
	case job.EventRescued:
		return zerolog.WarnLevel, "job rescued"
	case job.EventDuplicated:
		return zerolog.WarnLevel, "job succeeded after losing its lease and may be a duplicate"
	}
	return zerolog.ErrorLevel, "job is a dead letter"
}
