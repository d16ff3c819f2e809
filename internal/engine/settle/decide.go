package settle

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"github.com/stintq/stint/internal/engine/job"
)

// Why a job is a dead letter, as in stint.dead_letters and jobs.Reason.
const (
	reasonExhausted      = "exhausted"
	reasonPermanent      = "permanent"
	reasonCrashed        = "crashed"
	reasonOutcomeUnknown = "outcome_unknown"
	reasonUnrecorded     = "unrecorded"
)

// What a failure uses up.
const (
	chargeAttempt = "attempt"
	chargeCrash   = "crash"
)

// maxCrashes is also in stint._rescue_job, which decides for workers that died.
const maxCrashes = 5

// Decide says what becomes of a job whose attempt has failed.
func Decide(e job.Ending) job.Verdict {
	used := e.Details
	if e.Afresh.Load() {
		used.Number, used.Crashes = 1, 0
	}
	return spread(decide(e.Queue.Guarantee, e.Failure, used, e.Queue.Backoff(used.Number)), time.Since(e.CreatedAt))
}

// decide holds every rule on what a failure means. backoff is the wait to use if the
// job is retried and its error asks for no other. A wait that a server asked for is
// returned as it is: see spread.
func decide(g job.Guarantee, f job.Failure, used job.Details, backoff time.Duration) job.Verdict {
	advice, delay := f.Advice, max(f.Advice.Delay, 0)
	if advice.MaybeSent && g == job.AtMostOnce {
		return job.Verdict{Reason: reasonOutcomeUnknown, Charge: chargeAttempt, MayHaveSent: true}
	}
	switch f.Cause {
	case job.CauseUnstarted:
		return job.Verdict{MayHaveSent: advice.MaybeSent}
	case job.CauseUndecodable:
		return job.Verdict{Reason: job.ReasonUndecodable, Charge: chargeAttempt}
	case job.CauseCommit, job.CauseUnacknowledged:
		return job.Verdict{Reason: reasonOutcomeUnknown, Charge: chargeAttempt, MayHaveSent: true}
	case job.CauseUnrecorded:
		return job.Verdict{Reason: reasonUnrecorded, Charge: chargeAttempt, MayHaveSent: true}
	}

	// The stop may reach a handler first, as when its program gets the worker's SIGTERM too.
	if f.Cause == job.CauseError && errors.Is(f.Err, job.ErrStopped) {
		f.Cause = job.CauseStop
	}
	// An interrupted handler cannot know that its error is permanent.
	if f.Cause == job.CauseError && (advice.Permanent || advice.Reason != "") {
		return job.Verdict{Reason: cmp.Or(advice.Reason, reasonPermanent), Charge: chargeAttempt, MayHaveSent: advice.MaybeSent}
	}
	mayHaveSent := advice.MaybeSent || !g.Fenced() && !advice.NotSent
	if f.Cause == job.CauseError && advice.Discard {
		return job.Verdict{Discarded: true, Charge: chargeAttempt, MayHaveSent: mayHaveSent}
	}
	if throttled := advice.Wait == job.WaitThrottled; throttled || advice.Wait == job.WaitSnooze {
		return job.Verdict{Snoozed: true, Throttled: throttled, Delayed: true, Delay: delay, MayHaveSent: advice.MaybeSent}
	}

	v := job.Verdict{MayHaveSent: mayHaveSent}
	switch {
	case g == job.AtMostOnce && v.MayHaveSent:
		v.Reason, v.Charge = reasonOutcomeUnknown, chargeAttempt
	case f.Cause == job.CauseStop || f.Cause == job.CauseCancel:
	case f.Cause == job.CauseCrash:
		if v.Charge = chargeCrash; used.Crashes+1 >= maxCrashes {
			v.Reason = reasonCrashed
		}
	case used.Number >= used.MaxAttempts:
		v.Reason, v.Charge = reasonExhausted, chargeAttempt
	default:
		v.Charge, v.Delayed, v.Delay = chargeAttempt, true, backoff
		if advice.Wait == job.WaitExactly || advice.Wait == job.WaitAtLeast && delay > backoff {
			v.Delay, v.AtLeast = delay, advice.Wait == job.WaitAtLeast
		}
	}
	return v
}

// spread lengthens a wait that a server asked for by a random part, or all the jobs that it turned
// away would come back at one instant. Throttled jobs have no backoff, so their range widens with
// their age: the longer a backlog lasts, the less often it is retried.
func spread(v job.Verdict, age time.Duration) job.Verdict {
	width := v.Delay / 4
	if v.Throttled {
		width = max(width, time.Second, min(age/10, time.Minute))
	}
	if v.Throttled || v.AtLeast {
		v.Delay += rand.N(min(width, math.MaxInt64-v.Delay) + 1)
	}
	return v
}
