// Package settle decides what a failure means for its job, records outcomes in bulk, and reports them.
// It gets every outcome that did not commit with its handler's transaction.
package settle

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/engine/conn"
	"github.com/stintq/stint/internal/engine/job"
)

const (
	// One statement records at most so many successes, failures, or bytes of results.
	maxAcknowledged   = 4000
	maxSettled        = 500
	maxStatementBytes = 2 << 20

	// Of more jobs than this, the lines move on faster by one claim than by a hand-off each.
	maxHandOffBatch = 4

	// While more outcomes are sure to follow, a small batch waits this long for them, and again
	// up to maxLinger unless something is waiting for it.
	settleLinger = 2 * time.Millisecond
	maxLinger    = 20 * time.Millisecond

	// When to ask again about a row that was found locked, and one that stayed so for a while.
	// The first doubles each time, up to maxBusyRetry.
	busyRetry    = 20 * time.Millisecond
	maxBusyRetry = 2 * time.Second
	lockedRetry  = 500 * time.Millisecond

	// An outcome that the database rejects is tried rejectedTries times, rejectedRetry apart. Then a
	// success becomes a dead letter, and anything else is tried every stuckRetry under its lease.
	rejectedTries = 3
	rejectedRetry = 100 * time.Millisecond
	stuckRetry    = 2 * time.Second

	// lostConnectionWait is how long the outcome of a job that lost its connection waits. A server that
	// is going down ends its sessions one by one, and must not get the outcome first and count it as a crash.
	lostConnectionWait = 250 * time.Millisecond
)

// Slots hold the jobs until their outcomes are recorded.
type Slots interface {
	// Backlog says whether more outcomes are sure to follow soon, and counts those that wait for the database.
	Backlog() (more bool, ended int)
	Recorded(...*job.Attempt)
}

// Claimer is told of jobs that will run again.
type Claimer interface {
	Sweep()
	DueAt(time.Time)
}

// Config is what a [Settler] uses.
type Config struct {
	Pools      *conn.Pools
	WorkerName string
	Slots      Slots
	Claimer    Claimer
	// HandOff may return nil.
	HandOff  func(*job.Attempt) *job.HandOff
	Reporter *Reporter
	Log      zerolog.Logger
}

// A Settler is safe for concurrent use.
type Settler struct {
	Config
	queries *db.Queries
	// A second loop wakes only for a backlog, to use the time that the first waits for the disk.
	wake, overflow conn.Signal
	// progress is sent when inFlight changes.
	progress conn.Signal
	// checkpoints has a value for each that is being stored.
	checkpoints chan struct{}
	// urgent says that pending has an outcome that should not linger.
	urgent atomic.Bool

	mu       sync.Mutex
	pending  []job.Ending
	inFlight int // being recorded, or postponed
}

// New does no I/O.
func New(config Config) *Settler {
	config.Log = config.Log.Sample(&zerolog.BurstSampler{Burst: 3, Period: 30 * time.Second})
	return &Settler{
		Config: config, queries: db.New(config.Pools.Shared),
		wake: conn.NewSignal(), overflow: conn.NewSignal(), progress: conn.NewSignal(),
		checkpoints: make(chan struct{}, conn.SharedSize-1), // They leave a connection for outcomes.
	}
}

// Add takes an outcome to record, and does not block. Unless it is urgent, it may wait briefly for others.
func (s *Settler) Add(e job.Ending, urgent bool) {
	if e.Cause == job.CauseCrash && !errors.Is(e.Err, job.ErrLeaseLost) {
		s.postpone(e, lostConnectionWait)
		return
	}
	if s.push(e); urgent {
		s.urgent.Store(true)
	}
}

func (s *Settler) push(e job.Ending) {
	s.mu.Lock()
	s.pending = append(s.pending, e)
	first, behind := len(s.pending) == 1, s.inFlight > 0 && len(s.pending) >= maxAcknowledged/4
	s.mu.Unlock()
	if first {
		s.wake.Send()
	} else if behind {
		s.overflow.Send()
	}
}

