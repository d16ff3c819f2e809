package jobs

import (
	"cmp"
	"context"
	"fmt"

	queries "github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/store"
)

// Find returns the job with an idempotency, unique or debounce key: the one that holds the key now,
// else the latest that retention has kept, else [ErrNotFound]. Of a debounce key's two live jobs it
// returns the newer. For a published job use [Topic.Find].
func (q Queue[A]) Find(ctx context.Context, db DB, key string) (*Info, error) {
	return jobKey{Queue: q.name, Key: key}.get(ctx, db)
}

// Cancel does [Cancel] for the job that [Queue.Find] would return.
func (q Queue[A]) Cancel(ctx context.Context, db DB, key string, opts ...ActionOption) (Cancellation, error) {
	return jobKey{Queue: q.name, Key: key}.cancel(ctx, db, opts)
}

// Find is [Queue.Find] for the job that publishing to this topic gave a subscriber.
func (t Topic[A]) Find(ctx context.Context, db DB, queue Queue[A], key string) (*Info, error) {
	if err := checkTopic(t.name); err != nil {
		return nil, fmt.Errorf("find a job: %w", err)
	}
	return jobKey{Queue: queue.name, Key: key, Topic: t.name}.get(ctx, db)
}

// Cancel does [Cancel] for the job that [Topic.Find] would return.
func (t Topic[A]) Cancel(ctx context.Context, db DB, queue Queue[A], key string, opts ...ActionOption) (Cancellation, error) {
	if err := checkTopic(t.name); err != nil {
		return "", fmt.Errorf("find a job: %w", err)
	}
	return jobKey{Queue: queue.name, Key: key, Topic: t.name}.cancel(ctx, db, opts)
}

// jobKey is the arguments of stint.find. Topic is empty for a job that was not published.
type jobKey queries.FindJobParams

func (k jobKey) find(ctx context.Context, db DB) (id int64, err error) {
	if err = cmp.Or(store.CheckQueue(k.Queue), store.CheckText("a key", k.Key, store.MaxKey)); err == nil {
		id, err = store.Queries(db).FindJob(ctx, queries.FindJobParams(k))
	}
	switch {
	case err != nil:
		return 0, fmt.Errorf("find a job: %w", err)
	case id != 0:
		return id, nil
	case k.Topic != "":
		return 0, store.NotFoundf("queue %q has no job of topic %q with the key %q", k.Queue, k.Topic, k.Key)
	}
	return 0, store.NotFoundf("queue %q has no job with the key %q, unless it was published to a topic", k.Queue, k.Key)
}

func (k jobKey) get(ctx context.Context, db DB) (*Info, error) {
	id, err := k.find(ctx, db)
	if err != nil {
		return nil, err
	}
	return Get(ctx, db, id)
}

func (k jobKey) cancel(ctx context.Context, db DB, opts []ActionOption) (Cancellation, error) {
	id, err := k.find(ctx, db)
	if err != nil {
		return "", err
	}
	return Cancel(ctx, db, id, opts...)
}
