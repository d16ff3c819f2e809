package worker

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/logs"
	"github.com/stintq/stint/internal/stderr"
)

// Config sets up a [Worker]. The zero Config is a good one.
type Config struct {
	// Concurrency is the most handlers that run at once. Queues that compete for
	// these slots share them evenly. Zero means 100.
	Concurrency int

	// Lease is how long a job stays claimed after its worker goes silent.
	// A live worker renews it, so it does not bound a handler. Zero means 15 seconds.
	Lease time.Duration

	// ShutdownGrace is how long running handlers get to finish once the worker is
	// told to stop. After it their contexts end. Zero means 25 seconds.
	ShutdownGrace time.Duration

	// PollOnly turns LISTEN off, so that an idle worker takes up to a second to
	// notice a job. Behind a pooler such as PgBouncer it is on by itself.
	PollOnly bool

	// Logger gets a line for each failure (warn), dead letter (error) and success
	// (debug). Nil means JSON on stderr, from the info level up, with lines dropped rather
	// than waited for if their reader stalls. The worker waits for any other logger's writes.
	Logger *zerolog.Logger

	// LogHandler takes the place of Logger for an application that uses log/slog. See also [Slog].
	LogHandler slog.Handler

	// Middleware wraps every call of a handler, the first outermost.
	Middleware []Middleware

	// OnEvent is told of each step in a job's life, an ending only once the database
	// has recorded it. It is called from many goroutines, and the worker waits for it.
	OnEvent func(Event)
}

const minLease = 100 * time.Millisecond

func (c Config) withDefaults() (Config, error) {
	switch {
	case c.Concurrency < 0:
		return c, fmt.Errorf("Config.Concurrency is %d; give a positive number, or zero for 100", c.Concurrency)
	case c.Lease != 0 && c.Lease < minLease:
		return c, fmt.Errorf("Config.Lease is %v; give at least %v, or zero for 15s", c.Lease, minLease)
	case c.ShutdownGrace < 0:
		return c, fmt.Errorf("Config.ShutdownGrace is %v; give a positive duration, or zero for 25s", c.ShutdownGrace)
	case c.Logger != nil && c.LogHandler != nil:
		return c, errors.New("Config.Logger and Config.LogHandler are both set; keep one")
	case slices.ContainsFunc(c.Middleware, func(m Middleware) bool { return m == nil }):
		return c, errors.New("Config.Middleware holds a nil function; leave it out")
	}
	c.Concurrency = min(cmp.Or(c.Concurrency, 100), math.MaxInt32/2)
	c.Lease = cmp.Or(c.Lease, 15*time.Second)
	c.ShutdownGrace = cmp.Or(c.ShutdownGrace, 25*time.Second)
	if c.LogHandler != nil {
		c.Logger = new(logs.Zerolog(c.LogHandler))
	} else if c.Logger == nil {
		c.Logger = new(zerolog.New(stderr.Log).Level(zerolog.InfoLevel).With().Timestamp().Logger())
	}
	return c, nil
}
