// Package upkeep does what a worker does beside running jobs. It shows that the worker is alive, renews its
// leases and listens for new jobs. It also rescues lost jobs, prunes old ones and fires schedules, which
// any worker may do for all: there is no leader.
package upkeep

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/engine/conn"
	"github.com/stintq/stint/internal/engine/job"
)

const (
	rescueEvery     = time.Second
	statisticsEvery = 3 * time.Second
	pruneEvery      = 10 * time.Second
	pruneBatch      = 1000
)

// Slots hold the jobs whose leases are renewed. Package slots documents the methods.
type Slots interface {
	Capacity(*job.Queue) int
	Review(renewAfter time.Duration) (due []*job.Attempt, running map[string]int, holding bool)
	Renewed(due []*job.Attempt, answer db.HeartbeatRow, sentAt time.Time)
	StopLapsed()
}

// Claimer is told of jobs that have become due.
type Claimer interface {
	Sweep()
	Announce(queue string)
}

// Reporter is told of rescues, and has the worker's statistics.
type Reporter interface {
	Report(job.EventKind, job.Ending)
	Flush(context.Context, db.DBTX) error
}

// Config is what a [Keeper] uses.
type Config struct {
	Pools       *conn.Pools
	WorkerID    int64
	WorkerName  string
	Queues      []*job.Queue
	Concurrency int
	Lease       time.Duration
	PollOnly    bool
	// Drain fires only the ticks that are due at the start, or a drain might never end.
	Drain bool

	Slots    Slots
	Claimer  Claimer
	Reporter Reporter
	// CheckHandlers is called before each rescue. direct says that no pooler is known to be in the way.
	CheckHandlers func(ctx context.Context, direct bool)
	Log           zerolog.Logger
}

// A Keeper does one worker's upkeep.
type Keeper struct {
	Config
	queries   *db.Queries
	startedAt time.Time
	scheduler *scheduler
	renewer   *conn.Caller

	// wake has the leases reviewed now.
	wake conn.Signal
	// connected says that the session which shows this worker to be alive is open.
	connected atomic.Bool
	// stalled is sent each time the database says that a renewal still waits for a lock, and
	// protectedAt is when it last kept rescuers off leases that it could not renew.
	stalled     conn.Signal
	protectedAt conn.Moment
}

// New does no I/O.
func New(config Config) *Keeper {
	k := &Keeper{Config: config, queries: db.New(config.Pools.Shared), startedAt: time.Now(), wake: conn.NewSignal(), stalled: conn.NewSignal()}
	k.renewer = k.Pools.Caller("renew leases")
	k.scheduler = &scheduler{
		keeper: k, caller: k.Pools.Caller("fire schedules"), wake: conn.NewSignal(),
		log: k.Log.Sample(&zerolog.BurstSampler{Burst: 5, Period: time.Minute}),
	}
	return k
}

// Start registers the worker. It comes before Run, and before any claim.
func (k *Keeper) Start(ctx context.Context) error {
	err := k.register(ctx)
	if err == nil && k.Drain {
		_, _ = k.scheduler.fire(ctx) // It is logged, and the ticks stay due.
	}
	return err
}

// Run blocks until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { k.keepLeases(ctx) })
	loops.Go(func() { k.listen(ctx) })
	loops.Go(func() { k.watchForFrozen(ctx) })
	if !k.Drain {
		loops.Go(func() { k.scheduler.loop(ctx) })
	}
	k.doChores(ctx)
	loops.Wait()
}

// Stop follows Run. It stores the last statistics and, if the worker holds no job, removes its row.
func (k *Keeper) Stop(ctx context.Context, deregister bool) {
	if err := k.flushStatistics(ctx); err != nil {
		k.Log.Warn().Err(err).Msg("the last statistics are lost")
	}
	if deregister {
		_ = k.queries.Deregister(ctx, k.WorkerID) // Another worker removes the row once it expires.
	}
}

func (k *Keeper) flushStatistics(ctx context.Context) error {
	return k.Reporter.Flush(ctx, k.Pools.Shared)
}

