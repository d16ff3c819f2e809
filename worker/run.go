package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/schema"
	"github.com/stintq/stint/internal/statistics"
	"github.com/stintq/stint/jobs"
)

// flushTimeout is how long a stopping worker keeps trying to record outcomes.
const flushTimeout = 5 * time.Second

// A run is one call of Run or Drain. The caller's goroutine claims; the slots run
// handlers; and one goroutine each settles outcomes, keeps leases, does upkeep, fires schedules,
// listens, and watches for frozen workers.
type run struct {
	*Worker
	id        int64
	drain     bool
	startedAt time.Time
	log       zerolog.Logger
	beginLog  zerolog.Logger
	faultLog  zerolog.Logger
	// own is shared by all that has no pool to itself.
	own, claiming, renewing *ownPool
	queries                 *db.Queries
	beginning               beginning
	// trial is set for stinttest, whose pool may be nil.
	trial *trialRecord

	// base has the caller's values, and never ends. alive ends when the run is over,
	// and patient a little before, when outcomes must be handed in as they are.
	base, alive, patient context.Context
	end, losePatience    context.CancelFunc
	background           sync.WaitGroup

	slots     *slots
	settler   *settler
	news      *news
	scheduler *scheduler

	// connected says that the session which shows this worker to be alive is open.
	connected atomic.Bool
	keeper    signal
	// doubtSession has that session checked now, and not at its next turn.
	doubtSession atomic.Pointer[context.CancelFunc]
	// troubledAt is when the database last failed this worker.
	troubledAt moment
	// stalled is sent each time the database says that a renewal still waits for a lock, and
	// sparedAt is when it last kept rescuers off leases that it could not renew.
	stalled  signal
	sparedAt moment
	// checkpointing has a value for each checkpoint that is being stored.
	checkpointing chan struct{}

	statistics statistics.Recorder
	// dbStartedAt is startedAt by the database's clock, in Unix microseconds.
	dbStartedAt atomic.Int64
}

func newRun(ctx context.Context, w *Worker, drain bool) *run {
	r := &run{Worker: w, id: newToken(), drain: drain, startedAt: time.Now(), base: context.WithoutCancel(ctx), keeper: newSignal()}
	r.log = w.config.Logger.With().Str("worker", w.name).Logger()
	r.beginLog = r.log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 30 * time.Second})
	r.faultLog = r.log.Sample(&zerolog.BurstSampler{Burst: 3, Period: 30 * time.Second})
	if w.config.OnEvent != nil || r.log.GetLevel() <= zerolog.DebugLevel {
		r.base = jobs.WithHook(r.base, r.reportEnqueued)
	}
	if w.pool != nil {
		r.beginning = beginningFor(w.pool.Config().ConnConfig)
	}
	r.stalled, r.checkpointing = newSignal(), make(chan struct{}, sharedConnections-1)
	r.news = newNews()
	r.slots = newSlots(r)
	r.settler = &settler{run: r, wake: newSignal(), overflow: newSignal()}
	r.scheduler = newScheduler(r)
	return r
}

func start(ctx context.Context, w *Worker, drain bool) (*run, error) {
	r := newRun(ctx, w, drain)
	err := r.openOwnPools()
	if err != nil {
		return nil, err
	}
	r.queries = db.New(r.own)
	if err = r.checkExecModes(ctx); err == nil {
		err = schema.Check(ctx, r.own)
	}
	if err == nil {
		err = r.register(ctx)
	}
	if err == nil && drain {
		_, _ = r.scheduler.fire(ctx) // It is logged, and the ticks stay due.
	}
	if err != nil {
		r.closeOwnPools()
		return nil, err
	}
	r.reserveConnections(ctx)

	r.alive, r.end = context.WithCancel(r.base)
	r.patient, r.losePatience = context.WithCancel(r.alive)
	for _, loop := range []func(){r.keepLeases, r.upkeep, r.scheduler.loop, r.listen, r.watchForFrozen} {
		r.background.Go(loop)
	}
	for _, wake := range []signal{r.settler.wake, r.settler.overflow} {
		r.background.Go(func() { r.settler.loop(wake) })
	}
	r.log.Info().Int("queues", len(w.handlers)).Int("concurrency", w.config.Concurrency).Msg("worker started")
	return r, nil
}

func (r *run) register(ctx context.Context) error {
	handlers := map[string]any{}
	for _, q := range r.slots.queues {
		handlers[q.queue] = map[string]any{
			"guarantee": q.guarantee, "timeout_seconds": q.timeout.Seconds(), "max_attempts": q.maxAttempts, "concurrency": q.capacity,
		}
	}
	text, err := json.Marshal(handlers)
	if err != nil {
		return err
	}
	err = r.queries.Register(ctx, db.RegisterParams{
		ID: r.id, Name: r.name, Handlers: string(text), Concurrency: int32(r.config.Concurrency),
		LeaseSeconds: r.config.Lease.Seconds(), AgeUs: time.Since(r.startedAt).Microseconds(),
	})
	switch sqlState(err) {
	case "42501":
		return fmt.Errorf("%w; have the schema's owner run SELECT stint.grant_access('<this role>', 'worker')", err)
	case stateReadOnly:
		// It is not overridden, since it is also how a server is closed to writes on purpose.
		return fmt.Errorf("%w; connect to the primary, as a role for which default_transaction_read_only is off", err)
	}
	return err
}

// stop follows the last claim.
func (r *run) stop() error {
	s := r.slots
	s.close()
	if !s.await(r.config.ShutdownGrace, s.quiet) {
		s.interruptAll()
		s.await(abandonAfter+abandonAfter/4, s.quiet)
	}
	r.losePatience()
	flushed := s.await(flushTimeout, func() bool { return s.quietOrAbandoned() && len(s.held) == 0 && r.settler.idle() })

	s.mu.Lock()
	stuck, unsettled := len(s.tasks), len(s.held)
	s.mu.Unlock()
	r.end()
	r.background.Wait()
	r.flushLastStatistics()

	var err error
	if flushed {
		ctx, cancel := context.WithTimeout(r.base, time.Second)
		defer cancel()
		_ = r.queries.Deregister(ctx, r.id) // Another worker removes the row once it expires.
	} else {
		err = fmt.Errorf("the outcome of %d jobs could not be recorded; other workers will rescue them", unsettled)
	}
	if stuck > 0 {
		err = errors.Join(err, fmt.Errorf("%d handlers ignored their context and are still running", stuck))
	}
	r.closeOwnPools()
	r.log.Info().Msg("worker stopped")
	return err
}

// newToken is random, because a sequence can go back in a failover. It is never zero.
func newToken() int64 {
	return 1 + rand.Int64N(math.MaxInt64)
}
