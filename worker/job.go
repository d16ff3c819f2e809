package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/engine/job"
	"github.com/stintq/stint/internal/jsonb"
	"github.com/stintq/stint/jobs"
)

// A Job is one attempt at a job, as its handler sees it. A Job literal is safe to
// pass to a handler in a test: its methods then store nothing.
type Job[A any] struct {
	ID      int64
	Queue   string
	Payload A

	// Attempt counts from 1, and starts again at a replay. The job becomes a dead
	// letter if it fails when Attempt has reached MaxAttempts.
	Attempt     int
	MaxAttempts int

	// PossibleDuplicate says that an earlier attempt may have had its outside effect.
	PossibleDuplicate bool

	// OutboundKey is the idempotency key to pass to an outside service. It is a UUID
	// that no other job has, and is the same on every attempt, replay and move.
	OutboundKey string

	// CreatedAt is when the job was enqueued, and RunAt when this attempt became due.
	CreatedAt time.Time
	RunAt     time.Time

	// CorrelationID is the one given, else that of the job that enqueued this one,
	// else this job's id. Jobs enqueued with the handler's context or transaction inherit it.
	CorrelationID string

	// The other options it was enqueued with; zero if it had none.
	Priority       int
	IdempotencyKey string
	Metadata       json.RawMessage
	OrderingKey    string
	Tenant         string
	DebounceKey    string

	// LastCheckpoint is what an earlier attempt last passed to [Job.Checkpoint], or nil.
	// It is always nil in a transactional handler, whose earlier attempts were rolled back.
	LastCheckpoint json.RawMessage

	attempt *job.Attempt
}

// JobInfo is a [Job] of any queue, with its payload still in JSON. It is for reading only.
type JobInfo Job[json.RawMessage]

// newJob returns a Job with no payload, whose methods store nothing.
func newJob[A any](i *job.Info) *Job[A] {
	return &Job[A]{
		ID: i.ID, Queue: i.Queue.Name, Attempt: i.Number, MaxAttempts: i.MaxAttempts, PossibleDuplicate: i.PossibleDuplicate,
		OutboundKey: i.OutboundKey, CreatedAt: i.CreatedAt, RunAt: i.RunAt, CorrelationID: i.CorrelationID,
		Priority: i.Priority, IdempotencyKey: i.IdempotencyKey, Metadata: i.Metadata, OrderingKey: i.OrderingKey,
		Tenant: i.Tenant, DebounceKey: i.DebounceKey, LastCheckpoint: i.Checkpoint,
	}
}

// infoOf makes an attempt's JobInfo when middleware or OnEvent first needs it.
func infoOf(a *job.Attempt) *JobInfo {
	if a.View.Load() == nil {
		info := (*JobInfo)(newJob[json.RawMessage](&a.Info))
		info.Payload = a.Payload
		a.View.CompareAndSwap(nil, info)
	}
	return a.View.Load().(*JobInfo)
}

// SetResult stores v, as JSON, with the job's acknowledgement if the handler returns
// nil. A result that cannot be encoded, or is over 1 MiB, rolls a transactional job back
// and makes it a dead letter, permanent. An outside job has had its effect, so it succeeds,
// with a string that starts with "[cut: " for a result.
func (j *Job[A]) SetResult(v any) {
	if a := j.attempt; a != nil {
		if a.Result, a.ResultErr = jsonb.Encode(v, jsonb.MaxPayload); a.ResultErr != nil {
			a.ResultErr = fmt.Errorf("the result cannot be stored: %w", a.ResultErr)
		}
	}
}

// OnSuccess has fn run in the transaction that acknowledges the job, if the handler
// returns nil. That is the place for an outside handler to write "sent". If fn keeps
// failing there, the job is not sent again: it becomes a dead letter, unrecorded. In a
// transactional handler, fn's error is the handler's.
//
// With [TransactionalSQL] it needs pgx's own database/sql driver.
func (j *Job[A]) OnSuccess(fn func(ctx context.Context, tx pgx.Tx) error) {
	if a := j.attempt; a != nil {
		a.OnSuccess = append(a.OnSuccess, fn)
	}
}

// Checkpoint stores v, as JSON of up to 1 MiB, as the job's progress. It commits at once, outside
// any transaction of the handler's, and returns [ErrLeaseLost] if the job is no longer this attempt's.
//
// Under [AtLeastOnce], an attempt that times out after storing a new checkpoint is not counted, so a long
// job that advances never dies of its length.
//
// An outside handler's next attempt finds it in LastCheckpoint. A transactional handler's does not,
// since the work that it describes was rolled back: there it only shows how far the job has got.
func (j *Job[A]) Checkpoint(ctx context.Context, v any) error {
	progress, err := jsonb.Encode(v, jsonb.MaxPayload)
	if a := j.attempt; err == nil && a != nil {
		err = a.SaveCheckpoint(ctx, a, progress)
	}
	if err != nil {
		return fmt.Errorf("checkpoint job %d: %w", j.ID, err)
	}
	return nil
}

// Progress says that done of total parts are finished, for "stint show", the dashboard and [jobs.Get]. A
// total of zero is not known. It does not wait for the database, and the latest values are stored twice a
// second, so it may be called in a tight loop. It returns [ErrLeaseLost] once that is known.
func (j *Job[A]) Progress(ctx context.Context, done, total int) error {
	err := context.Cause(ctx)
	if done < 0 || total < 0 {
		err = fmt.Errorf("%w: %d of %d is negative", jobs.ErrInvalid, done, total)
	} else if a := j.attempt; err == nil && a != nil {
		err = a.Reporter.SetProgress(a, int64(done), int64(total))
	}
	if err != nil {
		return fmt.Errorf("report the progress of job %d: %w", j.ID, err)
	}
	return nil
}

// Tick returns, in UTC, the time of the schedule's tick that made the job. It is the same on every
// attempt and replay, however late those are. ok is false if no schedule made the job.
func (j *Job[A]) Tick() (at time.Time, ok bool) {
	var metadata struct {
		Schedule string    `json:"schedule"`
		Tick     time.Time `json:"tick"`
	}
	if json.Unmarshal(j.Metadata, &metadata) != nil || metadata.Schedule == "" {
		return time.Time{}, false
	}
	return metadata.Tick, !metadata.Tick.IsZero()
}
