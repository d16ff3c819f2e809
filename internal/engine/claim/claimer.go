// Package claim finds out which queues have due jobs, and leases as many as the slots have room for.
package claim

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/engine/conn"
	"github.com/stintq/stint/internal/engine/job"
)

const (
	// A worker that keeps up with a stream of jobs lets them gather, so as not to spend the
	// database's time on tiny claims: for 1 ms at 100 jobs a second, up to 20 ms from 2,000.
	gatherPerJob = 200 * time.Microsecond
	maxGather    = 20 * time.Millisecond

	drainPoll = 25 * time.Millisecond

	// A claim asks for at most mostOfGroup queues of one limit group: those that have gone longest unserved.
	mostOfGroup = 16
)

// Slots is where claimed jobs go.
type Slots interface {
	// Demand says what to claim of the queues that have due jobs, and may keep slots free for that.
	Demand(due []*job.Queue) job.Demand
	// Admit takes a claim's jobs, and does not keep the slice. noPrefetch has each queue that was tried.
	Admit(claimed []job.Info, noPrefetch map[*job.Queue]bool)
	// Spare reports whether a job of the queue could start now, and keep no other waiting.
	Spare(*job.Queue) bool
	// Held counts the jobs whose outcomes have not been recorded.
	Held() int
}

// Config is what a [Claimer] uses.
type Config struct {
	Pools    *conn.Pools
	WorkerID int64
	Lease    time.Duration
	Queues   []*job.Queue
	Inbox    *Inbox
	Slots    Slots
	// RetryAt is when a queue that this worker cannot run may be tried again, or zero.
	RetryAt func(*job.Queue) time.Time
	// OnClock is told what the database's clock said at a time by ours.
	OnClock func(dbNow, now time.Time)
}

// A Claimer belongs to the goroutine that calls Run. Others reach it through its [Inbox].
type Claimer struct {
	Config
	caller *conn.Caller
	poller poller
	queues []*queue
	byName map[string]*queue
	// claimed is reused from one claim to the next.
	claimed []job.Info

	// streaming says that the last claim, at admittedAt, brought several jobs, so more are probably coming.
	streaming  bool
	admittedAt time.Time
	restUntil  time.Time
	turn       int64
	// crowded says that a limit group has more queues with jobs than may ask at once.
	crowded bool
	// unanswered are the tokens of claims and hand-offs that may have committed without our knowing.
	unanswered []int64
	// reconnecting says that a statement has failed since the last claim.
	reconnecting bool
}

// New does no I/O.
func New(config Config) *Claimer {
	c := &Claimer{
		Config: config, caller: config.Pools.Caller("claim jobs"),
		poller: poller{interval: firstPoll, next: time.Now()}, byName: map[string]*queue{},
	}
	for _, settings := range config.Queues {
		q := &queue{Queue: settings}
		q.lanes.get(0)
		c.queues, c.byName[q.Name] = append(c.queues, q), q
	}
	return c
}

// Run claims until ctx ends or, with drain set, until no job is due or running, which it reports.
func (c *Claimer) Run(ctx context.Context, drain bool) (drained bool) {
	for ctx.Err() == nil && !drained {
		c.caller.Turn()
		var wait time.Duration
		var err error
		if wait, drained, err = c.step(ctx, drain); err != nil {
			c.reconnecting = true
			c.poller.sweepBy(time.Now())
			c.Slots.Demand(nil) // It frees the slots that were kept for the claim.
			conn.Sleep(ctx, c.caller.Pause(), nil)
		} else if wait > 0 && !drained {
			conn.Sleep(ctx, wait, c.Inbox.wake)
		}
	}
	c.caller.Rest()
	c.GiveBack(context.WithoutCancel(ctx))
	return drained
}

// GiveBack releases what claims and hand-offs may have leased without our knowing. It is for after Run, when
// hand-offs that were under way can still lose their answers.
func (c *Claimer) GiveBack(ctx context.Context) {
	if c.readInbox(); len(c.unanswered) > 0 {
		_ = c.caller.Call(ctx, c.releaseUnanswered) // Failing that, the leases run out.
	}
}

