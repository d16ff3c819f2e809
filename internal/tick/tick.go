// Package tick turns the due ticks of schedules into jobs. Every worker does that, with no leader.
package tick

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stintq/stint/db"
)

// A tick is on time for as long as the worker that finds it has been running, within these
// bounds. So a busy moment costs no tick, and what came while no worker ran is missed.
const (
	minGrace = time.Second
	maxGrace = time.Minute
)

// batch is how many schedules one transaction fires.
const batch = 200

// Schedules with a backlog of missed ticks share backlogBudget jobs a round, in slices of at least
// minSlice. So a round is short, and the next one can fire what has come due meanwhile.
const (
	backlogBudget = 500
	minSlice      = 10
)

// Round is what one call of Fire found.
type Round struct {
	// Due says that there were ticks to fire, though another worker may have been first.
	Due bool
	// More says that this round worked on a backlog, so another should follow at once.
	More bool
	// Wait is the time until the next tick. It leaves out a schedule that was passed over, because
	// it is unreadable or another transaction had it locked.
	Wait time.Duration
	// Jump is how far the database's clock has jumped, if that is why nothing was fired.
	Jump time.Duration
	// Gaps are the ticks that this round gave no job.
	Gaps []Gap
	// Unreadable says why, by name, for each due schedule whose timing this release cannot read.
	Unreadable map[string]error
}

// A Gap is some ticks of one schedule that got no job.
type Gap struct {
	Schedule, Cause string
	Ticks           int
	First, Last     time.Time
}

// Fire enqueues the jobs of due ticks, for a worker that has been running for uptime. With an error,
// the Round has what was done before it.
func Fire(ctx context.Context, q *db.Queries, uptime time.Duration, clock *Clock) (Round, error) {
	due, err := q.DueSchedules(ctx)
	if err != nil {
		return Round{}, err
	}
	if jump := clock.doubt(due.Now, time.Now()); jump != 0 {
		return Round{Jump: jump, Wait: time.Second / 2}, nil
	}
	var plans, current, backlogs []*plan
	if err := json.Unmarshal([]byte(due.Due), &plans); err != nil {
		return Round{}, err
	}
	round := Round{Wait: seconds(due.UntilNext), Unreadable: map[string]error{}}
	for _, p := range plans {
		switch err := p.fill(due.Now, min(max(uptime, minGrace), maxGrace)); {
		case err != nil:
			round.Unreadable[p.Name] = err
		case p.late > 0:
			backlogs = append(backlogs, p)
		default:
			current = append(current, p)
		}
	}

	for some := range slices.Chunk(current, batch) {
		if _, err := round.send(ctx, q, due.Now, some); err != nil {
			return round, err
		}
	}
	if len(backlogs) > 0 {
		// If another worker has them all it carries on, and this one would only spin.
		round.More, err = round.send(ctx, q, due.Now, share(backlogs))
	}
	return round, err
}

// share divides the budget among the backlogs, or among as many as it can, chosen at random.
func share(backlogs []*plan) []*plan {
	rand.Shuffle(len(backlogs), func(i, j int) { backlogs[i], backlogs[j] = backlogs[j], backlogs[i] })
	backlogs = backlogs[:min(len(backlogs), backlogBudget/minSlice)]
	for _, p := range backlogs {
		p.take(backlogBudget / len(backlogs))
	}
	return backlogs
}

// send carries out plans in one transaction, and reports whether any was still good.
func (r *Round) send(ctx context.Context, q *db.Queries, plannedAt time.Time, plans []*plan) (moved bool, err error) {
	text, err := json.Marshal(plans)
	if err != nil {
		return false, err
	}
	fired, err := q.FireSchedules(ctx, db.FireSchedulesParams{PlannedAt: plannedAt, Plans: string(text)})
	if err != nil {
		return false, err
	}
	var gaps []Gap
	err = json.Unmarshal([]byte(fired.Gaps), &gaps)
	r.Due, r.Wait, r.Gaps = true, seconds(fired.UntilNext), append(r.Gaps, gaps...)
	return fired.Moved > 0, err
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }
