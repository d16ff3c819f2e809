package settle

import (
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stintq/stint/internal/engine/job"
)

var errBoom = errors.New("boom")

func advised(cause job.Cause, advice job.Advice) job.Failure {
	return job.Failure{Cause: cause, Err: errBoom, Advice: advice}
}

func TestDecide(t *testing.T) {
	first, last := job.Details{Number: 1, MaxAttempts: 3}, job.Details{Number: 3, MaxAttempts: 3}
	sent := func(v job.Verdict) job.Verdict { v.MayHaveSent = true; return v }
	dead := func(reason string) job.Verdict { return job.Verdict{Reason: reason, Charge: chargeAttempt} }
	after := func(d time.Duration) job.Verdict { return job.Verdict{Charge: chargeAttempt, Delayed: true, Delay: d} }
	all := func(v job.Verdict) [3]job.Verdict { return [3]job.Verdict{v, v, v} }
	// inDoubt is a failure after which an outside effect may or may not have happened.
	inDoubt := func(v job.Verdict) [3]job.Verdict {
		return [3]job.Verdict{v, sent(v), sent(dead(reasonOutcomeUnknown))}
	}

	for name, c := range map[string]struct {
		failure job.Failure
		used    job.Details
		want    [3]job.Verdict
	}{
		"error":                 {job.Fail(job.CauseError, errBoom), first, inDoubt(after(time.Second))},
		"panic":                 {job.Fail(job.CausePanic, errBoom), first, inDoubt(after(time.Second))},
		"timeout":               {job.Fail(job.CauseTimeout, errBoom), first, inDoubt(after(time.Second))},
		"last error":            {job.Fail(job.CauseError, errBoom), last, inDoubt(dead(reasonExhausted))},
		"limit lowered since":   {job.Fail(job.CauseError, errBoom), job.Details{Number: 9, MaxAttempts: 3}, inDoubt(dead(reasonExhausted))},
		"not sent":              {advised(job.CauseError, job.Advice{NotSent: true}), first, all(after(time.Second))},
		"last not sent":         {advised(job.CauseError, job.Advice{NotSent: true}), last, all(dead(reasonExhausted))},
		"retry after":           {advised(job.CauseError, job.Advice{Wait: job.WaitExactly, Delay: time.Hour}), first, inDoubt(after(time.Hour))},
		"retry in the past":     {advised(job.CauseError, job.Advice{Wait: job.WaitExactly, Delay: -1}), first, inDoubt(after(0))},
		"last retry after":      {advised(job.CauseError, job.Advice{Wait: job.WaitExactly, Delay: time.Hour}), last, inDoubt(dead(reasonExhausted))},
		"nested":                {advised(job.CauseError, job.Advice{NotSent: true, Wait: job.WaitExactly, Delay: time.Hour}), first, all(after(time.Hour))},
		"permanent":             {advised(job.CauseError, job.Advice{Permanent: true, Wait: job.WaitExactly, Delay: time.Hour}), first, all(dead(reasonPermanent))},
		"interrupted permanent": {advised(job.CauseTimeout, job.Advice{Permanent: true}), first, inDoubt(after(time.Second))},
		"snooze":                {advised(job.CauseError, job.Advice{Wait: job.WaitSnooze, Delay: time.Hour}), last, all(job.Verdict{Snoozed: true, Delayed: true, Delay: time.Hour})},
		"stop":                  {job.Fail(job.CauseStop, job.ErrStopped), last, inDoubt(job.Verdict{})},
		"stop, seen first":      {job.Fail(job.CauseError, fmt.Errorf("x: %w", job.ErrStopped)), last, inDoubt(job.Verdict{})},
		"throttled":             {advised(job.CauseError, job.Advice{NotSent: true, Wait: job.WaitThrottled, Delay: time.Hour}), last, all(job.Verdict{Snoozed: true, Throttled: true, Delayed: true, Delay: time.Hour})},
		"at least, shorter":     {advised(job.CauseError, job.Advice{Wait: job.WaitAtLeast, Delay: 1}), first, inDoubt(after(time.Second))},
		"doubted":               {advised(job.CauseError, job.Advice{NotSent: true, MaybeSent: true}), first, [3]job.Verdict{sent(after(time.Second)), sent(after(time.Second)), sent(dead(reasonOutcomeUnknown))}},
		"stop, not sent":        {advised(job.CauseStop, job.Advice{NotSent: true}), last, all(job.Verdict{})},
		"cancel":                {job.Fail(job.CauseCancel, errBoom), last, inDoubt(job.Verdict{})},
		"fourth crash":          {job.Fail(job.CauseCrash, errBoom), job.Details{Number: 3, MaxAttempts: 3, Crashes: 3}, inDoubt(job.Verdict{Charge: chargeCrash})},
		"fifth crash":           {job.Fail(job.CauseCrash, errBoom), job.Details{Number: 1, MaxAttempts: 3, Crashes: 4}, inDoubt(job.Verdict{Charge: chargeCrash, Reason: reasonCrashed})},
		"unstarted":             {job.Failure{Cause: job.CauseUnstarted}, last, all(job.Verdict{})},
		"undecodable":           {advised(job.CauseUndecodable, job.Advice{Wait: job.WaitSnooze, Delay: 0}), first, all(dead(job.ReasonUndecodable))},
		"commit":                {job.Fail(job.CauseCommit, errBoom), first, all(sent(dead(reasonOutcomeUnknown)))},
		"unrecorded":            {advised(job.CauseUnrecorded, job.Advice{NotSent: true}), first, all(sent(dead(reasonUnrecorded)))},
	} {
		for i, g := range []job.Guarantee{job.Transactional, job.AtLeastOnce, job.AtMostOnce} {
			if got := decide(g, c.failure, c.used, time.Second); got != c.want[i] {
				t.Errorf("%s, %s:\n got %+v\nwant %+v", name, g, got, c.want[i])
			}
		}
	}
}

func TestAWaitThatAServerAskedForIsSpread(t *testing.T) {
	for _, c := range []struct {
		advice         job.Advice
		age, low, high time.Duration
	}{
		{job.Advice{NotSent: true, Wait: job.WaitThrottled, Delay: time.Second}, 0, time.Second, 2 * time.Second},
		{job.Advice{NotSent: true, Wait: job.WaitThrottled, Delay: time.Second}, 100 * time.Second, time.Second, 11 * time.Second},
		{job.Advice{NotSent: true, Wait: job.WaitThrottled, Delay: time.Second}, 24 * time.Hour, time.Second, 61 * time.Second},
		{job.Advice{NotSent: true, Wait: job.WaitThrottled, Delay: time.Hour}, 0, time.Hour, 75 * time.Minute},
		{job.Advice{NotSent: true, Wait: job.WaitThrottled, Delay: math.MaxInt64}, 0, math.MaxInt64, math.MaxInt64},
		{job.Advice{Wait: job.WaitAtLeast, Delay: time.Hour}, 0, time.Hour, 75 * time.Minute},
		{job.Advice{Wait: job.WaitExactly, Delay: time.Hour}, 0, time.Hour, time.Hour},
	} {
		least, most := time.Duration(math.MaxInt64), time.Duration(0)
		for range 1000 {
			wait := spread(decide(job.AtLeastOnce, advised(job.CauseError, c.advice), job.Details{Number: 1, MaxAttempts: 3}, time.Second), c.age).Delay
			least, most = min(least, wait), max(most, wait)
		}
		if least < c.low || most > c.high || most-least < (c.high-c.low)/2 {
			t.Errorf("%#v at age %v waits %v to %v, want about %v to %v", c.advice, c.age, least, most, c.low, c.high)
		}
	}
}
