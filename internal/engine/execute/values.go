package execute

import (
	"context"
	"log/slog"
	"sync"

	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/correlation"
	"github.com/stintq/stint/internal/logs"
)

// jobValues answers with the job's correlation id and tenant and, made on demand, its loggers.
type jobValues struct {
	context.Context
	task *Task

	once   sync.Once
	logged context.Context
}

func (c *jobValues) Value(key any) any {
	t := c.task
	switch key {
	case correlation.Key{}:
		if len(t.Attempts) == 1 {
			return t.Attempts[0].CorrelationID
		}
		return nil
	case correlation.TenantKey{}:
		return t.tenant()
	case loggerKey:
		c.once.Do(func() { c.logged = t.zerologger().WithContext(c.Context) })
		return c.logged.Value(key)
	case logs.SlogKey{}:
		return slog.New(t.logHandler())
	case logs.KeptKey{}:
		if t.queue.KeepLogs {
			return t.reporter()
		}
		return nil
	}
	return c.Context.Value(key)
}

// tenant is what the jobs that the handler enqueues inherit. A batch has one only if all its jobs agree.
func (t *Task) tenant() string {
	for _, a := range t.Attempts[1:] {
		if a.Tenant != t.Attempts[0].Tenant {
			return ""
		}
	}
	return t.Attempts[0].Tenant
}

// logFields name the job, or the batch, as keys and values in turn.
func (t *Task) logFields() []any {
	if len(t.Attempts) > 1 {
		return []any{"queue", t.queue.Name, "jobs", len(t.Attempts)}
	}
	a := t.Attempts[0]
	return []any{"job_id", a.ID, "queue", t.queue.Name, "attempt", a.Number, "correlation_id", a.CorrelationID}
}

// zerologger is what zerolog.Ctx gives the handler.
func (t *Task) zerologger() zerolog.Logger {
	if t.queue.KeepLogs {
		return logs.Zerolog(t.logHandler())
	}
	return t.executor.Log.With().Fields(t.logFields()).Logger()
}

// logHandler writes to the worker's log, and to the job's kept one if it has that.
func (t *Task) logHandler() slog.Handler {
	handler := t.executor.LogHandler
	if handler == nil {
		handler = zerolog.NewSlogHandler(t.executor.Log)
	}
	handler = slog.New(handler).With(t.logFields()...).Handler()
	if t.queue.KeepLogs {
		return slog.NewMultiHandler(handler, slog.NewTextHandler(t.reporter(), nil))
	}
	return handler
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
