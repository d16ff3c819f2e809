package worker

import (
	"context"

	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/secret"
)

func (k EventKind) logAs() (zerolog.Level, string) {
	switch k {
	case EventEnqueued:
		return zerolog.DebugLevel, "job enqueued"
	case EventStarted:
		return zerolog.DebugLevel, "job started"
	case EventSucceeded:
		return zerolog.DebugLevel, "job succeeded"
	case EventSnoozed:
		return zerolog.DebugLevel, "job snoozed"
	case EventInterrupted:
		return zerolog.InfoLevel, "job interrupted and given back"
	case EventCancelled:
		return zerolog.InfoLevel, "job cancelled"
	case EventRetried:
		return zerolog.WarnLevel, "job failed and will be retried"
	case EventLeaseLost:
		return zerolog.WarnLevel, "job lost its lease"
	case EventRescued:
		return zerolog.WarnLevel, "job rescued"
	case EventDuplicated:
		return zerolog.WarnLevel, "job succeeded after losing its lease and may be a duplicate"
	}
	return zerolog.ErrorLevel, "job is a dead letter"
}

func (r *run) logEvent(e Event) {
	level, message := e.Kind.logAs()
	line := r.log.WithLevel(level)
	if line == nil {
		return
	}
	line.Str("event", string(e.Kind)).EmbedObject((*jobFields)(e.Job)).Dur("duration", e.Duration)
	if e.Delay > 0 {
		line.Dur("delay", e.Delay)
	}
	if e.Reason != "" {
		line.Str("reason", string(e.Reason))
	}
	if e.Err != nil && e.Kind != EventSnoozed {
		line.Str(zerolog.ErrorFieldName, storable(secret.Loggable(e.Err, e.Job.Payload)))
	}
	line.Msg(message)
}

type jobFields JobInfo

func (j *jobFields) MarshalZerologObject(line *zerolog.Event) {
	line.Int64("job_id", j.ID).Str("queue", j.Queue).Int("attempt", j.Attempt).Str("correlation_id", j.CorrelationID)
}

// loggerFor is what zerolog.Ctx gives a handler.
func (r *run) loggerFor(attempts []*attempt) zerolog.Logger {
	if len(attempts) == 1 {
		return r.log.With().EmbedObject((*jobFields)(&attempts[0].info)).Logger()
	}
	return r.log.With().Str("queue", attempts[0].info.Queue).Int("jobs", len(attempts)).Logger()
}

// loggerKey is the context key that zerolog.Ctx asks for, which zerolog does not export.
var loggerKey = func() any {
	spy := &keySpy{Context: context.Background()}
	zerolog.Ctx(spy)
	return spy.key
}()

type keySpy struct {
	context.Context
	key any
}

func (s *keySpy) Value(key any) any {
	s.key = key
	return nil
}
