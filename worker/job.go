package worker

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/jsonb"
)

// maxResultBytes bounds a result and a checkpoint, as it does a payload.
const maxResultBytes = 1 << 20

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

	attempt *attempt
}

// JobInfo is a [Job] of any queue, with its payload still in JSON. It is for reading only.
type JobInfo Job[json.RawMessage]

func typed[A any](a *attempt) *Job[A] {
	i := &a.info
	return &Job[A]{
		ID: i.ID, Queue: i.Queue, Attempt: i.Attempt, MaxAttempts: i.MaxAttempts, PossibleDuplicate: i.PossibleDuplicate,
		OutboundKey: i.OutboundKey, CreatedAt: i.CreatedAt, RunAt: i.RunAt, CorrelationID: i.CorrelationID,
		Priority: i.Priority, IdempotencyKey: i.IdempotencyKey, Metadata: i.Metadata, OrderingKey: i.OrderingKey,
		Tenant: i.Tenant, DebounceKey: i.DebounceKey, LastCheckpoint: i.LastCheckpoint, attempt: a,
	}
}

// SetResult stores v, as JSON, with the job's acknowledgement if the handler returns
// nil. A result that cannot be encoded, or is over 1 MiB, rolls a transactional job back
// and makes it a dead letter, permanent. An outside job has had its effect, so it succeeds,
// with a string that starts with "[cut: " for a result.
func (j *Job[A]) SetResult(v any) {
	if a := j.attempt; a != nil {
		if a.result, a.resultErr = jsonb.Encode(v, maxResultBytes); a.resultErr != nil {
			a.resultErr = fmt.Errorf("the result cannot be stored: %w", a.resultErr)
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
		a.hooks = append(a.hooks, fn)
	}
}

// outboundKey is a version 8 UUID cut from a SHA-256, as in stint._outbound_key. Outside
// services remember these keys, so the derivation must never change.
func outboundKey(job *JobInfo) string {
	name := append(make([]byte, 0, 128), job.Queue...)
	name = binary.BigEndian.AppendUint64(append(name, 0, 'i'), uint64(job.ID))
	name = binary.BigEndian.AppendUint64(name, uint64(job.CreatedAt.UnixMicro()))
	sum := sha256.Sum256(name)
	sum[6] = sum[6]&0x0f | 0x80
	sum[8] = sum[8]&0x3f | 0x80

	text := hex.AppendEncode(make([]byte, 0, 36), sum[:4])
	for _, group := range [][]byte{sum[4:6], sum[6:8], sum[8:10], sum[10:16]} {
		text = hex.AppendEncode(append(text, '-'), group)
	}
	return string(text)
}
