// Package schedule manages recurring jobs. A schedule is a row in the database, and any running
// worker turns each of its ticks into one job, whether or not that worker imports this package or
// handles the queue.
//
// [Set] makes one schedule, which lasts until [Delete]. [Declare] is for a list that is part of a
// program or a file, and changes as that is deployed. A handler reads the time of its tick with
// job.Tick.
//
// Each change is written to stint.audit_log, with the [jobs.Note] that its call was given. So is each
// [Gap] of ticks that got no job.
package schedule

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	queries "github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/cron"
	"github.com/stintq/stint/internal/jsonb"
	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/jobs"
)

// Schedule says which job to enqueue, and when.
type Schedule struct {
	// Name is 1 to 128 bytes, and unique in the database.
	Name string `json:"name"`
	// Cron is five fields as crontab reads them, such as "0 3 * * *"; a word such as "@daily"; or
	// "@every 30s", which ticks at multiples of its duration since the Unix epoch.
	Cron string `json:"cron"`
	// Zone is the IANA time zone in which Cron is read. Empty means UTC.
	Zone string `json:"zone"`
	// Queue is the name of the queue that gets the jobs.
	Queue string `json:"queue"`
	// Payload is encoded as JSON, and given to every job. Nil means {}. If it has a method
	// Validate() error, that is called first.
	Payload any `json:"payload"`
	// Missed says which missed ticks still get a job. Empty means [Latest].
	Missed Missed `json:"missed"`
	// MaxMissed bounds [All], from 1 to 10,000. Zero means 100.
	MaxMissed int `json:"max_missed,omitzero"`
	// SkipIfUnfinished gives a tick no job while the schedule's last job waits or runs.
	SkipIfUnfinished bool `json:"skip_if_unfinished"`
}

// Missed is a rule for the ticks that came while no worker was running, or that none could fire
// within a minute.
type Missed string

// The rules for missed ticks.
const (
	Latest Missed = "latest" // one job, for the most recent tick
	All    Missed = "all"    // a job for each of the most recent MaxMissed
	None   Missed = "none"   // no job until the next tick
)

const (
	defaultMaxMissed = 100
	limitMaxMissed   = 10_000
)

// Validate returns the [jobs.ErrInvalid] that [Set] would return for s, with no I/O.
func (s Schedule) Validate() error {
	_, err := define(s)
	return err
}

// Set makes the schedule, or changes the one of that name, and reports whether anything changed.
// It keeps a pause, and unless Cron or Zone is new it keeps the next tick, so it is safe to call
// at every start. It returns [jobs.ErrInvalid] for a schedule that a running process declares.
func Set(ctx context.Context, db jobs.DB, s Schedule, opts ...jobs.ActionOption) (changed bool, err error) {
	note, err := checkCall(s.Name, opts)
	if err != nil {
		return false, err
	}
	d, err := define(s)
	if err != nil {
		return false, err
	}
	q := store.Queries(db)
	now, err := q.ScheduleClock(ctx)
	if err != nil {
		return false, failed("set", s.Name, err)
	}
	text, err := json.Marshal(d.from(now))
	if err != nil {
		return false, failed("set", s.Name, err)
	}
	changed, err = q.SetSchedule(ctx, queries.SetScheduleParams{Definition: string(text), Note: note})
	return changed, failed("set", s.Name, err)
}

// definition is a valid Schedule with its defaults filled in, as stint._put_schedule takes it.
type definition struct {
	Schedule
	NextAt time.Time `json:"next_at,omitzero"`

	spec cron.Spec
}

func define(s Schedule) (definition, error) {
	if err := checkName(s.Name); err != nil {
		return definition{}, err
	}
	d := definition{Schedule: s}
	if err := d.complete(); err != nil {
		return definition{}, store.Invalidf("schedule %q: %w", s.Name, err)
	}
	return d, nil
}

func (d *definition) complete() (err error) {
	if d.spec, err = cron.Parse(d.Cron, d.Zone); err != nil {
		return err
	}
	d.Cron, d.Zone = strings.Join(strings.Fields(d.Cron), " "), cmp.Or(d.Zone, "UTC")
	if err := store.CheckQueue(d.Queue); err != nil {
		return err
	}

	switch d.Missed = cmp.Or(d.Missed, Latest); {
	case d.Missed != Latest && d.Missed != All && d.Missed != None:
		return fmt.Errorf("missed must be latest, all or none, not %.64q", d.Missed)
	case d.Missed != All && d.MaxMissed != 0:
		return fmt.Errorf(`a bound on missed ticks goes with "all", and missed is %q`, d.Missed)
	case d.MaxMissed < 0 || d.MaxMissed > limitMaxMissed:
		return fmt.Errorf("the bound on missed ticks must be from 1 to %d, not %d", limitMaxMissed, d.MaxMissed)
	case d.Missed == All:
		d.MaxMissed = cmp.Or(d.MaxMissed, defaultMaxMissed)
	}

	d.Payload, err = encodePayload(d.Payload)
	return err
}

func encodePayload(payload any) (json.RawMessage, error) {
	if raw, ok := payload.(json.RawMessage); payload == nil || ok && len(raw) == 0 {
		return json.RawMessage("{}"), nil
	}
	text, err := jsonb.Encode(payload, jsonb.MaxPayload)
	if v, ok := payload.(interface{ Validate() error }); ok && err == nil && text != "null" {
		err = v.Validate()
	}
	if err != nil {
		return nil, fmt.Errorf("payload: %w", err)
	}
	return json.RawMessage(text), nil
}

// from returns d with its first tick after now.
func (d definition) from(now time.Time) definition {
	d.NextAt = d.spec.Next(now)
	return d
}

func checkName(name string) error { return store.CheckText("a schedule name", name, store.MaxName) }

// failed says which call err is from. It returns nil for nil.
func failed(verb, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s schedule %q: %w", verb, name, err)
}
