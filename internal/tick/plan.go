package tick

import (
	"time"

	"github.com/stintq/stint/internal/cron"
)

// plan is a due schedule, and what to do about it.
type plan struct {
	Name             string    `json:"name"`
	Cron             string    `json:"cron"`
	Zone             string    `json:"zone"`
	Missed           string    `json:"missed"`
	MaxMissed        int       `json:"max_missed"`
	SkipIfUnfinished bool      `json:"skip_if_unfinished"`
	NextAt           time.Time `json:"next_at"`

	Skipped      int         `json:"skipped"` // how many ticks get no job, from NextAt to SkippedUntil
	SkippedUntil time.Time   `json:"skipped_until"`
	Ticks        []time.Time `json:"ticks"` // those that get a job
	ThenAt       time.Time   `json:"then_at"`

	spec cron.Spec
	// late is how many missed ticks, from ThenAt on, are still to get a job. onTime is how many follow those.
	late, onTime int
}

// fill plans every due tick, unless more than a slice of missed ones get a job. That backlog is left for take.
func (p *plan) fill(now time.Time, grace time.Duration) (err error) {
	if p.spec, err = cron.Parse(p.Cron, p.Zone); err != nil {
		return err
	}
	// The stored time is a tick even if this worker's zone rules disagree with those that made it.
	missed := 0
	if cutoff := now.Add(-grace); !p.NextAt.After(cutoff) {
		missed, p.onTime = 1+p.spec.Count(p.NextAt, cutoff), p.spec.Count(cutoff, now)
	} else if !p.NextAt.After(now) {
		p.onTime = 1 + p.spec.Count(p.NextAt, now)
	}
	switch {
	case p.Missed == "all" && !p.SkipIfUnfinished:
		p.late = min(missed, p.MaxMissed)
	case p.Missed != "none" && p.onTime == 0:
		p.late = min(missed, 1)
	}

	p.ThenAt = p.NextAt
	if p.Skipped = missed - p.late; p.Skipped > 0 {
		p.SkippedUntil = p.spec.Nth(p.NextAt, p.Skipped-1)
		p.ThenAt = p.spec.Next(p.SkippedUntil)
	} else if p.NextAt.After(now) { // The clock has gone back.
		p.ThenAt = p.spec.Next(now)
	}
	if p.late <= minSlice {
		p.take(p.late)
	}
	return nil
}

// take gives a job to the oldest n late ticks, and if that is all of them to those that are on time.
func (p *plan) take(n int) {
	n = min(n, p.late)
	if p.late -= n; p.late == 0 {
		n += p.onTime
	}
	for range n {
		p.Ticks, p.ThenAt = append(p.Ticks, p.ThenAt), p.spec.Next(p.ThenAt)
	}
}
