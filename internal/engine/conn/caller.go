package conn

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// A Caller makes one loop's calls to the database, and logs when they begin to fail and when they recover.
// It is for one goroutine, except that any may call Turn.
type Caller struct {
	// Limit bounds each call. It starts as context.WithTimeout.
	Limit func(context.Context, time.Duration) (context.Context, context.CancelFunc)

	pools              *Pools
	doing              string
	failures, timeouts int
	loggedAt           time.Time
	// dueAt is when its loop must turn again to count as alive, or nil if it is at rest.
	dueAt atomic.Pointer[time.Time]
}

// Caller returns a Caller whose log lines say what it is doing, such as "claim jobs".
func (p *Pools) Caller(doing string) *Caller {
	c := &Caller{Limit: context.WithTimeout, pools: p, doing: doing}
	p.callers.Store(c, nil)
	return c
}

// Turn says that the caller's loop is going round. So does each Call. From its first turn on, a loop that
// neither turns nor rests is stuck.
func (c *Caller) Turn() { c.dueIn(0) }

// Rest says that the loop has nothing to do until it is woken.
func (c *Caller) Rest() { c.dueAt.Store(nil) }

// dueIn allows for d, and then for four leases, which is more than any loop sleeps.
func (c *Caller) dueIn(d time.Duration) {
	c.dueAt.Store(new(time.Now().Add(d + max(4*c.pools.lease, 2*time.Second))))
}

// Stuck returns what each loop that has stopped turning is there to do.
func (p *Pools) Stuck() (doing []string) {
	for key := range p.callers.Range {
		c := key.(*Caller)
		if at := c.dueAt.Load(); at != nil && time.Now().After(*at) {
			doing = append(doing, c.doing)
		}
	}
	return doing
}

// Reached reports whether the latest call to end got an answer from the database.
func (p *Pools) Reached() bool { return !p.cutOff.Load() }

// Call gives fn long enough for any healthy statement, so that a connection that has
// gone silent costs well under a lease. One that is merely slow gets longer next time.
func (c *Caller) Call(ctx context.Context, fn func(context.Context) error) error {
	limit := c.pools.AnswerTime() << min(c.timeouts/2, 5)
	limited, cancel := c.Limit(ctx, limit)
	defer cancel()
	if c.dueAt.Load() != nil {
		c.dueIn(limit)
		defer c.Turn()
	}

	err := fn(limited)
	if ctx.Err() == nil {
		c.pools.cutOff.Store(err != nil && Unreachable(err))
	}
	switch {
	case ctx.Err() != nil:
	case err == nil:
		if c.failures > 0 {
			c.pools.log.Info().Int("failures", c.failures).Msgf("can %s again", c.doing)
		}
		c.failures, c.timeouts, c.loggedAt = 0, 0, time.Time{}
	default:
		c.failures++
		if errors.Is(err, context.Canceled) {
			err = cmp.Or(context.Cause(limited), err)
		}
		if errors.Is(err, context.DeadlineExceeded) {
			c.timeouts++
		}
		if time.Since(c.loggedAt) > 30*time.Second {
			c.loggedAt = time.Now()
			c.pools.log.Warn().Err(err).Int("failures", c.failures).Msgf("cannot %s; retrying", c.doing)
		}
		if Unreachable(err) {
			c.pools.noteOutage()
		}
	}
	return err
}

// Pause is how long to wait after the latest failure.
func (c *Caller) Pause() time.Duration {
	return min(10*time.Millisecond<<min(c.failures, 6), 500*time.Millisecond)
}

// Retry calls fn until it succeeds or ctx ends, and reports whether it succeeded.
func (c *Caller) Retry(ctx context.Context, fn func(context.Context) error) bool {
	for c.Call(ctx, fn) != nil {
		if !Sleep(ctx, c.Pause(), nil) {
			return false
		}
	}
	return true
}
