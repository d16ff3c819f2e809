// Package stinttest is for testing handlers, and code that enqueues jobs.
//
// [Database] gives a test a database to itself. [Run] gives a handler one payload as a worker
// would, and says what would become of the job. [Enqueued] and [AssertEnqueued] read what is
// waiting in a queue.
package stinttest

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/jsonb"
	"github.com/stintq/stint/internal/trial"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

// An Outcome is what a worker would record of one attempt.
type Outcome struct {
	// Kind is worker.EventSucceeded, worker.EventRetried, worker.EventSnoozed or worker.EventDead.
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
	infos := make([]worker.JobInfo, len(batch))
	for i, j := range batch {
		payload, err := jsonb.Encode(j.Payload, 1<<20)
		if err != nil {
			t.Fatalf("stinttest: the payload of job %d could not be enqueued: %v", i+1, err)
		}
		infos[i] = worker.JobInfo{
			ID: j.ID, Payload: json.RawMessage(payload), Attempt: j.Attempt, MaxAttempts: j.MaxAttempts,
			PossibleDuplicate: j.PossibleDuplicate, OutboundKey: j.OutboundKey, CreatedAt: j.CreatedAt, RunAt: j.RunAt,
			CorrelationID: j.CorrelationID, Priority: j.Priority, IdempotencyKey: j.IdempotencyKey, Metadata: j.Metadata,
			OrderingKey: j.OrderingKey, Tenant: j.Tenant, DebounceKey: j.DebounceKey, LastCheckpoint: j.LastCheckpoint,
		}
	}

	log := zerolog.New(t.Output()).Level(zerolog.InfoLevel)
	results, err := trial.Run(log.WithContext(t.Context()), pool, handler, infos)
	if err != nil {
		t.Fatalf("stinttest: %v", err)
	}
	outcomes := make([]Outcome, len(results))
	for i, r := range results {
		outcomes[i] = Outcome{
			Kind: kindOf(r), Reason: r.Reason, Err: r.Err, Delay: r.Delay,
			PossibleDuplicate: r.PossibleDuplicate, Result: r.Result, Checkpoint: r.Checkpoint,
		}
	}
	return outcomes
}

func kindOf(o trial.Outcome) worker.EventKind {
	switch {
	case o.Succeeded:
		return worker.EventSucceeded
	case o.Snoozed:
		return worker.EventSnoozed
	case o.Reason != "":
		return worker.EventDead
	}
	return worker.EventRetried
}
