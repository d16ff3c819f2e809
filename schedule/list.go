package schedule

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/stintq/stint/internal/cron"
	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/jobs"
)

// upcoming is how many ticks Info.Next holds.
const upcoming = 5

// Info is a stored schedule. Its Payload is a [json.RawMessage], and what does not apply is zero.
type Info struct {
	Schedule
	Source  string `json:"source,omitzero"` // what declares it, if it came from [Declare]
	Paused  bool   `json:"paused"`
	Removed bool   `json:"removed"` // its source no longer declares it, so it does not tick

	// Next holds the next five ticks, in the schedule's zone; none if it is paused or removed.
	// The first is in the past if it is due and no worker has fired it.
	Next []time.Time `json:"next"`

	LastTick    time.Time  `json:"last_tick,omitzero"`    // the latest tick that got a job
	LastSkipped time.Time  `json:"last_skipped,omitzero"` // the latest that SkipIfUnfinished passed over
	LastJobID   int64      `json:"last_job_id,omitzero"`  // from a tick or from [Run]
	LastJobAt   time.Time  `json:"last_job_at,omitzero"`  // when that job was enqueued, while it has its history
	LastState   jobs.State `json:"last_state,omitzero"`   // of that job

	SkippedTicks int64 `json:"skipped_ticks"`     // how many got no job, for any cause
	LastGap      Gap   `json:"last_gap,omitzero"` // the latest of those; stint.audit_log has every gap
}

// A Gap is some ticks that got no job.
type Gap struct {
	Cause GapCause  `json:"cause"`
	First time.Time `json:"first"`
	// Last and Ticks are zero if the ticks were not counted, as when their timing was replaced.
	// Such a gap adds 1 to SkippedTicks.
	Last  time.Time `json:"last,omitzero"`
	Ticks int64     `json:"ticks,omitzero"`
}

// GapCause is why ticks got no job.
type GapCause string

// The causes of a gap.
const (
	GapMissed     GapCause = "missed"     // no worker fired them in time, and Missed or MaxMissed left them out
	GapUnfinished GapCause = "unfinished" // SkipIfUnfinished passed them over
	GapPaused     GapCause = "paused"     // they came during a pause
	GapChanged    GapCause = "changed"    // they were due when the schedule got a new timing, or was removed or deleted
)

// stored is a schedule's row.
type stored struct {
	Info
	Payload    json.RawMessage `json:"payload"`
	NextAt     time.Time       `json:"next_at"`
	PausedFrom time.Time       `json:"_paused_from"`
}

// List returns every schedule, by name.
func List(ctx context.Context, db jobs.DB) ([]Info, error) {
	rows, _, err := load(ctx, db, "")
	if err != nil {
		return nil, fmt.Errorf("list schedules: %w", err)
	}
	all := make([]Info, len(rows))
	for i, row := range rows {
		all[i] = row.Info
	}
	return all, nil
}

// Get returns one schedule, or [jobs.ErrNotFound].
func Get(ctx context.Context, db jobs.DB, name string) (Info, error) {
	row, _, err := loadOne(ctx, db, name)
	return row.Info, err
}

func loadOne(ctx context.Context, db jobs.DB, name string) (stored, time.Time, error) {
	if err := checkName(name); err != nil {
		return stored{}, time.Time{}, err
	}
	found, now, err := load(ctx, db, name)
	if err := outcome("get", name, len(found) > 0, err); err != nil {
		return stored{}, time.Time{}, err
	}
	return found[0], now, nil
}

// load returns the named schedule, or all for an empty name, and the database's time.
func load(ctx context.Context, db jobs.DB, name string) ([]stored, time.Time, error) {
	answer, err := store.Queries(db).ListSchedules(ctx, name)
	if err != nil {
		return nil, time.Time{}, err
	}
	var rows []stored
	if err := json.Unmarshal([]byte(answer.Schedules), &rows); err != nil {
		return nil, time.Time{}, err
	}
	for i, row := range rows {
		rows[i].Info.Payload, rows[i].Next = row.Payload, row.ticksFrom(row.NextAt, answer.Now)
	}
	return rows, answer.Now, nil
}

func (s Schedule) ticksFrom(first, now time.Time) []time.Time {
	if first.IsZero() {
		return []time.Time{}
	}
	spec, err := cron.Parse(s.Cron, s.Zone)
	if err != nil {
		return []time.Time{first} // a newer release set it
	}
	ticks := []time.Time{first.In(spec.Zone())}
	if first.After(now) {
		now = first
	}
	for len(ticks) < upcoming {
		now = spec.Next(now)
		ticks = append(ticks, now)
	}
	return ticks
}
