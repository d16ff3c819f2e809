package conn

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// A Caller makes one loop's calls to the database, and logs when they begin to fail and when they recover.
// It is for one goroutine.
type Caller struct {
	// Limit bounds each call. It starts as context.WithTimeout.
	Limit func(context.Context, time.Duration) (context.Context, context.CancelFunc)

	pools              *Pools
	doing              string
	failures, timeouts int
	loggedAt           time.Time
}

// Caller returns a Caller whose log lines say what it is doing, such as "claim jobs".
func (p *Pools) Caller(doing string) *Caller {
	return &Caller{Limit: context.WithTimeout, pools: p, doing: doing}
}

// Call gives fn long enough for any healthy statement, so that a connection that has
// gone silent costs well under a lease. One that is merely slow gets longer next time.
func (c *Caller) Call(ctx context.Context, fn func(context.Context) error) error {
	limited, cancel := c.Limit(ctx, c.pools.AnswerTime()<<min(c.timeouts/2, 5))
	defer cancel()

	err := fn(limited)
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
