package jobs

import (
	"context"
	"encoding/json"
	"errors"
)

// A Hook wraps a call of [Queue.Enqueue] or [Queue.EnqueueMany] whose arguments have passed their
// checks. It calls next once, with ctx or a context derived from it, and returns next's error; or it
// refuses the call by returning an error without calling next. After next returns nil, each job has
// its Ref, though the caller's transaction may yet roll back.
type Hook func(ctx context.Context, batch []*Outgoing, next func(context.Context) error) error

// Outgoing is a job as a [Hook] sees it. Changing its fields changes nothing.
type Outgoing struct {
	Ref
	Queue          string
	IdempotencyKey string
	CorrelationID  string // empty if it will be the job's id

	options *options
}

// SetMetadata adds a field to the job's metadata, unless that already has the key. Call it before
// next. If the metadata would be invalid or too large, it returns [ErrInvalid] and changes nothing.
func (j *Outgoing) SetMetadata(key string, value any) error {
	if j.options == nil {
		j.options = new(options) // a literal, in the test of a hook
	}
	fields := map[string]any{key: value}
	if j.options.Metadata != "" {
		var given map[string]json.RawMessage
		if err := json.Unmarshal([]byte(j.options.Metadata), &given); err != nil {
			return err
		}
		for key, value := range given {
			fields[key] = value
		}
	}
	var merged options
	if Metadata(fields)(&merged); merged.err != nil {
		return merged.err
	}
	j.options.Metadata = merged.Metadata
	return nil
}

type hookKey struct{}

// WithHook returns a context in which hook wraps every enqueue. Hooks stack: one that ctx already
// has runs around the new one.
func WithHook(ctx context.Context, hook Hook) context.Context {
	outer := hookOf(ctx)
	switch {
	case hook == nil:
		return ctx
	case outer == nil:
		return context.WithValue(ctx, hookKey{}, hook)
	}
	return context.WithValue(ctx, hookKey{}, Hook(func(ctx context.Context, batch []*Outgoing, next func(context.Context) error) error {
		return outer(ctx, batch, func(ctx context.Context) error { return hook(ctx, batch, next) })
	}))
}

func hookOf(ctx context.Context) Hook {
	hook, _ := ctx.Value(hookKey{}).(Hook)
	return hook
}

var (
	errNextSkipped  = errors.New("a hook returned nil without calling next, so nothing was enqueued")
	errNextRepeated = errors.New("a hook called next twice")
)

// around runs send inside the hook. A faulty hook can neither hide a failure nor enqueue twice.
func (h Hook) around(ctx context.Context, queue string, all []*options, send func(context.Context) ([]Ref, error)) ([]Ref, error) {
	batch := make([]*Outgoing, len(all))
	for i, o := range all {
		batch[i] = &Outgoing{Queue: queue, IdempotencyKey: o.IdempotencyKey, CorrelationID: o.CorrelationID, options: o}
	}
	var refs []Ref
	sent, sendErr := false, errNextSkipped
	err := h(ctx, batch, func(ctx context.Context) error {
		if sent {
			return errNextRepeated
		}
		sent = true
		if refs, sendErr = send(ctx); sendErr != nil {
			return sendErr
		}
		for i, ref := range refs {
			batch[i].Ref = ref
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return refs, sendErr
}
