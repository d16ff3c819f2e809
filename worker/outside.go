package worker

import (
	"context"
	"errors"
	"fmt"

	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/jsonb"
	"github.com/stintq/stint/internal/requests"
	"github.com/stintq/stint/internal/secret"
)

// doubt marks an outside handler's error if its requests show that the job may have had its effect,
// whatever the error claims.
func doubt(watch *requests.Watch, err error) error {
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
	return &doubtedError{fmt.Errorf("%s: %w", why, err)}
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

// cutResult puts a note in place of a result that cannot be stored. The effect has happened, and a
// dead letter would have its follow-up compensate for work that succeeded.
func (a *attempt) cutResult(ctx context.Context) {
	zerolog.Ctx(ctx).Warn().Str(zerolog.ErrorFieldName, storable(secret.Loggable(a.resultErr, a.info.Payload))).Msg("the job's result is cut")
	a.result, a.resultErr = jsonb.Encode(fmt.Sprintf("[cut: %v]", a.resultErr), maxResultBytes)
}
