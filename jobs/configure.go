package jobs

import (
	"cmp"
	"context"
	"fmt"
	"time"

	queries "github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/action"
	"github.com/stintq/stint/internal/catalog"
	"github.com/stintq/stint/internal/jsonb"
	"github.com/stintq/stint/internal/store"
)

// Configure changes a queue's settings, all or none. Running workers follow at once. A value out of
// range, such as a limit of zero, is [ErrInvalid]: reset a limit to lift it.
func Configure(ctx context.Context, db DB, queue string, changes Changes, opts ...ActionOption) error {
	o, err := action.Apply(action.Note, opts)
	if err := cmp.Or(store.CheckQueue(queue), err); err != nil {
		return fmt.Errorf("configure a queue: %w", err)
	}
	settings, err := encodeChanges(catalog.QueueSettings, changes, changes.Reset)
	if err == nil {
		_, err = store.Queries(db).ConfigureQueue(ctx, queries.ConfigureQueueParams{Queue: queue, Settings: settings, Note: o.Note})
	}
	if err != nil {
		return fmt.Errorf("configure queue %q: %w", queue, err)
	}
	return nil
}

// Pause keeps a queue's jobs from starting, within a second. Running jobs finish, and enqueues go on.
func Pause(ctx context.Context, db DB, queue string, opts ...ActionOption) error {
	return Configure(ctx, db, queue, Changes{Paused: new(true)}, opts...)
}

// Resume undoes [Pause].
func Resume(ctx context.Context, db DB, queue string, opts ...ActionOption) error {
	return Configure(ctx, db, queue, Changes{Paused: new(false)}, opts...)
}

// encodeChanges leaves out the fields of changes that are nil, since to SQL a null resets a setting.
func encodeChanges(table []catalog.Setting, changes any, reset []string) (string, error) {
	settings := map[string]any{}
	for _, setting := range table {
		value := setting.Get(changes)
		if d, ok := value.(time.Duration); ok {
			settings[setting.Name] = store.Interval(d)
		} else if value != nil {
			settings[setting.Name] = value
		}
	}
	for _, name := range reset {
		if settings[name] != nil {
			return "", store.Invalidf("%s is both set and reset", name)
		}
		settings[name] = nil
	}
	text, err := jsonb.Encode(settings, jsonb.MaxMetadata)
	if err != nil {
		return "", store.Invalidf("settings: %w", err)
	}
	return text, nil
}
