// Package stinttest is for testing handlers, and code that enqueues jobs.
//
// [Database] gives a test a database to itself. [Run] gives a handler one payload as a worker
// would, and says what would become of the job. [Enqueued] and [AssertEnqueued] read what is
// waiting in a queue. [StartFlow] runs a flow to its end.
package stinttest

import (
	"cmp"
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/engine/execute"
	"github.com/stintq/stint/internal/engine/job"
	"github.com/stintq/stint/internal/jsonb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

// An Outcome is what a worker would record of one attempt.
type Outcome struct {
	// Kind is worker.EventSucceeded, worker.EventRetried, worker.EventSnoozed, worker.EventDiscarded
	// or worker.EventDead.
	Kind worker.EventKind
	// Reason is why it would become a dead letter, or empty.
	Reason jobs.Reason
	// Err is why the attempt did not succeed.
	Err error
	// Delay is how long a job that is retried or snoozed would wait.
	Delay time.Duration
	// PossibleDuplicate says that the failed attempt may have had its outside effect.
	PossibleDuplicate bool
	// Result and Checkpoint are what the handler stored, or nil.
	Result, Checkpoint json.RawMessage
}

// Run makes a first attempt at a job with the given payload, which goes through JSON as a
// real one does. A transactional handler, and any OnSuccess, runs in a real transaction
// on pool, which commits if the attempt succeeds. The job itself is never stored. pool
// may be nil for an outside handler that does not use OnSuccess.
//
// A handler's failure is an Outcome, and does not fail the test.
func Run[A any](t testing.TB, pool *pgxpool.Pool, handler worker.Handler, payload A) Outcome {
	t.Helper()
	return RunJobs(t, pool, handler, worker.Job[A]{Payload: payload})[0]
}

// RunJobs is [Run] for jobs that need more than a payload, such as a later Attempt or a
// [Tick], and for a batch. It fills in the fields left zero, and returns an Outcome for each job,
// in order. As in a worker, a transactional handler is given no LastCheckpoint.
func RunJobs[A any](t testing.TB, pool *pgxpool.Pool, handler worker.Handler, batch ...worker.Job[A]) []Outcome {
	t.Helper()
	h, err := execute.Sealed(handler).Open()
	if err != nil {
		t.Fatalf("stinttest: %v", err)
	}
	if h.Flow {
		t.Fatalf("stinttest: queue %q has a flow, whose steps must be stored; use StartFlow", h.Name)
	}
	if pool == nil && h.OwnsTx {
		t.Fatalf("stinttest: a transactional handler needs a pool")
	}

	r := newRunner(t, pool, h)
	infos, now := make([]job.Info, len(batch)), time.Now()
	for i, j := range batch {
		payload, err := jsonb.Encode(j.Payload, 1<<20)
		if err != nil {
			t.Fatalf("stinttest: the payload of job %d could not be enqueued: %v", i+1, err)
		}
		info := job.Info{
			ID: cmp.Or(j.ID, int64(i+1)), Queue: &h.Queue, Payload: json.RawMessage(payload), IdempotencyKey: j.IdempotencyKey,
			CreatedAt: cmp.Or(j.CreatedAt, now), RunAt: cmp.Or(j.RunAt, now),
			Details: job.Details{
				Number: cmp.Or(j.Attempt, 1), MaxAttempts: j.MaxAttempts, PossibleDuplicate: j.PossibleDuplicate,
				OutboundKey: j.OutboundKey, CorrelationID: j.CorrelationID, Priority: j.Priority, Metadata: j.Metadata,
				OrderingKey: j.OrderingKey, Tenant: j.Tenant, DebounceKey: j.DebounceKey,
			},
		}
		if info.SetDefaults(); !h.Guarantee.Fenced() {
			info.Checkpoint = j.LastCheckpoint
		}
		if _, taken := r.outcomes[info.ID]; taken {
			t.Fatalf("stinttest: two jobs have the id %d", info.ID)
		}
		infos[i], r.outcomes[info.ID] = info, &Outcome{}
	}

	for chunk := range slices.Chunk(infos, h.BatchSize) {
		if err := r.run(t.Context(), chunk, false); err != nil {
			t.Fatalf("stinttest: %v", err)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	outcomes := make([]Outcome, len(infos))
	for i, info := range infos {
		outcomes[i] = *r.outcomes[info.ID]
	}
	return outcomes
}
