package jobs

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/stintq/stint/internal/store"
)

// Publish enqueues a job on each queue that subscribes to the topic, all or none, and returns how
// many it made. If db is a transaction, they exist if and only if that commits.
//
// The options hold for each job, so a subscriber that has a job of this topic with the idempotency
// key gets no other, and is not counted. Unique and debounce keys are per topic too. The jobs share
// a correlation id, and their metadata has the field "topic". A [Hook] is called once for
// each subscriber.
func (t Topic[A]) Publish(ctx context.Context, db DB, payload A, opts ...Option) (int, error) {
	if err := checkTopic(t.name); err != nil {
		return 0, fmt.Errorf("publish: %w", err)
	}
	refs, err := t.publish(ctx, db, &payload, opts)
	if err != nil {
		return 0, fmt.Errorf("publish to %q: %w", t.name, err)
	}
	made := 0
	for _, ref := range refs {
		if !ref.Duplicate {
			made++
		}
	}
	return made, nil
}

func (t Topic[A]) publish(ctx context.Context, db DB, payload *A, opts []Option) (map[string]Ref, error) {
	text, err := encodePayload(payload)
	if err != nil {
		return nil, err
	}
	p := publication{db: db, topic: t.name, payload: text}
	if err := p.options.apply(opts); err != nil {
		return nil, err
	}
	p.options.inherit(ctx)
	// The database adds this field too, but would abort the transaction if it did not fit.
	if err := (&Outgoing{options: &p.options}).SetMetadata("topic", t.name); err != nil {
		return nil, err
	}

	hook := hookOf(ctx)
	if hook == nil {
		err = p.send(ctx)
		return p.refs, err
	}
	if p.subscribers, err = store.Queries(db).Subscribers(ctx, t.name); err != nil {
		return nil, err
	}
	var queues []string
	if err := json.Unmarshal([]byte(p.subscribers), &queues); err != nil {
		return nil, err
	}
	err = p.sendWithin(ctx, hook, queues)
	return p.refs, err
}

// publication is one call of Publish.
type publication struct {
	db             DB
	topic, payload string
	options        options
	subscribers    string         // a JSON array, if they had to be read first
	refs           map[string]Ref // by queue, once it is sent
}

// sendWithin nests a call of hook for each queue around the one statement that enqueues on all.
func (p *publication) sendWithin(ctx context.Context, hook Hook, queues []string) error {
	if len(queues) == 0 {
		return p.send(ctx)
	}
	_, err := hook.around(ctx, queues[0], []*options{&p.options}, func(ctx context.Context) ([]Ref, error) {
		err := p.sendWithin(ctx, hook, queues[1:])
		return []Ref{p.refs[queues[0]]}, err
	})
	return err
}

const publishSQL = `SELECT coalesce(json_object_agg(p.queue, p), '{}')::text
FROM stint._publish($1::text, $2::text::jsonb, $3::text,
coalesce($4::timestamptz, clock_timestamp() + $5::bigint * interval '1 microsecond'),
$6::integer, $7::integer, $8::text, $9::text::jsonb, $10::text, $11::text, $12::text,
$13::text::jsonb, nullif($14::text::jsonb, 'null'), $15::text) AS p`

func (p *publication) send(ctx context.Context) error {
	rare, err := json.Marshal(p.options.rare)
	if err != nil {
		return err
	}
	var refs string
	arguments := slices.Concat([]any{p.topic, p.payload}, p.options.arguments(), []any{orNull(p.subscribers), string(rare), p.options.inheritedTenant})
	if err := store.QueryRow(ctx, p.db, publishSQL, arguments...).Scan(&refs); err != nil {
		return err
	}
	return json.Unmarshal([]byte(refs), &p.refs)
}
