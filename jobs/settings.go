package jobs

import (
	"context"
	"fmt"
	"time"

	"github.com/stintq/stint/internal/catalog"
	"github.com/stintq/stint/internal/store"
)

// Settings is a queue's row of stint.queues. A limit of zero is no limit. Each holds across all workers.
//
// In JSON it is as "stint queue list --json" prints it: what is not set is null, and the durations
// are in seconds, under names such as keep_finished_seconds.
type Settings struct {
	Name      string `json:"name"`
	Guarantee string `json:"guarantee"` // that of the handler that last started; empty before any has
	Owner     string `json:"owner"`     // who answers for its dead letters
	Paused    bool   `json:"paused"`

	MaxRunning          int     `json:"max_running"`            // jobs that hold a lease at once
	MaxRunningPerTenant int     `json:"max_running_per_tenant"` // jobs with no tenant count as one tenant
	Rate                float64 `json:"rate"`                   // jobs that start in a second
	Burst               int     `json:"burst"`                  // of those, how many at once; zero is a tenth of Rate
	LimitGroup          string  `json:"limit_group"`            // queues of one group share the four limits above
	MaxDepth            int     `json:"max_depth"`              // live jobs at which enqueue returns ErrQueueFull

	RatePerTenant float64       `json:"rate_per_tenant"` // jobs of one tenant that start in a second
	BreakAfter    int           `json:"break_after"`     // different jobs of a tenant that fail in a row before the rest wait
	BreakGrace    time.Duration `json:"-"`               // for how long failures then use no attempt; 24 hours by default

	MaxDebounce  time.Duration `json:"-"`            // the longest that debouncing puts a job off
	HoldOnDead   bool          `json:"hold_on_dead"` // a dead letter keeps its ordering key's turn
	OnDead       string        `json:"on_dead"`      // the queue that gets a job for each dead letter
	KeepFinished time.Duration `json:"-"`            // 24 hours by default
	KeepKeys     time.Duration `json:"-"`            // from the job's end; 30 days by default
}

// Changes says what [Configure] sets. The fields are those of [Settings]; a nil one is left as it is.
type Changes struct {
	Owner               *string
	Paused              *bool
	MaxRunning          *int
	MaxRunningPerTenant *int
	Rate                *float64
	Burst               *int
	RatePerTenant       *float64
	BreakAfter          *int
	BreakGrace          *time.Duration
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

// GetSettings returns a queue's settings, which are the defaults if it was never configured.
func GetSettings(ctx context.Context, db DB, queue string) (Settings, error) {
	if err := store.CheckQueue(queue); err != nil {
		return Settings{}, fmt.Errorf("read a queue's settings: %w", err)
	}
	all, err := readSettings(ctx, db, queue)
	if err != nil {
		return Settings{}, err
	}
	if len(all) > 0 {
		return all[0], nil
	}
	defaults := Settings{Name: queue}
	for _, setting := range catalog.QueueSettings {
		if setting.Default != nil {
			setting.Set(&defaults, setting.Default)
		}
	}
	return defaults, nil
}

// ListSettings returns, by name, the settings of each queue that has been configured or had a worker.
func ListSettings(ctx context.Context, db DB) ([]Settings, error) { return readSettings(ctx, db, "") }

func readSettings(ctx context.Context, db DB, only string) ([]Settings, error) {
	all, err := store.Decode[[]Settings](store.Queries(db).QueueSettings(ctx, only))
	if err != nil {
		return nil, fmt.Errorf("read queue settings: %w", err)
	}
	return all, nil
}
