package worker

import (
	"context"
	"math"
	"sync/atomic"
	"time"
)

// A signal wakes one goroutine. Several sent before it looks count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// sleep waits for d or the signal, which may be nil. It reports whether ctx is still live.
func sleep(ctx context.Context, d time.Duration, s signal) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	case <-s:
	}
	return ctx.Err() == nil
}

// A moment is when something last happened, for any goroutine to mark or ask about.
type moment struct{ at atomic.Pointer[time.Time] }

func (m *moment) mark() { m.at.Store(new(time.Now())) }

// since is the longest of durations if it has never happened.
func (m *moment) since() time.Duration {
	if at := m.at.Load(); at != nil {
		return time.Since(*at)
	}
	return math.MaxInt64
}
