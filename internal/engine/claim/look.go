package claim

import (
	"context"
	"time"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/engine/conn"
)

const (
	// After any sign of life the claimer looks again at firstPoll, then at double that,
	// and so on up to slowPoll. This finds producers that did not notify.
	firstPoll = 5 * time.Millisecond
	slowPoll  = time.Second
	busyPoll  = 50 * time.Millisecond

	// While there are jobs to get on with, a look is followed by busyRest times as long without one.
	busyRest = 30

	// So is a sweep, unless it is cheap. But late commits are found within sweepEvery, for
	// as long as that leaves sweepRest times as long between sweeps. They cost more than that
	// while an old snapshot keeps dead index entries alive.
	cheapSweep = 2 * time.Millisecond
	sweepEvery = 300 * time.Millisecond
	sweepRest  = 12
)

// A poller decides when to ask the database which lanes have work. A look starts from the cursors.
// A sweep is a look that starts from the head of each lane, and so finds jobs that committed late.
type poller struct {
	interval            time.Duration
	next                time.Time
	lookedAt, sweptAt   time.Time
	lookCost, sweepCost time.Duration
	mustSweep           bool
}

// restart goes back to the shortest interval.
func (p *poller) restart(now time.Time) {
	p.interval = firstPoll
	p.by(now.Add(firstPoll))
}

// missed follows a claim that found nothing. If a job had been announced, one sweep that happened
// to be slow must not put off the next. Sweeps that are slow for good reason keep their rests.
func (p *poller) missed(now time.Time, announced bool) {
	p.by(now)
	p.mustSweep = p.mustSweep || announced && sweepRest*p.sweepCost < sweepEvery
}

// sweepBy is by, for a sweep.
func (p *poller) sweepBy(at time.Time) {
	p.mustSweep = true
	p.by(at)
}

// by brings the next look forward to a time, unless that is zero.
func (p *poller) by(at time.Time) {
	p.next = conn.Earliest(p.next, at)
}

// due is when to look next. However much is going on, looking takes only a part of the
// time, and a small one if there are jobs to get on with.
func (p *poller) due(busy bool) time.Time {
	rest, next := 2*p.lookCost, p.next
	if busy {
		rest, next = busyRest*p.lookCost, conn.Earliest(next, p.lookedAt.Add(busyPoll))
	}
	if rested := p.lookedAt.Add(min(rest, sweepEvery)); rested.After(next) {
		return rested
	}
	return next
}

func (p *poller) sweepDue(now time.Time) bool {
	since := now.Sub(p.sweptAt)
	rest := max(min(busyRest*p.sweepCost, sweepEvery), sweepRest*p.sweepCost)
	return p.sweepCost < cheapSweep || since >= rest || p.mustSweep && since > 2*p.sweepCost
}

// look learns which lanes are due, and when the next job that is not will be.
func (c *Claimer) look(ctx context.Context) error {
	began := time.Now()
	sweep := c.poller.sweepDue(began)
	var params db.LookParams
	for _, q := range c.queues {
		q.lanes.addRanges(&params, q.Name, sweep)
	}
	heads, err := db.New(c.Pools.Claiming).Look(ctx, params)
	if err != nil {
		return err
	}

	now, p := time.Now(), &c.poller
	p.lookedAt, p.lookCost = now, now.Sub(began)
	if sweep {
		p.sweptAt, p.sweepCost, p.mustSweep = now, p.lookCost, false
	}
	p.interval = min(2*p.interval, slowPoll)
	p.next = now.Add(p.interval)
	if p.mustSweep {
		p.by(p.sweptAt.Add(2 * p.sweepCost))
	}

	// The last row has the database's time and, in lane 1, when a waiting job next needs a look.
	last := heads[len(heads)-1]
	dbNow := last.Now
	if last.Lane == 1 {
		p.by(now.Add(min(last.RunAt.Sub(dbNow), slowPoll)))
	}
	for _, q := range c.queues {
		for _, lane := range q.lanes {
			lane.due = false
			lane.moveTo(dbNow, 0, dbNow)
		}
	}
	for _, head := range heads[:len(heads)-1] {
		q := c.byName[head.Queue]
		lane := q.lanes.get(head.Lane)
		if head.ID == 0 {
			// An ordered job's turn has come, most likely in a lane that has had one.
			q.expectJobs()
			q.plain = false
			continue
		}
		lane.moveTo(head.RunAt, head.ID, dbNow)
		if wait := head.RunAt.Sub(dbNow); wait > 0 {
			p.by(now.Add(min(wait, slowPoll)))
		} else {
			lane.due = true
		}
	}
	return nil
}
