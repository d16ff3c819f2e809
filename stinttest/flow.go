package stinttest

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/engine/execute"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

// A Flow is one that [StartFlow] has started. Each method that acts on it then works jobs until none is due, and
// so returns when the flow has ended, or waits for a signal, a time, a backoff or a person.
type Flow struct {
	ID int64

	t      testing.TB
	pool   *pgxpool.Pool
	worker *worker.Worker
}

// StartFlow enqueues a job for a flow.Handler in pool's database, which should be the test's own, and runs it as
// far as it goes. others are the handlers of its children and its undo jobs: real ones, or those of [StandIn].
func StartFlow[A any](t testing.TB, pool *pgxpool.Pool, handler worker.Handler, payload A, others ...worker.Handler) *Flow {
	t.Helper()
	h, err := execute.Sealed(handler).Open()
	if err != nil {
		t.Fatalf("stinttest: %v", err)
	}
	f := &Flow{t: t, pool: pool}
	log := zerolog.New(t.Output()).Level(zerolog.WarnLevel)
	f.worker, err = worker.New(pool, worker.Config{Logger: &log}, append([]worker.Handler{handler}, others...)...)
	if err == nil {
		var ref jobs.Ref
		ref, err = jobs.NewQueue[A](h.Name).Enqueue(t.Context(), pool, payload)
		f.ID = ref.ID
	}
	f.runUnless(err)
	return f
}

// StandIn handles a queue with a function of the payload alone. Return [worker.Permanent] for a refusal.
func StandIn[A, R any](queue jobs.Queue[A], fn func(A) (R, error)) worker.Handler {
	return worker.AtLeastOnce(queue, func(_ context.Context, job *worker.Job[A]) error {
		result, err := fn(job.Payload)
		if err != nil {
			return worker.NotSent(err)
		}
		job.SetResult(result)
		return nil
	}, worker.Concurrency(1))
}

func (f *Flow) runUnless(err error) {
	f.t.Helper()
	if err == nil {
		err = f.worker.Drain(f.t.Context())
	}
	if err != nil {
		f.t.Fatalf("stinttest: %v", err)
	}
}

// Run is for after the test has changed something by itself, as with [jobs.Replay].
func (f *Flow) Run() {
	f.t.Helper()
	f.runUnless(nil)
}

// Signal is [jobs.Signal].
func (f *Flow) Signal(name string, payload any) {
	f.t.Helper()
	f.runUnless(jobs.Signal(f.t.Context(), f.pool, f.ID, name, payload))
}

// Advance is [Advance]. A wait that the flow then reaches counts from the new present, so call it once for each.
func (f *Flow) Advance(d time.Duration) {
	f.t.Helper()
	Advance(f.t, f.pool, d)
	f.runUnless(nil)
}

// Cancel is [jobs.Cancel].
func (f *Flow) Cancel() {
	f.t.Helper()
	_, err := jobs.Cancel(f.t.Context(), f.pool, f.ID)
	f.runUnless(err)
}

// Info is [jobs.Get].
func (f *Flow) Info() *jobs.Info {
	f.t.Helper()
	info, err := jobs.Get(f.t.Context(), f.pool, f.ID)
	if err != nil {
		f.t.Fatalf("stinttest: %v", err)
	}
	return info
}

// Steps is [jobs.Steps].
func (f *Flow) Steps() []jobs.Step {
	f.t.Helper()
	steps, err := jobs.Steps(f.t.Context(), f.pool, f.ID)
	if err != nil {
		f.t.Fatalf("stinttest: %v", err)
	}
	return steps
}
