package worker

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// A caller makes one loop's calls to the database, and keeps track of how they go.
type caller struct {
	run   *run
	doing string
	// limit bounds each call. Nil means context.WithTimeout.
	limit    func(context.Context, time.Duration) (context.Context, context.CancelFunc)
	failures int
	timeouts int
	loggedAt time.Time
}

// call gives fn long enough for any healthy statement, so that a connection that has
// gone silent costs well under a lease. One that is merely slow gets longer next time.
func (c *caller) call(ctx context.Context, fn func(context.Context) error) error {
	r := c.run
	limit := c.limit
	if limit == nil {
		limit = context.WithTimeout
	}
	limited, cancel := limit(ctx, r.answerTime()<<min(c.timeouts/2, 5))
	defer cancel()

	err := fn(limited)
	switch {
	case ctx.Err() != nil:
	case err == nil:
		if c.failures > 0 {
			r.log.Info().Int("failures", c.failures).Msgf("can %s again", c.doing)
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
			r.log.Warn().Err(err).Int("failures", c.failures).Msgf("cannot %s; retrying", c.doing)
		}
		if unreachable(err) {
			r.troubledAt.mark()
			// Its other connections are probably no better.
			for _, pool := range r.ownPools() {
				pool.doubts.Add(1)
			}
			if doubt := r.doubtSession.Load(); doubt != nil {
				(*doubt)()
			}
		}
	}
	return err
}

// answerTime is how long a healthy statement of the worker's own may take.
func (r *run) answerTime() time.Duration {
	return max(r.config.Lease/4, 3*time.Second)
}

// pause is how long to wait after the latest failure.
func (c *caller) pause() time.Duration {
	return min(10*time.Millisecond<<min(c.failures, 6), 500*time.Millisecond)
}

// insist calls fn until it succeeds or ctx ends, and reports whether it succeeded.
func (c *caller) insist(ctx context.Context, fn func(context.Context) error) bool {
	for c.call(ctx, fn) != nil {
		if !sleep(ctx, c.pause(), nil) {
			return false
		}
	}
	return true
}