func (k *Keeper) register(ctx context.Context) error {
	handlers := map[string]any{}
	for _, q := range k.Queues {
		handlers[q.Name] = map[string]any{
			"guarantee": q.Guarantee, "timeout_seconds": q.Timeout.Seconds(), "max_attempts": q.MaxAttempts, "concurrency": k.Slots.Capacity(q),
		}
	}
	text, err := json.Marshal(handlers)
	if err != nil {
		return err
	}
	err = k.queries.Register(ctx, db.RegisterParams{
		ID: k.WorkerID, Name: k.WorkerName, Handlers: string(text), Concurrency: int32(k.Concurrency),
		LeaseSeconds: k.Lease.Seconds(), AgeUs: time.Since(k.startedAt).Microseconds(),
	})
	switch conn.SQLState(err) {
	case "42501":
		return fmt.Errorf("%w; have the schema's owner run SELECT stint.grant_access('<this role>', 'worker')", err)
	case conn.StateReadOnly:
		// It is not overridden, since it is also how a server is closed to writes on purpose.
		return fmt.Errorf("%w; connect to the primary, as a role for which default_transaction_read_only is off", err)
	}
	return err
}

func (k *Keeper) doChores(ctx context.Context) {
	rescuer := k.Pools.Caller("rescue jobs")
	pruner := k.Pools.Caller("remove old jobs")
	reporter := k.Pools.Caller("record statistics")
	var rescueAt, pruneAt, reportAt time.Time
	for {
		if now := time.Now(); !now.Before(rescueAt) {
			rescueAt = now.Add(min(rescueEvery, k.Lease/2))
			k.CheckHandlers(ctx, k.connected.Load())
			// After an outage every lease looks lost. Their holders get one lease's time to come back.
			if k.Pools.SinceOutage() <= k.Lease || rescuer.Call(ctx, k.rescue) != nil {
				k.scheduler.wake.Send() // With no word of the next tick, it must look for itself.
			}
		}
		if now := time.Now(); !now.Before(pruneAt) {
			pruneAt = now.Add(pruneEvery)
			_ = pruner.Call(ctx, func(ctx context.Context) error {
				pruned, err := k.queries.Prune(ctx, pruneBatch)
				// With more to do it takes up to half the time, so that it keeps up with any workload.
				if pruned >= pruneBatch {
					pruneAt = time.Now().Add(time.Since(now))
				}
				return err
			})
		}
		if now := time.Now(); !now.Before(reportAt) {
			reportAt = now.Add(statisticsEvery)
			_ = reporter.Call(ctx, k.flushStatistics)
		}
		if !conn.Sleep(ctx, time.Until(conn.Earliest(rescueAt, pruneAt)), nil) {
			return
		}
	}
}

func (k *Keeper) rescue(ctx context.Context) error {
	// Only the answer tells of the jobs that it makes dead letters, so a stop waits a little for that.
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	stop := conn.AfterEnd(ctx, time.Second, cancel)
	defer stop()
	rescued, err := k.queries.Rescue(lingering, k.WorkerID)
	if len(rescued) == 0 {
		return err
	}
	// With nothing to rescue, there is one row to tell of the next tick.
	if k.scheduler.expect(rescued[0].UntilTick); rescued[0].ID == 0 {
		return nil
	}
	for _, row := range rescued {
		a := &job.Attempt{Info: job.Info{ID: row.ID, Queue: &job.Queue{Name: row.Queue}}}
		a.Number, a.CorrelationID = int(row.Attempt), row.CorrelationID
		e := job.Ending{Attempt: a, Verdict: job.Verdict{Reason: row.Reason}}
		e.Err = errors.New("worker " + row.Worker + " lost its lease")
		k.Reporter.Report(job.EventRescued, e)
		switch row.Answer {
		case "dead":
			k.Reporter.Report(job.EventDead, e)
		case "cancelled":
			k.Reporter.Report(job.EventCancelled, e)
		}
	}
	k.Claimer.Sweep()
	return err
}
