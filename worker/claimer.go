package worker

import (
	"context"
	"math"
	"slices"
	"time"
)

const (
	// A worker claims ahead about as much as it finishes in prefetchTime, within these bounds.
	prefetchTime  = 50 * time.Millisecond
	maxPrefetch   = 4000
	prefetchBytes = 16 << 20

	// minTurn is the least that a busy queue gets of a claim. Claiming a little from each
	// of many queues costs far more than letting them take turns.
	minTurn = 200

	// A worker that keeps up with a stream of jobs lets them gather, so as not to spend the
	// database's time on tiny claims: for 1 ms at 100 jobs a second, up to 20 ms from 2,000.
	gatherPerJob = 200 * time.Microsecond
	maxGather    = 20 * time.Millisecond

	drainPoll = 25 * time.Millisecond
)

// The claimer finds out which queues have work, and claims it for the slots.
type claimer struct {
	*run
	caller  caller
	lookout lookout

	// pace is about how many jobs the worker has finished in the last prefetchTime.
	pace    float64
	pacedAt time.Time

	streaming bool
	restUntil time.Time
	turn      int64
	// unanswered is the token of a claim that may have committed without our knowing.
	unanswered int64
	// reconnecting says that a statement has failed since the last claim.
	reconnecting bool
}

// claimUntil claims until ctx ends or, for Drain, until no work is left, which it reports.
func (r *run) claimUntil(ctx context.Context) (drained bool) {
	now := time.Now()
	c := &claimer{run: r, caller: caller{run: r, doing: "claim jobs"}, lookout: lookout{poll: firstPoll, next: now}, pacedAt: now}
	stop := context.AfterFunc(ctx, r.slots.close)
	defer stop()

	for ctx.Err() == nil && !drained {
		var wait time.Duration
		var err error
		if wait, drained, err = c.step(ctx); err != nil {
			c.reconnecting, c.lookout.mustSweep = true, true
			c.lookout.by(time.Now())
			c.slots.offer(nil)
			c.slots.admit(nil, nil)
			sleep(ctx, c.caller.pause(), nil)
		} else if wait > 0 && !drained {
			sleep(ctx, wait, c.news.wake)
		}
	}
	if c.unanswered != 0 {
		_ = c.caller.call(c.base, c.releaseUnanswered) // Failing that, the leases run out.
	}
	return drained
}

// step does what is due, and says how long it is until the next thing is.
func (c *claimer) step(ctx context.Context) (wait time.Duration, drained bool, err error) {
	if c.unanswered != 0 {
		return 0, false, c.caller.call(ctx, c.releaseUnanswered)
	}
	if rest := time.Until(c.restUntil); rest > 0 {
		sleep(ctx, rest, nil)
	}
	expecting := c.absorb(c.news.take())

	now := time.Now()
	due, wake := c.dueQueues(now)
	// A job that was just announced is claimed first, to spare it a round trip.
	if lookAt := c.lookout.due(len(due) > 0); !now.Before(lookAt) && (!expecting || now.Sub(lookAt) > firstPoll) {
		if err := c.caller.call(ctx, c.look); err != nil {
			return 0, false, err
		}
		now = time.Now()
		due, wake = c.dueQueues(now)
	}

	if p := c.plan(due, now); len(p.requests) > 0 && ctx.Err() == nil {
		p.announced = expecting
		if c.reconnecting {
			c.reconnecting = false
			c.reserveConnections(ctx)
			// If the answer was too large for a slow link, a smaller one gets through.
			p.byteBudget = max(p.byteBudget/16, 1)
		}
		// A stop does not cut a claim short, or its jobs would be leased to nobody.
		return 0, false, c.caller.call(c.base, func(ctx context.Context) error { return c.claim(ctx, p) })
	}

	wake = earliest(wake, c.lookout.due(len(due) > 0))
	if c.drain && len(due) == 0 && c.slots.empty() {
		var busy bool
		err = c.caller.call(ctx, func(ctx context.Context) (err error) {
			busy, err = c.queries.Busy(ctx, c.slots.names)
			return err
		})
		c.lookout.mustSweep = true
		c.lookout.by(now.Add(drainPoll))
		return min(time.Until(wake), drainPoll), err == nil && !busy, err
	}
	return time.Until(wake), false, nil
}

