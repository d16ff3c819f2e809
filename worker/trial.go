package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/trial"
)

func init() {
	trial.Run = func(ctx context.Context, pool *pgxpool.Pool, handler, jobs any) ([]trial.Outcome, error) {
		return runTrial(ctx, pool, handler.(Handler), jobs.([]JobInfo))
	}
}

// trialSQL stands in for the acknowledgement. Like it, it fails in any other transaction.
const trialSQL = `SELECT 1 / ` + sameTx + `::integer`

// A trialRecord takes the place of the queue's tables for stinttest.
type trialRecord struct {
	mu       sync.Mutex
	outcomes map[int64]*trial.Outcome
}

func (t *trialRecord) update(id int64, change func(*trial.Outcome)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(t.outcomes[id])
}

// runTrial gives jobs to a handler as a worker would, with nothing claimed or recorded.
func runTrial(ctx context.Context, pool *pgxpool.Pool, h Handler, jobs []JobInfo) ([]trial.Outcome, error) {
	if err := checkHandlers([]Handler{h}); err != nil {
		return nil, err
	}
	if pool == nil && h.guarantee == transactional {
		return nil, errors.New("a transactional handler needs a pool")
	}
	config := Config{Concurrency: 1, Lease: math.MaxInt64, Logger: zerolog.Ctx(ctx)}
	r := newRun(ctx, &Worker{pool: pool, config: config, handlers: []Handler{h}, name: "stinttest"}, false)
	r.own, r.trial = &ownPool{Pool: pool}, &trialRecord{outcomes: map[int64]*trial.Outcome{}}
	r.alive, r.patient = ctx, ctx

	outcomes, attempts := make([]trial.Outcome, len(jobs)), make([]*attempt, len(jobs))
	now := time.Now()
	for i, job := range jobs {
		job.ID, job.Queue = cmp.Or(job.ID, int64(i+1)), h.queue
		job.Attempt, job.MaxAttempts = cmp.Or(job.Attempt, 1), cmp.Or(job.MaxAttempts, h.maxAttempts)
		job.CreatedAt, job.RunAt = cmp.Or(job.CreatedAt, now), cmp.Or(job.RunAt, now)
		if h.guarantee == transactional {
			job.LastCheckpoint = nil // What it described was rolled back.
		}
		attempts[i] = &attempt{info: job, run: r, queue: r.slots.queues[0], renewedAt: now}
		if err := attempts[i].complete(nil); err != nil {
			return nil, err
		}
		if r.trial.outcomes[job.ID] != nil {
			return nil, fmt.Errorf("two jobs have the id %d", job.ID)
		}
		r.trial.outcomes[job.ID] = &outcomes[i]
	}

	r.slots.admit(attempts, nil)
	defer r.slots.close()
	for !r.slots.empty() {
		select {
		case <-ctx.Done():
			r.slots.interruptAll()
			return nil, ctx.Err()
		case <-r.slots.changed:
		case <-r.settler.wake:
		}
		r.settler.mu.Lock()
		endings := r.settler.pending
		r.settler.pending = nil
		r.settler.mu.Unlock()
		for _, e := range endings {
			if e.cause == causeUnstarted && !is[*UnreadyError](e.err) {
				return nil, fmt.Errorf("begin the handler's transaction: %w", e.err)
			}
			r.trial.record(e)
			r.slots.letGo(e.attempt)
		}
	}
	return outcomes, nil
}

func (t *trialRecord) record(e ending) {
	t.update(e.info.ID, func(o *trial.Outcome) {
		if e.result != "" {
			o.Result = json.RawMessage(e.result)
		}
		if o.Succeeded = e.cause == ""; !o.Succeeded {
			v := e.decide()
			o.Err, o.Reason, o.Snoozed, o.Delay, o.PossibleDuplicate = e.err, v.reason, v.snoozed, v.delay, v.mayHaveSent
		}
	})
}
