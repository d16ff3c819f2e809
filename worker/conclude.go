package worker

import (
	"errors"
	"fmt"
	"time"
)

// An ending is an attempt's outcome on its way to the database. With no cause it succeeded.
type ending struct {
	*attempt
	failure
	verdict
	result    string
	startedAt time.Time
	ran       time.Duration
	// bytes is the size of its result and error.
	bytes int
	// rejections counts the times that the database has refused to record it.
	rejections int
}

// conclude runs in the slot, once the handler has returned.
func (r *run) conclude(t *task) {
	interrupted, first := t.claimEnding()
	f := t.failure
	outside := t.queue.guarantee != transactional
	if r.noteReadiness(t); f.workersOwn() {
		f.cause = causeUnstarted
	}
	if f.cause != "" && f.cause != causeUnrecorded {
		for _, a := range t.attempts {
			a.result = "" // It will not be stored, and need not wait in memory.
		}
	}

	switch {
	case f.cause == "" && !outside:
		// It committed. If it was abandoned meanwhile, the settler finds that out.
		if first {
			r.succeeded(t)
		}
	case f.cause == "" && len(t.attempts[0].hooks) > 0:
		r.recordWithHooks(t)
	case f.cause == "" || f.cause == causeUnrecorded:
		// An outside success is recorded however late it comes.
		r.hand(t, f)
	case !first:
	case interrupted == "" || f.cause == causeCommit || f.cause == causeUnstarted && interrupted != causeTimeout:
		r.hand(t, f)
	case f.cause == causeUnstarted:
		r.hand(t, failure{causeTimeout, NotSent(fmt.Errorf("%w before it could start", interrupted.err(t)))})
	default:
		why := interrupted.err(t)
		// The error of a severed connection says nothing that helps.
		if f.err != nil && f.cause != causeCrash && !errors.Is(f.err, why) {
			why = fmt.Errorf("%w: %w", why, f.err)
		}
		r.hand(t, failure{interrupted, why})
	}
}

// hand passes a task's outcome to the settler, or has a batch run again.
func (r *run) hand(t *task, f failure) {
	if len(t.attempts) > 1 && blamesOne(f) {
		r.slots.rerun(t, f.cause)
		return
	}
	ran := time.Since(t.startedAt)
	endings := make([]ending, 0, 1)
	for _, a := range t.attempts {
		e := ending{attempt: a, failure: f, startedAt: t.startedAt, ran: ran}
		if f.cause == "" || f.cause == causeUnrecorded {
			e.result = a.result
		}
		if e.bytes = len(e.result); f.err != nil {
			e.bytes += len(f.err.Error())
		}
		endings = append(endings, e)
	}
	r.slots.conclude(endings)
}

func (r *run) succeeded(t *task) {
	ran := time.Since(t.startedAt)
	for _, a := range t.attempts {
		e := ending{attempt: a, result: a.result, startedAt: t.startedAt, ran: ran}
		if r.reportEnd(e, EventSucceeded); r.trial != nil {
			r.trial.record(e)
		}
	}
	r.slots.letGo(t.attempts...)
}
