package worker

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/engine/execute"
	"github.com/stintq/stint/internal/engine/job"
	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/jobs"
)

// A Handler ties a queue to the function that works its jobs, and to a guarantee.
type Handler execute.Sealed

// Transactional handles jobs whose effect is in this database. What fn does in tx
// commits together with the job's acknowledgement, or not at all, so it happens once.
//
// The transaction is READ COMMITTED, unless [Isolation] says otherwise, and belongs to the worker:
// return nil to commit it, or an error to roll it back. tx.Commit refuses.
func Transactional[A any](queue jobs.Queue[A], fn func(ctx context.Context, tx pgx.Tx, job *Job[A]) error, options ...Option) Handler {
	h := newHandler(queue, job.Transactional, fn == nil, options, func(ctx context.Context, t *execute.Task) error {
		return t.ForEach(ctx, func(ctx context.Context, a *job.Attempt) error { return fn(ctx, t.Tx, a.Job.(*Job[A])) })
	})
	return Handler(execute.Seal(h))
}

// TransactionalSQL is [Transactional] for database/sql, and for libraries built on
// it. db must reach the same database as the worker's pool.
//
// The transaction belongs to the worker: tx.Commit fails and rolls it back, and the
// attempt fails with it. The worker cannot read this handler's SQL, so it guards each
// transaction and restores each session, which makes it slower than [Transactional].
func TransactionalSQL[A any](queue jobs.Queue[A], db *sql.DB, fn func(ctx context.Context, tx *sql.Tx, job *Job[A]) error, options ...Option) Handler {
	h := newHandler(queue, job.Transactional, fn == nil, options, func(ctx context.Context, t *execute.Task) error {
		return fn(ctx, t.SQLTx, t.Attempts[0].Job.(*Job[A]))
	})
	if h.SQLDB = db; db == nil {
		h.Err = errors.New("the *sql.DB is nil")
	} else if h.BatchSize > 1 {
		h.Err = errTogether
	}
	return Handler(execute.Seal(h))
}

// TransactionalBatch is [Transactional] with up to size jobs in each transaction, at
// most 10,000. It takes those that are due and does not wait for more.
//
// When fn fails, the batch is rolled back and its halves are tried, and so on down
// to single jobs. Only a job that fails alone uses an attempt.
func TransactionalBatch[A any](queue jobs.Queue[A], size int, fn func(ctx context.Context, tx pgx.Tx, batch []*Job[A]) error, options ...Option) Handler {
	h := newHandler(queue, job.Transactional, fn == nil, options, func(ctx context.Context, t *execute.Task) error {
		batch := make([]*Job[A], len(t.Attempts))
		for i, a := range t.Attempts {
			batch[i] = a.Job.(*Job[A])
		}
		return fn(ctx, t.Tx, batch)
	})
	if h.BatchSize > 1 {
		h.Err = errTogether
	}
	if h.BatchSize = size; size < 1 || size > job.MaxBatchSize {
		h.Err = fmt.Errorf("the batch size is %d; give 1 to %d", size, job.MaxBatchSize)
	}
	return Handler(execute.Seal(h))
}

// AtLeastOnce handles jobs with an outside effect that had better happen twice than
// never, such as a password reset. After a failure or a crash the job runs again,
// with [Job].PossibleDuplicate set unless the error was [NotSent]. Pass
// [Job].OutboundKey to a service that can tell repeats apart.
func AtLeastOnce[A any](queue jobs.Queue[A], fn func(ctx context.Context, job *Job[A]) error, options ...Option) Handler {
	return outsideHandler(queue, job.AtLeastOnce, fn, options)
}

// AtMostOnce handles jobs with an outside effect that must not happen twice, such as
// a payout. Only a [NotSent] error is retried, and a [Permanent] one is a plain dead
// letter. After any other error, a timeout or a crash, nobody knows whether the effect
// happened: the job becomes a dead letter, outcome_unknown, for a person to decide.
//
// net/http sends some requests again when a kept-alive connection breaks. One that is
// made with fn's context fails instead. But net/http also repeats a request whose HTTP/2
// stream the server resets with PROTOCOL_ERROR, which no context can stop. The client in
// package outbound sends a change once, and tells which failures are [NotSent].
func AtMostOnce[A any](queue jobs.Queue[A], fn func(ctx context.Context, job *Job[A]) error, options ...Option) Handler {
	return outsideHandler(queue, job.AtMostOnce, fn, options)
}

func outsideHandler[A any](queue jobs.Queue[A], g job.Guarantee, fn func(context.Context, *Job[A]) error, options []Option) Handler {
	h := newHandler(queue, g, fn == nil, options, func(ctx context.Context, t *execute.Task) error {
		if err := fn(ctx, t.Attempts[0].Job.(*Job[A])); err != nil {
			return checkRequests(&t.Requests, err)
		}
		return nil
	})
	return Handler(execute.Seal(h))
}

// newHandler returns a handler that, if g is fenced, runs in a transaction of the worker's. missing says that its function is nil.
func newHandler[A any](queue jobs.Queue[A], g job.Guarantee, missing bool, options []Option, call func(context.Context, *execute.Task) error) execute.Handler {
	p := policy{execute.Handler{Queue: job.DefaultQueue, Decode: decode[A], Call: call, Advise: advise}}
	h := &p.handler
	h.Name, h.Guarantee, h.OwnsTx = queue.Name(), g, g.Fenced()
	for _, option := range options {
		if option == nil {
			h.Err = errors.New("an Option is nil; leave it out")
			break
		}
		h.Err = errors.Join(h.Err, option(&p))
	}
	if missing {
		h.Err = errors.New("the handler's function is nil")
	}
	if n := len(h.Name); n < 1 || n > 128 || !utf8.ValidString(h.Name) || strings.ContainsRune(h.Name, 0) {
		h.Err = errors.New("a queue name must be 1 to 128 bytes of text; make the queue with jobs.NewQueue")
	}
	return *h
}

func decode[A any](a *job.Attempt) (any, error) {
	j := newJob[A](&a.Info)
	j.attempt = a
	unmarshal := json.Unmarshal
	if a.Queue.Strict {
		unmarshal = unmarshalStrictly
	}
	if err := unmarshal(a.Payload, &j.Payload); err != nil {
		return nil, fmt.Errorf("the payload does not fit %v: %w", reflect.TypeFor[A](), err)
	}
	if err := store.ValidatePayload(&j.Payload); err != nil {
		return nil, fmt.Errorf("the payload is not valid: %w", err)
	}
	return j, nil
}

func unmarshalStrictly(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}