// absorb acts on news, and reports whether it names a queue to claim from.
func (c *claimer) absorb(t tidings) (expecting bool) {
	now := time.Now()
	c.lookout.by(t.lookBy)
	if t.woken || t.swept {
		c.lookout.stir(now)
	}
	if t.swept {
		c.lookout.mustSweep = true
		c.lookout.by(now)
		for _, q := range c.slots.queues {
			q.notBefore = time.Time{}
		}
	}
	for name := range t.queues {
		if q := c.slots.byName[name]; q != nil {
			if !q.paused {
				q.notBefore = time.Time{}
			}
			q.expectJobs()
			expecting = true
		}
	}
	return expecting && !t.swept
}

// dueQueues lists those to claim from now, the longest unserved first, and says when the
// next that a limit or a fault holds back may be tried.
func (c *claimer) dueQueues(now time.Time) (due []*queue, wake time.Time) {
	for _, q := range c.slots.queues {
		switch at := q.claimableAt(); {
		case !q.lanes.anyDue():
		case now.Before(at):
			wake = earliest(wake, at)
		default:
			due = append(due, q)
		}
	}
	slices.SortStableFunc(due, func(a, b *queue) int { return int(a.turn - b.turn) })
	return due, wake
}

// A plan is the arguments of one claim.
type plan struct {
	requests    []request
	budget      int
	byteBudget  int
	takeSuspect bool
	announced   bool // a notification has just named a queue
}

type request struct {
	Queue     string  `json:"queue"`
	Guarantee string  `json:"guarantee"`
	Want      int     `json:"want"`
	Slots     int     `json:"slots"`
	Lanes     []*lane `json:"lanes"`
	queue     *queue
}

func (c *claimer) plan(due []*queue, now time.Time) plan {
	s := c.slots
	s.offer(due)
	s.mu.Lock()
	defer s.mu.Unlock()

	if elapsed := float64(now.Sub(c.pacedAt)) / float64(prefetchTime); elapsed > 0 {
		faded := math.Exp(-elapsed)
		c.pace = c.pace*faded + float64(s.finished)*(1-faded)/elapsed
		c.pacedAt, s.finished = now, 0
	}

	// Outcomes that wait for the database count too, so that claims cannot outrun it.
	ahead := int(c.pace) + c.config.Concurrency
	limit := maxPrefetch
	for _, q := range due {
		if q.batchSize > 1 {
			ahead, limit = max(ahead, int(c.pace)+2*q.batchSize), max(limit, 2*q.batchSize)
		}
	}
	ahead = min(ahead, limit)
	if s.ended > limit || s.backedUp() {
		return plan{}
	}
	p := plan{byteBudget: max(prefetchBytes-s.bufferedBytes, 1), takeSuspect: s.suspect == nil}
	if s.buffered <= ahead/2 && s.bufferedBytes <= prefetchBytes/2 {
		p.budget = min(ahead-s.buffered, limit/2)
	}
	s.refillAt = ahead / 2

	starved := 0
	asked := 0
	for _, q := range due {
		r := request{Queue: q.queue, Guarantee: q.guarantee.code(), queue: q}
		switch target := q.prefetch(); {
		case q.reserved > 0:
			r.Slots, r.Want = q.reserved, min(q.reserved*q.batchSize, limit)
		case target == 0 || len(q.buffer) > target/2 || asked > 2*max(p.budget, s.free):
			continue
		case p.budget > 0:
			r.Want = min(target-len(q.buffer), max(p.budget/len(due), minTurn, q.batchSize))
			if r.Want > q.batchSize {
				r.Want -= r.Want % q.batchSize
			}
			asked += r.Want
		case len(q.buffer) == 0 && q.room() > 0 && starved < s.free:
			// Other queues' jobs fill the buffer, but cannot use the slots that are free.
			r.Want = min(q.room(), s.free-starved)
			starved += r.Want
		default:
			continue
		}
		r.Lanes = q.lanes.toClaim()
		p.requests = append(p.requests, r)
	}
	p.budget += starved
	return p
}

func (c *claimer) releaseUnanswered(ctx context.Context) error {
	_, err := c.queries.ReleaseClaim(ctx, c.unanswered)
	if err == nil {
		c.unanswered = 0
	}
	return err
}
