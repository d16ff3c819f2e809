package worker

import (
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"github.com/stintq/stint/jobs"
)

// cause is why an attempt did not succeed. A job's errors record it by this name.
type cause string

const (
	causeError       cause = "error"
	causePanic       cause = "panic"
	causeTimeout     cause = "timeout"
	causeCrash       cause = "crash" // a lost lease or connection
	causeStop        cause = "stop"
	causeCancel      cause = "cancel"
	causeUndecodable cause = "undecodable"
	causeCommit      cause = "commit"     // the handler ended the worker's transaction
	causeUnrecorded  cause = "unrecorded" // sent, but the acknowledgement keeps failing
	causeUnstarted   cause = "unstarted"
)

// What an ending costs a job.
const (
	chargeAttempt = "attempt"
	chargeCrash   = "crash"
)

// maxCrashes is also in stint._rescue_job, which decides for workers that died.
const maxCrashes = 5

// A failure is how an attempt ended, if not in success.
type failure struct {
	cause cause
	err   error
}

// A verdict is what becomes of the job. With a reason it dies; otherwise it runs
// again, after delay if delayed, and else from the place it had.
type verdict struct {
	reason      jobs.Reason
	charge      string
	mayHaveSent bool
	snoozed     bool
	throttled   bool // a snooze that the job's errors record, and that stint._end_attempt bounds
	delayed     bool
	delay       time.Duration
	asked       bool // delay is the least that a server asked for
}

// tally is what a job has used, this attempt included, and what it may use.
type tally struct {
	attempt, maxAttempts, crashes int
}

// decide holds every rule on what a failure means. backoff is the wait to use if the
// job is retried and its error asks for no other. A wait that a server asked for is
// returned as it is: see [verdict.spread].
func decide(g guarantee, f failure, used tally, backoff time.Duration) verdict {
	doubted := is[*doubtedError](f.err)
	if doubted && g == atMostOnce {
		return verdict{reason: jobs.ReasonOutcomeUnknown, charge: chargeAttempt, mayHaveSent: true}
	}
	switch f.cause {
	case causeUnstarted:
		return verdict{mayHaveSent: doubted}
	case causeUndecodable:
		return verdict{reason: jobs.ReasonUndecodable, charge: chargeAttempt}
	case causeCommit:
		return verdict{reason: jobs.ReasonOutcomeUnknown, charge: chargeAttempt, mayHaveSent: true}
	case causeUnrecorded:
		return verdict{reason: jobs.ReasonUnrecorded, charge: chargeAttempt, mayHaveSent: true}
	}

	// The stop may reach a handler first, as when its program gets the worker's SIGTERM too.
	if f.cause == causeError && errors.Is(f.err, ErrStopped) {
		f.cause = causeStop
	}
	// An interrupted handler cannot know that its error is permanent.
	if f.cause == causeError && is[*PermanentError](f.err) {
		return verdict{reason: jobs.ReasonPermanent, charge: chargeAttempt, mayHaveSent: doubted}
	}
	if snooze, ok := errors.AsType[*SnoozeError](f.err); ok {
		return verdict{snoozed: true, delayed: true, delay: max(snooze.Delay, 0), mayHaveSent: doubted}
	}
	if limit, ok := errors.AsType[*ThrottledError](f.err); ok {
		return verdict{snoozed: true, throttled: true, delayed: true, delay: max(limit.Delay, 0), mayHaveSent: doubted}
	}

	v := verdict{mayHaveSent: doubted || g != transactional && !is[*NotSentError](f.err)}
	switch {
	case g == atMostOnce && v.mayHaveSent:
		v.reason, v.charge = jobs.ReasonOutcomeUnknown, chargeAttempt
	case f.cause == causeStop || f.cause == causeCancel:
	case f.cause == causeCrash:
		if v.charge = chargeCrash; used.crashes+1 >= maxCrashes {
			v.reason = jobs.ReasonCrashed
		}
	case used.attempt >= used.maxAttempts:
		v.reason, v.charge = jobs.ReasonExhausted, chargeAttempt
	default:
		v.charge, v.delayed, v.delay = chargeAttempt, true, backoff
		if after, ok := errors.AsType[*RetryAfterError](f.err); ok && (!after.AtLeast || after.Delay > backoff) {
			v.delay, v.asked = max(after.Delay, 0), after.AtLeast
		}
	}
	return v
}

// spread lengthens a wait that a server asked for by a random part, or all the jobs that it turned
// away would come back at one instant. Throttled jobs have no backoff, so their range widens with
// their age: the longer a backlog lasts, the less often it knocks.
func (v verdict) spread(age time.Duration) verdict {
	width := v.delay / 4
	if v.throttled {
		width = max(width, time.Second, min(age/10, time.Minute))
	}
	if v.throttled || v.asked {
		v.delay += rand.N(min(width, math.MaxInt64-v.delay) + 1)
	}
	return v
}

// backoff is the wait after the given attempt, from 1, has failed.
func (p policy) backoff(attempt int) time.Duration {
	// Floats cannot wrap around, however large the attempt.
	wait := min(math.Ldexp(float64(p.backoffBase), attempt-1), float64(p.backoffCap))
	low, high := wait*0.75, min(wait*1.25, float64(p.backoffCap))
	if wait = low + rand.Float64()*(high-low); wait >= float64(p.backoffCap) {
		return p.backoffCap
	}
	return max(time.Duration(wait), 1)
}