// postpone puts off an outcome that cannot be recorded yet, so that it holds up no other.
func (s *Settler) postpone(e job.Ending, d time.Duration) {
	s.addInFlight(1)
	time.AfterFunc(d, func() {
		s.push(e)
		s.addInFlight(-1)
	})
}

func (s *Settler) addInFlight(n int) {
	s.mu.Lock()
	s.inFlight += n
	s.mu.Unlock()
	s.progress.Send()
}

// AwaitIdle waits up to d until no outcome is left to record, and reports whether that came about.
func (s *Settler) AwaitIdle(d time.Duration) bool {
	return s.progress.Await(d, &s.mu, func() bool { return s.inFlight == 0 && len(s.pending) == 0 })
}

// Run records outcomes until ctx ends, and keeps trying through any outage.
func (s *Settler) Run(ctx context.Context) {
	var second sync.WaitGroup
	second.Go(func() { s.loop(ctx, s.overflow) })
	s.loop(ctx, s.wake)
	second.Wait()
}

func (s *Settler) loop(ctx context.Context, wake conn.Signal) {
	r := recorder{s, s.Pools.Caller("record outcomes")}
	r.caller.Rest()
	var batch, failures []job.Ending
	for ; conn.Sleep(ctx, time.Hour, wake); r.caller.Rest() {
		r.caller.Turn()
		s.linger(ctx)
		s.mu.Lock()
		batch, s.pending = s.pending, batch[:0]
		s.inFlight += len(batch)
		s.urgent.Store(false)
		s.mu.Unlock()

		// Failures go first: a late success must find its job already given up on.
		failures = failures[:0]
		successes := slices.DeleteFunc(batch, func(e job.Ending) bool {
			if e.Cause != "" {
				e.Verdict = Decide(e)
				failures = append(failures, e)
			}
			return e.Cause != ""
		})
		for chunk := range slices.Chunk(failures, maxSettled) {
			r.settle(ctx, chunk)
		}
		r.acknowledgeAll(ctx, successes)
		clear(batch)
		clear(failures)
		s.addInFlight(-len(batch))
	}
}

// linger lets a small batch grow while more outcomes are sure to follow.
func (s *Settler) linger(ctx context.Context) {
	for until := time.Now().Add(maxLinger); ; {
		more, ended := s.Slots.Backlog()
		if !more || ended >= maxAcknowledged/4 ||
			!conn.Sleep(ctx, settleLinger, nil) || s.urgent.Load() || time.Now().After(until) {
			return
		}
	}
}

// Checkpoint stores a running job's progress. It returns job.ErrLeaseLost if the job is no longer the attempt's.
func (s *Settler) Checkpoint(ctx context.Context, a *job.Attempt, progress string) error {
	return s.store(ctx, func() (bool, error) {
		return s.queries.Checkpoint(ctx, db.CheckpointParams{ID: a.ID, Token: a.Token, Progress: progress, Apart: a.Queue.Isolation != 0})
	})
}

// SaveReport stores a running job's progress and log, and fails as Checkpoint does.
func (s *Settler) SaveReport(ctx context.Context, report db.ReportParams) error {
	return s.store(ctx, func() (bool, error) { return s.queries.Report(ctx, report) })
}

func (s *Settler) store(ctx context.Context, write func() (held bool, err error)) error {
	select {
	case s.checkpoints <- struct{}{}:
		defer func() { <-s.checkpoints }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for {
		held, err := write()
		if err == nil && !held {
			return job.ErrLeaseLost
		}
		// With no room on the server for another connection, it waits for one that the worker has.
		if conn.SQLState(err) != conn.StateTooManyConnections || !conn.Sleep(ctx, 50*time.Millisecond, nil) {
			return err
		}
	}
}
