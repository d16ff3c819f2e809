package jobs

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/jsonb"
	"github.com/stintq/stint/internal/store"
)

const maxItems = 100_000

// Item is one job of [Queue.EnqueueMany].
type Item[A any] struct {
	Payload A
	Options []Option
}

// EnqueueMany adds all of the jobs or none, in one round trip, and returns a Ref for each in order.
// Items that share a key give one job. Calls whose keys overlap do not deadlock.
//
// One call takes up to 100,000 jobs and 256 MiB of jsonb. For more, make several in one transaction.
// A call that is over either limit returns [ErrInvalid] and sends nothing. While it runs, a call
// holds about four times its payloads' size in memory.
func (q Queue[A]) EnqueueMany(ctx context.Context, db DB, items []Item[A]) ([]Ref, error) {
	if err := store.CheckQueue(q.name); err != nil {
		return nil, fmt.Errorf("enqueue: %w", err)
	}
	refs, err := q.enqueueMany(ctx, db, items)
	if err != nil {
		return nil, fmt.Errorf("enqueue on %q: %w", q.name, err)
	}
	return refs, nil
}

func (q Queue[A]) enqueueMany(ctx context.Context, db DB, items []Item[A]) ([]Ref, error) {
	switch {
	case len(items) == 0:
		return nil, nil
	case len(items) > maxItems:
		return nil, store.Invalidf("%d jobs are more than the 100,000 that one call takes; make several calls in one transaction", len(items))
	}
	var inherited options
	inherited.inherit(ctx)
	hook := hookOf(ctx)
	if hook == nil && inherited.columns == (columns{}) && !slices.ContainsFunc(items, func(i Item[A]) bool { return len(i.Options) > 0 }) {
		return q.enqueueManyPlain(ctx, db, items)
	}
	list := &jobList{queue: q.name}
	// A hook may yet change the metadata, so with one the list is written later, from these.
	var payloads []string
	var all []*options
	var held jsonbSize

	var payload []byte
	var o options
	for i := range items {
		var err error
		o = options{}
		if payload, err = appendPayload(payload[:0], &items[i].Payload); err == nil {
			err = o.apply(items[i].Options)
		}
		if err != nil {
			return nil, fmt.Errorf("items[%d]: %w", i, err)
		}
		o.inherit(ctx)
		if hook == nil {
			err = list.add(payload, &o)
		} else {
			payloads, all = append(payloads, string(payload)), append(all, new(o))
			err = cmp.Or(held.add(payload), held.add([]byte(o.Metadata)))
		}
		if err != nil {
			return nil, err
		}
	}
	if hook == nil {
		return list.send(ctx, db)
	}
	return hook.around(ctx, q.name, all, func(ctx context.Context) ([]Ref, error) {
		for i, o := range all {
			if err := list.add([]byte(payloads[i]), o); err != nil {
				return nil, err
			}
			payloads[i] = "" // so that it is not held twice
		}
		return list.send(ctx, db)
	})
}

// enqueueManyPlain is a faster way for items that are only payloads.
func (q Queue[A]) enqueueManyPlain(ctx context.Context, conn DB, items []Item[A]) (refs []Ref, err error) {
	var payloads jsonArray
	var payload []byte
	for i := range items {
		if payload, err = appendPayload(payload[:0], &items[i].Payload); err != nil {
			return nil, fmt.Errorf("items[%d]: %w", i, err)
		}
		if err := payloads.add(payload); err != nil {
			return nil, err
		}
	}
	text, err := payloads.take()
	if err != nil {
		return nil, err
	}
	ids, err := store.Queries(conn).EnqueueManyPlain(ctx, db.EnqueueManyPlainParams{Queue: q.name, Payloads: text})
	if err != nil {
		return nil, err
	}
	refs = make([]Ref, 0, len(items))
	for id := range strings.SplitSeq(ids, " ") {
		ref := Ref{State: StateReady}
		if ref.ID, err = strconv.ParseInt(id, 10, 64); err != nil {
			return nil, fmt.Errorf("read the jobs' ids: %w", err)
		}
		refs = append(refs, ref)
	}
	return refs, nil
}

// jobList writes the argument of stint.enqueue_many.
type jobList struct {
	queue string
	job   []byte // the one that is being written
	array jsonArray
	count int

	inheritedTenant string
}

// add joins the objects' fields itself, since encoding/json would scan the payload a second time.
func (l *jobList) add(payload []byte, o *options) error {
	fields, err := json.Marshal(struct {
		Queue string `json:"queue"`
		*columns
	}{l.queue, &o.columns})
	if err != nil {
		return err
	}
	l.job = append(append(append(append(l.job[:0], `{"payload":`...), payload...), ','), fields[1:]...)
	if len(o.rare) > 0 {
		if fields, err = json.Marshal(o.rare); err != nil {
			return err
		}
		l.job = append(append(l.job[:len(l.job)-1], ','), fields[1:]...)
	}
	l.count++
	l.inheritedTenant = cmp.Or(l.inheritedTenant, o.inheritedTenant)
	return l.array.add(l.job)
}

func (l *jobList) send(ctx context.Context, conn DB) ([]Ref, error) {
	text, err := l.array.take()
	if err != nil {
		return nil, err
	}
	var answer string
	if l.inheritedTenant == "" {
		answer, err = store.Queries(conn).EnqueueMany(ctx, text)
	} else {
		answer, err = store.Queries(conn).EnqueueManyFor(ctx, db.EnqueueManyForParams{Tenant: l.inheritedTenant, Jobs: text})
	}
	if err != nil {
		return nil, err
	}
	refs := make([]Ref, 0, l.count)
	for job := range strings.SplitSeq(answer, " ") {
		id, state, isNew := strings.Cut(job, "+")
		if !isNew {
			id, state, _ = strings.Cut(job, "=")
		}
		ref := Ref{Duplicate: !isNew, State: State(state)}
		if ref.ID, err = strconv.ParseInt(id, 10, 64); err != nil {
			return nil, fmt.Errorf("read the jobs' ids: %w", err)
		}
		refs = append(refs, ref)
	}
	return refs, nil
}

func appendPayload[A any](dst []byte, payload *A) ([]byte, error) {
	err := store.ValidatePayload(payload)
	if err == nil {
		dst, err = jsonb.Append(dst, payload, jsonb.MaxPayload)
	}
	if err != nil {
		return nil, store.Invalidf("payload: %w", err)
	}
	return dst, nil
}
