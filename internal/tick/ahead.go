package tick

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/stintq/stint/db"
)

// FireAhead is [Fire] for a test that has let time pass by moving every stored time back. lead says,
// by name, how far each schedule has been moved. Its cron is read by a clock that is that far ahead,
// so that it keeps its rhythm.
func FireAhead(ctx context.Context, q *db.Queries, lead map[string]time.Duration) error {
	due, err := q.DueSchedules(ctx)
	if err != nil {
		return err
	}
	var plans []*plan
	if err := json.Unmarshal([]byte(due.Due), &plans); err != nil || len(plans) == 0 {
		return err
	}
	for _, p := range plans {
		// No tick is on time after a leap, so this schedule would never get a job.
		if p.Missed == "none" {
			p.Missed = "latest"
		}
		p.shift(lead[p.Name])
		if err := p.fill(due.Now.Add(lead[p.Name]), minGrace); err != nil {
			return fmt.Errorf("schedule %q: %w", p.Name, err)
		}
		if p.late > 0 {
			p.take(p.late)
		}
		p.shift(-lead[p.Name])
	}
	_, err = new(Round).send(ctx, q, due.Now, plans)
	return err
}

func (p *plan) shift(d time.Duration) {
	for _, at := range []*time.Time{&p.NextAt, &p.SkippedUntil, &p.ThenAt} {
		if !at.IsZero() {
			*at = at.Add(d)
		}
	}
	for i, at := range p.Ticks {
		p.Ticks[i] = at.Add(d)
	}
}
