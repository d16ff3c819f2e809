package worker

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stintq/stint/internal/engine/job"
)

func TestErrorsAreReadAsAdvice(t *testing.T) {
	boom := errors.New("boom")
	for err, want := range map[error]job.Advice{
		boom:                           {},
		Unready(boom):                  {Unready: true},
		Snooze(1):                      {Wait: job.WaitSnooze, Delay: 1},
		Throttled(1, boom):             {NotSent: true, Wait: job.WaitThrottled, Delay: 1},
		RetryAfter(1, Permanent(boom)): {Permanent: true, Wait: job.WaitExactly, Delay: 1},
		fmt.Errorf("x: %w", NotSent(RetryAfter(1, boom))):    {NotSent: true, Wait: job.WaitExactly, Delay: 1},
		&RetryAfterError{Delay: 1, Err: boom, AtLeast: true}: {Wait: job.WaitAtLeast, Delay: 1},
		&maybeSentError{NotSent(boom)}:                       {NotSent: true, MaybeSent: true},
	} {
		if got := advise(err); got != want {
			t.Errorf("%#v: got %+v, want %+v", err, got, want)
		}
	}
}

func TestWrappersKeepNilAndTheirCause(t *testing.T) {
	boom := errors.New("boom")
	for _, wrap := range []func(error) error{Permanent, NotSent, func(err error) error { return RetryAfter(1, err) }} {
		if err := wrap(boom); wrap(nil) != nil || !errors.Is(err, boom) || err.Error() != "boom" {
			t.Errorf("%T gave %v for nil and %v for boom", err, wrap(nil), err)
		}
	}
}
