// Package execute calls handlers: it decodes their jobs, gives them a context and a transaction, and says
// how each attempt ended. [Task.Run] is the place to start reading.
package execute

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/engine/job"
)

// A Handler is a queue with the functions that work its jobs.
type Handler struct {
	job.Queue
	// Validate, if set, sees each payload before Decode makes the attempt's Job of it.
	Validate func(json.RawMessage) error
	Decode   func(*job.Attempt) (any, error)
	// Call calls the application's function for the task's attempts.
	Call func(context.Context, *Task) error
	// Advise reads an error from the application's code.
	Advise func(error) job.Advice
	// Err is what is wrong with the arguments that it was made from.
	Err error
}

// Sealed is what a worker.Handler is made of. Only this module can open one.
type Sealed struct{ handler Handler }

// Seal is undone by [Sealed.Open].
func Seal(h Handler) Sealed { return Sealed{h} }

// Open returns a copy of the handler, or what is wrong with it.
func (s Sealed) Open() (*Handler, error) {
	switch h := &s.handler; {
	case h.Call == nil:
		return nil, errors.New("a Handler is empty; make it with a function such as worker.Transactional")
	case h.Err != nil:
		return nil, fmt.Errorf("queue %.128q: %w", h.Name, h.Err)
	default:
		return h, nil
	}
}

// Slots are told how attempts end. Each attempt of a task goes to one of the first three methods. One whose
// handler was abandoned may go to Ended again, if it then reports an outside success.
type Slots interface {
	// Ended takes an outcome that has yet to be recorded.
	Ended(job.Ending)
	// Recorded takes attempts whose transaction has committed.
	Recorded(...*job.Attempt)
	// Rerun takes a batch that was rolled back, perhaps through the fault of only some of its jobs.
	Rerun(batch []*job.Attempt, why job.Cause)
	// Abandon takes a task whose handler has ignored its interruption.
	Abandon(job.Task)
	// Lend says that a task needs no connection until Regain, which waits until the pool has one for it.
	Lend(job.Task)
	Regain(context.Context, job.Task)
}

// Config is what an [Executor] uses.
type Config struct {
	Handlers   []*Handler
	Middleware []Middleware
	WorkerName string
	// Pool is for handlers' transactions, and may be nil if there are none. Own can say what became of a
	// transaction whose connection is lost.
	Pool *pgxpool.Pool
	Own  db.DBTX
	// Last is what each task's Last starts as.
	Last LastStatement
	// HandOff, if set, is asked what to send along with that. It may return nil.
	HandOff func(*job.Attempt) *job.HandOff
	// Unstored says that the jobs are a test's, and have no rows.
	Unstored bool

	// BaseCtx has the values for handlers' contexts, and never ends. HooksCtx has them too, and ends when
	// the worker is stopping and can wait no longer for OnSuccess functions.
	BaseCtx, HooksCtx context.Context
	// ErrCancelled is the cause with which a cancelled job's context ends.
	ErrCancelled error
	// SinceOutage is how long the database has been answering. If it is nil, OnSuccess waits out no outage.
	SinceOutage func() time.Duration

	Slots          Slots
	Report         func(job.EventKind, job.Ending)
	SaveCheckpoint func(ctx context.Context, a *job.Attempt, progress string) error
	SaveReport     func(context.Context, db.ReportParams) error
	// LogHandler is the application's, if Log writes to one.
	LogHandler slog.Handler
	// OnReady is called when a queue's fault has passed.
	OnReady func()
	Log     zerolog.Logger
}

// An Executor makes tasks. It is safe for concurrent use.
type Executor struct {
	Config
	queues    map[*job.Queue]*queue
	beginning beginning
	// These logs are sampled, for what may go wrong with every job.
	beginLog, faultLog zerolog.Logger
}

// A queue is a handler with what its tasks have learned.
type queue struct {
	*Handler
	// fault is set while the worker cannot run the queue's jobs.
	fault atomic.Pointer[fault]
	// inSavepoint says that the handler has left a transaction in which no job could be acknowledged.
	inSavepoint atomic.Bool
	// sqlBaseline is that of its *sql.DB, if the driver is not pgx.
	sqlBaseline atomic.Pointer[baseline]
}

// New does no I/O.
func New(config Config) *Executor {
	e := &Executor{
		Config: config, queues: map[*job.Queue]*queue{},
		beginLog: config.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 30 * time.Second}),
		faultLog: config.Log.Sample(&zerolog.BurstSampler{Burst: 3, Period: 30 * time.Second}),
	}
	for _, h := range config.Handlers {
		e.queues[&h.Queue] = &queue{Handler: h}
	}
	if e.Pool != nil {
		e.beginning = beginningFor(e.Pool.Config().ConnConfig)
	}
	return e
}

// NewTask makes a *Task for attempts of one queue, and copies the slice. The caller is to interrupt it
// once the queue's Timeout has passed since startedAt.
func (e *Executor) NewTask(attempts []*job.Attempt, startedAt time.Time) job.Task {
	q := e.queues[attempts[0].Queue]
	t := &Task{Last: e.Last, executor: e, queue: q, startedAt: startedAt, deadline: startedAt.Add(q.Timeout)}
	t.Attempts = append(t.one[:0], attempts...)
	return t
}
