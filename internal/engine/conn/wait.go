package conn

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// A Signal wakes one goroutine. Several sent before it looks count as one.
type Signal chan struct{}

// NewSignal returns a Signal that has not been sent.
func NewSignal() Signal { return make(Signal, 1) }

// Send does not block.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Await waits up to d for done, and reports whether it came true. It calls done, with mu held, at first and
// each time that the signal is sent.
func (s Signal) Await(d time.Duration, mu *sync.Mutex, done func() bool) bool {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	defer cancel()
	for {
		mu.Lock()
		ok := done()
		mu.Unlock()
		if ok || ctx.Err() != nil {
			return ok
		}
		Sleep(ctx, d, s)
	}
}

// Sleep waits for d or the signal, which may be nil. It reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration, s Signal) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	case <-s:
	}
	return ctx.Err() == nil
}

// AfterEnd calls f when ctx has been over for d, unless stop is called before ctx ends.
func AfterEnd(ctx context.Context, d time.Duration, f func()) (stop func()) {
	unregister := context.AfterFunc(ctx, func() { time.AfterFunc(d, f) })
	return func() { unregister() }
}

// A Moment is when something last happened, for any goroutine to mark or ask about.
type Moment struct{ at atomic.Pointer[time.Time] }

// Mark says that it has just happened.
func (m *Moment) Mark() { m.at.Store(new(time.Now())) }

// Since is the longest of durations if it has never happened.
func (m *Moment) Since() time.Duration {
	if at := m.at.Load(); at != nil {
		return time.Since(*at)
	}
	return math.MaxInt64
}

// Earliest returns the earlier time, and takes the zero time for never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
