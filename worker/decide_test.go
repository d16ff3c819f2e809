package worker

import (
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stintq/stint/jobs"
)

func TestDecide(t *testing.T) {
	boom := errors.New("boom")
	first, last := tally{attempt: 1, maxAttempts: 3}, tally{attempt: 3, maxAttempts: 3}
	sent := func(v verdict) verdict { v.mayHaveSent = true; return v }
	dead := func(reason jobs.Reason) verdict { return verdict{reason: reason, charge: chargeAttempt} }
	after := func(d time.Duration) verdict { return verdict{charge: chargeAttempt, delayed: true, delay: d} }
	all := func(v verdict) [3]verdict { return [3]verdict{v, v, v} }
	// inDoubt is a failure after which an outside effect may or may not have happened.
	inDoubt := func(v verdict) [3]verdict { return [3]verdict{v, sent(v), sent(dead(jobs.ReasonOutcomeUnknown))} }

	for name, c := range map[string]struct {
		failure
		used tally
		want [3]verdict
	}{
		"error":                 {failure{causeError, boom}, first, inDoubt(after(time.Second))},
		"panic":                 {failure{causePanic, boom}, first, inDoubt(after(time.Second))},
		"timeout":               {failure{causeTimeout, boom}, first, inDoubt(after(time.Second))},
		"last error":            {failure{causeError, boom}, last, inDoubt(dead(jobs.ReasonExhausted))},
		"limit lowered since":   {failure{causeError, boom}, tally{attempt: 9, maxAttempts: 3}, inDoubt(dead(jobs.ReasonExhausted))},
		"not sent":              {failure{causeError, NotSent(boom)}, first, all(after(time.Second))},
		"last not sent":         {failure{causeError, NotSent(boom)}, last, all(dead(jobs.ReasonExhausted))},
		"retry after":           {failure{causeError, RetryAfter(time.Hour, boom)}, first, inDoubt(after(time.Hour))},
		"retry in the past":     {failure{causeError, RetryAfter(-1, boom)}, first, inDoubt(after(0))},
		"last retry after":      {failure{causeError, RetryAfter(time.Hour, boom)}, last, inDoubt(dead(jobs.ReasonExhausted))},
		"nested":                {failure{causeError, fmt.Errorf("x: %w", NotSent(RetryAfter(time.Hour, boom)))}, first, all(after(time.Hour))},
		"permanent":             {failure{causeError, RetryAfter(time.Hour, Permanent(boom))}, first, all(dead(jobs.ReasonPermanent))},
		"interrupted permanent": {failure{causeTimeout, Permanent(boom)}, first, inDoubt(after(time.Second))},
		"snooze":                {failure{causeError, Snooze(time.Hour)}, last, all(verdict{snoozed: true, delayed: true, delay: time.Hour})},
		"stop":                  {failure{causeStop, ErrStopped}, last, inDoubt(verdict{})},
		"stop, seen first":      {failure{causeError, fmt.Errorf("x: %w", ErrStopped)}, last, inDoubt(verdict{})},
		"throttled":             {failure{causeError, Throttled(time.Hour, boom)}, last, all(verdict{snoozed: true, throttled: true, delayed: true, delay: time.Hour})},
		"at least, shorter":     {failure{causeError, &RetryAfterError{Delay: 1, Err: boom, AtLeast: true}}, first, inDoubt(after(time.Second))},
		"doubted":               {failure{causeError, &doubtedError{NotSent(boom)}}, first, [3]verdict{sent(after(time.Second)), sent(after(time.Second)), sent(dead(jobs.ReasonOutcomeUnknown))}},
		"stop, not sent":        {failure{causeStop, NotSent(boom)}, last, all(verdict{})},
		"cancel":                {failure{causeCancel, boom}, last, inDoubt(verdict{})},
		"fourth crash":          {failure{causeCrash, boom}, tally{3, 3, 3}, inDoubt(verdict{charge: chargeCrash})},
		"fifth crash":           {failure{causeCrash, boom}, tally{1, 3, 4}, inDoubt(verdict{charge: chargeCrash, reason: jobs.ReasonCrashed})},
		"unstarted":             {failure{cause: causeUnstarted}, last, all(verdict{})},
		"undecodable":           {failure{causeUndecodable, Snooze(0)}, first, all(dead(jobs.ReasonUndecodable))},
		"commit":                {failure{causeCommit, boom}, first, all(sent(dead(jobs.ReasonOutcomeUnknown)))},
		"unrecorded":            {failure{causeUnrecorded, NotSent(boom)}, first, all(sent(dead(jobs.ReasonUnrecorded)))},
	} {
		for i, g := range []guarantee{transactional, atLeastOnce, atMostOnce} {
			if got := decide(g, c.failure, c.used, time.Second); got != c.want[i] {
				t.Errorf("%s, %s:\n got %+v\nwant %+v", name, g, got, c.want[i])
			}
		}
	}
}

