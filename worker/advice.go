package worker

import (
	"errors"
	"fmt"

	"github.com/stintq/stint/internal/engine/job"
	"github.com/stintq/stint/internal/requests"
)

// advise tells the engine what the errors of this package, anywhere in err, ask for.
func advise(err error) job.Advice {
	a := job.Advice{
		Permanent: is[*PermanentError](err), NotSent: is[*NotSentError](err), Unready: is[*UnreadyError](err),
		MaybeSent: is[*maybeSentError](err),
	}
	if is[*DiscardError](err) {
		return job.Advice{Discard: true, NotSent: a.NotSent, MaybeSent: a.MaybeSent}
	}
	if snooze, ok := errors.AsType[*SnoozeError](err); ok {
		a.Wait, a.Delay = job.WaitSnooze, snooze.Delay
	} else if limit, ok := errors.AsType[*ThrottledError](err); ok {
		a.Wait, a.Delay = job.WaitThrottled, limit.Delay
	} else if after, ok := errors.AsType[*RetryAfterError](err); ok {
		if a.Wait, a.Delay = job.WaitExactly, after.Delay; after.AtLeast {
			a.Wait = job.WaitAtLeast
		}
	}
	return a
}

// A maybeSentError is the error of a handler that may have had its effect, whatever the error says.
type maybeSentError struct{ error }

func (e *maybeSentError) Unwrap() error { return e.error }

// checkRequests marks an outside handler's error if its requests show that the job may have had its effect,
// whatever the error claims.
func checkRequests(watch *requests.Watch, err error) error {
	var why string
	refused, fromClient := errors.AsType[*requests.RefusedError](err)
	switch {
	case watch.Resent() && watch.AtMostOnce:
		why = "a request got no reply, and net/http was stopped from sending it again"
	case !is[*NotSentError](err) && !is[*PermanentError](err) && !is[*SnoozeError](err) && !is[*UnreadyError](err):
		return err
	case watch.Resent():
		why = "a request got no reply, and net/http sent it again"
	case fromClient && watch.Changed() && same[*NotSentError](err, refused) && same[*PermanentError](err, refused):
		// The handler has passed on a verdict that is about one of its requests.
		why = "another request of this attempt may have had its effect"
	case !fromClient && watch.MayBeRedirected(err):
		why = "an earlier request arrived, and net/http may have been following its redirect"
	default:
		return err
	}
	return &maybeSentError{fmt.Errorf("%s: %w", why, err)}
}

// same reports whether the first E in two errors is one and the same, or neither has any.
func same[E interface {
	error
	comparable
}](a, b error) bool {
	inA, _ := errors.AsType[E](a)
	inB, _ := errors.AsType[E](b)
	return inA == inB
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
