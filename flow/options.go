package flow

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/stintq/stint/internal/jsonb"
	"github.com/stintq/stint/internal/secret"
	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/jobs"
)

// An Option changes one step. It counts when the flow first reaches the step.
type Option struct {
	name  string
	apply func(*step, *options) error
}

const (
	optionUndo       = "Undo"
	optionWith       = "With"
	optionRegardless = "Regardless"
	optionNamed      = "Named"
)

// options are those that are not recorded with the step.
type options struct{ enqueue []jobs.Option }

// Undo gives the job that makes up for the step, if the flow is cancelled, is discarded, expires or can never go
// on. Undo jobs run one at a time, last step first, and only for a step that had or may have had its effect. One
// that becomes a dead letter holds the rest.
func Undo[A any](queue jobs.Queue[A], payload A) Option {
	return Option{optionUndo, func(s *step, _ *options) (err error) {
		s.UndoQueue = queue.Name()
		if err := store.CheckQueue(s.UndoQueue); err != nil {
			return err
		}
		if err = store.ValidatePayload(&payload); err == nil {
			s.UndoPayload, err = jsonb.Encode(&payload, jsonb.MaxPayload)
		}
		return secret.Quoting("its payload is not valid", err)
	}}
}

// Undone gives the handler of an [Undo] job the result of the step that it undoes. ok is false if that step has
// none, as when an outside call was cut off: it may or may not have had its effect.
func Undone[R any](ctx context.Context, db jobs.DB, undoJobID int64) (result R, ok bool, err error) {
	step := struct {
		Known  bool `json:"known"`
		Result *R   `json:"result"`
	}{Result: &result}
	text, err := store.Queries(db).UndoneStep(ctx, undoJobID)
	if err == nil && text == "" {
		err = store.NotFoundf("it is no flow's undo job")
	} else if err == nil {
		err = json.Unmarshal([]byte(text), &step)
	}
	if err != nil {
		return result, false, fmt.Errorf("read the step that job %d undoes: %w", undoJobID, err)
	}
	return result, step.Known, nil
}

// With gives a child's options, such as a delay or a priority. A child inherits the flow's tenant and correlation id.
func With(opts ...jobs.Option) Option {
	return Option{optionWith, func(_ *step, o *options) error {
		o.enqueue = append(o.enqueue, opts...)
		return nil
	}}
}

// Regardless takes any dead letter as a child's answer. By default only a [worker.Permanent] error is one, and any
// other holds the flow until a person replays, resolves or discards it.
func Regardless() Option {
	return Option{optionRegardless, func(s *step, _ *options) error {
		s.Regardless = true
		return nil
	}}
}

// Named has [Await] wait for a signal of another name than its step's, as it must in a loop.
func Named(signal string) Option {
	return Option{optionNamed, func(s *step, _ *options) error {
		s.Signals = []string{signal}
		return store.CheckName("the signal's name", signal)
	}}
}

// reachWith is reach for a call that takes the named options.
func (f *Flow) reachWith(name string, k kind, opts []Option, takes ...string) (s *step, o options, err error) {
	if s, err = f.reach(name, k); err != nil || s.State != "" {
		return s, o, err
	}
	for _, option := range opts {
		if !slices.Contains(takes, option.name) {
			return nil, o, misuse(name, "a step of the kind %s takes no option %q; leave it out", k, option.name)
		}
		if err := option.apply(s, &o); err != nil {
			return nil, o, misuse(name, "%s: %w", option.name, err)
		}
	}
	return s, o, f.count(name, len(s.UndoPayload))
}
