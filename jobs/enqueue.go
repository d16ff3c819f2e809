package jobs

import (
	"context"
	"fmt"

	"github.com/stintq/stint/internal/jsonb"
	"github.com/stintq/stint/internal/store"
)

// Ref is the job that an enqueue made or found.
type Ref struct {
	ID int64 `json:"id"`
	// Duplicate means that no job was made, because this one had the idempotency, unique or debounce key.
	Duplicate bool `json:"duplicate"`
	// State is the job's at the time of the call.
	State State `json:"state"`
}

// Enqueue adds a job in one round trip. If db is a transaction, the job exists if and only if that
// commits. The payload is at most 1 MiB as JSON.
func (q Queue[A]) Enqueue(ctx context.Context, db DB, payload A, opts ...Option) (Ref, error) {
	if err := store.CheckQueue(q.name); err != nil {
		return Ref{}, fmt.Errorf("enqueue: %w", err)
	}
	ref, err := q.enqueue(ctx, db, &payload, opts)
	if err != nil {
		return Ref{}, fmt.Errorf("enqueue on %q: %w", q.name, err)
	}
	return ref, nil
}

func (q Queue[A]) enqueue(ctx context.Context, db DB, payload *A, opts []Option) (Ref, error) {
	text, err := encodePayload(payload)
	if err != nil {
		return Ref{}, err
	}
	var o options
	if err := o.apply(opts); err != nil {
		return Ref{}, err
	}
	o.inherit(ctx)

	hook := hookOf(ctx)
	if hook == nil {
		return insert(ctx, db, q.name, text, &o)
	}
	refs, err := hook.around(ctx, q.name, []*options{&o}, func(ctx context.Context) ([]Ref, error) {
		ref, err := insert(ctx, db, q.name, text, &o)
		return []Ref{ref}, err
	})
	if err != nil {
		return Ref{}, err
	}
	return refs[0], nil
}

// This is not a generated query, because pgx sends an untyped nil faster than a nil pointer.
const enqueueSQL = `SELECT id, duplicate, state FROM stint._enqueue($1::text, $2::text::jsonb, $3::text,
coalesce($4::timestamptz, clock_timestamp() + $5::bigint * interval '1 microsecond'),
$6::integer, $7::integer, $8::text, $9::text::jsonb, $10::text, $11::text, $12::text)`

// enqueuePlainSQL answers 0 when it leaves the job to enqueueSQL.
const enqueuePlainSQL = `SELECT coalesce(stint._enqueue_plain($1::text, $2::text::jsonb, $3::text), 0)`

func insert(ctx context.Context, db DB, queue, payload string, o *options) (Ref, error) {
	if len(o.rare) > 0 || o.inheritedTenant != "" {
		list := jobList{queue: queue}
		if err := list.add([]byte(payload), o); err != nil {
			return Ref{}, err
		}
		refs, err := list.send(ctx, db)
		if err != nil {
			return Ref{}, err
		}
		return refs[0], nil
	}
	if o.columns == (columns{IdempotencyKey: o.IdempotencyKey}) {
		var id int64
		if err := store.QueryRow(ctx, db, enqueuePlainSQL, queue, payload, orNull(o.IdempotencyKey)).Scan(&id); err != nil {
			return Ref{}, err
		}
		if id != 0 {
			return Ref{ID: id, State: StateReady}, nil
		}
	}

	var ref Ref
	arguments := append([]any{queue, payload}, o.arguments()...)
	err := store.QueryRow(ctx, db, enqueueSQL, arguments...).Scan(&ref.ID, &ref.Duplicate, &ref.State)
	if err != nil {
		return Ref{}, err
	}
	return ref, nil
}

func orNull[T comparable](v T) any {
	if v == *new(T) {
		return nil
	}
	return v
}

func encodePayload[A any](payload *A) (text string, err error) {
	if err = store.ValidatePayload(payload); err == nil {
		text, err = jsonb.Encode(payload, jsonb.MaxPayload)
	}
	if err != nil {
		return "", store.Invalidf("payload: %w", err)
	}
	return text, nil
}
