package jobs

import (
	"cmp"
	"context"
	"fmt"
	"time"

	queries "github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/action"
	"github.com/stintq/stint/internal/jsonb"
	"github.com/stintq/stint/internal/store"
)

// Changes says what [Configure] sets. The fields are those of [Settings]; a nil one is left as it is.
type Changes struct {
	Owner               *string
	Paused              *bool
	MaxRunning          *int
	MaxRunningPerTenant *int
	Rate                *float64
	Burst               *int
	LimitGroup          *string
	MaxDepth            *int
	MaxDebounce         *time.Duration
	HoldOnDead          *bool
	OnDead              *string
	KeepFinished        *time.Duration
	KeepKeys            *time.Duration

	// Reset lists settings to put back to their defaults, by their names in SQL, such as "max_running".
	Reset []string
}

// Configure changes a queue's settings, all or none. Running workers follow at once. A value out of
// range, such as a limit of zero, is [ErrInvalid]: reset a limit to lift it.
func Configure(ctx context.Context, db DB, queue string, changes Changes, opts ...ActionOption) error {
	o, err := action.Apply(action.Note, opts)
	if err := cmp.Or(store.CheckQueue(queue), err); err != nil {
		return fmt.Errorf("configure a queue: %w", err)
	}
	settings, err := changes.encode()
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

func (c Changes) encode() (string, error) {
	return encodeChanges(map[string]any{
		"owner": given(c.Owner), "paused": given(c.Paused), "max_running": given(c.MaxRunning),
		"max_running_per_tenant": given(c.MaxRunningPerTenant), "rate": given(c.Rate), "burst": given(c.Burst),
		"limit_group": given(c.LimitGroup), "max_depth": given(c.MaxDepth), "max_debounce": given(c.MaxDebounce),
		"hold_on_dead": given(c.HoldOnDead), "on_dead": given(c.OnDead),
		"keep_finished": given(c.KeepFinished), "keep_keys": given(c.KeepKeys),
	}, c.Reset)
}

// encodeChanges leaves out the values that are nil, since to SQL a null resets a setting.
func encodeChanges(values map[string]any, reset []string) (string, error) {
	settings := map[string]any{}
	for name, value := range values {
		if d, ok := value.(time.Duration); ok {
			settings[name] = store.Interval(d)
		} else if value != nil {
			settings[name] = value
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

func given[T any](p *T) any {
	if p == nil {
		return nil
	}
	return *p
}
