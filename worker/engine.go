package worker

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/engine/claim"
	"github.com/stintq/stint/internal/engine/conn"
	"github.com/stintq/stint/internal/engine/execute"
	"github.com/stintq/stint/internal/engine/job"
	"github.com/stintq/stint/internal/engine/settle"
	"github.com/stintq/stint/internal/engine/slots"
	"github.com/stintq/stint/internal/engine/upkeep"
	"github.com/stintq/stint/internal/schema"
	"github.com/stintq/stint/jobs"
)

const (
	// flushTimeout is how long a stopping worker keeps trying to record outcomes.
	flushTimeout = 5 * time.Second
	// signOffTime is how much longer it has for the rest of what it tells the database.
	signOffTime = 2 * time.Second
)

// An engine is one call of Run or Drain. A job goes from the claimer to the slots, is run by the executor,
// and has its outcome recorded by the settler. The parts know each other only as they are wired here.
type engine struct {
	claimer  *claim.Claimer
	slots    *slots.Slots
	executor *execute.Executor
	settler  *settle.Settler
	keeper   *upkeep.Keeper

	pools *conn.Pools
	log   zerolog.Logger
	// baseCtx has the values of Run's context, and never ends. runCtx ends when the worker has stopped.
	baseCtx, runCtx  context.Context
	endRun, endHooks context.CancelFunc
	loops            sync.WaitGroup
}

// newEngine does no I/O, and starts nothing.
func (w *Worker) newEngine(ctx context.Context, drain bool) (_ *engine, err error) {
	c, id, inbox := w.config, conn.NewToken(), claim.NewInbox()
	e := &engine{log: c.Logger.With().Str("worker", w.name).Logger(), baseCtx: context.WithoutCancel(ctx)}
	if e.pools, err = conn.Open(w.pool, c.Lease, e.log, func() { e.keeper.NoteStall() }); err != nil {
		return nil, err
	}
	reporter := settle.NewReporter(e.log, forEngine(c.OnEvent))
	if c.OnEvent != nil || e.log.GetLevel() <= zerolog.DebugLevel {
		e.baseCtx = jobs.WithHook(e.baseCtx, reportEnqueues(reporter))
	}
	e.runCtx, e.endRun = context.WithCancel(e.baseCtx)
	hooksCtx, endHooks := context.WithCancel(e.runCtx)
	e.endHooks = endHooks

	var queues []*job.Queue
	for _, h := range w.handlers {
		queues = append(queues, &h.Queue)
	}
	var middleware []execute.Middleware
	for _, m := range c.Middleware {
		middleware = append(middleware, func(ctx context.Context, a *job.Attempt, next func(context.Context) error) error {
			return m(ctx, infoOf(a), next)
		})
	}

	// Every other part is handed the slots, so they come first, and reach the others through e.
	e.slots = slots.New(slots.Config{
		Queues: queues, Concurrency: c.Concurrency, PoolSize: int(w.pool.Config().MaxConns), Lease: c.Lease,
		Claimer: inbox, WakeWhenEmpty: drain,
		NewTask:   func(attempts []*job.Attempt, at time.Time) job.Task { return e.executor.NewTask(attempts, at) },
		Settle:    func(ending job.Ending, urgent bool) { e.settler.Add(ending, urgent) },
		OnHolding: func() { e.keeper.Wake() },
		RetryAt:   func(q *job.Queue) time.Time { return e.executor.RetryAt(q) },
		Paused:    func(q *job.Queue) bool { return e.claimer.Paused(e.runCtx, q) },
	})
	handOff := func(a *job.Attempt) *job.HandOff { return e.claimer.HandOff(a) }
	e.settler = settle.New(settle.Config{
		Pools: e.pools, WorkerName: w.name, Slots: e.slots, Claimer: inbox, HandOff: handOff, Reporter: reporter, Log: e.log,
	})
	e.executor = execute.New(execute.Config{
		Handlers: w.handlers, Middleware: middleware, WorkerName: w.name,
		Pool: w.pool, Own: e.pools.Shared, Last: execute.Acknowledge, HandOff: handOff,
		BaseCtx: e.baseCtx, HooksCtx: hooksCtx, ErrCancelled: jobs.ErrCancelled, SinceOutage: e.pools.SinceOutage,
		Slots: e.slots, Report: reporter.Report, SaveCheckpoint: e.settler.Checkpoint, SaveReport: e.settler.SaveReport,
		OnReady: inbox.Wake, Log: e.log, LogHandler: c.LogHandler,
	})
	e.claimer = claim.New(claim.Config{
		Pools: e.pools, WorkerID: id, Lease: c.Lease, Queues: queues,
		Inbox: inbox, Slots: e.slots, RetryAt: e.executor.RetryAt, OnClock: reporter.SetClock,
	})
	watchdog := execute.NewWatchdog(e.pools)
	e.keeper = upkeep.New(upkeep.Config{
		Pools: e.pools, WorkerID: id, WorkerName: w.name, Queues: queues,
		Concurrency: c.Concurrency, Lease: c.Lease, PollOnly: c.PollOnly, Drain: drain,
		Slots: e.slots, Claimer: inbox, Reporter: reporter, Log: e.log,
		CheckHandlers: func(ctx context.Context, direct bool) { watchdog.Check(ctx, e.slots.Running(), direct) },
	})
	return e, nil
}

// start checks the database, registers the worker, and starts every part but the claimer.
func (w *Worker) start(ctx context.Context, drain bool) (*engine, error) {
	e, err := w.newEngine(ctx, drain)
	if err != nil {
		return nil, err
	}
	var sqlDBs []*sql.DB
	for _, h := range w.handlers {
		sqlDBs = append(sqlDBs, h.SQLDB)
	}
	if err = e.pools.CheckExecModes(ctx, sqlDBs); err == nil {
		err = schema.Check(ctx, e.pools.Shared)
	}
	if err == nil {
		err = e.keeper.Start(ctx)
	}
	if err != nil {
		e.endRun()
		e.pools.Close()
		return nil, err
	}
	e.pools.Reserve(ctx)

	e.loops.Go(func() { e.keeper.Run(e.runCtx) })
	e.loops.Go(func() { e.settler.Run(e.runCtx) })
	e.log.Info().Int("queues", len(w.handlers)).Int("concurrency", w.config.Concurrency).Msg("worker started")
	return e, nil
}

// stop follows the last claim.
func (e *engine) stop(grace time.Duration) (err error) {
	e.slots.Stop(grace)
	e.endHooks()
	deadline := time.Now().Add(flushTimeout)
	flushed := e.slots.AwaitRecorded(flushTimeout) && e.settler.AwaitIdle(time.Until(deadline))
	if !flushed {
		err = fmt.Errorf("the outcome of %d jobs could not be recorded; other workers will rescue them", e.slots.Held())
	}
	if stuck := slices.DeleteFunc(e.slots.Running(), func(t job.Task) bool { return !t.InHandler() }); len(stuck) > 0 {
		err = errors.Join(err, fmt.Errorf("%d handlers ignored their context and are still running", len(stuck)))
	}

	ctx, cancel := context.WithDeadline(e.baseCtx, deadline.Add(signOffTime))
	defer cancel()
	if e.endRun(); flushed {
		e.claimer.GiveBack(ctx)
	}
	e.loops.Wait()
	e.keeper.Stop(ctx, flushed)
	e.pools.Close()
	e.log.Info().Msg("worker stopped")
	return err
}
