package jobs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/correlation"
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
// Items that share an idempotency key give one job. Calls whose keys overlap do not deadlock.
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
	hook, inherited := hookOf(ctx), correlation.From(ctx)
	if hook == nil && inherited == "" && !slices.ContainsFunc(items, func(i Item[A]) bool { return len(i.Options) > 0 }) {
		return q.enqueueManyPlain(ctx, db, items)
	}
	list := newJobList(q.name)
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
		o.correlationID = cmp.Or(o.correlationID, inherited)
		if hook == nil {
			err = list.add(payload, &o)
		} else {
			payloads, all = append(payloads, string(payload)), append(all, new(o))
			err = cmp.Or(held.add(payload), held.add([]byte(o.metadata)))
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

// jobList writes the argument of stint.enqueue_many, with only the fields that are set.
type jobList struct {
	prefix string // what each job starts with
	job    []byte // the one that is being written
	array  jsonArray
	count  int
}

func newJobList(queue string) *jobList {
	return &jobList{prefix: string(appendQuoted([]byte(`{"queue":`), queue)) + `,"payload":`}
}

func (l *jobList) add(payload []byte, o *options) error {
	b := append(append(l.job[:0], l.prefix...), payload...)
	for _, field := range [...]struct{ name, value string }{
		{`,"idempotency_key":`, o.idempotencyKey}, {`,"correlation_id":`, o.correlationID},
		{`,"ordering_key":`, o.orderingKey}, {`,"tenant":`, o.tenant}, {`,"debounce_key":`, o.debounceKey},
	} {
		if field.value != "" {
			b = appendQuoted(append(b, field.name...), field.value)
		}
	}
	if !o.runAt.IsZero() {
		b = append(o.runAt.AppendFormat(append(b, `,"run_at":"`...), time.RFC3339Nano), '"')
	}
	if o.delay != 0 {
		b = append(append(append(b, `,"delay":"`...), store.Interval(o.delay)...), '"')
	}
	if o.priority != 0 {
		b = strconv.AppendInt(append(b, `,"priority":`...), int64(o.priority), 10)
	}
	if o.maxAttempts != 0 {
		b = strconv.AppendInt(append(b, `,"max_attempts":`...), int64(o.maxAttempts), 10)
	}
	if o.metadata != "" {
		b = append(append(b, `,"metadata":`...), o.metadata...)
	}
	b = append(b, '}')
	l.job, l.count = b, l.count+1
	return l.array.add(b)
}

// appendQuoted appends text, which is valid UTF-8, as a JSON string.
func appendQuoted(b []byte, text string) []byte {
	b = append(b, '"')
	for _, c := range []byte(text) {
		if c < ' ' || c == '"' || c == '\\' {
			b = fmt.Appendf(b, `\u%04x`, c)
		} else {
			b = append(b, c)
		}
	}
	return append(b, '"')
}

func (l *jobList) send(ctx context.Context, db DB) ([]Ref, error) {
	text, err := l.array.take()
	if err != nil {
		return nil, err
	}
	answer, err := store.Queries(db).EnqueueMany(ctx, text)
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
