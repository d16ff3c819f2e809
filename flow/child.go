package flow

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/secret"
	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/jobs"
)

// Call enqueues a child and waits for its result. The child has its own queue's guarantee, retries and limits, and
// may be in any language, or a flow. It takes the options [With], [Regardless] and [Undo].
//
// A child that fails with [worker.Permanent] has answered, as a declined card does: Call returns a
// [*jobs.DeadError], and the child is discarded, so that nobody replays it behind the flow's back. One that is
// cancelled, is discarded or expires gives [jobs.ErrCancelled]. What Call has returned once it returns always.
func Call[R, A any](ctx context.Context, f *Flow, name string, queue jobs.Queue[A], payload A, opts ...Option) (R, error) {
	if err := start(ctx, f, name, kindCall, queue, []A{payload}, opts); err != nil {
		return *new(R), err
	}
	return Result[R](ctx, f, Child(name))
}

// A Child is a job that [Start] has enqueued, known by the name of that step.
type Child string

// Start is the first half of [Call]: the child runs from when the leg commits, while the flow goes on. If the flow
// succeeds without asking for its [Result], the child goes on alone.
func Start[A any](ctx context.Context, f *Flow, name string, queue jobs.Queue[A], payload A, opts ...Option) (Child, error) {
	return Child(name), start(ctx, f, name, kindStart, queue, []A{payload}, opts)
}

// Result is the second half of [Call].
func Result[R any](_ context.Context, f *Flow, child Child) (result R, err error) {
	var s *step
	err = f.call(string(child), func() error {
		if s, err = f.started(child); err != nil {
			return err
		}
		if err := f.await(s); err != nil {
			return err
		}
		return decode(s, s.Result, &result)
	})
	if err != nil {
		return result, err
	}
	return result, s.failure()
}

func (f *Flow) started(child Child) (*step, error) {
	s := f.steps[string(child)]
	if s == nil || !s.canStandFor(kindStart) {
		return nil, misuse(string(child), "no child was started under this name; pass what Start returned")
	}
	return s, nil
}

func start[A any](ctx context.Context, f *Flow, name string, k kind, queue jobs.Queue[A], payloads []A, opts []Option) error {
	return f.call(name, func() error {
		s, o, err := f.reachWith(name, k, opts, optionWith, optionRegardless, optionUndo)
		if err != nil || s.State != "" {
			return err
		}
		if len(payloads) == 0 {
			s.UndoQueue, s.UndoPayload = "", ""
			f.note(s, stateDone)
			return nil
		}
		tx, err := f.task.Legs.Tx()
		if err != nil {
			return err
		}
		refs, err := enqueue(ctx, tx, queue, payloads, o.enqueue)
		if errors.Is(err, jobs.ErrInvalid) {
			return misuse(name, "%w", secret.Quoting("its child's payload or options are not valid", err))
		} else if err != nil {
			return fmt.Errorf("step %q: %w", name, err)
		}
		for _, ref := range refs {
			if ref.Duplicate {
				return misuse(name, "job %d has its child's key; leave the key out, since a step starts its child only once", ref.ID)
			}
			s.ChildIDs = append(s.ChildIDs, ref.ID)
		}
		s.Awaits = []int{s.Seq}
		f.note(s, stateWaiting)
		return nil
	})
}

func enqueue[A any](ctx context.Context, tx jobs.DB, queue jobs.Queue[A], payloads []A, opts []jobs.Option) ([]jobs.Ref, error) {
	if len(payloads) == 1 {
		ref, err := queue.Enqueue(ctx, tx, payloads[0], opts...)
		return []jobs.Ref{ref}, err
	}
	items := make([]jobs.Item[A], len(payloads))
	for i, payload := range payloads {
		items[i] = jobs.Item[A]{Payload: payload, Options: opts}
	}
	return queue.EnqueueMany(ctx, tx, items)
}

// failure is the answer of the step's first child that did not succeed, or nil.
func (s *step) failure() error {
	if s.State != stateFailed {
		return nil
	}
	var answer failure
	if err := json.Unmarshal([]byte(s.outcome), &answer); err != nil {
		return fmt.Errorf("step %q: read its child's answer: %w", s.Name, err)
	}
	return fmt.Errorf("step %q: %w", s.Name, answer.err())
}

// CallMany is [Call] for up to 100,000 children in parallel, as one step with one [Undo]. It waits until all
// have answered. The error is that of the first in the list that failed, and the results are there even then.
func CallMany[R, A any](ctx context.Context, f *Flow, name string, queue jobs.Queue[A], payloads []A, opts ...Option) (Results[R], error) {
	if err := start(ctx, f, name, kindCallMany, queue, payloads, opts); err != nil {
		return Results[R]{}, err
	}
	var s *step
	err := f.call(name, func() error {
		s = f.steps[name]
		return cmp.Or(f.await(s), decode(s, nil, nil))
	})
	if err != nil {
		return Results[R]{}, err
	}
	return Results[R]{f, s}, s.failure()
}

// Results are the answers of [CallMany]'s children, which are read only when asked for. The zero Results has none.
type Results[R any] struct {
	flow *Flow
	step *step
}

// All yields each child's result, or its error as [Call] would return it, in the order of the payloads. It may be
// used inside a step. If the answers cannot be read, it yields that error last, and the leg fails with it.
func (r Results[R]) All(ctx context.Context) iter.Seq2[R, error] {
	return func(yield func(R, error) bool) {
		for n := 0; r.flow != nil; {
			page, err := r.page(ctx, n)
			if err != nil {
				yield(*new(R), r.flow.spoil(err))
			}
			if len(page) == 0 {
				return
			}
			for _, a := range page {
				var result R
				if err := decode(r.step, a.Result, &result); err != nil {
					yield(result, r.flow.spoil(err))
					return
				}
				if n++; !yield(result, a.err()) {
					return
				}
			}
		}
	}
}

type answer struct {
	Result  json.RawMessage `json:"result"`
	Failure *failure        `json:"failure"`
}

func (a answer) err() error {
	if a.Failure == nil {
		return nil
	}
	return a.Failure.err()
}

// page reads outside the leg, which may be busy with a step's query. The answers have committed and never change.
func (r Results[R]) page(ctx context.Context, after int) (page []answer, err error) {
	text, err := store.Queries(r.flow.task.Legs.Pool()).ChildAnswers(ctx, db.ChildAnswersParams{
		FlowID: r.flow.attempt.ID, Step: int32(r.step.Seq), AfterN: int32(after), //nolint:gosec // Both are within limits.
	})
	if err == nil {
		err = json.Unmarshal([]byte(text), &page)
	}
	if err != nil {
		return nil, fmt.Errorf("step %q: read its children's answers: %w", r.step.Name, err)
	}
	return page, nil
}
