package execute

import (
	"context"
	"log/slog"
	"sync"

	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/correlation"
	"github.com/stintq/stint/internal/engine/job"
	"github.com/stintq/stint/internal/logs"
	"github.com/stintq/stint/internal/requests"
)

// jobValues answers with the job's correlation id and tenant and, made on demand, its loggers.
type jobValues struct {
	context.Context
	task *Task
	// only is the job of a batch that these are for, if they are not for all.
	only *job.Attempt

	once   sync.Once
	logged context.Context
}

func (c *jobValues) Value(key any) any {
	t, attempts := c.task, c.attempts()
	switch key {
	case correlation.Key{}:
		if len(attempts) == 1 {
			return attempts[0].CorrelationID
		}
		return nil
	case correlation.TenantKey{}:
		return tenantOf(attempts)
	case loggerKey:
		c.once.Do(func() { c.logged = t.zerologger(attempts).WithContext(c.Context) })
		return c.logged.Value(key)
	case logs.SlogKey{}:
		return slog.New(t.logHandler(attempts))
	case logs.KeptKey{}:
		if t.queue.KeepLogs {
			return t.reporter()
		}
		return nil
	}
	return c.Context.Value(key)
}

func (c *jobValues) attempts() []*job.Attempt {
	if c.only != nil {
		return []*job.Attempt{c.only}
	}
	return c.task.Attempts
}

// tenantOf is what the jobs that the handler enqueues inherit. A batch has one only if all its jobs agree.
func tenantOf(attempts []*job.Attempt) string {
	for _, a := range attempts[1:] {
		if a.Tenant != attempts[0].Tenant {
			return ""
		}
	}
	return attempts[0].Tenant
}

// logFields name the job, or the batch, as keys and values in turn.
func (t *Task) logFields(attempts []*job.Attempt) []any {
	if len(attempts) > 1 {
		return []any{"queue", t.queue.Name, "jobs", len(attempts)}
	}
	a := attempts[0]
	return []any{"job_id", a.ID, "queue", t.queue.Name, "attempt", a.Number, "correlation_id", a.CorrelationID}
}

// zerologger is what zerolog.Ctx gives the handler.
func (t *Task) zerologger(attempts []*job.Attempt) zerolog.Logger {
	if t.queue.KeepLogs {
		return logs.Zerolog(t.logHandler(attempts))
	}
	return t.executor.Log.With().Fields(t.logFields(attempts)).Logger()
}

// logHandler writes to the worker's log, and to the job's kept one if it has that.
func (t *Task) logHandler(attempts []*job.Attempt) slog.Handler {
	handler := t.executor.LogHandler
	if handler == nil {
		handler = zerolog.NewSlogHandler(t.executor.Log)
	}
	handler = slog.New(handler).With(t.logFields(attempts)...).Handler()
	if t.queue.KeepLogs {
		return slog.NewMultiHandler(handler, slog.NewTextHandler(t.reporter(), nil))
	}
	return handler
}

// loggerKey is the context key that zerolog.Ctx asks for, which zerolog does not export.
var loggerKey = requests.KeyOf(zerolog.Ctx)
