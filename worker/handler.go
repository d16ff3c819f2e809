package worker

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/jobs"
)

// guarantee is what a repeat of a job may do, spelled as in stint.queues.
type guarantee string

const (
	transactional guarantee = "transactional"
	atLeastOnce   guarantee = "at-least-once"
	atMostOnce    guarantee = "at-most-once"
)

// code is the guarantee as a lease stores it.
func (g guarantee) code() string {
	switch g {
	case atLeastOnce:
		return "l"
	case atMostOnce:
		return "m"
	}
	return "t"
}

// A Handler ties a queue to the function that works its jobs, and to a guarantee.
type Handler struct {
	policy
	queue     string
	guarantee guarantee
	batchSize int
	sqlDB     *sql.DB
	err       error

	// decode makes the *Job[A] that call finds in each of its task's attempts.
	decode func(*attempt) (any, error)
	call   func(context.Context, *task) error
}

// Transactional handles jobs whose effect is in this database. What fn does in tx
// commits together with the job's acknowledgement, or not at all, so it happens once.
//
// The transaction is READ COMMITTED and belongs to the worker: return nil to commit
// it, or an error to roll it back. tx.Commit refuses.
func Transactional[A any](queue jobs.Queue[A], fn func(ctx context.Context, tx pgx.Tx, job *Job[A]) error, options ...Option) Handler {
	return newHandler(queue, transactional, fn == nil, options, func(ctx context.Context, t *task) error {
		return fn(ctx, t.tx, t.attempts[0].job.(*Job[A]))
	})
}

// TransactionalSQL is [Transactional] for database/sql, and for libraries built on
// it. db must reach the same database as the worker's pool.
//
// The transaction belongs to the worker: tx.Commit fails and rolls it back, and the
// attempt fails with it. The worker cannot read this handler's SQL, so it guards each
// transaction and restores each session, which makes it slower than [Transactional].
func TransactionalSQL[A any](queue jobs.Queue[A], db *sql.DB, fn func(ctx context.Context, tx *sql.Tx, job *Job[A]) error, options ...Option) Handler {
	h := newHandler(queue, transactional, fn == nil, options, func(ctx context.Context, t *task) error {
		return fn(ctx, t.sqlTx, t.attempts[0].job.(*Job[A]))
	})
	if h.sqlDB = db; db == nil {
		h.err = errors.New("the *sql.DB is nil")
	}
	return h
}

// maxBatchSize keeps a batch within what one claim can bring.
const maxBatchSize = 10_000

// TransactionalBatch is [Transactional] with up to size jobs in each transaction, at
// most 10,000. It takes those that are due and does not wait for more.
//
// When fn fails, the batch is rolled back and its halves are tried, and so on down
// to single jobs. Only a job that fails alone uses an attempt.
func TransactionalBatch[A any](queue jobs.Queue[A], size int, fn func(ctx context.Context, tx pgx.Tx, batch []*Job[A]) error, options ...Option) Handler {
	h := newHandler(queue, transactional, fn == nil, options, func(ctx context.Context, t *task) error {
		batch := make([]*Job[A], len(t.attempts))
		for i, a := range t.attempts {
			batch[i] = a.job.(*Job[A])
		}
		return fn(ctx, t.tx, batch)
	})
	if h.batchSize = size; size < 1 || size > maxBatchSize {
		h.err = fmt.Errorf("the batch size is %d; give 1 to %d", size, maxBatchSize)
	}
	return h
}

// AtLeastOnce handles jobs with an outside effect that had better happen twice than
// never, such as a password reset. After a failure or a crash the job runs again,
// with [Job].PossibleDuplicate set unless the error was [NotSent]. Pass
// [Job].OutboundKey to a service that can tell repeats apart.
func AtLeastOnce[A any](queue jobs.Queue[A], fn func(ctx context.Context, job *Job[A]) error, options ...Option) Handler {
	return outsideHandler(queue, atLeastOnce, fn, options)
}

// AtMostOnce handles jobs with an outside effect that must not happen twice, such as
// a payout. Only a [NotSent] error is retried, and a [Permanent] one is a plain dead
// letter. After any other error, a timeout or a crash, nobody knows whether the effect
// happened: the job becomes a dead letter, outcome_unknown, for a person to decide.
//
// net/http sends some requests again when a kept-alive connection breaks. One that is
// made with fn's context fails instead. The client in package outbound also tells which
// failures are [NotSent].
func AtMostOnce[A any](queue jobs.Queue[A], fn func(ctx context.Context, job *Job[A]) error, options ...Option) Handler {
	return outsideHandler(queue, atMostOnce, fn, options)
}

func outsideHandler[A any](queue jobs.Queue[A], g guarantee, fn func(context.Context, *Job[A]) error, options []Option) Handler {
	return newHandler(queue, g, fn == nil, options, func(ctx context.Context, t *task) error {
		a, watch := t.attempts[0], &t.requests
		watch.Context, watch.AtMostOnce = ctx, g == atMostOnce
		err := fn(watch, a.job.(*Job[A]))
		if a.resultErr != nil {
			a.cutResult(ctx)
		}
		if err != nil {
			return doubt(watch, err)
		}
		return nil
	})
}

func newHandler[A any](queue jobs.Queue[A], g guarantee, missing bool, options []Option, call func(context.Context, *task) error) Handler {
	h := Handler{policy: defaultPolicy, queue: queue.Name(), guarantee: g, batchSize: 1, decode: decode[A], call: call}
	for _, option := range options {
		if option == nil {
			h.err = errors.New("an Option is nil; leave it out")
			break
		}
		h.err = errors.Join(h.err, option(&h.policy))
	}
	if missing {
		h.err = errors.New("the handler's function is nil")
	}
	if n := len(h.queue); n < 1 || n > 128 || !utf8.ValidString(h.queue) || strings.ContainsRune(h.queue, 0) {
		h.err = errors.New("a queue name must be 1 to 128 bytes of text; make the queue with jobs.NewQueue")
	}
	return h
}

func decode[A any](a *attempt) (any, error) {
	job := typed[A](a)
	if err := json.Unmarshal(a.info.Payload, &job.Payload); err != nil {
		return nil, fmt.Errorf("the payload does not fit %v: %w", reflect.TypeFor[A](), err)
	}
	if err := store.ValidatePayload(&job.Payload); err != nil {
		return nil, fmt.Errorf("the payload is not valid: %w", err)
	}
	return job, nil
}