// step does what is due, and says how long it is until the next thing is.
func (c *Claimer) step(ctx context.Context, drain bool) (wait time.Duration, drained bool, err error) {
	if rest := time.Until(c.restUntil); rest > 0 {
		conn.Sleep(ctx, rest, nil)
	}
	announced := c.readInbox()
	if len(c.unanswered) > 0 {
		return 0, false, c.caller.Call(ctx, c.releaseUnanswered)
	}

	now := time.Now()
	due, wake := c.dueQueues(now)
	// A job that was just announced is claimed first, to spare it a round trip.
	if lookAt := c.poller.due(len(due) > 0 || c.crowded); !now.Before(lookAt) && (!announced || now.Sub(lookAt) > firstPoll) {
		if err := c.caller.Call(ctx, c.look); err != nil {
			return 0, false, err
		}
		now = time.Now()
		due, wake = c.dueQueues(now)
	}

	if demand := c.Slots.Demand(due); len(demand.Queues) > 0 && ctx.Err() == nil {
		if c.reconnecting {
			c.reconnecting = false
			c.Pools.Reserve(ctx)
			// If the answer was too large for a slow link, a smaller one gets through.
			demand.ByteBudget = max(demand.ByteBudget/16, 1)
		}
		// A stop does not cut a claim short, or its jobs would be leased to nobody.
		return 0, false, c.caller.Call(context.WithoutCancel(ctx), func(ctx context.Context) error {
			return c.claim(ctx, demand, announced)
		})
	}

	wake = conn.Earliest(wake, c.poller.due(len(due) > 0 || c.crowded))
	if drain && len(due) == 0 && c.Slots.Held() == 0 {
		names, busy := slices.Collect(maps.Keys(c.byName)), false
		err = c.caller.Call(ctx, func(ctx context.Context) (err error) {
			busy, err = db.New(c.Pools.Shared).Busy(ctx, names)
			return err
		})
		c.poller.sweepBy(now.Add(drainPoll))
		return min(time.Until(wake), drainPoll), err == nil && !busy, err
	}
	return time.Until(wake), false, nil
}

// dueQueues lists those to claim from now, by rank and then the longest unserved first, and says when
// the next that a limit or a fault holds back may be tried.
func (c *Claimer) dueQueues(now time.Time) (due []*job.Queue, wake time.Time) {
	var withJobs []*queue
	for _, q := range c.queues {
		at, hasJobs := q.lanes.firstDue()
		if !hasJobs {
			continue
		}
		at = slices.MaxFunc([]time.Time{at, c.RetryAt(q.Queue)}, time.Time.Compare)
		if now.Before(at) {
			wake = conn.Earliest(wake, at)
		} else {
			withJobs = append(withJobs, q)
		}
	}
	slices.SortStableFunc(withJobs, func(a, b *queue) int { return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.turn, b.turn)) })

	ahead := map[string]int{}
	c.crowded = false
	for _, q := range withJobs {
		if group := q.groupAt(now); group != "" && !q.paused {
			if ahead[group]++; ahead[group] > mostOfGroup {
				c.crowded = true
				continue
			}
		}
		if now.Before(q.notBefore) {
			wake = conn.Earliest(wake, q.notBefore)
		} else {
			due = append(due, q.Queue)
		}
	}
	return due, wake
}

func (c *Claimer) releaseUnanswered(ctx context.Context) error {
	for len(c.unanswered) > 0 {
		if _, err := db.New(c.Pools.Shared).ReleaseClaim(ctx, c.unanswered[0]); err != nil {
			return err
		}
		c.unanswered = c.unanswered[1:]
	}
	return nil
}

const pausedSQL = `SELECT EXISTS (SELECT FROM stint.queues AS q WHERE q.name = $1::text AND q.paused)`

// Paused reports whether a queue is known to be paused. Any goroutine may call it.
func (c *Claimer) Paused(ctx context.Context, q *job.Queue) (paused bool) {
	ctx, cancel := context.WithTimeout(ctx, c.Pools.AnswerTime())
	defer cancel()
	return c.Pools.Shared.QueryRow(ctx, pausedSQL, q.Name).Scan(&paused) == nil && paused
}