func TestAWaitThatAServerAskedForIsSpread(t *testing.T) {
	boom := errors.New("boom")
	for _, c := range []struct {
		err            error
		age, low, high time.Duration
	}{
		{Throttled(time.Second, boom), 0, time.Second, 2 * time.Second},
		{Throttled(time.Second, boom), 100 * time.Second, time.Second, 11 * time.Second},
		{Throttled(time.Second, boom), 24 * time.Hour, time.Second, 61 * time.Second},
		{Throttled(time.Hour, boom), 0, time.Hour, 75 * time.Minute},
		{Throttled(math.MaxInt64, boom), 0, math.MaxInt64, math.MaxInt64},
		{&RetryAfterError{Delay: time.Hour, Err: boom, AtLeast: true}, 0, time.Hour, 75 * time.Minute},
		{RetryAfter(time.Hour, boom), 0, time.Hour, time.Hour},
	} {
		least, most := time.Duration(math.MaxInt64), time.Duration(0)
		for range 1000 {
			wait := decide(atLeastOnce, failure{causeError, c.err}, tally{attempt: 1, maxAttempts: 3}, time.Second).spread(c.age).delay
			least, most = min(least, wait), max(most, wait)
		}
		if least < c.low || most > c.high || most-least < (c.high-c.low)/2 {
			t.Errorf("%#v at age %v waits %v to %v, want about %v to %v", c.err, c.age, least, most, c.low, c.high)
		}
	}
}

func TestBackoff(t *testing.T) {
	widest := policy{backoffBase: 1, backoffCap: math.MaxInt64}
	for _, c := range []struct {
		policy
		attempt   int
		low, high time.Duration
	}{
		{defaultPolicy, 1, 3750 * time.Millisecond, 6250 * time.Millisecond},
		{defaultPolicy, 2, 7500 * time.Millisecond, 12500 * time.Millisecond},
		{defaultPolicy, 9, 16 * time.Minute, 1600 * time.Second},
		{defaultPolicy, 31, 45 * time.Minute, time.Hour},
		{defaultPolicy, 64, 45 * time.Minute, time.Hour},
		{defaultPolicy, 10_000, 45 * time.Minute, time.Hour},
		{defaultPolicy, math.MaxInt32, 45 * time.Minute, time.Hour},
		{widest, 1, 1, 1},
		{widest, 10_000, math.MaxInt64 / 4 * 3, math.MaxInt64},
	} {
		least, most := time.Duration(math.MaxInt64), time.Duration(0)
		for range 1000 {
			wait := c.backoff(c.attempt)
			least, most = min(least, wait), max(most, wait)
		}
		if least < c.low || most > c.high || most-least < (c.high-c.low)/2 {
			t.Errorf("after attempt %d the waits span %v to %v, want about %v to %v", c.attempt, least, most, c.low, c.high)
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
